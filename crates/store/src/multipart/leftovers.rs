//! Freeing the parts that no upload and no object needs.

use apus_catalog::{Direction, ROUTINE_KEYS_MAX, Transaction};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::UploadId;
use crate::rows::{self, keys};
use crate::{Result, Store, Timestamp};

/// Freeing a part touches three rows, and the upload has one more.
const ROWS_PER_STEP: usize = (ROUTINE_KEYS_MAX - 1) / 3;

/// Says that an upload's parts are to be freed. It is written by the transaction that ends their use,
/// and removed after the last of them, so a crash in between only delays the work.
#[derive(Serialize, Deserialize)]
pub(crate) struct Leftovers {
    /// A bit for each part number that a completed object still uses.
    kept: Vec<u8>,
    /// When their use ended, or a download last renewed it.
    since: Timestamp,
}

impl Leftovers {
    pub fn all(since: Timestamp) -> Self {
        Self { kept: Vec::new(), since }
    }

    pub fn except(numbers: impl Iterator<Item = u16>, since: Timestamp) -> Self {
        let mut kept = Vec::new();
        for number in numbers.map(usize::from) {
            kept.resize(kept.len().max(number / 8 + 1), 0);
            kept[number / 8] |= 1 << (number % 8);
        }
        Self { kept, since }
    }

    pub fn put(&self, transaction: &mut Transaction, upload: UploadId) {
        transaction.put(keys::leftovers(upload), rows::encode(self));
    }

    /// Restarts the grace period, on condition that the object is gone and its parts aren't yet.
    pub fn renew(transaction: &mut Transaction, upload: UploadId, now: Timestamp) {
        transaction.check_starts_with(keys::leftovers(upload), rows::encode(&Vec::<u8>::new()));
        Self::all(now).put(transaction, upload);
    }

    fn keeps(&self, number: u16) -> bool {
        self.kept.get(usize::from(number / 8)).is_some_and(|bits| bits & (1 << (number % 8)) != 0)
    }
}

impl Store {
    /// Hands the sweeper the parts of aborted uploads and deleted objects, and those that a completion
    /// left out, once their grace period is over. Any number of processes may run this at once.
    pub async fn free_parts(&self) -> Result<()> {
        let mut rest = keys::all_leftovers();
        loop {
            let page = self.catalog().scan(rest.clone(), Direction::Forward, ROWS_PER_STEP).await?;
            let Some((last, _)) = page.last() else { return Ok(()) };
            rest = rest.after(last);
            for (key, stored) in page {
                let leftovers: Leftovers = rows::decode(&stored)?;
                if self.now().since(leftovers.since) >= self.context().settings.grace {
                    self.free_leftovers(&leftovers, key, stored).await?;
                }
            }
        }
    }

    async fn free_leftovers(&self, leftovers: &Leftovers, key: Bytes, stored: Bytes) -> Result<()> {
        let Some(upload) = key.last_chunk().copied().map(UploadId) else { return Ok(()) };
        let mut marker = 0;
        loop {
            let parts = self.list_parts(upload, marker, ROWS_PER_STEP).await?;
            let mut transaction = Transaction::default();
            transaction.check(key.clone(), Some(stored.clone()));
            for part in parts.iter().filter(|part| !leftovers.keeps(part.number)) {
                let part_key = keys::part(upload, part.number);
                transaction.check_starts_with(part_key.clone(), Bytes::new());
                transaction.delete(part_key);
                part.release(&mut transaction, leftovers.since);
            }
            let next = parts.last().filter(|_| parts.len() == ROWS_PER_STEP);
            if next.is_none() {
                transaction.delete(key.clone());
            }
            match (self.commit(transaction).await?, next) {
                (true, Some(last)) => marker = last.number,
                _ => return Ok(()),
            }
        }
    }
}
