//! A download that takes several reads: finding its chunks, reading ahead, and following records that move.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use apus_catalog::{Direction, Row, Transaction};
use apus_volume::Pointer;
use apus_volume::record::BLOCK_BYTES;
use bytes::Bytes;
use futures_util::future::join;
use tokio::runtime::Handle;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{Downloads, PartMap};
use crate::memory::{PIECE_BYTES, Reservation, backed_by};
use crate::rows::{self, ContentId, ContentState, keys};
use crate::{Error, Result};

const READS_AHEAD_MIN: usize = 2;
const READS_AHEAD_MAX: usize = 8;
/// Bytes that the kernel has at hand are read this many at a time, so that they are checked and sent from the
/// processor's cache.
const NEAR_BYTES: usize = 4 * BLOCK_BYTES;
const CHUNKS_HELD_MAX: usize = 64;
/// How often a read follows a record that compaction keeps moving.
const MOVES_MAX: usize = 4;

/// One record of some content.
#[derive(Clone, Copy)]
pub(super) struct Chunk {
    /// Where it lies in the whole.
    pub offset: u64,
    /// The content that it belongs to, and where that begins in the whole.
    pub content: (ContentId, u64),
    pub pointer: Pointer,
}

/// What it takes to find a record again after it moved.
#[derive(Clone)]
pub(super) struct Source {
    pub downloads: Arc<Downloads>,
    pub content: ContentId,
    /// The row that held the pointer, if the content is a single record.
    pub row_key: Option<Bytes>,
    /// Small objects are cached. Large ones would only push them out.
    pub cacheable: bool,
}

pub(super) struct Reader {
    source: Source,
    /// Set if the bytes are in parts.
    parts: Option<Box<dyn PartMap>>,
    /// The bytes that no read has been started for.
    rest: Range<u64>,
    chunks: VecDeque<Chunk>,
    ahead: VecDeque<AbortOnDropHandle<Result<Bytes>>>,
    /// How many reads to start ahead. It grows while the client outruns them.
    depth: usize,
    /// Whether a read has had to wait.
    has_waited: bool,
    /// Every reader holds it, so that it counts them.
    company: Arc<()>,
    renewed: Instant,
}

pub(super) fn gone() -> Error {
    Error::Unavailable("the object was deleted or replaced while it was being read".into())
}

impl Reader {
    /// `record` is the only chunk, if the content has no rows of its own.
    pub fn new(
        source: Source,
        record: Option<Chunk>,
        parts: Option<Box<dyn PartMap>>,
        rest: Range<u64>,
    ) -> Self {
        let (chunks, company) = (record.into_iter().collect(), source.downloads.readers.clone());
        Self {
            source,
            parts,
            rest,
            chunks,
            ahead: VecDeque::new(),
            depth: READS_AHEAD_MIN,
            has_waited: false,
            company,
            renewed: Instant::now(),
        }
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        self.renew();
        if self.ahead.is_empty() {
            let Some((chunk, mut within)) = self.next_stretch().await? else { return Ok(None) };
            let stays_near = !self.has_waited && !self.has_core_to_spare();
            // Only a whole record enters the cache.
            if stays_near && !self.source.cacheable && within.len() > NEAR_BYTES {
                within.end = (within.start + NEAR_BYTES) / BLOCK_BYTES * BLOCK_BYTES;
            }
            let reservation = self.source.downloads.memory.reserve(&mut within, chunk.bytes());
            self.rest.start += within.len() as u64;
            let source = self.source.clone();
            let mut read = pin!(source.read(chunk, within, reservation));
            if stays_near {
                match poll_fn(|context| Poll::Ready(read.as_mut().poll(context))).await {
                    Poll::Ready(bytes) => return bytes.map(Some),
                    Poll::Pending => self.has_waited = true,
                }
            }
            let (ahead, bytes) = join(self.read_ahead(), read).await;
            return ahead.and(bytes).map(Some);
        }
        let Some(read) = self.ahead.pop_front() else { return Ok(None) };
        // Many downloads keep a disk's queue full between them, and share the memory.
        self.depth = match self.has_core_to_spare() {
            true => READS_AHEAD_MAX.min(self.depth + usize::from(!read.is_finished())),
            false => READS_AHEAD_MIN,
        };
        self.read_ahead().await?;
        read.await.map_err(|error| Error::Unavailable(error.to_string()))?.map(Some)
    }

    fn has_core_to_spare(&self) -> bool {
        Arc::strong_count(&self.company) <= Handle::current().metrics().num_workers()
    }

    async fn read_ahead(&mut self) -> Result<()> {
        while self.ahead.len() < self.depth {
            if self.ahead.len() >= READS_AHEAD_MIN && !self.source.downloads.memory.is_ample() {
                break;
            }
            let Some((chunk, within)) = self.next_stretch().await? else { break };
            let Some(reservation) = self.source.downloads.memory.reserve_all(&within, chunk.bytes()) else {
                break;
            };
            self.rest.start += within.len() as u64;
            let source = self.source.clone();
            let read = tokio::spawn(async move { source.read(chunk, within, Some(reservation)).await });
            self.ahead.push_back(AbortOnDropHandle::new(read));
        }
        Ok(())
    }

