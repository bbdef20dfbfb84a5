//! The chunks of a large upload, committed one by one under a content id that is still pending.

use std::collections::VecDeque;
use std::sync::Arc;

use apus_catalog::{Level, Transaction};
use bytes::Bytes;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::Uploads;
use crate::conflicts::ATTEMPTS_MAX;
use crate::rows::{self, Class, ContentId, ContentState, Mark, PolicyId, PutRow, keys};
use crate::{Error, Result, contended};

const CHUNKS_IN_FLIGHT_MAX: usize = 6;

/// Dropping it declares the content dead, unless it was released.
pub(super) struct Pending {
    uploads: Arc<Uploads>,
    content: ContentId,
    policy: PolicyId,
    /// Each write, with the length of its chunk.
    in_flight: VecDeque<(JoinHandle<Result<()>>, u64)>,
    committed_bytes: u64,
    renewed: Instant,
    /// Cleared while a commit might make the content live, and for good if it did or may have.
    pub abandon_on_drop: bool,
}

pub(super) fn swept() -> Error {
    Error::Unavailable("the upload stalled for so long that it was given up; send it again".into())
}

/// Whatever became of a step on the way, no object was published.
fn harmless(error: Error) -> Error {
    if let Error::UnknownOutcome(cause) = error { Error::Unavailable(cause) } else { error }
}

impl Pending {
    pub async fn begin(uploads: &Arc<Uploads>, content: ContentId, policy: PolicyId) -> Result<Self> {
        let mut transaction = Transaction::default();
        ContentState::Pending.put(&mut transaction, content, uploads.context.now());
        uploads.context.commit(transaction).await.map_err(harmless)?;
        let (uploads, in_flight) = (uploads.clone(), VecDeque::new());
        Ok(Self {
            uploads,
            content,
            policy,
            in_flight,
            committed_bytes: 0,
            renewed: Instant::now(),
            abandon_on_drop: true,
        })
    }

    /// Starts to write a chunk, once few enough are under way.
    pub async fn add(&mut self, offset: u64, data: Bytes) -> Result<()> {
        self.drain_to(CHUNKS_IN_FLIGHT_MAX - 1).await?;
        assert!(!data.is_empty(), "the next chunk would have the same key");
        let bytes = data.len() as u64;
        let write = write_chunk(self.uploads.clone(), self.policy, self.content, offset, data);
        self.in_flight.push_back((self.uploads.context.tasks.spawn(write), bytes));
        Ok(())
    }

    /// Waits until at most `count` chunks are still uncommitted.
    pub async fn drain_to(&mut self, count: usize) -> Result<()> {
        while self.in_flight.len() > count {
            let Some((chunk, bytes)) = self.in_flight.pop_front() else { break };
            chunk.await.map_err(|error| Error::Unavailable(error.to_string()))?.map_err(harmless)?;
            self.committed_bytes += bytes;
        }
        Ok(())
    }

    /// Goes with the commit that makes the content live: has upkeep fold its chunks, if there are several.
    pub fn queue_for_folding(&self, transaction: &mut Transaction) {
        let context = &self.uploads.context;
        match context.catalog.level() {
            _ if self.committed_bytes <= context.settings.chunk_bytes as u64 => {}
            Level::ONE => transaction.assume_level(Level::ONE),
            _ => transaction.put_row(keys::unfolded(self.content), &Mark),
        }
    }

    pub fn committed_bytes(&self) -> u64 {
        self.committed_bytes
    }

    /// When the sweeper should next be told that this upload is alive.
    pub fn renewal_due(&self) -> Instant {
        self.renewed + self.uploads.context.settings.grace / 3
    }

    pub async fn renew(&mut self) -> Result<()> {
        self.renewed = Instant::now();
        let mut transaction = Transaction::default();
        ContentState::Pending.renew(&mut transaction, self.content, self.uploads.context.now());
        if self.uploads.context.commit(transaction).await.map_err(harmless)? { Ok(()) } else { Err(swept()) }
    }
}

async fn write_chunk(
    uploads: Arc<Uploads>,
    policy: PolicyId,
    content: ContentId,
    offset: u64,
    data: Bytes,
) -> Result<()> {
    let descriptor = rows::chunk_descriptor(content, offset, uploads.context.catalog().epoch());
    for _ in 0..ATTEMPTS_MAX {
        let placed = uploads.volumes.write(policy, Class::Large, descriptor.clone(), data.clone()).await?;
        let mut transaction = Transaction::default();
        ContentState::Pending.check(&mut transaction, content);
        placed.claim(&mut transaction);
        rows::put_chunk(&mut transaction, content, offset, placed.pointer);
        if uploads.context.commit(transaction).await? {
            return Ok(());
        }
        if !uploads.volumes.is_closed(&placed).await? {
            return Err(swept());
        }
    }
    Err(contended())
}

impl Drop for Pending {
    fn drop(&mut self) {
        if !self.abandon_on_drop {
            return;
        }
        let (uploads, content) = (self.uploads.clone(), self.content);
        self.uploads.context.spawn(async move {
            let mut transaction = Transaction::default();
            ContentState::Pending.change_to(
                ContentState::Dead,
                &mut transaction,
                content,
                uploads.context.now(),
            );
            if let Err(error) = uploads.context.commit(transaction).await {
                tracing::debug!(%content, %error, "the upload is left for the sweeper to find");
            }
        });
    }
}
