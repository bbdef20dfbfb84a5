use apus_catalog::Transaction;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{encode, keys};
use crate::Timestamp;
use crate::model::ContentId;

/// Content moves from pending to live or dead, and from live to dead; never back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum ContentState {
    Pending = b'p',
    Live = b'l',
    Dead = b'd',
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ContentRow {
    /// When it entered its state, or was last renewed by its upload or by a download.
    pub touched: Timestamp,
}

impl ContentState {
    pub fn check(self, transaction: &mut Transaction, content: ContentId) {
        transaction.check_starts_with(keys::content(self, content), Bytes::new());
    }

    pub fn put(self, transaction: &mut Transaction, content: ContentId, now: Timestamp) {
        transaction.put(keys::content(self, content), encode(&ContentRow { touched: now }));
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
