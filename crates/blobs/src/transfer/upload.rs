//! Taking in a body, and the steps that make it live in its owner's transaction.

use std::pin::{Pin, pin};
use std::sync::Arc;

use apus_catalog::Transaction;
use apus_volume::Pointer;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, sleep_until};

use super::intake::Intake;
use super::pending::{Pending, swept};
use super::{Digest, Length};
use crate::memory::{Budget, backed_by};
use crate::rows::{self, Class, ContentId, ContentState, Encoded, PolicyId, keys};
use crate::{Context, Error, Placed, Result, Timestamp, Volumes};

/// Records from this size up go to the volumes of large uploads.
const LARGE_RECORD_BYTES: usize = 256 << 10;

pub struct Uploads {
    pub(super) context: Arc<Context>,
    pub(super) volumes: Arc<Volumes>,
    pub(super) memory: Budget,
}

/// A body that was taken in whole, and has no owner yet. Dropping it gives its bytes up.
///
/// Its last chunk is still in memory, because that record's descriptor is the owner's to write.
pub struct StagedBytes {
    pub content: ContentId,
    pub policy: PolicyId,
    pub size: u64,
    pub(super) tail: Bytes,
    /// The earlier chunks, all committed, if there are any.
    pub(super) pending: Option<Box<Pending>>,
}

impl Uploads {
    pub(crate) fn new(context: Arc<Context>, volumes: Arc<Volumes>) -> Self {
        Self { memory: Budget::new(context.settings.upload_memory_bytes), context, volumes }
    }

    /// Takes in a body, in bounded memory. An error of the body's own comes back as it is.
    pub async fn stage<E: From<Error>, D: Digest>(
        self: &Arc<Self>,
        policy: PolicyId,
        length: Length,
        body: impl Stream<Item = Result<Bytes, E>>,
        mut digest: D,
    ) -> Result<(StagedBytes, D::Output), E> {
        let mut body = pin!(body);
        let content = ContentId(self.context.entropy.bytes());
        let mut first = body.next().await.transpose()?;
        let whole = first.as_ref().map_or(0, Bytes::len);

        // Most small bodies arrive in one piece, which is used where it lies.
        if length == Length::Exactly(whole as u64)
            && whole <= self.context.settings.chunk_bytes
            && let Some(reservation) = self.memory.try_reserve(whole)
            && (first.is_none() || self.await_end(body.as_mut()).await?)
        {
            let tail = backed_by(first.take().unwrap_or_default(), Some(reservation));
            digest.update(tail.clone()).await?;
            let output = digest.finish().await?;
            return Ok((StagedBytes { content, policy, size: whole as u64, tail, pending: None }, output));
        }
        // Boxed, so that the small case doesn't carry its state around.
        Box::pin(Intake::new(self, content, policy, length, digest).run(first, body)).await
    }

    /// The end of a stream can still bring an error, such as a wrong checksum, and its client may stall before
    /// it. `false` if somebody needs memory first.
    async fn await_end<E: From<Error>>(
        &self,
        mut body: Pin<&mut impl Stream<Item = Result<Bytes, E>>>,
    ) -> Result<bool, E> {
        loop {
            let extra = tokio::select! {
                biased;
                extra = body.next() => extra.transpose()?,
                () = self.memory.pressure() => return Ok(false),
            };
            match extra {
                None => return Ok(true),
                Some(extra) if extra.is_empty() => {}
                Some(_) => return Err(Error::WrongLength.into()),
            }
        }
    }

    /// Writes the last record. After a conflict, write it again if [`Volumes::is_closed`] says so.
    pub async fn write_tail(&self, staged: &StagedBytes, descriptor: &Encoded) -> Result<Placed> {
        self.volumes.write(staged.policy, staged.tail_class(), descriptor.clone(), staged.tail.clone()).await
    }

    /// Writes a record without data, to the same class of volume as the last.
    pub async fn write_note(&self, staged: &StagedBytes, descriptor: Encoded) -> Result<()> {
        self.volumes.write(staged.policy, staged.tail_class(), descriptor, Bytes::new()).await.map(drop)
    }

