//! What the catalog asks of the sorted store that answers its reads. Every call may wait for the disk.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::layout;
use super::log::frame::Write;
use crate::{Direction, Epoch, Range, Result, Row, Tally};

/// Makes indexes in folders. Its errors are whole sentences. `WouldBlock` means that the folder is in use,
/// and `Unsupported` that its format is newer.
pub trait Engine: Send + Sync + 'static {
    /// `None` if there is no such folder.
    fn look(&self, folder: &Path) -> io::Result<Option<Sighting>>;

    /// Opens the index in `folder`, or makes one.
    fn open(&self, folder: &Path) -> io::Result<Arc<dyn Index>>;

    /// A witness that is kept is evidence until the next index has caught up with it.
    fn remove(&self, folder: &Path, keeps_witness: bool) -> io::Result<()>;

    /// Whether its indexes are in memory, and so need no threads.
    fn is_simulated(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    pub has_index: bool,
    /// An epoch that was acknowledged, or zero.
    pub witnessed: Epoch,
}

pub trait Index: Send + Sync {
    /// Of all the writes so far.
    fn view(&self) -> Arc<dyn View>;

    /// Without `flush`, a crash may leave the index as some earlier write left it.
    fn write(&self, writes: &[Write], flush: bool) -> io::Result<Arc<dyn View>>;

    /// Writes many rows at once, durably. They are in key order.
    fn ingest(&self, writes: &[Write]) -> io::Result<()>;

    /// Makes every write so far durable, if there is room.
    fn flush(&self) -> io::Result<()>;

    /// Notes an acknowledged epoch outside the index, so that a loss of its latest writes is noticed.
    fn witness(&self, epoch: Epoch, flush: bool) -> io::Result<()>;

    /// What a batch of this size may hold. The last room is spent only on one that `is_urgent`, and such a
    /// batch hears of no room only once the index has given back all that it can.
    fn room(&self, batch_bytes: usize, is_urgent: bool) -> Room;

    /// Whether writes should wait a little, for merging to catch up or to make room.
    fn is_congested(&self) -> bool;

    fn bytes(&self) -> u64;

    /// What others should leave free on its disk.
    fn reserve_bytes(&self) -> u64;

    /// Fails if it can take no more writes.
    fn check(&self) -> io::Result<()>;

    /// Damage that merging has met.
    fn damage(&self) -> Option<String>;

    fn note_scan(&self, _took: Duration, _rows: usize) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Room {
    Plenty,
    /// For deletes and amendments.
    Reserve,
    /// Little more than the ballast gives back, which deletes need.
    Last,
    None,
    /// Merging is far behind, or holds the last room, and a write would have to wait for too long.
    Stuck,
}

pub type Cursor = Box<dyn Iterator<Item = Result<Row>> + Send>;

/// The index as one write left it. A read that fails with `Unusable` has met damage.
pub trait View: Send + Sync {
    fn row(&self, key: &[u8]) -> Result<Option<Bytes>>;

    /// It may outlast the view.
    fn rows(&self, range: &Range, direction: Direction) -> Cursor;

    fn counter(&self, key: &[u8]) -> Result<Tally> {
        let value = self.row(&layout::counter_key(key))?;
        value.map_or(Ok(Tally::default()), |value| layout::decode_tally(&value))
    }
}
