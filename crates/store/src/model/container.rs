use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{AccountName, Actor, Archive, Cause, ContainerName, Properties, Rules};
use crate::{PolicyId, Timestamp};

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
    /// See [`Container::rely_on_no_archive`].
    pub(crate) relies_on_no_archive: bool,
    pub(crate) rules: Option<Arc<Rules>>,
    pub(crate) actor: Option<Arc<Actor>>,
    pub(crate) cause: Cause,
    pub(crate) id: ContainerId,
    pub(crate) key: Bytes,
    /// The row as it was read, for compare-and-swap. Empty if it isn't stored yet.
    pub(crate) stored: Bytes,
}

impl Container {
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

    /// Makes a write through this handle fail, rather than destroy what another has written under an archive that
    /// was set up meanwhile.
    #[doc(hidden)]
    pub fn rely_on_no_archive(&mut self) {
        self.relies_on_no_archive = true;
    }

    #[doc(hidden)]
    pub fn rules(&self) -> Option<&Rules> {
        self.rules.as_deref()
    }

    /// Names who makes the writes through this handle, for their events.
    #[doc(hidden)]
    pub fn set_actor(&mut self, actor: Actor) {
        self.actor = Some(Arc::new(actor));
    }

    #[doc(hidden)]
    pub fn set_cause(&mut self, cause: Cause) {
        self.cause = cause;
    }

    #[doc(hidden)]
    pub fn cause(&self) -> Cause {
        self.cause
    }

    pub(crate) fn archive(&self) -> Option<&Archive> {
        self.rules()?.archive.as_ref()
    }

    /// The same container as it was just read, treated and bound as this handle is.
    pub(crate) fn refreshed(&self, fresh: Self) -> Self {
        let fresh = if self.is_treated { fresh.treated_as(self.versioning) } else { fresh };
        let (rules, actor, cause) = (self.rules.clone(), self.actor.clone(), self.cause);
        Self { rules, actor, cause, relies_on_no_archive: self.relies_on_no_archive, ..fresh }
    }
}
