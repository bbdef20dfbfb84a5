//! The keys that the key service has unwrapped lately, so that few requests wait for it.

use std::collections::BTreeMap;

use apus_blobs::Context;
use apus_blobs::rows::PutRow;
use apus_catalog::Transaction;
use bytes::Bytes;
use parking_lot::RwLock;
use tokio::time::Instant;

use super::{EncryptionRefusal, Roots};
use crate::model::Secret;
use crate::rows::{self, ServiceKeyRow};
use crate::{Error, Result};

const KEYS_MAX: usize = 4096;

/// Each key with its lock, under that lock or under the key of its bucket's row, and until when it is used.
#[derive(Default)]
pub(super) struct ServiceKeys(RwLock<BTreeMap<Bytes, (Secret, Bytes, Instant)>>);

impl ServiceKeys {
    pub fn recall(&self, under: &[u8]) -> Option<(Secret, Bytes)> {
        let known = self.0.read();
        let (key, lock, _) = known.get(under).filter(|(.., until)| Instant::now() < *until)?;
        Some((key.clone(), lock.clone()))
    }

    fn remember(&self, under: Bytes, (key, lock): (Secret, Bytes), roots: &Roots) {
        let (mut known, now) = (self.0.write(), Instant::now());
        known.retain(|_, (.., until)| now < *until);
        if known.len() == KEYS_MAX {
            known.pop_first();
        }
        known.insert(under, (key, lock, now + roots.service_memory));
    }

    pub async fn unwrap(&self, roots: &Roots, name: &str, lock: &Bytes) -> Result<Option<Secret>> {
        if let Some((key, _)) = self.recall(lock) {
            return Ok(Some(key));
        }
        let key = roots.service()?.unwrap(name, lock).await.map_err(as_outage)?;
        key.iter().for_each(|key| self.remember(lock.clone(), (key.clone(), lock.clone()), roots));
        Ok(key)
    }

    /// The key, and its lock, that wraps the data keys of one bucket. Each object keeps the lock too, so the row
    /// only makes them few, and losing it loses nothing.
    pub async fn for_bucket(
        &self,
        (context, roots): (&Context, &Roots),
        row_key: Bytes,
        name: &str,
    ) -> Result<(Secret, Bytes)> {
        let mut found = None;
        if let Some(ServiceKeyRow(lock)) = rows::get(context.catalog(), row_key.clone()).await? {
            found = self.unwrap(roots, name, &lock).await?.zip(Some(lock));
        }
        let found = match found {
            Some(found) => found,
            None => {
                let made = roots.service()?.generate(name).await.map_err(as_outage)?;
                let (key, lock) = made.ok_or(EncryptionRefusal::NoSuchKey)?;
                let mut transaction = Transaction::default();
                transaction.put_row(row_key.clone(), &ServiceKeyRow(lock.clone()));
                context.commit(transaction).await.map_err(as_outage)?;
                self.remember(lock.clone(), (key.clone(), lock.clone()), roots);
                (key, lock)
            }
        };
        self.remember(row_key, found.clone(), roots);
        Ok(found)
    }
}

/// Whatever keeps a key from being had, such as a token that has expired, no data is damaged or changed.
fn as_outage(error: Error) -> Error {
    match error {
        Error::Unusable(cause) | Error::UnknownOutcome(cause) => Error::Unavailable(cause),
        error => error,
    }
}
