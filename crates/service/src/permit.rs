use apus_auth::Denial;
use apus_auth::rights::{Operation, Standing};
use apus_store::{
    AccountName, Container, ContainerName, Found, Kind, NullWrites, Object, ObjectName, VersionId,
};

use crate::error::Result;
use crate::path::{ObjectPath, Place};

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
}

impl Permit {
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
        let fits = operations.contains(&self.operation);
        debug_assert!(fits, "a permit for {:?} was offered for {operations:?}", self.operation);
        if fits { Ok(self) } else { Err(Denial::Forbidden.into()) }
    }
}
