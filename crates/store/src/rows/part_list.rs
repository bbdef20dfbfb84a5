//! The list of a completed object's parts, which is that object's own content.
//!
//! If the object is encrypted, the list's ETags are blank, and an envelope follows that holds them and vouches for it.

use std::ops::Range;

use apus_blobs::pieces::sealed_size;
use apus_blobs::rows::ContentId;
use bytes::{Buf, BufMut, Bytes};

use super::{BLANK_ETAG, ENVELOPE_OVERHEAD_BYTES};
use crate::{Assembly, Etag, Kind, Object, Part};

/// Where the part ends in the whole (8 bytes), its number (2), its content id (16) and its ETag (16).
/// Entries have one length, so a read finds its part without decoding the others.
const ENTRY_BYTES: usize = 42;

#[derive(Clone)]
pub(crate) struct PartList(pub Bytes);

/// A part in its place.
#[derive(Clone)]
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
            list.put_slice(if part.envelope.is_some() { &BLANK_ETAG.0 } else { &part.etag.0 });
        }
        assert_eq!(list.len(), parts.len() * ENTRY_BYTES);
        list.into()
    }

    /// From all the bytes under the object's [`Object::data`].
    pub fn of(object: &Object, mut data: Bytes) -> Self {
        if let Kind::Multipart(assembly) = &object.kind {
            data.truncate(assembly.list_bytes() as usize);
        }
        Self(data)
    }

    /// The parts of an encrypted object, each with where its sealed bytes lie among those of all.
    pub fn sealed_spans(&self) -> impl Iterator<Item = (PartSpan, Range<u64>)> {
        self.spans_from(0).scan(0_u64, |end, span| {
            let start = std::mem::replace(end, end.saturating_add(sealed_size(span.size())));
            Some((span, start..*end))
        })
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

impl PartSpan {
    pub fn size(&self) -> u64 {
        self.bytes.end.saturating_sub(self.bytes.start)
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
        match &self.kind {
            Kind::Multipart(assembly) if self.seal.is_some() => {
                let etags = usize::from(assembly.parts) * size_of::<Etag>();
                assembly.list_bytes() + (etags + ENVELOPE_OVERHEAD_BYTES) as u64
            }
            Kind::Multipart(assembly) => assembly.list_bytes(),
            _ => self.bytes_to_store(self.size),
        }
    }

    /// What so many of its bytes take in one content.
    pub(crate) fn bytes_to_store(&self, size: u64) -> u64 {
        if self.seal.is_some() { sealed_size(size) } else { size }
    }
}
