//! Taking in a body: cutting it into chunks, hashing them, and writing all but the last.

use std::pin::{Pin, pin};
use std::time::Duration;

use apus_catalog::Transaction;
use bytes::{Buf, Bytes};
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, sleep_until};

use super::budget::{Loan, backed_by};
use super::hasher::{Hashing, Md5};
use super::pending::Pending;
use crate::model::ContentId;
use crate::multipart::Completion;
use crate::rows::ContentState;
use crate::{Container, Error, Etag, PolicyId, Result, Store, Timestamp, Whole};

/// A chunk younger than this isn't flushed early: its client is probably still sending.
const PATIENCE: Duration = Duration::from_millis(50);

/// What is known of a body's length beforehand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Exactly(u64),
    AtMost(u64),
}

/// A body that was taken in whole, and is no object yet. Dropping it gives its bytes up.
///
/// Its last chunk is still in memory, because that record also carries the object's name.
pub struct Staged {
    pub(crate) content: ContentId,
    pub(crate) policy: PolicyId,
    pub(crate) tail: Bytes,
    /// The earlier chunks, all committed, if there are any.
    pub(crate) pending: Option<Box<Pending>>,
    /// Set if the bytes are the list of an upload's parts.
    pub(crate) completion: Option<Box<Completion>>,
    size: u64,
    etag: Etag,
}

impl Staged {
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn etag(&self) -> Etag {
        self.etag
    }

    /// The size and ETag of the object that it becomes.
    pub(crate) fn whole(&self) -> Whole {
        let own = Whole { size: self.size, etag: self.etag };
        self.completion.as_ref().map_or(own, |completion| completion.whole.clone())
    }

    pub(crate) fn tail_offset(&self) -> u64 {
        self.size - self.tail.len() as u64
    }

    /// Runs `work`, which may take long or need memory itself. Meanwhile this keeps the sweeper away, and
    /// writes its last chunk out if anybody waits for memory, so that no two wait for each other.
    pub(crate) async fn outlast<T>(&mut self, store: &Store, work: impl Future<Output = T>) -> Result<T> {
        let mut work = pin!(work);
        loop {
            let renewal = self.pending.as_ref().map(|pending| pending.renewal_due());
            tokio::select! {
                biased;
                output = &mut work => return Ok(output),
                () = store.0.upload_memory.pressure(), if !self.tail.is_empty() => self.spill(store).await?,
                () = async { sleep_until(renewal.unwrap_or_else(Instant::now)).await }, if renewal.is_some() => {
                    if let Some(pending) = &mut self.pending {
                        pending.renew().await?;
                    }
                }
            }
        }
    }

    async fn spill(&mut self, store: &Store) -> Result<()> {
        let offset = self.tail_offset();
        let pending = match &mut self.pending {
            Some(pending) => pending,
            None => self.pending.insert(Box::new(Pending::begin(store, self.content, self.policy).await?)),
        };
        pending.add(offset, std::mem::take(&mut self.tail)).await?;
        pending.drain_to(0).await
    }

    /// Goes with the write that gives its chunk rows an owner.
    pub(crate) fn make_live(&self, transaction: &mut Transaction, now: Timestamp) {
        match self.pending {
            Some(_) => ContentState::Pending.change_to(ContentState::Live, transaction, self.content, now),
            None => ContentState::Live.put(transaction, self.content, now),
        }
    }
}

impl Length {
    fn limit_bytes(self) -> u64 {
        let (Self::Exactly(bytes) | Self::AtMost(bytes)) = self;
        bytes
    }

    fn exceeded(self) -> Error {
        match self {
            Self::Exactly(_) => Error::WrongLength,
            Self::AtMost(limit_bytes) => Error::TooLarge { limit_bytes },
        }
    }
}

impl Store {
    /// Takes in a body for an object of `container`, in bounded memory. An error of the body's own
    /// comes back as it is. Check the result's ETag, then [`Store::publish`] it.
    pub fn stage<E: From<Error>>(
        &self,
        container: &Container,
        length: Length,
        body: impl Stream<Item = Result<Bytes, E>>,
    ) -> impl Future<Output = Result<Staged, E>> {
        self.stage_under(container.policy, length, body)
    }

    pub(crate) async fn stage_under<E: From<Error>>(
        &self,
        policy: PolicyId,
        length: Length,
        body: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<Staged, E> {
        let mut body = pin!(body);
        let content = ContentId(self.context().entropy.bytes());
        let mut first = body.next().await.transpose()?;
        let whole = first.as_ref().map_or(0, Bytes::len);

        // Most small bodies arrive in one piece, which is used where it lies.
        if length == Length::Exactly(whole as u64)
            && whole <= self.context().settings.chunk_bytes
            && let Some(loan) = self.0.upload_memory.try_borrow(whole)
        {
            if first.is_some() {
                // The end of a stream can still bring an error, such as a wrong checksum.
                while let Some(extra) = body.next().await {
                    if !extra?.is_empty() {
                        return Err(Error::WrongLength.into());
                    }
                }
            }
            let tail = backed_by(first.take().unwrap_or_default(), Some(loan));
            let etag = self.0.hasher.extend(Md5::new(), tail.clone()).wait().await?.finish();
            return Ok(Staged {
                content,
                policy,
                tail,
                pending: None,
                completion: None,
                size: whole as u64,
                etag,
            });
        }
        // Boxed, so that the small case doesn't carry its state around.
        Box::pin(Intake::new(self, content, policy, length).run(first, body)).await
    }

    /// [`Store::stage`] for a body that is already in memory.
    pub async fn stage_bytes(&self, container: &Container, bytes: Bytes) -> Result<Staged> {
        let length = Length::Exactly(bytes.len() as u64);
        self.stage(container, length, futures_util::stream::iter([Ok(bytes)])).await
    }
}

struct Intake<'a> {
    store: &'a Store,
    content: ContentId,
    policy: PolicyId,
    length: Length,
    /// The bytes before the buffer, which are on their way to the disks.
    flushed_bytes: u64,
    /// Frames are copied here, as a few bytes of one can pin a socket's whole buffer.
    buffer: Vec<u8>,
    loan: Option<Loan>,
    buffer_begun: Instant,
    hashing: Hashing,
    pending: Option<Box<Pending>>,
}

