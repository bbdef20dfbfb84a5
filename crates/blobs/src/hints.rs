//! Remembering which volumes have lost live bytes, so that upkeep needn't look at the others.
//!
//! A row in each deleting commit would make PostgreSQL take a volume's deletes one at a time. So hints wait
//! in memory, and a crash loses them. They only choose work, and the census finds what they miss.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use apus_catalog::{Transaction, Write};
use apus_volume::VolumeId;
use parking_lot::Mutex;

use crate::rows::keys;

const REMEMBERED_MAX: usize = 64 << 10;

/// The bytes that this process has released in each volume.
#[derive(Default)]
pub(crate) struct Hints(Mutex<BTreeMap<VolumeId, u64>>);

/// Becomes hints when it is dropped, whatever became of the commit that it waited for.
pub(crate) struct Released<'a> {
    hints: &'a Hints,
    volumes: Vec<(VolumeId, u64)>,
}

impl Hints {
    pub fn expect(&self, transaction: &Transaction) -> Released<'_> {
        let released = transaction.writes.iter().filter_map(|write| match write {
            Write::Add { counter, amounts: [bytes @ ..0, ..] } => {
                Some((keys::volume_of_usage(counter)?, bytes.unsigned_abs()))
            }
            _ => None,
        });
        Released { hints: self, volumes: released.collect() }
    }

    /// At most `count` of them, those with the most bytes first.
    pub fn take(&self, count: usize) -> Released<'_> {
        let mut remembered = self.0.lock();
        let mut volumes = Vec::from_iter(remembered.iter().map(|(&volume, &bytes)| (volume, bytes)));
        if volumes.len() > count {
            volumes.select_nth_unstable_by_key(count, |&(volume, bytes)| (Reverse(bytes), volume));
            volumes.truncate(count);
        }
        for (volume, _) in &volumes {
            remembered.remove(volume);
        }
        Released { hints: self, volumes }
    }
}

impl Released<'_> {
    pub fn volumes(&self) -> impl Iterator<Item = VolumeId> {
        self.volumes.iter().map(|&(volume, _)| volume)
    }

    pub fn forget(mut self) {
        self.volumes.clear();
    }
}

impl Drop for Released<'_> {
    fn drop(&mut self) {
        if self.volumes.is_empty() {
            return;
        }
        let mut remembered = self.hints.0.lock();
        for &(volume, bytes) in &self.volumes {
            if remembered.len() < REMEMBERED_MAX || remembered.contains_key(&volume) {
                *remembered.entry(volume).or_default() += bytes;
            }
        }
    }
}
