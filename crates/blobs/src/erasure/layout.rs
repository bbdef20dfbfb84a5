//! Where a volume's bytes lie in its shards, and how a shard's file describes itself.
//!
//! | Part | Holds |
//! |---|---|
//! | Head | The header, padded with zeros to a page |
//! | Body | A share of the volume or of its parity, padded to whole pages |
//! | Trailer | A checksum for each block of the body, zeros, and the header again, which ends a page |

use std::ops::Range;

use apus_volume::record::{BLOCK_BYTES, CHECKSUM_BYTES};
use apus_volume::{ALIGNMENT_BYTES, CopyId, VolumeId};
use crc_fast::crc32_iscsi;

use crate::rows::{Coding, CodingId, Scheme};
use crate::{Entropy, Error, Result};

const MAGIC: [u8; 3] = *b"ApS";
const VERSION: u8 = 1;
pub(crate) const HEADER_BYTES: usize = 32 + CHECKSUM_BYTES;
const PAGE_BYTES: u64 = ALIGNMENT_BYTES as u64;
/// Upkeep reads and writes so many blocks of a shard at once.
const WINDOW_BLOCKS: usize = 64;
/// Begins the id of each shard's file, so that damage can't make a shard pass for a copy.
const FILE_ID_MARK: [u8; 3] = [0xec, 0x0d, 0xed];

/// All that the shards of one coding have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShardLayout {
    pub volume: VolumeId,
    pub coding: CodingId,
    pub scheme: Scheme,
    pub length: u64,
}

pub(crate) fn shard_file_id(entropy: &Entropy) -> CopyId {
    let mut id: [u8; 8] = entropy.bytes();
    id[..FILE_ID_MARK.len()].copy_from_slice(&FILE_ID_MARK);
    CopyId(id)
}

/// True of every shard, and of one copy in 16 million.
pub fn may_name_a_shard(file: CopyId) -> bool {
    file.0.starts_with(&FILE_ID_MARK)
}

impl ShardLayout {
    pub const BODY_OFFSET: u64 = PAGE_BYTES;
    pub(crate) const WINDOW_BYTES: usize = WINDOW_BLOCKS * BLOCK_BYTES;

    pub fn of(volume: VolumeId, coding: &Coding) -> Self {
        Self { volume, coding: coding.id, scheme: coding.scheme, length: coding.length }
    }

    pub(crate) fn without_shards(self) -> Coding {
        Coding { id: self.coding, scheme: self.scheme, length: self.length, shards: Vec::new() }
    }

    pub fn body_bytes(self) -> u64 {
        self.length.div_ceil(self.scheme.data.into()).next_multiple_of(PAGE_BYTES)
    }

    pub fn file_bytes(self) -> u64 {
        self.trailer_range().end
    }

    pub(crate) fn trailer_range(self) -> Range<u64> {
        let (start, filled) = (Self::BODY_OFFSET + self.body_bytes(), self.blocks() * CHECKSUM_BYTES);
        start..start + (filled + HEADER_BYTES).next_multiple_of(ALIGNMENT_BYTES) as u64
    }

    fn blocks(self) -> usize {
        (self.body_bytes() as usize).div_ceil(BLOCK_BYTES)
    }

    /// All the blocks of a body, a few at a time.
    pub fn windows(self) -> impl Iterator<Item = Range<usize>> {
        let blocks = self.blocks();
        (0..blocks).step_by(WINDOW_BLOCKS).map(move |first| first..blocks.min(first + WINDOW_BLOCKS))
    }

    /// Where the blocks lie in a body. Its last block may be short.
    pub(crate) fn bytes_of(self, blocks: &Range<usize>) -> Range<u64> {
        (blocks.start * BLOCK_BYTES) as u64..self.body_bytes().min((blocks.end * BLOCK_BYTES) as u64)
    }

    pub(crate) fn length_of(self, blocks: &Range<usize>) -> usize {
        let bytes = self.bytes_of(blocks);
        (bytes.end - bytes.start) as usize
    }

    /// The data shards that hold `range` of the volume, each with the part of its body that does.
    pub(crate) fn pieces(self, range: Range<u64>) -> impl Iterator<Item = (u8, Range<u64>)> {
        let body_bytes = self.body_bytes();
        (0..self.scheme.data).filter_map(move |index| {
            let base = u64::from(index) * body_bytes;
            let (start, end) = (range.start.max(base), range.end.min(base + body_bytes));
            (start < end).then(|| (index, start - base..end - base))
        })
    }

    /// Bound to its place, as a record's is.
    pub fn checksum(self, index: u8, block: usize, bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
        let place = [&self.volume.0[..], &self.coding.0, &[index], &(block as u32).to_le_bytes()].concat();
        (crc32_iscsi(&place) ^ crc32_iscsi(bytes)).to_le_bytes()
    }

    pub fn header(self, index: u8) -> [u8; HEADER_BYTES] {
        let mut header = [0; HEADER_BYTES];
        header[..3].copy_from_slice(&MAGIC);
        header[3..7].copy_from_slice(&[VERSION, self.scheme.data, self.scheme.parity, index]);
        header[8..16].copy_from_slice(&self.length.to_le_bytes());
        header[16..24].copy_from_slice(&self.volume.0);
        header[24..32].copy_from_slice(&self.coding.0);
        let checksum = crc32_iscsi(&header[..32]);
        header[32..].copy_from_slice(&checksum.to_le_bytes());
        header
    }

    pub(crate) fn trailer(self, index: u8, checksums: &[u8]) -> Vec<u8> {
        assert_eq!(checksums.len(), self.blocks() * CHECKSUM_BYTES, "a trailer follows a whole body");
        let (range, mut trailer) = (self.trailer_range(), checksums.to_vec());
        trailer.resize((range.end - range.start) as usize - HEADER_BYTES, 0);
        trailer.extend(self.header(index));
        trailer
    }

    /// The layout and the index that a header states. `None` unless it is intact, and of `volume`.
    pub fn parse(volume: VolumeId, bytes: &[u8]) -> Result<Option<(Self, u8)>> {
        let Some(header) = bytes.first_chunk::<HEADER_BYTES>() else { return Ok(None) };
        if !header.starts_with(&MAGIC) || header[32..] != crc32_iscsi(&header[..32]).to_le_bytes() {
            return Ok(None);
        }
        if header[3] > VERSION {
            return Err(Error::Unusable(format!(
                "a shard of volume {volume} has format {}, and this version of Apus reads up to {VERSION}; upgrade Apus",
                header[3]
            )));
        }
        let field = |at: usize| -> [u8; 8] { std::array::from_fn(|byte| header[at + byte]) };
        let (index, length, coding) = (header[6], u64::from_le_bytes(field(8)), CodingId(field(24)));
        let is_plausible = field(16) == volume.0 && (1..=u32::MAX.into()).contains(&length);
        let scheme = Scheme::new(header[4], header[5]).filter(|it| is_plausible && index < it.shards());
        Ok(scheme.map(|scheme| (Self { volume, coding, scheme, length }, index)))
    }
}
