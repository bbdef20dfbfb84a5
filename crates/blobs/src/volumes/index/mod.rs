//! The indexes and counters through which upkeep finds its work, so that it costs nothing while there is none.
//!
//! Each volume has an *entry*, which follows from its row, its counts, its policy and the layout. Its rows in the
//! indexes and its share of the counters follow from the entry, and change in the same commit. Indexes only choose
//! work: every job judges a volume by what it then reads.

mod backfill;
mod check;
mod commit;
mod entry;
mod selection;

use std::time::Duration;

use apus_catalog::{Backfill, Catalog, Level, Tally};

pub use self::backfill::IndexVolumes;
pub use self::check::IndexCheck;
pub(crate) use self::commit::{VolumeChange, commit_volume, note_successor, reindex};
pub(crate) use self::entry::{Standards, add_to};
pub(crate) use self::selection::{Selection, forms, select};
use crate::Result;
use crate::rows::index_keys;

/// Reading so many volumes costs no more than keeping track of which to read.
pub(crate) const FEW_VOLUMES: u64 = 500;
/// What looks at every volume averages one in this long, until it takes a day.
const PASS_PER_VOLUME: Duration = Duration::from_millis(100);
const PASS_PAUSE_MAX: Duration = Duration::from_hours(24);

/// False at level 1, and until the backfill is done.
pub(crate) async fn is_ready(catalog: &dyn Catalog) -> Result<bool> {
    let backfill: &dyn Backfill = &IndexVolumes;
    Ok(catalog.level() >= Level::TWO && backfill.is_done(catalog).await?)
}

/// The number of volumes, and the lengths and live bytes of the closed ones. `None` without the indexes.
pub(crate) async fn total(catalog: &dyn Catalog) -> Result<Option<[u64; 3]>> {
    if !is_ready(catalog).await? {
        return Ok(None);
    }
    let total: Tally = catalog.counters(&[index_keys::total()]).await?.pop().unwrap_or_default();
    Ok(Some(total.map(|amount| amount.try_into().unwrap_or(0))))
}

/// How long to wait between two passes over so many volumes.
pub(crate) fn pause_between_passes(volumes: u64) -> Duration {
    let beyond_few = volumes.saturating_sub(FEW_VOLUMES).try_into().unwrap_or(u32::MAX);
    (PASS_PER_VOLUME * beyond_few).min(PASS_PAUSE_MAX)
}
