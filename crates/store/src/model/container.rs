use std::sync::Arc;

use apus_catalog::Transaction;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Archive, Rules};
use crate::rows::{self, keys};
use crate::{AccountName, ContainerName, PolicyId, Properties, Result, Timestamp};

/// The format byte, `created` and `policy`, which never change.
const IDENTITY_BYTES: usize = 1 + 8 + 1;
/// With `versioning` too: all that a write to an object relies on.
const GUARD_BYTES: usize = IDENTITY_BYTES + 1;

apus_volume::id_type!(
    /// A hash of the account's and the container's names, so that a request can ask for the
    /// container and the object in one read.
    ContainerId, 16
);

impl ContainerId {
    pub fn of_key(container_key: &[u8]) -> Self {
        let hash = blake3::hash(container_key);
        Self(std::array::from_fn(|index| hash.as_bytes()[index]))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Versioning {
    /// It has never been enabled, so the container has no versions.
    #[default]
    Off,
    Enabled,
    /// Versions are kept, but new writes replace each other.
    Suspended,
}

#[derive(Clone, Debug)]
pub struct Container {
    pub account: AccountName,
    pub name: ContainerName,
    pub created: Timestamp,
    pub policy: PolicyId,
    pub versioning: Versioning,
    /// When it was last put or changed. Writes to its objects don't count.
    pub modified: Timestamp,
    pub properties: Properties,
    /// Whether `versioning` was set by [`Container::treated_as`].
    pub(crate) is_treated: bool,
    pub(crate) rules: Option<Arc<Rules>>,
    pub(crate) id: ContainerId,
    pub(crate) key: Bytes,
    /// The row as it was read, for compare-and-swap. Empty if it isn't stored yet.
    pub(crate) stored: Bytes,
}

impl Container {
    pub(crate) fn new(account: AccountName, name: ContainerName, policy: PolicyId, now: Timestamp) -> Self {
        let key = keys::container(&account, &name);
        Self {
            account,
            name,
            created: now,
            policy,
            versioning: Versioning::Off,
            modified: now,
            properties: Properties::default(),
            is_treated: false,
            rules: None,
            id: ContainerId::of_key(&key),
            key,
            stored: Bytes::new(),
        }
    }

    pub(crate) fn decode(
        account: AccountName,
        name: ContainerName,
        (key, id): (Bytes, ContainerId),
        stored: Bytes,
    ) -> Result<Self> {
        let (created, policy, versioning, modified, properties) = rows::decode(&stored)?;
        Ok(Self {
            account,
            name,
            created,
            policy,
            versioning,
            modified,
            properties,
            is_treated: false,
            rules: None,
            id,
            key,
            stored,
        })
    }

    /// For one write of a history from another store, which was made while versioning was enabled or
    /// suspended, whichever it is now. A container that has never had versions stays as it is.
    pub fn treated_as(&self, versioning: Versioning) -> Self {
        if self.versioning == Versioning::Off || versioning == Versioning::Off {
            return self.clone();
        }
        Self { versioning, is_treated: true, ..self.clone() }
    }

    /// Makes every write through this handle obey `rules`.
    #[doc(hidden)]
    pub fn bind(&mut self, rules: Rules) {
        self.rules = Some(Arc::new(rules));
    }

    #[doc(hidden)]
    pub fn rules(&self) -> Option<&Rules> {
        self.rules.as_deref()
    }

    pub(crate) fn archive(&self) -> Option<&Archive> {
        self.rules()?.archive.as_ref()
    }

    /// The same container as it was just read, treated and bound as this handle is.
    pub(crate) fn refreshed(&self, fresh: Self) -> Self {
        let fresh = if self.is_treated { fresh.treated_as(self.versioning) } else { fresh };
        Self { rules: self.rules.clone(), ..fresh }
    }

    pub(crate) fn encode(&self) -> Bytes {
        rows::encode(&(self.created, self.policy, self.versioning, self.modified, &self.properties))
    }

    /// Makes `transaction` depend on this container still existing, with the same versioning.
    pub(crate) fn guard(&self, transaction: &mut Transaction) {
        transaction.check_starts_with(self.key.clone(), self.stored.slice(..GUARD_BYTES));
    }

    /// Makes `transaction` depend on this container still existing.
    pub(crate) fn guard_identity(&self, transaction: &mut Transaction) {
        transaction.check_starts_with(self.key.clone(), self.stored.slice(..IDENTITY_BYTES));
    }
}
