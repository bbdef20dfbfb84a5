//! Retrying transactions that met a conflict.

use tokio::sync::{Mutex, MutexGuard};

use crate::{Error, Result};

/// Every conflict means that another writer succeeded, so this is reached only under a long storm.
pub(crate) const ATTEMPTS_MAX: usize = 200;
const STRIPES: usize = 4096;

pub fn contended() -> Error {
    Error::Unavailable("too many writers are changing the same name; try again".into())
}

/// Queues the writers of a contended row, so that N of them make N attempts, not N².
/// It only saves work: each transaction still checks what it relies on.
pub struct ConflictQueue(Box<[Mutex<()>]>);

/// One writer's attempts at one row.
pub struct Attempts<'a> {
    conflicts: &'a ConflictQueue,
    lock: Option<MutexGuard<'a, ()>>,
    failed: usize,
}

impl Default for ConflictQueue {
    fn default() -> Self {
        Self((0..STRIPES).map(|_| Mutex::new(())).collect())
    }
}

impl ConflictQueue {
    pub fn attempts(&self) -> Attempts<'_> {
        Attempts { conflicts: self, lock: None, failed: 0 }
    }
}

impl Attempts<'_> {
    /// For a writer that mustn't hold a lock, because its next attempt may wait for another.
    pub fn count_conflict(&mut self) -> Result<()> {
        self.failed += 1;
        if self.failed < ATTEMPTS_MAX { Ok(()) } else { Err(contended()) }
    }

    /// Waits until it is worth reading `key` again.
    pub async fn after_conflict(&mut self, key: &[u8]) -> Result<()> {
        self.count_conflict()?;
        if self.lock.is_none() {
            let [low, high, ..] = *blake3::hash(key).as_bytes();
            let stripe = usize::from(u16::from_le_bytes([low, high])) % STRIPES;
            self.lock = Some(self.conflicts.0[stripe].lock().await);
        }
        Ok(())
    }
}
