//! A container's rules for expiring objects, old versions and unfinished uploads.
//!
//! They have a row of their own, so that requests don't read them and upkeep finds them in one scan.

mod pass;
mod rule;

use apus_catalog::Transaction;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use self::rule::{Expiration, Filter, OldVersions, Rule, TAG_PREFIX};
use crate::rows::{self, keys};
use crate::{AccountName, Container, ContainerName, Error, Result, Store, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lifecycle {
    /// The rules that are in force.
    pub rules: Vec<Rule>,
    /// What the client wrote, to be shown again.
    pub document: Bytes,
}

#[derive(Serialize, Deserialize)]
struct LifecycleRow {
    /// When the rules are next applied. Moving it on is how a process takes the turn.
    due: Timestamp,
    account: AccountName,
    container: ContainerName,
    lifecycle: Lifecycle,
}

impl Store {
    pub async fn lifecycle(&self, container: &Container) -> Result<Option<Lifecycle>> {
        let row = rows::get::<LifecycleRow>(self.catalog(), keys::lifecycle(container.id)).await?;
        Ok(row.map(|row| row.lifecycle))
    }

    /// Replaces or removes a container's rules. New ones are applied in upkeep's next round.
    pub async fn set_lifecycle(&self, container: &Container, lifecycle: Option<Lifecycle>) -> Result<()> {
        let (key, mut transaction) = (keys::lifecycle(container.id), Transaction::freeing_space());
        container.guard_identity(&mut transaction);
        match lifecycle {
            Some(lifecycle) => {
                let (account, container) = (container.account.clone(), container.name.clone());
                let row = LifecycleRow { due: self.now(), account, container, lifecycle };
                transaction.put(key, rows::encode(&row));
            }
            None => transaction.delete(key),
        }
        if self.commit(transaction).await? { Ok(()) } else { Err(Error::NoSuchContainer) }
    }
}
