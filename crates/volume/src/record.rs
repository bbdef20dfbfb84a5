//! A record: a header, a descriptor and blocks of data, each followed by its checksum.
//!
//! Every checksum is bound to the volume and to the offset of the bytes that it covers, so neither a
//! misplaced write nor an uploaded volume file can pose as a record. docs/format.md has the layout.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::VolumeId;

pub const MAGIC: [u8; 3] = *b"ApR";
pub const VERSION: u8 = 1;
pub const BLOCK_BYTES: usize = 64 << 10;
pub const CHECKSUM_BYTES: usize = 4;
pub const HEADER_BYTES: usize = 12 + CHECKSUM_BYTES;
pub const DESCRIPTOR_BYTES_MAX: usize = BLOCK_BYTES;
pub const DATA_BYTES_MAX: usize = 4 << 20;
/// From the start of one block to the start of the next.
pub const STRIDE_BYTES: usize = BLOCK_BYTES + CHECKSUM_BYTES;

/// Where a record lies. It is the same in every copy of the volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pointer {
    pub volume: VolumeId,
    pub offset: u32,
    pub descriptor_bytes: u32,
    pub data_bytes: u32,
}

/// A stretch of a volume that holds whole blocks and their checksums.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub volume: VolumeId,
    pub offset: u64,
    pub stored_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HeaderError {
    #[error("no intact record starts here")]
    NotARecord,
    #[error("the record has format {0}, and this version of Apus reads up to {VERSION}; upgrade Apus")]
    Newer(u8),
}

/// The room that a record takes in a volume.
pub const fn stored_bytes(descriptor_bytes: usize, data_bytes: usize) -> usize {
    HEADER_BYTES + descriptor_bytes + CHECKSUM_BYTES + with_checksums(data_bytes)
}

const fn with_checksums(data_bytes: usize) -> usize {
    data_bytes + data_bytes.div_ceil(BLOCK_BYTES) * CHECKSUM_BYTES
}

fn checksum(volume: VolumeId, offset: u64, bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut place = [0; 16];
    place[..8].copy_from_slice(&volume.0);
    place[8..].copy_from_slice(&offset.to_le_bytes());
    (crc_fast::crc32_iscsi(&place) ^ crc_fast::crc32_iscsi(bytes)).to_le_bytes()
}

/// The bytes of `stored` without their trailing checksum, if it holds for this place.
pub fn verified(volume: VolumeId, offset: u64, stored: &[u8]) -> Option<&[u8]> {
    let (bytes, expected) = stored.split_last_chunk::<CHECKSUM_BYTES>()?;
    (checksum(volume, offset, bytes) == *expected).then_some(bytes)
}

/// Appends the record that `pointer` describes to `out`.
pub(crate) fn encode(out: &mut Vec<u8>, pointer: Pointer, descriptor: &[u8], data: &[u8]) {
    let mut header = [0; HEADER_BYTES - CHECKSUM_BYTES];
    header[..3].copy_from_slice(&MAGIC);
    header[3] = VERSION;
    header[4..8].copy_from_slice(&pointer.descriptor_bytes.to_le_bytes());
    header[8..].copy_from_slice(&pointer.data_bytes.to_le_bytes());

    let mut offset = u64::from(pointer.offset);
    for part in [&header[..], descriptor].into_iter().chain(data.chunks(BLOCK_BYTES)) {
        out.extend_from_slice(part);
        out.extend_from_slice(&checksum(pointer.volume, offset, part));
        offset += (part.len() + CHECKSUM_BYTES) as u64;
    }
    assert_eq!(offset, pointer.end(), "a record fills exactly the room that its pointer claims");
}

impl Pointer {
    /// Reads the header at the start of `bytes`, which lie at `offset` of `volume`.
    pub fn parse(volume: VolumeId, offset: u32, bytes: &[u8]) -> Result<Self, HeaderError> {
        let header = bytes
            .get(..HEADER_BYTES)
            .filter(|header| header.starts_with(&MAGIC))
            .and_then(|header| verified(volume, offset.into(), header))
            .ok_or(HeaderError::NotARecord)?;
        if header[3] > VERSION {
            return Err(HeaderError::Newer(header[3]));
        }
        let field = |at: usize| u32::from_le_bytes(std::array::from_fn(|index| header[at + index]));
        let pointer = Self { volume, offset, descriptor_bytes: field(4), data_bytes: field(8) };
        if pointer.is_within_limits() { Ok(pointer) } else { Err(HeaderError::NotARecord) }
    }

    pub fn is_within_limits(&self) -> bool {
        self.descriptor_bytes as usize <= DESCRIPTOR_BYTES_MAX && self.data_bytes as usize <= DATA_BYTES_MAX
    }

    pub fn stored_bytes(&self) -> usize {
        stored_bytes(self.descriptor_bytes as usize, self.data_bytes as usize)
    }

    /// The offset just past the record.
    pub fn end(&self) -> u64 {
        u64::from(self.offset) + self.stored_bytes() as u64
    }

    pub fn descriptor_span(&self) -> Span {
        Span {
            volume: self.volume,
            offset: u64::from(self.offset) + HEADER_BYTES as u64,
            stored_bytes: self.descriptor_bytes as usize + CHECKSUM_BYTES,
        }
    }

    /// The fewest blocks that hold `range` of the data, and where the range lies in their data.
    pub fn data_span(&self, range: Range<usize>) -> (Span, Range<usize>) {
        let descriptor = self.descriptor_span();
        let start = range.start - range.start % BLOCK_BYTES;
        let end = range.end.next_multiple_of(BLOCK_BYTES).min(self.data_bytes as usize);
        let span = Span {
            volume: self.volume,
            offset: descriptor.offset + (descriptor.stored_bytes + with_checksums(start)) as u64,
            stored_bytes: with_checksums(end.saturating_sub(start)),
        };
        (span, range.start - start..range.end - start)
    }
}

impl Span {
    /// The span of each block, with where it lies in this span's stored bytes.
    pub fn blocks(self) -> impl Iterator<Item = (Span, Range<usize>)> {
        (0..self.stored_bytes).step_by(STRIDE_BYTES).map(move |start| {
            let end = (start + STRIDE_BYTES).min(self.stored_bytes);
            (Span { offset: self.offset + start as u64, stored_bytes: end - start, ..self }, start..end)
        })
    }

    /// Whether `stored` is this one block, undamaged.
    pub fn is_intact(self, stored: &[u8]) -> bool {
        stored.len() == self.stored_bytes && verified(self.volume, self.offset, stored).is_some()
    }
}

/// Closes the gaps that the checksums of a span's blocks leave, so that only its data remains.
pub fn strip_checksums(stored: &mut Vec<u8>) {
    let mut data_bytes = 0;
    for start in (0..stored.len()).step_by(STRIDE_BYTES) {
        let block_bytes = (stored.len() - start).min(STRIDE_BYTES).saturating_sub(CHECKSUM_BYTES);
        if start != data_bytes {
            stored.copy_within(start..start + block_bytes, data_bytes);
        }
        data_bytes += block_bytes;
    }
    stored.truncate(data_bytes);
}
