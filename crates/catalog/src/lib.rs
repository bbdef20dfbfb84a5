//! The ordered, transactional key-value store that holds everything that changes.

mod error;
mod range;
mod transaction;

use async_trait::async_trait;
pub use bytes::Bytes;

pub use crate::error::{Error, Result};
pub use crate::range::{Direction, Range};
pub use crate::transaction::{Check, Outcome, Tally, Transaction, Write};

/// The longest key. Keys that start with a zero byte are the catalog's own.
pub const KEY_BYTES_MAX: usize = 2048;

/// A key and its value.
pub type Row = (Bytes, Bytes);

/// A count that grows with commits, so a catalog that went backwards shows a smaller one.
pub type Epoch = u64;

/// Every read sees every commit that was acknowledged before it began, and none that isn't durable.
///
/// Rows and counters are separate key spaces. No method blocks the calling thread.
#[async_trait]
pub trait Catalog: Send + Sync + 'static {
    /// One value for each key, in order. The keys are not read from one snapshot: what must hold
    /// together is checked again by the commit that relies on it.
    async fn get(&self, keys: &[Bytes]) -> Result<Vec<Option<Bytes>>>;

    /// Rows of `range` from one snapshot: `limit` of them, or fewer only if the range ends.
    async fn scan(&self, range: Range, direction: Direction, limit: usize) -> Result<Vec<Row>>;

    /// One sum over all writers for each counter, in order; zeros for one never written.
    async fn counters(&self, keys: &[Bytes]) -> Result<Vec<Tally>>;

    /// Applies all the writes, durably, if all the checks hold. Concurrent commits share a flush,
    /// and each succeeds or fails alone. A commit goes ahead even if its future is dropped.
    async fn commit(&self, transaction: Transaction) -> Result<Outcome>;

    /// An epoch that the catalog has durably reached, without a round trip.
    fn epoch(&self) -> Epoch;
}
