use std::sync::Arc;

use apus_auth::Denial;
use apus_auth::rights::{Operation, Standing};
use apus_store::{
    AccountName, Container, ContainerName, Found, Kind, NullWrites, Object, ObjectName, VersionId,
};

use crate::audit::Line;
use crate::billing::Tally;
use crate::conditions::Manner;
use crate::error::Result;
use crate::path::{ObjectPath, Place};
use crate::requester::Requester;

/// Proof that a caller may carry out one operation at one place, with what was found there.
#[derive(Debug)]
pub struct Permit {
    pub(crate) operation: Operation,
    pub(crate) standing: Standing,
    pub(crate) account: AccountName,
    pub(crate) container: Option<ContainerName>,
    pub(crate) name: Option<ObjectName>,
    pub(crate) version: Option<VersionId>,
    /// For an operation that reads a version, its object is that version.
    pub(crate) found: Found,
    /// Whether the object has expired, and the caller doesn't reach it all the same.
    pub(crate) is_gone: bool,
    pub(crate) is_current: bool,
    pub(crate) null_writes: NullWrites,
    pub(crate) is_by_statement: bool,
    /// For a write that a policy or a scope may bear on.
    pub(crate) ruled: Option<Box<Ruled>>,
    /// For a listing that they may bear on: the prefix that was judged.
    pub(crate) prefix: Option<Box<str>>,
    /// For a read of a link or a manifest.
    pub(crate) manner: Manner,
    /// Its decision in the audit log.
    pub(crate) line: Option<Line>,
    pub(crate) tally: Option<Arc<Tally>>,
}

/// All that it takes to judge what else a request turns out to do.
#[derive(Clone, Debug)]
pub(crate) struct Ruled {
    pub requester: Requester,
    pub account: AccountName,
    pub container: Option<ContainerName>,
    pub name: Option<ObjectName>,
    pub version: Option<VersionId>,
    pub found: Found,
    pub is_by_statement: bool,
}

impl Ruled {
    pub fn place(&self) -> Place<'_> {
        Place { account: &self.account, container: self.container.as_ref(), object: self.name.as_ref() }
    }
}

impl Permit {
    /// Whether a statement of a policy granted it.
    pub fn is_by_statement(&self) -> bool {
        self.is_by_statement
    }

    /// Whether its holder acts for the account, with less than an owner's rights.
    pub fn is_bounded(&self) -> bool {
        self.standing == Standing::Delegate || (self.is_by_statement && !self.is_owner())
    }

    pub fn standing(&self) -> Standing {
        self.standing
    }

    pub fn is_owner(&self) -> bool {
        self.standing == Standing::Owner
    }

    /// Whether it names no version, or the current one.
    pub fn is_current(&self) -> bool {
        self.is_current
    }

    pub fn found(&self) -> &Found {
        &self.found
    }

    pub fn container(&self) -> Result<&Container> {
        Ok(self.found.container.as_ref().ok_or(apus_store::Error::NoSuchContainer)?)
    }

    /// The object or version that was asked for, if it is there.
    pub fn object(&self) -> Option<&Object> {
        self.found.object.as_ref().filter(|object| !self.is_gone && object.kind != Kind::DeleteMarker)
    }

    /// The version that was asked for, if it is a delete marker.
    pub fn marker(&self) -> Option<&Object> {
        self.found.object.as_ref().filter(|object| object.kind == Kind::DeleteMarker)
    }

    pub(crate) fn place(&self) -> Place<'_> {
        Place { account: &self.account, container: self.container.as_ref(), object: self.name.as_ref() }
    }

    pub(crate) fn name(&self) -> Result<&ObjectName> {
        Ok(self.name.as_ref().ok_or(apus_store::Error::NoSuchObject)?)
    }

    pub(crate) fn path(&self) -> Result<ObjectPath> {
        let container = self.container.clone().ok_or(apus_store::Error::NoSuchContainer)?;
        Ok(ObjectPath { account: self.account.clone(), container, object: self.name()?.clone() })
    }

    /// A permit for another operation is a handler's bug, and opens nothing.
    pub(crate) fn require(&self, operations: &[Operation]) -> Result<&Self> {
        self.require_that(operations.contains(&self.operation))
    }

    /// Any that changes a container that exists.
    pub(crate) fn require_setting(&self) -> Result<&Self> {
        self.require_that(matches!(self.operation, Operation::PutBucketSetting(_) | Operation::PutBucketAcl))
    }

    /// The container in which it lists the names that start with `prefix`.
    pub(crate) fn for_listing(&self, operation: Operation, prefix: &str) -> Result<&Container> {
        self.require_that(
            self.operation == operation && self.prefix.as_deref().is_none_or(|it| it == prefix),
        )?
        .container()
    }

    fn require_that(&self, fits: bool) -> Result<&Self> {
        debug_assert!(fits, "a permit for {:?} was offered for something else", self.operation);
        if fits { Ok(self) } else { Err(Denial::Forbidden.into()) }
    }
}
