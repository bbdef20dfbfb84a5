//! Telling `blobs` where an object's bytes are.

use std::ops::Range;
use std::sync::Arc;

use apus_blobs::rows::ContentId;
use apus_blobs::{Context, Downloads, PartMap, StoredBytes};
use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::read_sealed::{open_at_once, open_whole, sealed_range};
use crate::model::{Body, Wrapping};
use crate::rows::{Leftovers, PartList, PartSpan};
use crate::{Download, Kind, Object, Result, Store, UploadId};

pub(super) const WINDOW_PARTS: usize = 64;

/// The next few parts of a download, since a whole list is too much to hold for a client that stalls.
pub(super) struct PartWindow {
    upload: UploadId,
    list: ContentId,
    list_bytes: u64,
    is_sealed: bool,
    /// Each with where its stored bytes lie.
    spans: Vec<PartSpan>,
}

impl Store {
    /// Reads `range` of the object's stored bytes, or as much of it as there is.
    pub async fn read(&self, object: &Object, range: Range<u64>) -> Result<Download> {
        let range = range.start..range.end.min(object.size);
        let data_key = match object.seal.as_ref().map(|seal| &seal.wrapping) {
            None => None,
            Some(Some(Wrapping::Envelope(key))) if !matches!(object.kind, Kind::Multipart(_)) => Some(key),
            Some(_) => return self.read_sealed(object, range).boxed().await,
        };
        let stored = if data_key.is_some() { sealed_range(&range, object.size) } else { range.clone() };
        let download = self.read_stored(object, stored).await?;
        let Some(data_key) = data_key else { return Ok(download) };
        match open_at_once(&download, (data_key, object.size), &range) {
            Some(bytes) => bytes.map(Download::Whole),
            None => Box::pin(open_whole(download, (data_key, object.size), range)).await,
        }
    }

    /// The same without opening anything. It doesn't serve for an encrypted object that has parts.
    pub(super) fn read_stored<'a>(
        &'a self,
        object: &'a Object,
        range: Range<u64>,
    ) -> impl Future<Output = Result<Download>> + 'a {
        let record = match object.body {
            Body::Record(pointer) if object.origin.is_none() => Some((pointer, &object.key)),
            Body::Record(_) | Body::None | Body::Chunks => None,
        };
        let (size, parts) = (object.bytes_to_store(object.size), PartWindow::of(object, Vec::new()));
        self.0.blobs.downloads.read(StoredBytes { content: object.data(), size, record, parts }, range)
    }
}

impl PartWindow {
    pub fn of(object: &Object, spans: Vec<PartSpan>) -> Option<Box<dyn PartMap>> {
        let Kind::Multipart(assembly) = &object.kind else { return None };
        let (upload, list_bytes) = (assembly.upload, assembly.list_bytes());
        Some(Box::new(Self {
            upload,
            list: object.data(),
            list_bytes,
            is_sealed: object.seal.is_some(),
            spans,
        }))
    }

    /// The first parts of an encrypted object that end past the stored byte at `offset`.
    pub fn sealed_spans(list: &PartList, offset: u64) -> Vec<PartSpan> {
        let spans = list.sealed_spans().skip_while(|(_, stored)| stored.end <= offset);
        spans.take(WINDOW_PARTS).map(|(span, bytes)| PartSpan { bytes, ..span }).collect()
    }
}

#[async_trait]
impl PartMap for PartWindow {
    async fn content_at(
        &mut self,
        downloads: &Arc<Downloads>,
        offset: u64,
    ) -> Result<Option<(ContentId, u64)>> {
        if self.spans.last().is_none_or(|last| last.bytes.end <= offset) {
            let list = PartList(downloads.read_list(self.list, self.list_bytes).await?);
            self.spans = match self.is_sealed {
                true => Self::sealed_spans(&list, offset),
                false => list.spans_from(offset).take(WINDOW_PARTS).collect(),
            };
        }
        let span = self.spans.iter().find(|span| span.bytes.contains(&offset));
        Ok(span.map(|span| (span.content, span.bytes.start)))
    }

    fn renew(&self, context: Arc<Context>) -> BoxFuture<'static, Result<()>> {
        let upload = self.upload;
        Box::pin(async move { Leftovers::renew(&context, upload).await })
    }
}
