use std::sync::Arc;

use tokio::sync::Semaphore;

use super::places::Places;

/// Each costs up to 216 KiB: the head, the buffer that it grew in, and what handlers copy of it.
const LARGE_HEADS_MAX: u32 = 256;
/// Each costs up to 72 KiB, in the map that holds the headers and in its copies.
const LONG_HEADS_MAX: u32 = 1024;
/// Each costs up to 144 KiB.
const WIDE_BUFFERS_MAX: usize = 384;

/// A server's places for connections, and the budgets of their buffers.
pub struct Connections {
    pub(super) places: Arc<Places>,
    pub(super) large_heads: Arc<Places>,
    /// For requests with many headers.
    pub(super) long_heads: Arc<Places>,
    /// Nobody waits for these: without one, a connection moves its bytes in smaller pieces.
    pub(super) wide_buffers: Semaphore,
}

// The released API has these, and its methods only read counts.
impl std::panic::UnwindSafe for Connections {}
impl std::panic::RefUnwindSafe for Connections {}

impl Connections {
    pub(super) fn new(limit: u32) -> Self {
        Self {
            places: Places::new(limit),
            large_heads: Places::new(LARGE_HEADS_MAX),
            long_heads: Places::new(LONG_HEADS_MAX),
            wide_buffers: Semaphore::new(WIDE_BUFFERS_MAX),
        }
    }

    pub fn open(&self) -> usize {
        self.places.taken()
    }

    pub fn limit(&self) -> u32 {
        self.places.limit()
    }
}
