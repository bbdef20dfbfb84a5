//! Queues the long writers of one name in this process.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

/// Each key has a queue of its own, so a writer that copies gigabytes delays no other name. It only saves
/// work: each transaction still checks what it relies on.
#[derive(Default)]
pub(crate) struct NameLocks(Mutex<BTreeMap<Bytes, Waiters>>);

#[derive(Default)]
struct Waiters {
    count: usize,
    lock: Arc<tokio::sync::Mutex<()>>,
}

/// A place in a queue, which is given up when this is dropped.
pub(crate) struct NameGuard<'a> {
    locks: &'a NameLocks,
    key: Bytes,
    lock: Option<OwnedMutexGuard<()>>,
}

impl NameLocks {
    pub async fn lock(&self, key: Bytes) -> NameGuard<'_> {
        let lock = {
            let mut names = self.0.lock();
            let waiters = names.entry(key.clone()).or_default();
            waiters.count += 1;
            Arc::clone(&waiters.lock)
        };
        let mut guard = NameGuard { locks: self, key, lock: None };
        guard.lock = Some(lock.lock_owned().await);
        guard
    }
}

impl Drop for NameGuard<'_> {
    fn drop(&mut self) {
        let mut names = self.locks.0.lock();
        let waiters = names.get_mut(&self.key).expect("an entry lasts as long as it has waiters");
        waiters.count -= 1;
        if waiters.count == 0 {
            names.remove(&self.key);
        }
    }
}
