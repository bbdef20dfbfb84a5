use apus_catalog::{Epoch, Transaction};
use bytes::Bytes;

use super::{ContentRow, Encoded, PutRow, Row, keys, v1};
use crate::Timestamp;

apus_volume::id_type!(
    /// The random owner of one upload's bytes.
    ContentId, 16
);

/// Content moves from pending to live or dead, and from live to dead; never back. While it has
/// [`References`](super::References) or is also live, being dead is only a hint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ContentState {
    Pending = b'p',
    Live = b'l',
    Dead = b'd',
}

impl ContentState {
    pub fn check(self, transaction: &mut Transaction, content: ContentId) {
        transaction.check_starts_with(keys::content(self, content), Bytes::new());
    }

    pub fn put(self, transaction: &mut Transaction, content: ContentId, now: Timestamp) {
        transaction.put_row(keys::content(self, content), &ContentRow { touched: now });
    }

    /// Restarts the grace period, on condition that the content is still in this state.
    pub fn renew(self, transaction: &mut Transaction, content: ContentId, now: Timestamp) {
        self.check(transaction, content);
        self.put(transaction, content, now);
    }

    /// The compare-and-swap by which, of publishing and sweeping, only one wins.
    pub fn change_to(self, next: Self, transaction: &mut Transaction, content: ContentId, now: Timestamp) {
        self.check(transaction, content);
        transaction.delete(keys::content(self, content));
        next.put(transaction, content, now);
    }
}

/// The descriptor of a record that says only which bytes it holds.
pub fn chunk_descriptor(content: ContentId, offset: u64, epoch: Epoch) -> Encoded {
    v1::ChunkDescriptor { content, offset, epoch, role: v1::ChunkRole::Chunk }.encode()
}
