//! Where records meet in batches. A batch is whatever waits when a writer is free: there is no timer.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use apus_catalog::{Level, Transaction};
use apus_volume::record::{self, DESCRIPTOR_BYTES_MAX};
use apus_volume::{Pointer, VolumeId};
use bytes::Bytes;
use futures_util::future::join_all;
use tokio::sync::oneshot;

use super::Volumes;
use super::open_volume::{OpenVolume, WriteFailures};
use crate::rows::{self, Class, Encoded, PolicyId, VolumeRow, VolumeState, keys};
use crate::{Error, Result};

const BATCH_BYTES_MAX: usize = 4 << 20;
/// From here on a batch of small records takes longer to lay out and write than to flush.
const BACKLOG_BYTES: usize = 512 << 10;
const LONE_BATCHES_MIN: usize = 4;
const TRIES_MAX: usize = 4;
const WRITERS_MAX: usize = 32;

/// The records of one policy and class that wait for a disk. Their owners' budgets bound the queue.
#[derive(Default)]
pub(super) struct WriteQueue {
    waiting: VecDeque<Waiting>,
    waiting_bytes: usize,
    idle: Vec<Arc<OpenVolume>>,
    writers: usize,
    last_batch_failed: bool,
    /// How many in a row have had one record.
    lone_batches: usize,
}

struct Waiting {
    descriptor: Bytes,
    data: Bytes,
    reply: oneshot::Sender<Result<Placed>>,
}

/// A record that is flushed on every copy of its volume, and garbage until a commit points at it.
pub struct Placed {
    pub pointer: Pointer,
    /// What its descriptor needs.
    level: Level,
    volume: Arc<OpenVolume>,
}

fn stopping(_: oneshot::error::RecvError) -> Error {
    Error::Unavailable("the store is stopping".into())
}

impl Volumes {
    /// A descriptor that the store's level can't hold is refused unwritten, since salvage reads garbage too.
    pub async fn write(
        self: &Arc<Self>,
        policy: PolicyId,
        class: Class,
        descriptor: Encoded,
        data: Bytes,
    ) -> Result<Placed> {
        let (level, descriptor) = (descriptor.level(), descriptor.into_bytes());
        if level > Level::ONE {
            Box::pin(self.context.require_level(level)).await?;
        }
        assert!(data.len() <= record::DATA_BYTES_MAX, "a chunk fits in a record");
        if descriptor.len() > DESCRIPTOR_BYTES_MAX {
            return Err(Error::Invalid("an object's name and metadata take at most 64 KiB together"));
        }
        let (reply, placed) = oneshot::channel();
        self.enqueue(policy, class, [Waiting { descriptor, data, reply }]);
        Ok(Placed { level, ..placed.await.map_err(stopping)?? })
    }

    /// Writes `(descriptor, data)` records that the store holds already, in as few batches as can be.
    pub(crate) async fn write_together(
        self: &Arc<Self>,
        policy: PolicyId,
        class: Class,
        records: Vec<(Bytes, Bytes)>,
    ) -> Result<Vec<Placed>> {
        let (waiting, placed): (Vec<_>, Vec<_>) = records
            .into_iter()
            .map(|(descriptor, data)| {
                let (reply, placed) = oneshot::channel();
                (Waiting { descriptor, data, reply }, placed)
            })
            .unzip();
        self.enqueue(policy, class, waiting);
        join_all(placed).await.into_iter().map(|placed| placed.map_err(stopping)?).collect()
    }

    /// Writes an empty record wherever clients' last batch failed. A disk can answer, report room, and still
    /// take no write, and an unready process may get no further one from a client.
    pub async fn retry_failed(self: &Arc<Self>, policy: PolicyId, descriptor: Encoded) -> Result<()> {
        for class in [Class::Small, Class::Large] {
            if self.queues.lock().get(&(policy, class)).is_some_and(|queue| queue.last_batch_failed) {
                self.write(policy, class, descriptor.clone(), Bytes::new()).await?;
            }
        }
        Ok(())
    }

    fn enqueue(self: &Arc<Self>, policy: PolicyId, class: Class, records: impl IntoIterator<Item = Waiting>) {
        let new_writer = {
            let mut queues = self.queues.lock();
            let queue = queues.entry((policy, class)).or_default();
            for record in records {
                queue.waiting_bytes += record.stored_bytes();
                queue.waiting.push_back(record);
            }
            let wanted =
                queue.writers == 0 || queue.writers < self.writers_max(policy, class, queue.waiting_bytes);
            wanted.then(|| {
                queue.writers += 1;
                queue.idle.pop()
            })
        };
        if let Some(volume) = new_writer {
            self.context.spawn(self.clone().run_writer(policy, class, volume));
        }
    }

    /// After a conflict: whether upkeep closed the record's volume, so that it must be written again.
    pub async fn is_closed(&self, placed: &Placed) -> Result<bool> {
        let row: Option<VolumeRow> =
            rows::get(&*self.context.catalog, keys::volume(placed.pointer.volume)).await?;
        let closed = row.is_none_or(|row| row.state != VolumeState::Open);
        if closed {
            placed.volume.abandon();
        }
        Ok(closed)
    }

