//! Telling `blobs` where an object's bytes are.

use std::ops::Range;
use std::sync::Arc;

use apus_blobs::rows::ContentId;
use apus_blobs::{Context, Downloads, PartMap, StoredBytes};
use async_trait::async_trait;
use futures_util::future::BoxFuture;

use crate::model::Body;
use crate::rows::{Leftovers, PartList, PartSpan};
use crate::{Download, Kind, Object, Result, Store, UploadId};

const WINDOW_PARTS: usize = 64;

/// The next few parts of a download, since a whole list is too much to hold for a client that stalls.
struct PartWindow {
    upload: UploadId,
    list: ContentId,
    list_bytes: u64,
    spans: Vec<PartSpan>,
}

impl Store {
    /// Reads `range` of the object's stored bytes, or as much of it as there is.
    pub async fn read(&self, object: &Object, range: Range<u64>) -> Result<Download> {
        let record = match object.body {
            Body::Record(pointer) if object.origin.is_none() => Some((pointer, &object.key)),
            Body::Record(_) | Body::None | Body::Chunks => None,
        };
        let stored =
            StoredBytes { content: object.data(), size: object.size, record, parts: PartWindow::of(object) };
        self.0.blobs.downloads.read(stored, range).await
    }
}

impl PartWindow {
    fn of(object: &Object) -> Option<Box<dyn PartMap>> {
        let Kind::Multipart(assembly) = &object.kind else { return None };
        let (upload, list_bytes) = (assembly.upload, assembly.list_bytes());
        Some(Box::new(Self { upload, list: object.data(), list_bytes, spans: Vec::new() }))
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
            self.spans = list.spans_from(offset).take(WINDOW_PARTS).collect();
        }
        let span = self.spans.iter().find(|span| span.bytes.contains(&offset));
        Ok(span.map(|span| (span.content, span.bytes.start)))
    }

    fn renew(&self, context: Arc<Context>) -> BoxFuture<'static, Result<()>> {
        let upload = self.upload;
        Box::pin(async move { Leftovers::renew(&context, upload).await })
    }
}
