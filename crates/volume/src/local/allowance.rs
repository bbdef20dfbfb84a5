//! Sharing out the descriptors that one disk may hold.

const READS_AT_ONCE_MAX: usize = 32;
const WRITES_AT_ONCE_MAX: usize = 8;
const READERS_MAX: usize = 256;

pub(super) struct Allowance {
    /// Each read or write that is under way may open a file of its own.
    pub reads_at_once: usize,
    pub writes_at_once: usize,
    /// Files that stay open between reads.
    pub readers: usize,
    /// Files that stay open between appends.
    pub tails: usize,
}

impl Allowance {
    pub fn of(descriptors: usize) -> Self {
        Self {
            // Two, so that one call that hangs doesn't stop the disk.
            reads_at_once: (descriptors / 4).clamp(2, READS_AT_ONCE_MAX),
            writes_at_once: (descriptors / 8).clamp(2, WRITES_AT_ONCE_MAX),
            readers: (descriptors * 3 / 8).clamp(1, READERS_MAX),
            tails: descriptors / 4,
        }
    }
}