    /// Commits what makes all of `staged` live. Unless that surely failed, their content is left alone.
    pub async fn commit(&self, staged: &mut [&mut StagedBytes], transaction: Transaction) -> Result<bool> {
        let mut set_abandon_on_drop = |abandon| {
            for pending in staged.iter_mut().filter_map(|staged| staged.pending.as_mut()) {
                pending.abandon_on_drop = abandon;
            }
        };
        set_abandon_on_drop(false);
        let committed = self.context.commit(transaction).await;
        set_abandon_on_drop(!matches!(committed, Ok(true) | Err(Error::UnknownOutcome(_))));
        committed
    }

    /// Before another attempt to commit: fails if an earlier chunk is missing, or the sweeper has taken them.
    pub async fn check_still_pending(&self, staged: &StagedBytes) -> Result<()> {
        if let Some(pending) = &staged.pending {
            if pending.committed_bytes() != staged.tail_offset() {
                return Err(Error::Unavailable(
                    "a part of the upload could not be written; send it again".into(),
                ));
            }
            let key = keys::content(ContentState::Pending, staged.content);
            rows::get_raw(self.context.catalog(), key).await?.ok_or_else(swept)?;
        }
        Ok(())
    }

    /// Whether a body would be a single chunk, and the only one in memory.
    pub fn would_be_alone(&self, length: Length) -> bool {
        length.limit_bytes() <= self.context.settings.chunk_bytes as u64 && self.memory.is_unused()
    }

    /// Memory waits for a disk that hangs until that is given up, and then for another.
    pub fn are_stalled(&self) -> bool {
        self.memory.stalled_for() > 2 * self.context.settings.disk_timeout
    }
}

impl StagedBytes {
    /// If not, the owner's row may point at the last record itself.
    pub fn has_earlier_chunks(&self) -> bool {
        self.pending.is_some()
    }

    pub fn tail_offset(&self) -> u64 {
        self.size - self.tail.len() as u64
    }

    /// Makes the record at `tail` the last chunk, and the content live. The record has to be claimed too.
    pub fn make_live(&self, transaction: &mut Transaction, tail: Pointer, now: Timestamp) {
        assert_eq!(tail.data_bytes as usize, self.tail.len());
        let committed_bytes = self.pending.as_ref().map_or(0, |pending| pending.committed_bytes());
        assert_eq!(committed_bytes, self.tail_offset(), "a content goes live only with all its chunks");
        rows::put_chunk(transaction, self.content, self.tail_offset(), tail);
        self.pending.iter().for_each(|pending| pending.queue_for_folding(transaction));
        match self.pending {
            Some(_) => ContentState::Pending.change_to(ContentState::Live, transaction, self.content, now),
            None => ContentState::Live.put(transaction, self.content, now),
        }
    }

    /// Runs `work`, which may take long or need memory itself. Meanwhile this keeps the sweeper away, and
    /// writes its last chunk out if anybody waits for memory, so that no two wait for each other.
    pub async fn outlast<T>(&mut self, uploads: &Arc<Uploads>, work: impl Future<Output = T>) -> Result<T> {
        let mut work = pin!(work);
        loop {
            let renewal = self.pending.as_ref().map(|pending| pending.renewal_due());
            tokio::select! {
                biased;
                output = &mut work => return Ok(output),
                () = uploads.memory.pressure(), if !self.tail.is_empty() => self.spill(uploads).await?,
                () = async { sleep_until(renewal.unwrap_or_else(Instant::now)).await }, if renewal.is_some() => {
                    if let Some(pending) = &mut self.pending {
                        pending.renew().await?;
                    }
                }
            }
        }
    }

    async fn spill(&mut self, uploads: &Arc<Uploads>) -> Result<()> {
        let offset = self.tail_offset();
        let pending = match &mut self.pending {
            Some(pending) => pending,
            None => self.pending.insert(Box::new(Pending::begin(uploads, self.content, self.policy).await?)),
        };
        pending.add(offset, std::mem::take(&mut self.tail)).await?;
        pending.drain_to(0).await
    }

    fn tail_class(&self) -> Class {
        if self.pending.is_some() || self.tail.len() >= LARGE_RECORD_BYTES {
            Class::Large
        } else {
            Class::Small
        }
    }
}
