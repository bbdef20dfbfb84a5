//! The sizes of sealed contents. Whoever knows these can find, count and move their bytes without a key.

pub const TAG_BYTES: usize = 16;
/// With its tag a piece fills one block of a record, so reading it takes no other.
pub const SEALED_PIECE_BYTES: usize = 64 << 10;
/// Only the last piece of a content is shorter, and none is empty.
pub const PLAIN_PIECE_BYTES: usize = SEALED_PIECE_BYTES - TAG_BYTES;

/// Encrypts the pieces of one content.
pub trait Sealer: Send + Sync {
    /// `place` is the piece's index, and whether it is the last.
    fn seal(&self, place: (u64, bool), piece: &mut [u8]) -> [u8; TAG_BYTES];
}

pub fn sealed_size(plain_bytes: u64) -> u64 {
    plain_bytes.saturating_add(plain_bytes.div_ceil(PLAIN_PIECE_BYTES as u64) * TAG_BYTES as u64)
}

pub fn plain_size(sealed_bytes: u64) -> u64 {
    sealed_bytes.saturating_sub(sealed_bytes.div_ceil(SEALED_PIECE_BYTES as u64) * TAG_BYTES as u64)
}