    /// Lets go of the volumes that no writer is using and that are at least `age` old.
    pub fn retire_idle(&self, age: Duration) {
        for queue in self.queues.lock().values_mut() {
            queue.idle.retain(|volume| volume.age() < age);
        }
    }

    /// Lets go of a volume that was closed, unless a writer is using it, who finds that out by itself.
    pub fn retire(&self, closed: VolumeId) {
        for queue in self.queues.lock().values_mut() {
            queue.idle.retain(|volume| volume.id != closed);
        }
    }

    /// Enough to use every disk. Big batches get two each, so one is laid out while one is written.
    fn writers_max(&self, policy: PolicyId, class: Class, waiting_bytes: usize) -> usize {
        let copies = self.context.policy(policy).map_or(1, |policy| usize::from(policy.copies));
        let sets = self.context.disks.count().div_ceil(copies);
        match class {
            Class::Small if waiting_bytes < BACKLOG_BYTES => sets,
            Class::Small | Class::Large => 2 * sets,
            Class::Compacted => 1,
        }
        .min(WRITERS_MAX)
    }

    async fn run_writer(
        self: Arc<Self>,
        policy: PolicyId,
        class: Class,
        mut volume: Option<Arc<OpenVolume>>,
    ) {
        let has_company = |queue: &WriteQueue| class != Class::Small || queue.lone_batches < LONE_BATCHES_MIN;
        loop {
            // Requests that are ready to run get to join this batch. For a lone client that only wakes a thread.
            if self.queues.lock().get(&(policy, class)).is_some_and(has_company) {
                tokio::task::yield_now().await;
            }
            let batch = {
                let mut queues = self.queues.lock();
                let queue = queues.entry((policy, class)).or_default();
                if queue.waiting.is_empty() {
                    assert_eq!(queue.waiting_bytes, 0);
                    queue.writers -= 1;
                    queue.idle.extend(volume.filter(|volume| volume.takes_batches()));
                    return;
                }
                queue.take_batch()
            };
            let written = self.write_batch(policy, class, &mut volume, &batch).await;
            self.queues.lock().entry((policy, class)).or_default().last_batch_failed = written.is_err();
            // A request that was dropped meanwhile leaves garbage, and nobody to tell.
            match written {
                Ok((volume, pointers)) => {
                    assert_eq!(pointers.len(), batch.len());
                    for (record, pointer) in batch.into_iter().zip(pointers) {
                        assert_eq!(
                            (pointer.volume, pointer.stored_bytes()),
                            (volume.id, record.stored_bytes())
                        );
                        let _ = record.reply.send(Ok(Placed {
                            pointer,
                            level: Level::ONE,
                            volume: volume.clone(),
                        }));
                    }
                }
                Err(error) => {
                    batch.into_iter().for_each(|record| drop(record.reply.send(Err(error.clone()))))
                }
            }
        }
    }

    async fn write_batch(
        &self,
        policy: PolicyId,
        class: Class,
        current: &mut Option<Arc<OpenVolume>>,
        batch: &[Waiting],
    ) -> Result<(Arc<OpenVolume>, Vec<Pointer>)> {
        let mut failures = WriteFailures::default();
        let mut tries = 0;
        loop {
            let known_failures = failures.count();
            let attempt = async {
                let volume = match current.take().filter(|volume| volume.takes_batches()) {
                    Some(volume) => volume,
                    None => Arc::new(
                        OpenVolume::create((&self.context, &self.spread), policy, class, &mut failures)
                            .await?,
                    ),
                };
                let pointers = volume.append(batch.iter().map(Waiting::parts), &mut failures).await?;
                *current = Some(volume.clone());
                Ok((volume, pointers))
            };
            tries += 1;
            match attempt.await {
                // Another volume helps only if a disk was at fault.
                Err(Error::Full | Error::Unavailable(_))
                    if tries < TRIES_MAX && failures.count() > known_failures => {}
                // Whatever became of the volume's row, no object was committed.
                Err(Error::UnknownOutcome(cause)) => return Err(Error::Unavailable(cause)),
                outcome => return outcome,
            }
        }
    }
}

impl Placed {
    /// Goes with the write that points a row at the record.
    pub fn claim(&self, transaction: &mut Transaction) {
        transaction.need_level(self.level);
        rows::claim_record(transaction, self.pointer);
    }

    pub fn copies(&self) -> usize {
        self.volume.copies()
    }

    /// Makes the next batch choose its disks anew.
    pub fn abandon_volume(&self) {
        self.volume.abandon();
    }
}

impl Waiting {
    fn stored_bytes(&self) -> usize {
        record::stored_bytes(self.descriptor.len(), self.data.len())
    }

    fn parts(&self) -> (&[u8], &[u8]) {
        (&self.descriptor, &self.data)
    }
}

impl WriteQueue {
    fn take_batch(&mut self) -> Vec<Waiting> {
        let mut bytes = 0;
        let fitting = self.waiting.iter().take_while(|record| {
            let has_room = bytes < BATCH_BYTES_MAX;
            bytes += record.stored_bytes();
            has_room
        });
        let count = fitting.count();
        self.lone_batches = if count == 1 { self.lone_batches + 1 } else { 0 };
        let batch: Vec<_> = self.waiting.drain(..count).collect();
        self.waiting_bytes -= batch.iter().map(Waiting::stored_bytes).sum::<usize>();
        batch
    }
}
