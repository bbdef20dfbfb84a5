//! The list of a completed object's parts, which is that object's own content.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};
use futures_util::future::BoxFuture;

use super::Part;
use crate::model::ContentId;
use crate::{Assembly, Error, Etag, Kind, Object, Result, Store};

/// Where the part ends in the whole (8 bytes), its number (2), its content id (16) and its ETag (16).
/// Entries have one length, so a read finds its part without decoding the others.
const ENTRY_BYTES: usize = 42;

#[derive(Clone)]
pub(crate) struct Layout(pub Bytes);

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

    /// The part that holds the byte at `offset` of the whole.
    pub fn span_at(&self, offset: u64) -> Option<Span> {
        self.span(self.entries().partition_point(|entry| (&entry[..]).get_u64() <= offset))
    }

    fn entries(&self) -> &[[u8; ENTRY_BYTES]] {
        self.0.as_chunks().0
    }
}

impl Assembly {
    pub(crate) fn list_bytes(&self) -> u64 {
        u64::from(self.parts) * ENTRY_BYTES as u64
    }
}

impl Object {
    /// How many bytes lie under its own content id.
    pub(crate) fn content_bytes(&self) -> u64 {
        if let Kind::Multipart(assembly) = &self.kind { assembly.list_bytes() } else { self.size }
    }
}

impl Store {
    /// Boxed, because reading the whole begins with reading this.
    pub(crate) fn layout(&self, object: &Object) -> BoxFuture<'_, Result<Layout>> {
        let list = Object { size: object.content_bytes(), kind: Kind::Plain, ..object.clone() };
        Box::pin(async move { Ok(Layout(self.read(&list, 0..list.size).await?.into_bytes().await?)) })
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

    /// The ETags of the parts that [`Store::part_ranges`] places.
    pub async fn part_etags(&self, object: &Object) -> Result<Vec<Etag>> {
        if !matches!(object.kind, Kind::Multipart(_)) {
            return Ok(Vec::new());
        }
        let layout = self.layout(object).await?;
        Ok((0..).map_while(|index| layout.span(index)).map(|span| span.etag).collect())
    }
}
