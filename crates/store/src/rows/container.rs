use std::borrow::Cow;

use apus_blobs::rows::{Encoded, PutRow, Row, parse};
use apus_catalog::{Level, Transaction};
use bytes::Bytes;

use super::{keys, v1};
use crate::model::ContainerId;
use crate::{
    AccountName, Container, ContainerLock, ContainerName, PolicyId, Properties, Result, Timestamp,
    Versioning, rows,
};

/// Starts the keys of a container's system metadata that no reader may pass over. They make its row version 2.
#[doc(hidden)]
pub const BINDING_PREFIX: &str = "must:";

/// Every version of the row starts with its version, `created` and `policy`.
const IDENTITY_BYTES: usize = 1 + 8 + 1;
/// With `versioning` too: all that a write to an object relies on.
const GUARD_BYTES: usize = IDENTITY_BYTES + 1;

const LOCK_VERSION: u8 = 3;
const FEED_VERSION: u8 = 4;

/// A container without its names, which are in its key.
pub(crate) enum ContainerRow<'a> {
    V1(v1::Container<'a>),
    /// The same fields, with system metadata that a reader must obey.
    V2(v1::Container<'a>),
    /// The same with object lock. Gaining that is so a conflict for every write that is under way.
    V3(v1::Container<'a>),
    /// The same with subscriptions and no lock. So is gaining those.
    V4(v1::Container<'a>),
}

impl Row for ContainerRow<'_> {
    const NAME: &'static str = "a container's row";
    const LEVELS: &'static [Level] = &[Level::ONE, Level::TWO, Level::TWO, Level::TWO];

    fn encode(&self) -> Encoded {
        match self {
            Self::V1(fields) => Encoded::new::<Self>(1, fields),
            Self::V2(fields) => Encoded::new::<Self>(2, fields),
            Self::V3(fields) => Encoded::new::<Self>(LOCK_VERSION, fields),
            Self::V4(fields) => Encoded::new::<Self>(FEED_VERSION, fields),
        }
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        match version {
            1 => parse(fields).map(Self::V1),
            2 => parse(fields).map(Self::V2),
            LOCK_VERSION => parse(fields).map(Self::V3),
            FEED_VERSION => parse(fields).map(Self::V4),
            _ => None,
        }
    }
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
            relies_on_no_archive: false,
            rules: None,
            actor: None,
            cause: Default::default(),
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
        let (ContainerRow::V1(fields)
        | ContainerRow::V2(fields)
        | ContainerRow::V3(fields)
        | ContainerRow::V4(fields)) = rows::decode(&stored)?;
        let v1::Container { created, policy, versioning, modified, properties } = fields;
        Ok(Self {
            account,
            name,
            created,
            policy,
            versioning,
            modified,
            properties: properties.into_owned(),
            is_treated: false,
            relies_on_no_archive: false,
            rules: None,
            actor: None,
            cause: Default::default(),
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

    /// Every field is named, so that a new one can't be left out of the row unnoticed.
    pub(crate) fn row(&self) -> ContainerRow<'_> {
        let &Self {
            created,
            policy,
            versioning,
            modified,
            ref properties,
            account: _,
            name: _,
            is_treated: _,
            relies_on_no_archive: _,
            rules: _,
            actor: _,
            cause: _,
            id: _,
            key: _,
            stored: _,
        } = self;
        let fields =
            v1::Container { created, policy, versioning, modified, properties: Cow::Borrowed(properties) };
        if properties.system.get(ContainerLock::KEY).is_some() {
            return ContainerRow::V3(fields);
        }
        if self.has_subscriptions() {
            return ContainerRow::V4(fields);
        }
        let is_bound = properties.system.iter().any(|(key, _)| key.starts_with(BINDING_PREFIX));
        if is_bound { ContainerRow::V2(fields) } else { ContainerRow::V1(fields) }
    }

    /// Writes the row. From then on the guards check what was written.
    pub(crate) fn put(&mut self, transaction: &mut Transaction) {
        self.stored = transaction.put_and_keep(self.key.clone(), &self.row());
        assert_eq!(self.stored[1..IDENTITY_BYTES - 1], self.created.ticks().to_le_bytes());
        assert_eq!(self.stored[IDENTITY_BYTES - 1..GUARD_BYTES], [self.policy.0, self.versioning as u8]);
    }

    /// Whether it had object lock when it was read, whatever has been done to this handle since.
    #[doc(hidden)]
    pub fn has_lock(&self) -> bool {
        self.stored.first() == Some(&LOCK_VERSION)
    }

    /// Makes `transaction` depend on this container still existing, with the same versioning, lock and subscriptions.
    pub(crate) fn guard(&self, transaction: &mut Transaction) {
        let is_whole = matches!(self.stored.first(), Some(&(LOCK_VERSION | FEED_VERSION)));
        let end = if is_whole { self.stored.len() } else { GUARD_BYTES };
        transaction.check_starts_with(self.key.clone(), self.stored.slice(..end));
    }

    /// Makes `transaction` depend on this container still existing. A change of its row's version is a conflict
    /// too, so only reading it again shows that it is gone.
    pub(crate) fn guard_identity(&self, transaction: &mut Transaction) {
        transaction.check_starts_with(self.key.clone(), self.stored.slice(..IDENTITY_BYTES));
    }
}
