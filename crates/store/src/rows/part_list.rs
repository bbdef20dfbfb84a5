//! The list of a completed object's parts, which is that object's own content.

use std::ops::Range;

use apus_blobs::rows::ContentId;
use bytes::{Buf, BufMut, Bytes};

use crate::{Assembly, Etag, Kind, Object, Part};

/// Where the part ends in the whole (8 bytes), its number (2), its content id (16) and its ETag (16).
/// Entries have one length, so a read finds its part without decoding the others.
const ENTRY_BYTES: usize = 42;

#[derive(Clone)]
pub(crate) struct PartList(pub Bytes);

/// A part in its place.
pub(crate) struct PartSpan {
    pub bytes: Range<u64>,
    pub number: u16,
    pub content: ContentId,
    pub etag: Etag,
}

impl PartList {
    pub fn encode(parts: &[Part]) -> Bytes {
        assert!(parts.is_sorted_by(|one, next| one.number < next.number));
        let (mut list, mut end) = (Vec::with_capacity(parts.len() * ENTRY_BYTES), 0_u64);
        for part in parts {
            end = end.saturating_add(part.size);
            list.put_u64(end);
            list.put_u16(part.number);
            list.put_slice(&part.content.0);
            list.put_slice(&part.etag.0);
        }
        assert_eq!(list.len(), parts.len() * ENTRY_BYTES);
        list.into()
    }

    fn span(&self, index: usize) -> Option<PartSpan> {
        let entries = self.entries();
        let mut entry = &entries.get(index)?[..];
        let start = index.checked_sub(1).map_or(0, |before| (&entries[before][..]).get_u64());
        Some(PartSpan {
            bytes: start..entry.get_u64(),
            number: entry.get_u16(),
            content: ContentId(entry.get_u128().to_be_bytes()),
            etag: Etag(entry.get_u128().to_be_bytes()),
        })
    }

    /// The parts from the one that holds the byte at `offset` of the whole.
    pub fn spans_from(&self, offset: u64) -> impl Iterator<Item = PartSpan> {
        let first = self.entries().partition_point(|entry| (&entry[..]).get_u64() <= offset);
        (first..).map_while(|index| self.span(index))
    }

    pub fn into_spans(self) -> impl Iterator<Item = PartSpan> {
        (0..).map_while(move |index| self.span(index))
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
        if self.origin.is_some() { 0 } else { self.data_bytes() }
    }

    /// How many lie under [`Object::data`].
    pub(crate) fn data_bytes(&self) -> u64 {
        if let Kind::Multipart(assembly) = &self.kind { assembly.list_bytes() } else { self.size }
    }
}
