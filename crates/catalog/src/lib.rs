//! The ordered, transactional key-value store that holds everything that changes.

mod backfill;
mod changes;
mod embedded;
mod error;
mod export;
mod log_status;
#[cfg(feature = "simulation")]
mod memory;
mod postgres;
mod process;
mod range;
mod rollback;
mod transaction;

use apus_volume::ClusterId;
pub use apus_volume::Level;
use async_trait::async_trait;
pub use bytes::Bytes;

pub use crate::backfill::{Backfill, Filled};
pub use crate::embedded::{Embedded, Folders, Intent, Limits};
pub use crate::error::{Error, Result};
pub use crate::export::{Entry, Export};
pub use crate::log_status::{CopyState, DataFolder, LogCopy, LogStatus};
#[cfg(feature = "simulation")]
pub use crate::memory::Memory;
pub use crate::postgres::Postgres;
pub use crate::process::Process;
pub use crate::range::{Direction, Range};
pub use crate::rollback::Rollback;
pub use crate::transaction::{Ceiling, Check, Outcome, Tally, Transaction, Write};

/// The longest key. Keys that start with a zero byte are the catalog's own.
pub const KEY_BYTES_MAX: usize = 2048;

/// The most bytes of keys and values in one transaction.
pub const TRANSACTION_BYTES_MAX: usize = 16 << 20;

/// The most checks and writes in one transaction.
pub const TRANSACTION_STEPS_MAX: usize = 16_384;

/// The most rows and counters that a transaction can touch while others go on. In PostgreSQL a wider
/// one holds up every commit of the cluster, so work that recurs must stay within this.
pub const ROUTINE_KEYS_MAX: usize = 256;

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

    /// Lets a catalog that keeps each writer's share of a counter apart make one of them. No sum changes, and
    /// a counter that is in use may be passed over. Give at most [`ROUTINE_KEYS_MAX`].
    async fn fold_counters(&self, _keys: &[Bytes]) -> Result<()> {
        Ok(())
    }

    /// Applies all the writes, durably, if all the checks hold. Concurrent commits share a flush,
    /// and each succeeds or fails alone. A commit goes ahead even if its future is dropped.
    async fn commit(&self, transaction: Transaction) -> Result<Outcome>;

    /// An epoch that the catalog has durably reached, without a round trip.
    fn epoch(&self) -> Epoch;

    /// The loss of acknowledged commits that the catalog has noticed, without a round trip. It
    /// outlasts restarts, until it is acknowledged.
    fn rollback(&self) -> Option<Rollback>;

    /// Records a rollback if the catalog is behind `reached`, an epoch that a disk saw it at.
    async fn confirm_epoch(&self, reached: Epoch) -> Result<()>;

    /// Forgets the rollback, once the operator has reconciled the catalog with the disks, and
    /// raises the epoch to at least what it had reached.
    async fn acknowledge_rollback(&self) -> Result<()>;

    /// The feature level, without a round trip. It may lag another process's raise by a moment, but never
    /// a commit of this one. Only an import or a rollback lowers it.
    fn level(&self) -> Level {
        Level::ONE
    }

    /// Raises the level for good, unless a process that doesn't know it is connected. From then on no such
    /// process can commit or connect.
    async fn raise_level(&self, level: Level) -> Result<()> {
        Err(Error::Refused(format!("it can't hold feature level {level}")))
    }

    /// The processes that share the catalog now, this one too. A catalog that can't be shared lists none.
    async fn processes(&self) -> Result<Vec<Process>> {
        Ok(Vec::new())
    }

    /// Names a lone node's data folders, for a catalog that keeps its log there. It uses only those that are
    /// labelled as `owner`'s. Call it again when they change.
    fn use_folders(&self, _owner: ClusterId, _folders: Vec<DataFolder>) {}

    /// Waits until the log has all the copies that the folders allow for now, which may take a checkpoint.
    async fn await_copies(&self) {}

    /// `None` if the catalog keeps no log on the data disks. It needs no round trip.
    fn log_status(&self) -> Option<LogStatus> {
        None
    }

    /// Reads every copy of that log from its disk, and describes those that are damaged.
    async fn audit_log(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Damage to its files that the catalog has met, and can't mend.
    fn damage(&self) -> Option<String> {
        None
    }

    /// Every row and counter of one snapshot. Commits go on meanwhile.
    async fn export(&self) -> Result<Export>;

    /// Fills an empty catalog that nothing else is using, gives it the export's level, and raises its epoch
    /// to at least the export's. An import that fails part of the way never passes for a whole catalog.
    async fn import(&self, export: Export) -> Result<()>;
}
