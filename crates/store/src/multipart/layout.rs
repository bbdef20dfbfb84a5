//! The list of a completed object's parts, which is that object's own content.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};
use futures_util::future::BoxFuture;

use super::Part;
use crate::model::ContentId;
use crate::{Assembly, Attributes, Error, Etag, Kind, Object, Result, Store, UploadId};

/// Where the part ends in the whole (8 bytes), its number (2), its content id (16) and its ETag (16).
/// Entries have one length, so a read finds its part without decoding the others.
const ENTRY_BYTES: usize = 42;

const WINDOW_PARTS: usize = 64;

#[derive(Clone)]
pub(crate) struct Layout(pub Bytes);

/// The next few parts of a download, since a whole list is too much to hold for a client that stalls.
pub(crate) struct PartWindow {
    pub upload: UploadId,
    list: Object,
    spans: Vec<Span>,
}

/// A part in its place.
pub(crate) struct Span {
    pub bytes: Range<u64>,
    pub number: u16,
    pub content: ContentId,
    pub etag: Etag,
}

impl Layout {
    pub fn encode(parts: &[Part]) -> Bytes {
        let (mut list, mut end) = (Vec::with_capacity(parts.len() * ENTRY_BYTES), 0_u64);
        for part in parts {
            end = end.saturating_add(part.size);
            list.put_u64(end);
            list.put_u16(part.number);
            list.put_slice(&part.content.0);
            list.put_slice(&part.etag.0);
        }
        list.into()
    }

    pub fn span(&self, index: usize) -> Option<Span> {
        let entries = self.entries();
        let mut entry = &entries.get(index)?[..];
        let start = index.checked_sub(1).map_or(0, |before| (&entries[before][..]).get_u64());
        Some(Span {
            bytes: start..entry.get_u64(),
            number: entry.get_u16(),
            content: ContentId(entry.get_u128().to_be_bytes()),
            etag: Etag(entry.get_u128().to_be_bytes()),
        })
    }

    /// The parts from the one that holds the byte at `offset` of the whole.
    fn spans_from(&self, offset: u64) -> impl Iterator<Item = Span> {
        let first = self.entries().partition_point(|entry| (&entry[..]).get_u64() <= offset);
        (first..).map_while(|index| self.span(index))
    }

    fn spans_from_first(&self) -> impl Iterator<Item = Span> {
        (0..).map_while(|index| self.span(index))
    }

    fn entries(&self) -> &[[u8; ENTRY_BYTES]] {
        self.0.as_chunks().0
    }
}

impl PartWindow {
    pub fn of(object: &Object) -> Option<Self> {
        let Kind::Multipart(assembly) = &object.kind else { return None };
        Some(Self { upload: assembly.upload, list: object.list_of_parts(), spans: Vec::new() })
    }

    /// The content that holds the byte at `offset` of the whole, and where that content begins.
    pub async fn content_at(&mut self, store: &Store, offset: u64) -> Result<Option<(ContentId, u64)>> {
        if self.spans.last().is_none_or(|last| last.bytes.end <= offset) {
            self.spans = store.layout(&self.list).await?.spans_from(offset).take(WINDOW_PARTS).collect();
        }
        let span = self.spans.iter().find(|span| span.bytes.contains(&offset));
        Ok(span.map(|span| (span.content, span.bytes.start)))
    }
}

impl Assembly {
    pub(crate) fn list_bytes(&self) -> u64 {
        u64::from(self.parts) * ENTRY_BYTES as u64
    }
}

impl Object {
    /// Its own content, as an object that reads like any other.
    fn list_of_parts(&self) -> Self {
        let (attributes, stored, key) = (Attributes::default(), Bytes::new(), self.key.clone());
        Self { size: self.content_bytes(), kind: Kind::Plain, attributes, stored, key, ..*self }
    }
    /// How many bytes lie under its own content id.
    pub(crate) fn content_bytes(&self) -> u64 {
        if let Kind::Multipart(assembly) = &self.kind { assembly.list_bytes() } else { self.size }
    }
}

impl Store {
    /// Boxed, because reading the whole begins with reading this.
    pub(crate) fn layout(&self, object: &Object) -> BoxFuture<'_, Result<Layout>> {
        let list = object.list_of_parts();
        Box::pin(async move {
            let _turn = self.0.download_memory.turn_for_list().await;
            Ok(Layout(self.read(&list, 0..list.size).await?.into_bytes().await?))
        })
    }

    /// The number that each part of a multipart object was uploaded with, and where it lies.
    pub async fn part_ranges(
        &self,
        object: &Object,
    ) -> Result<impl Iterator<Item = (u16, Range<u64>)> + use<>> {
        if !matches!(object.kind, Kind::Multipart(_)) {
            return Err(Error::Invalid("the object wasn't uploaded in parts"));
        }
        let layout = self.layout(object).await?;
        Ok((0..).map_while(move |index| layout.span(index)).map(|span| (span.number, span.bytes)))
    }

    /// Each part's number, where it lies, and its ETag.
    #[doc(hidden)]
    pub async fn numbered_parts(&self, object: &Object) -> Result<Vec<(u16, Range<u64>, Etag)>> {
        if !matches!(object.kind, Kind::Multipart(_)) {
            return Ok(Vec::new());
        }
        Ok(self
            .layout(object)
            .await?
            .spans_from_first()
            .map(|span| (span.number, span.bytes, span.etag))
            .collect())
    }

    /// The ETags of the parts that [`Store::part_ranges`] places.
    pub async fn part_etags(&self, object: &Object) -> Result<Vec<Etag>> {
        Ok(self.numbered_parts(object).await?.into_iter().map(|(_, _, etag)| etag).collect())
    }
}
