//! A container's rules for expiring objects, old versions and unfinished uploads.
//!
//! They have a row of their own, so that requests don't read them and upkeep finds them in one scan.

use apus_blobs::rows::PutRow;
use apus_catalog::Transaction;

use crate::rows::{self, LifecycleRow, keys};
use crate::{Container, Lifecycle, Result, Store};

impl Store {
    pub async fn lifecycle(&self, container: &Container) -> Result<Option<Lifecycle>> {
        let row = rows::get::<LifecycleRow>(self.catalog(), keys::lifecycle(container.id)).await?;
        Ok(row.map(|row| row.lifecycle))
    }

    /// Replaces or removes a container's rules. New ones are applied in upkeep's next round.
    pub async fn set_lifecycle(&self, container: &Container, lifecycle: Option<Lifecycle>) -> Result<()> {
        let (key, mut transaction) = (keys::lifecycle(container.id), Transaction::freeing_space());

        match lifecycle {
            Some(lifecycle) => {
                let (account, container) = (container.account.clone(), container.name.clone());
                let row = LifecycleRow { due: self.now(), account, container, lifecycle };
                transaction.put_row(key, &row);
            }
            None => transaction.delete(key),
        }
        self.commit_in(container, transaction).await
    }
}