    /// The chunk in which the unread bytes begin, and how much of it they cover.
    async fn next_stretch(&mut self) -> Result<Option<(Chunk, Range<usize>)>> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        while self.chunks.front().is_some_and(|chunk| chunk.end() <= self.rest.start) {
            self.chunks.pop_front();
        }
        if self.chunks.is_empty() {
            let content = match &mut self.parts {
                Some(parts) => {
                    parts.content_at(&self.source.downloads, self.rest.start).await?.ok_or_else(gone)?
                }
                None => (self.source.content, 0),
            };
            self.chunks = self.source.chunks_of(content, self.rest.clone()).await?;
        }
        let holds_start = |chunk: &&Chunk| (chunk.offset..chunk.end()).contains(&self.rest.start);
        let chunk = *self.chunks.front().filter(holds_start).ok_or_else(gone)?;
        let (start, end) = (self.rest.start - chunk.offset, self.rest.end.min(chunk.end()) - chunk.offset);
        Ok(Some((chunk, start as usize..end as usize)))
    }

    /// If the content has died, restarts its grace period. If it lives, the check fails harmlessly.
    fn renew(&mut self) {
        let context = &self.source.downloads.context;
        if self.renewed.elapsed() < context.settings.grace / 3 {
            return;
        }
        self.renewed = Instant::now();
        // Parts and their list die apart, so each has a transaction of its own.
        let of_parts = self.parts.as_ref().map(|parts| parts.renew(context.clone()));
        let (shared, content) = (context.clone(), self.source.content);
        context.spawn(async move {
            let mut renewal = Transaction::default();
            ContentState::Dead.renew(&mut renewal, content, shared.now());
            let mut outcome = shared.commit(renewal).await.map(drop);
            if let Some(of_parts) = of_parts {
                outcome = outcome.and(of_parts.await);
            }
            if let Err(error) = outcome {
                tracing::debug!(%content, %error, "a download could not renew its content");
            }
        });
    }
}

impl Chunk {
    fn bytes(&self) -> usize {
        self.pointer.data_bytes as usize
    }

    fn end(&self) -> u64 {
        self.offset.saturating_add(self.pointer.data_bytes.into())
    }

    /// Adds those in `rows` that come after `chunks`, and hold bytes of `range`.
    fn gather(chunks: &mut VecDeque<Self>, rows: &[Row], base: u64, range: &Range<u64>) -> Result<()> {
        for (key, stored) in rows {
            for rows::Chunk { content, offset, pointer } in rows::Chunk::all_in(key, stored)? {
                let chunk = Self { offset: offset.saturating_add(base), content: (content, base), pointer };
                if chunks.len() == CHUNKS_HELD_MAX || chunk.offset >= range.end {
                    return Ok(());
                }
                if chunk.end() > chunks.back().map_or(range.start, Self::end) {
                    chunks.push_back(chunk);
                }
            }
        }
        Ok(())
    }
}

impl Source {
    /// The first chunks that hold bytes of `range`, of the content that begins at `base`.
    async fn chunks_of(
        &self,
        (content, base): (ContentId, u64),
        range: Range<u64>,
    ) -> Result<VecDeque<Chunk>> {
        let (catalog, all) = (self.downloads.context.catalog(), keys::chunks_of(content));
        let start = keys::chunk(content, range.start.saturating_sub(base));
        let onward =
            all.clone().from(start.clone()).before(keys::chunk(content, range.end.saturating_sub(base)));
        let (later, mut chunks) =
            (catalog.scan(onward, Direction::Forward, CHUNKS_HELD_MAX).await?, VecDeque::new());
        Chunk::gather(&mut chunks, &later, base, &range)?;
        if chunks.front().is_none_or(|first| first.offset > range.start) {
            // An extent's key is that of its window, whose first bytes may be in the row before it.
            let mut earlier = catalog.scan(all.before(start), Direction::Backward, 2).await?;
            earlier.reverse();
            chunks.clear();
            Chunk::gather(&mut chunks, &[earlier, later].concat(), base, &range)?;
        }
        Ok(chunks)
    }

    pub async fn read(
        &self,
        mut chunk: Chunk,
        within: Range<usize>,
        reservation: Option<Reservation>,
    ) -> Result<Bytes> {
        assert!(!within.is_empty() && within.end <= chunk.bytes());
        let volumes = &self.downloads.volumes;
        if self.cacheable
            && let Some(bytes) = volumes.cached(chunk.pointer, within.clone())
        {
            return Ok(bytes);
        }
        let is_piece = reservation.is_none() && chunk.bytes() > PIECE_BYTES;
        let _permit = if is_piece { Some(self.downloads.memory.permit_for_piece().await) } else { None };
        let mut moves = 0;
        loop {
            let error = match volumes.read(chunk.pointer, within.clone(), self.cacheable).await {
                Ok(bytes) if is_piece => return Ok(Bytes::copy_from_slice(&bytes)),
                Ok(bytes) if reservation.is_none() => return Ok(bytes),
                Ok(bytes) => return Ok(backed_by(bytes, reservation)),
                Err(error) => error,
            };
            moves += 1;
            match Box::pin(self.find_again(chunk)).await? {
                Some(pointer) if pointer != chunk.pointer && moves <= MOVES_MAX => chunk.pointer = pointer,
                Some(_) => return Err(error),
                None => return Err(gone()),
            }
        }
    }

    /// Where the chunk is now. A row counts only if it is of the same content.
    async fn find_again(&self, chunk: Chunk) -> Result<Option<Pointer>> {
        let catalog = self.downloads.context.catalog();
        // A pointer moves from an owner's row to a chunk's row and never back, hence this order.
        let row = match &self.row_key {
            Some(key) => rows::get_raw(catalog, key.clone()).await?,
            None => None,
        };
        let pointer = match row.map(|row| self.downloads.owners.pointer_in(&row)).transpose()?.flatten() {
            Some((content, pointer)) if content == self.content => Some(pointer),
            _ => rows::Chunk::find(catalog, chunk.content.0, chunk.offset - chunk.content.1).await?,
        };
        Ok(pointer.filter(|pointer: &Pointer| pointer.data_bytes == chunk.pointer.data_bytes))
    }
}
