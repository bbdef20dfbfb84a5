//! Queues the long writers of one name in this process.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

/// Each key has a queue of its own, so a writer that copies gigabytes delays no other name. It only saves
/// work: each transaction still checks what it relies on.
#[derive(Default)]
pub(crate) struct NameQueue(Mutex<BTreeMap<Bytes, Line>>);

#[derive(Default)]
struct Line {
    members: usize,
    head: Arc<tokio::sync::Mutex<()>>,
}

/// A place in a queue, which is given up when this is dropped.
pub(crate) struct Turn<'a> {
    queue: &'a NameQueue,
    key: Bytes,
    head: Option<OwnedMutexGuard<()>>,
}

impl NameQueue {
    pub async fn wait(&self, key: Bytes) -> Turn<'_> {
        let head = {
            let mut lines = self.0.lock();
            let line = lines.entry(key.clone()).or_default();
            line.members += 1;
            Arc::clone(&line.head)
        };
        let mut turn = Turn { queue: self, key, head: None };
        turn.head = Some(head.lock_owned().await);
        turn
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut lines = self.queue.0.lock();
        let line = lines.get_mut(&self.key).expect("a line lasts as long as it has members");
        line.members -= 1;
        if line.members == 0 {
            lines.remove(&self.key);
        }
    }
}
