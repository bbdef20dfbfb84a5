//! Reading an object's bytes. A reader stays on the content it began with, whatever becomes of the name.

use std::collections::VecDeque;
use std::ops::Range;

use apus_catalog::{Direction, Transaction};
use apus_volume::Pointer;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::PIECE_BYTES;
use super::budget::{Loan, backed_by};
use crate::model::{Body, ContentId};
use crate::multipart::{Leftovers, PartWindow};
use crate::rows::{self, ContentState, keys};
use crate::{Error, Object, Result, Store};

const READS_AHEAD_MAX: usize = 2;
const CHUNK_ROWS_PER_SCAN: usize = 64;
/// How often a read follows a record that compaction keeps moving.
const MOVES_MAX: usize = 4;

/// Verified bytes. The first of them are already read, so most failures come before any answer.
pub enum Download {
    Whole(Bytes),
    /// An error ends the stream: cut the response off.
    Stream(BoxStream<'static, Result<Bytes>>),
}

impl Download {
    pub fn into_stream(self) -> BoxStream<'static, Result<Bytes>> {
        match self {
            Self::Whole(bytes) => stream::iter([Ok(bytes)]).boxed(),
            Self::Stream(stream) => stream,
        }
    }

    /// Everything in one buffer. Only for what is known to be small, such as a manifest.
    pub async fn into_bytes(self) -> Result<Bytes> {
        match self {
            Self::Whole(bytes) => Ok(bytes),
            Self::Stream(stream) => Ok(stream.try_collect::<Vec<_>>().await?.concat().into()),
        }
    }
}

/// One record of some content.
#[derive(Clone, Copy)]
struct Chunk {
    /// Where it lies in the object.
    offset: u64,
    /// The content that it belongs to, and where that begins in the object.
    content: (ContentId, u64),
    pointer: Pointer,
}

/// What it takes to find a record again after it moved.
#[derive(Clone)]
struct Source {
    store: Store,
    content: ContentId,
    /// The row that held the pointer, if the object is a single record.
    row_key: Option<Bytes>,
    /// Small objects are cached. Large ones would only push them out.
    cacheable: bool,
}

struct Reader {
    source: Source,
    /// Set if the bytes are in parts.
    parts: Option<Box<PartWindow>>,
    /// The bytes that no read has been started for.
    rest: Range<u64>,
    chunks: VecDeque<Chunk>,
    ahead: VecDeque<AbortOnDropHandle<Result<Bytes>>>,
    renewed: Instant,
}

fn gone() -> Error {
    Error::Unavailable("the object was deleted or replaced while it was being read".into())
}

impl Store {
    /// Reads `range` of the object's stored bytes, or as much of it as there is.
    pub async fn read(&self, object: &Object, range: Range<u64>) -> Result<Download> {
        let range = range.start..range.end.min(object.size);
        if range.is_empty() {
            return Ok(Download::Whole(Bytes::new()));
        }
        if let Body::Record(pointer) = object.body {
            if u64::from(pointer.data_bytes) != object.size {
                return Err(Error::Damaged { volume: pointer.volume, offset: pointer.offset.into() });
            }
            if let Some(bytes) = self.0.volumes.cached(pointer, range.start as usize..range.end as usize) {
                return Ok(Download::Whole(bytes));
            }
        }
        // Boxed, so that a hit in the cache doesn't carry its state around.
        Box::pin(self.read_from_disks(object, range)).await
    }

    async fn read_from_disks(&self, object: &Object, range: Range<u64>) -> Result<Download> {
        let cacheable = object.size <= self.context().settings.chunk_bytes as u64;
        let mut source = Source { store: self.clone(), content: object.content, row_key: None, cacheable };
        let mut chunks = VecDeque::new();
        if let Body::Record(pointer) = object.body {
            source.row_key = Some(object.key.clone());
            let chunk = Chunk { offset: 0, content: (object.content, 0), pointer };
            if object.size <= PIECE_BYTES as u64 {
                return source
                    .read(chunk, range.start as usize..range.end as usize, None)
                    .await
                    .map(Download::Whole);
            }
            chunks.push_back(chunk);
        }
        let (length, parts) = (range.end - range.start, PartWindow::of(object).map(Box::new));
        let mut reader =
            Reader { source, parts, rest: range, chunks, ahead: VecDeque::new(), renewed: Instant::now() };
        let first = reader.next().await?.ok_or_else(gone)?;
        if first.len() as u64 == length {
            return Ok(Download::Whole(first));
        }
        let rest = stream::try_unfold(reader, |mut reader| async move {
            Ok(reader.next().await?.map(|bytes| (bytes, reader)))
        });
        Ok(Download::Stream(stream::iter([Ok(first)]).chain(rest).fuse().boxed()))
    }
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Bytes>> {
        self.renew();
        if self.ahead.is_empty() {
            let Some((chunk, mut within)) = self.next_stretch().await? else { return Ok(None) };
            let loan = self.source.store.0.download_memory.lend(&mut within, chunk.bytes());
            self.rest.start += within.len() as u64;
            self.read_ahead().await?;
            return self.source.read(chunk, within, loan).await.map(Some);
        }
        let Some(read) = self.ahead.pop_front() else { return Ok(None) };
        self.read_ahead().await?;
        read.await.map_err(|error| Error::Unavailable(error.to_string()))?.map(Some)
    }