impl<'a> Intake<'a> {
    fn new(store: &'a Store, content: ContentId, policy: PolicyId, length: Length) -> Self {
        Self {
            store,
            content,
            policy,
            length,
            flushed_bytes: 0,
            buffer: Vec::new(),
            loan: None,
            buffer_begun: Instant::now(),
            hashing: Hashing::Done(Md5::new()),
            pending: None,
        }
    }

    async fn run<E: From<Error>>(
        mut self,
        mut frame: Option<Bytes>,
        mut body: Pin<&mut impl Stream<Item = Result<Bytes, E>>>,
    ) -> Result<Staged, E> {
        while let Some(bytes) = frame {
            self.take(bytes).await?;
            frame = self.next_frame(body.as_mut()).await?;
        }
        let size = self.received_bytes();
        if matches!(self.length, Length::Exactly(announced) if announced != size) {
            return Err(Error::WrongLength.into());
        }
        let tail = self.cut().await?;
        let etag = self.hashing.wait().await?.finish();
        if let Some(pending) = &mut self.pending {
            pending.drain_to(0).await?;
        }
        Ok(Staged {
            content: self.content,
            policy: self.policy,
            tail,
            pending: self.pending,
            completion: None,
            size,
            etag,
        })
    }

    fn received_bytes(&self) -> u64 {
        self.flushed_bytes + self.buffer.len() as u64
    }

    /// Waits for the client, meanwhile giving up the buffer if others need the memory, and keeping
    /// the sweeper away.
    async fn next_frame<E: From<Error>>(
        &mut self,
        mut body: Pin<&mut impl Stream<Item = Result<Bytes, E>>>,
    ) -> Result<Option<Bytes>, E> {
        loop {
            let renewal = self.pending.as_ref().map(|pending| pending.renewal_due());
            if let Some(pending) = self.pending.as_mut().filter(|_| renewal <= Some(Instant::now())) {
                pending.renew().await?;
                continue;
            }
            let (memory, patient_until) = (&self.store.0.upload_memory, self.buffer_begun + PATIENCE);
            let pressed = async {
                memory.pressure().await;
                sleep_until(patient_until).await;
            };
            tokio::select! {
                biased;
                frame = body.next() => return frame.transpose(),
                () = pressed, if !self.buffer.is_empty() => self.flush().await?,
                () = async { sleep_until(renewal.unwrap_or(patient_until)).await }, if renewal.is_some() => {}
            }
        }
    }

    async fn take(&mut self, mut frame: Bytes) -> Result<()> {
        if self.received_bytes() + frame.len() as u64 > self.length.limit_bytes() {
            return Err(self.length.exceeded());
        }
        while !frame.is_empty() {
            if self.buffer.len() == self.borrowed_bytes() {
                self.make_room(frame.len()).await?;
            }
            let count = frame.len().min(self.borrowed_bytes() - self.buffer.len());
            self.buffer.extend_from_slice(&frame[..count]);
            frame.advance(count);
        }
        Ok(())
    }

    fn borrowed_bytes(&self) -> usize {
        self.loan.as_ref().map_or(0, Loan::num_permits)
    }

    /// Grows the buffer in step with what has arrived, or failing that empties it.
    async fn make_room(&mut self, arrived_bytes: usize) -> Result<()> {
        let memory = &self.store.0.upload_memory;
        let more_bytes = self.capacity_for(arrived_bytes) - self.buffer.len();
        if let Some(loan) = &mut self.loan {
            match memory.try_borrow(more_bytes).filter(|_| more_bytes > 0) {
                Some(more) => loan.merge(more),
                None => self.flush().await?,
            }
        }
        if self.loan.is_none() {
            let capacity = self.capacity_for(arrived_bytes);
            self.loan = Some(match memory.try_borrow(capacity) {
                Some(loan) => loan,
                // While this waits, the socket isn't read.
                None => memory.borrow(capacity).await,
            });
            self.buffer_begun = Instant::now();
        }
        self.buffer.reserve_exact(self.borrowed_bytes() - self.buffer.len());
        Ok(())
    }

    fn capacity_for(&self, arrived_bytes: usize) -> usize {
        let earned = (self.received_bytes() + arrived_bytes as u64).saturating_mul(4);
        let left = self.length.limit_bytes() - self.flushed_bytes;
        earned.min(left).min(self.store.context().settings.chunk_bytes as u64) as usize
    }

    /// Takes the buffer as a chunk, and starts to hash it.
    async fn cut(&mut self) -> Result<Bytes> {
        let chunk = backed_by(std::mem::take(&mut self.buffer), self.loan.take());
        self.flushed_bytes += chunk.len() as u64;
        let md5 = self.hashing.wait().await?;
        self.hashing = self.store.0.hasher.extend(md5, chunk.clone());
        Ok(chunk)
    }

    async fn flush(&mut self) -> Result<()> {
        let offset = self.flushed_bytes;
        let chunk = self.cut().await?;
        let pending = match &mut self.pending {
            Some(pending) => pending,
            None => {
                self.pending.insert(Box::new(Pending::begin(self.store, self.content, self.policy).await?))
            }
        };
        pending.add(offset, chunk).await
    }
}
