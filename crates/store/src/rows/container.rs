use apus_catalog::Transaction;
use bytes::Bytes;

use super::keys;
use crate::model::ContainerId;
use crate::{
    AccountName, Container, ContainerName, PolicyId, Properties, Result, Timestamp, Versioning, rows,
};

/// The format byte, `created` and `policy`, which never change.
const IDENTITY_BYTES: usize = 1 + 8 + 1;
/// With `versioning` too: all that a write to an object relies on.
const GUARD_BYTES: usize = IDENTITY_BYTES + 1;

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

    /// For a row that was found by a scan.
    pub(crate) fn of_row(key: Bytes, stored: Bytes) -> Result<Self> {
        let ((account, name), id) = (keys::container_names(&key)?, ContainerId::of_key(&key));
        Self::decode(account, name, (key, id), stored)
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
