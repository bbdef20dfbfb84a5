//! A container's rules for expiring objects, old versions and unfinished uploads.
//!
//! They have a row of their own, so that requests seldom read them and upkeep finds them in one scan.

use apus_blobs::rows::PutRow;
use apus_catalog::Transaction;
use bytes::Bytes;

use crate::rows::{self, LifecycleRow, keys};
use crate::{Container, Lifecycle, Result, Store, Transition};

/// The key of the rules' digest in their container's system metadata.
const DIGEST: &str = "lifecycle-digest";

impl Store {
    pub async fn lifecycle(&self, container: &Container) -> Result<Option<Lifecycle>> {
        let row = rows::get::<LifecycleRow>(self.catalog(), keys::lifecycle(container.id)).await?;
        Ok(row.map(|row| row.lifecycle))
    }

    /// Replaces or removes a container's rules. New ones are applied in upkeep's next round.
    pub async fn set_lifecycle(&self, container: &Container, lifecycle: Option<Lifecycle>) -> Result<()> {
        self.set_lifecycle_with(container, lifecycle, Vec::new()).await
    }

    /// The same, with the transitions that the rules have besides.
    #[doc(hidden)]
    pub async fn set_lifecycle_with(
        &self,
        container: &Container,
        lifecycle: Option<Lifecycle>,
        transitions: Vec<Transition>,
    ) -> Result<()> {
        let (key, digest) = (keys::lifecycle(container.id), lifecycle.as_ref().map(Lifecycle::digest));
        let row = lifecycle.map(|lifecycle| {
            let (account, container) = (container.account.clone(), container.name.clone());
            LifecycleRow { due: self.trusted_time().earliest, account, container, lifecycle, transitions }
        });
        let mut attempts = self.0.conflicts.attempts();
        loop {
            let mut transaction =
                self.reread_container(container).await?.noting_lifecycle(self, digest.clone())?;
            match &row {
                Some(row) => transaction.put_row(key.clone(), row),
                None => transaction.delete(key.clone()),
            }
            if self.commit(transaction).await? {
                return Ok(());
            }
            attempts.after_conflict(&container.key).await?;
        }
    }
}

impl Lifecycle {
    /// Tells its document from any other.
    #[doc(hidden)]
    pub fn digest(&self) -> Bytes {
        Bytes::copy_from_slice(&blake3::hash(&self.document).as_bytes()[..16])
    }
}

impl Container {
    /// That of its lifecycle, if it has one. With it, a request knows whether to read the rules.
    #[doc(hidden)]
    pub fn lifecycle_digest(&self) -> Option<&Bytes> {
        self.properties.system.get(DIGEST)
    }

    /// A transaction that sets the digest, if the container is still as it was read.
    pub(crate) fn noting_lifecycle(&self, store: &Store, digest: Option<Bytes>) -> Result<Transaction> {
        let (mut noted, mut transaction) = (self.clone(), Transaction::freeing_space());
        match digest {
            Some(digest) => noted.properties.system.set(DIGEST, digest),
            None => drop(noted.properties.system.remove(DIGEST)),
        }
        transaction.check(self.key.clone(), Some(self.stored.clone()));
        store.keyring().put_container(&mut transaction, &mut noted).map(|()| transaction)
    }
}
