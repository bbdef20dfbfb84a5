use apus_catalog::Transaction;
use serde::{Deserialize, Serialize};

use super::keys;
use crate::{Timestamp, UploadId, rows};

/// Says that an upload's parts are to be freed. It is written by the transaction that ends their use,
/// and removed after the last of them, so a crash in between only delays the work.
#[derive(Serialize, Deserialize)]
pub(crate) struct Leftovers {
    /// A bit for each part number that a completed object still uses.
    kept: Vec<u8>,
    /// When their use ended, or a download last renewed it.
    pub since: Timestamp,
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

    pub fn keeps(&self, number: u16) -> bool {
        self.kept.get(usize::from(number / 8)).is_some_and(|bits| bits & (1 << (number % 8)) != 0)
    }
}
