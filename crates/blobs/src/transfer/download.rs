//! Reading stored bytes. A reader stays on the content it began with, whatever becomes of its owner.

use std::ops::Range;
use std::sync::Arc;

use apus_volume::Pointer;
use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};

use super::reader::{Chunk, Reader, Source, gone};
use crate::memory::{DownloadMemory, PIECE_BYTES};
use crate::rows::ContentId;
use crate::{Context, Error, Owners, Result, Volumes};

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

/// The bytes that an owner stands for.
pub struct StoredBytes<'a> {
    pub content: ContentId,
    pub size: u64,
    /// The only record, and the key of the row that points at it, unless the bytes are in chunks.
    pub record: Option<(Pointer, &'a Bytes)>,
    /// Set if the bytes are those of other contents, one after another.
    pub parts: Option<Box<dyn PartMap>>,
}

/// Leads one download through the contents that make up a whole.
#[async_trait]
pub trait PartMap: Send + Sync {
    /// The content that holds the byte at `offset` of the whole, and where that content begins.
    async fn content_at(
        &mut self,
        downloads: &Arc<Downloads>,
        offset: u64,
    ) -> Result<Option<(ContentId, u64)>>;

    /// Restarts the parts' grace period, if their owner is gone.
    fn renew(&self, context: Arc<Context>) -> BoxFuture<'static, Result<()>>;
}

pub struct Downloads {
    pub(super) context: Arc<Context>,
    pub(super) volumes: Arc<Volumes>,
    pub(super) owners: Arc<dyn Owners>,
    pub(super) memory: DownloadMemory,
    pub(super) readers: Arc<()>,
}

impl Downloads {
    pub(crate) fn new(context: Arc<Context>, volumes: Arc<Volumes>, owners: Arc<dyn Owners>) -> Self {
        let memory = DownloadMemory::new(context.settings.download_memory_bytes);
        Self { memory, context, volumes, owners, readers: Arc::default() }
    }

    /// Reads `range` of the bytes, or as much of it as there is.
    pub async fn read(self: &Arc<Self>, stored: StoredBytes<'_>, range: Range<u64>) -> Result<Download> {
        let range = range.start..range.end.min(stored.size);
        if range.is_empty() {
            return Ok(Download::Whole(Bytes::new()));
        }
        if let Some((pointer, _)) = stored.record {
            if u64::from(pointer.data_bytes) != stored.size {
                return Err(Error::Damaged { volume: pointer.volume, offset: pointer.offset.into() });
            }
            if let Some(bytes) = self.volumes.cached(pointer, range.start as usize..range.end as usize) {
                return Ok(Download::Whole(bytes));
            }
        }
        // Boxed, so that a hit in the cache doesn't carry its state around.
        // Its type is erased, or the futures that hold this one nest deeper than the compiler follows.
        self.read_from_disks(stored, range).boxed().await
    }

    /// The whole of a content that lists parts. Only a few are read at once.
    pub async fn read_list(self: &Arc<Self>, content: ContentId, size: u64) -> Result<Bytes> {
        let _permit = self.memory.permit_for_list().await;
        self.read(StoredBytes { content, size, record: None, parts: None }, 0..size).await?.into_bytes().await
    }

    async fn read_from_disks(
        self: &Arc<Self>,
        stored: StoredBytes<'_>,
        range: Range<u64>,
    ) -> Result<Download> {
        let StoredBytes { content, size, record, parts } = stored;
        let cacheable = size <= super::pieces::sealed_size(self.context.settings.chunk_bytes as u64);
        let row_key = record.map(|(_, key)| key.clone());
        let source = Source { downloads: self.clone(), content, row_key, cacheable };
        let record = record.map(|(pointer, _)| Chunk { offset: 0, content: (content, 0), pointer });
        if let Some(chunk) = record.filter(|_| size <= PIECE_BYTES as u64) {
            return source
                .read(chunk, range.start as usize..range.end as usize, None)
                .await
                .map(Download::Whole);
        }
        let length = range.end - range.start;
        let mut reader = Reader::new(source, record, parts, range);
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
