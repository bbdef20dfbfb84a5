//! What downloads may hold while their clients read. None ever waits for another's client: short of memory,
//! it drops its read-ahead, then holds one block at a time, and then only a piece of one.

use std::ops::Range;

use apus_volume::record::BLOCK_BYTES;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Budget, Reservation};

/// What any download may hold without a reservation.
pub(crate) const PIECE_BYTES: usize = 8 << 10;
const BLOCKS_MAX: usize = 1024;
const BRIEF_READS_MAX: usize = 64;

pub(crate) struct DownloadMemory {
    chunks: Budget,
    blocks: Budget,
    pieces: Semaphore,
    lists: Semaphore,
}

impl DownloadMemory {
    pub fn new(chunk_bytes: usize) -> Self {
        Self {
            chunks: Budget::new(chunk_bytes),
            blocks: Budget::new(BLOCKS_MAX * BLOCK_BYTES),
            pieces: Semaphore::new(BRIEF_READS_MAX),
            lists: Semaphore::new(BRIEF_READS_MAX),
        }
    }

    /// A reservation for all of `within`, in a record of `record_bytes`.
    pub fn reserve_all(&self, within: &Range<usize>, record_bytes: usize) -> Option<Reservation> {
        self.chunks.try_reserve(held_bytes(within, record_bytes))
    }

    /// Whether a download may read further ahead than others do, and still leave room for those to come.
    pub fn is_ample(&self) -> bool {
        self.chunks.is_half_free()
    }

    /// Shortens `within` to what there is memory for. Without a reservation, that is a piece.
    pub fn reserve(&self, within: &mut Range<usize>, record_bytes: usize) -> Option<Reservation> {
        if within.len() <= PIECE_BYTES {
            return None;
        }
        self.reserve_all(within, record_bytes).or_else(|| {
            within.end = within.end.min((within.start + 1).next_multiple_of(BLOCK_BYTES));
            let reservation = self.blocks.try_reserve(held_bytes(within, record_bytes));
            if reservation.is_none() {
                within.end = within.end.min(within.start + PIECE_BYTES);
            }
            reservation
        })
    }

    /// Leave to read a block of which only a piece is kept.
    pub async fn permit_for_piece(&self) -> SemaphorePermit<'_> {
        self.pieces.acquire().await.expect("the semaphore is never closed")
    }

    /// Leave to read an object's whole list of parts.
    pub async fn permit_for_list(&self) -> SemaphorePermit<'_> {
        self.lists.acquire().await.expect("the semaphore is never closed")
    }
}

/// Whole blocks are read, and stay in memory for as long as any of their bytes do.
fn held_bytes(within: &Range<usize>, record_bytes: usize) -> usize {
    within.end.next_multiple_of(BLOCK_BYTES).min(record_bytes) - within.start / BLOCK_BYTES * BLOCK_BYTES
}