    async fn read_ahead(&mut self) -> Result<()> {
        while self.ahead.len() < READS_AHEAD_MAX {
            let Some((chunk, within)) = self.next_stretch().await? else { break };
            let Some(loan) = self.source.store.0.download_memory.lend_all(&within, chunk.bytes()) else {
                break;
            };
            self.rest.start += within.len() as u64;
            let source = self.source.clone();
            let read = tokio::spawn(async move { source.read(chunk, within, Some(loan)).await });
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
                    parts.content_at(&self.source.store, self.rest.start).await?.ok_or_else(gone)?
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
        let store = &self.source.store;
        if self.renewed.elapsed() < store.context().settings.grace / 3 {
            return;
        }
        self.renewed = Instant::now();
        let (store, content) = (store.clone(), self.source.content);
        let upload = self.parts.as_ref().map(|parts| parts.upload);
        self.source.store.context().spawn(async move {
            // Parts and their list die apart, so each has a transaction of its own.
            let mut renewals = vec![Transaction::default(); 1 + usize::from(upload.is_some())];
            ContentState::Dead.renew(&mut renewals[0], content, store.now());
            if let Some(upload) = upload {
                Leftovers::renew(&mut renewals[1], upload, store.now());
            }
            for renewal in renewals {
                if let Err(error) = store.commit(renewal).await {
                    tracing::debug!(%content, %error, "a download could not renew its content");
                }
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

    fn decode((key, stored): (Bytes, Bytes), content: (ContentId, u64)) -> Result<Self> {
        let offset = keys::chunk_offset(&key).ok_or_else(gone)?.saturating_add(content.1);
        Ok(Self { offset, content, pointer: rows::decode(&stored)? })
    }
}

impl Source {
    /// The first chunks that hold bytes of `range`, of the content that begins at `base`.
    async fn chunks_of(
        &self,
        (content, base): (ContentId, u64),
        range: Range<u64>,
    ) -> Result<VecDeque<Chunk>> {
        let (catalog, all) = (self.store.catalog(), keys::chunks_of(content));
        let start = keys::chunk(content, range.start.saturating_sub(base));
        let onward =
            all.clone().from(start.clone()).before(keys::chunk(content, range.end.saturating_sub(base)));
        let mut found = catalog.scan(onward, Direction::Forward, CHUNK_ROWS_PER_SCAN).await?;
        if found.first().is_none_or(|(key, _)| *key != start) {
            found.splice(..0, catalog.scan(all.before(start), Direction::Backward, 1).await?);
        }
        found.into_iter().map(|row| Chunk::decode(row, (content, base))).collect()
    }

    async fn read(&self, mut chunk: Chunk, within: Range<usize>, loan: Option<Loan>) -> Result<Bytes> {
        let volumes = &self.store.0.volumes;
        if self.cacheable
            && let Some(bytes) = volumes.cached(chunk.pointer, within.clone())
        {
            return Ok(bytes);
        }
        let is_piece = loan.is_none() && chunk.bytes() > PIECE_BYTES;
        let _turn = if is_piece { Some(self.store.0.download_memory.turn_for_piece().await) } else { None };
        let mut moves = 0;
        loop {
            let error = match volumes.read(chunk.pointer, within.clone(), self.cacheable).await {
                Ok(bytes) if is_piece => return Ok(Bytes::copy_from_slice(&bytes)),
                Ok(bytes) if loan.is_none() => return Ok(bytes),
                Ok(bytes) => return Ok(backed_by(bytes, loan)),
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
        let catalog = self.store.catalog();
        // A pointer moves from an object's row to a chunk row and never back, hence this order.
        let row = match &self.row_key {
            Some(key) => rows::get::<Object>(catalog, key.clone()).await?,
            None => None,
        };
        let pointer = match row {
            Some(Object { content, body: Body::Record(pointer), .. }) if content == self.content => {
                Some(pointer)
            }
            _ => rows::get(catalog, keys::chunk(chunk.content.0, chunk.offset - chunk.content.1)).await?,
        };
        Ok(pointer.filter(|pointer: &Pointer| pointer.data_bytes == chunk.pointer.data_bytes))
    }
}
