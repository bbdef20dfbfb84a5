//! The volumes that a job has to look at.

use apus_catalog::{Catalog, Direction, Range};
use apus_volume::{DiskId, VolumeId};

use super::is_ready;
use crate::rows::index_keys::{self, EMPTY, IN_FORM, OFF_POLICY, ON_DISK, OPEN, SMALL, WANTED, WASTEFUL};
use crate::rows::keys::{self, key};
use crate::rows::{PolicyId, Scheme};
use crate::volumes::summary::VolumeScan;
use crate::{Result, Timestamp};

#[derive(Clone, Copy)]
pub(crate) enum Selection {
    Open,
    /// Closed, with no live record when they were last counted.
    Empty,
    /// Closed, with more or fewer copies than their policy asks for.
    OffPolicy,
    /// With a copy that is known to be damaged.
    Damaged,
    /// In order of id, from the first or after this one.
    OnDisk(DiskId, Option<VolumeId>),
    /// Those that placement would give the disk, the crowded ones first.
    WantedOn(DiskId),
    /// With at least so many percent of garbage, the worst first.
    WastefulOn(DiskId, u8),
    /// Shorter than so many bytes, the shortest first.
    SmallOn(DiskId, u32),
    /// A policy's that are coded in this scheme, or else not at all, and had closed by then. The oldest first.
    InForm(PolicyId, Option<Scheme>, Timestamp),
}

/// Gives each volume of the `selections` once. Without the indexes it gives every volume, so the caller has to
/// pass over those that it doesn't want. It has to anyway, as a volume may have changed since it was indexed.
pub(crate) async fn select<'a>(catalog: &'a dyn Catalog, selections: &[Selection]) -> Result<VolumeScan<'a>> {
    Ok(match selections {
        _ if matches!(selections, [] | [Selection::Damaged]) || is_ready(catalog).await? => {
            VolumeScan::of_indexes(catalog, selections.iter().map(Selection::range).collect())
        }
        [Selection::OnDisk(_, Some(last))] => VolumeScan::after(catalog, *last),
        _ => VolumeScan::new(catalog),
    })
}

/// Each policy with each scheme, or `None` for copies, in which it has a closed volume with live records.
pub(crate) async fn forms(catalog: &dyn Catalog) -> Result<Vec<(PolicyId, Option<Scheme>)>> {
    let (mut rest, mut forms) = (Range::prefix(IN_FORM), Vec::new());
    while let Some((first, _)) = catalog.scan(rest.clone(), Direction::Forward, 1).await?.pop() {
        let &[policy, data, parity] = first[IN_FORM.len()..].first_chunk().ok_or_else(keys::damaged)?;
        forms.push((PolicyId(policy), Scheme::new(data, parity)));
        rest = rest.from(Range::prefix(&key(&[IN_FORM, &[policy, data, parity]])).end);
    }
    Ok(forms)
}

impl Selection {
    fn range(&self) -> Range {
        let of_disk = |index, disk: &DiskId| Range::prefix(&key(&[index, &disk.0]));
        match self {
            Self::Open => Range::prefix(OPEN),
            Self::Empty => Range::prefix(EMPTY),
            Self::OffPolicy => Range::prefix(OFF_POLICY),
            Self::Damaged => keys::damages(),
            Self::OnDisk(disk, None) => of_disk(ON_DISK, disk),
            Self::OnDisk(disk, Some(last)) => {
                of_disk(ON_DISK, disk).after(&key(&[ON_DISK, &disk.0, &last.0]))
            }
            Self::WantedOn(disk) => of_disk(WANTED, disk),
            Self::WastefulOn(disk, percent) => {
                of_disk(WASTEFUL, disk).before(key(&[WASTEFUL, &disk.0, &[!percent.saturating_sub(1)]]))
            }
            Self::InForm(policy, scheme, closed_by) => {
                let form = key(&[IN_FORM, &index_keys::form(*policy, *scheme)]);
                Range::prefix(&form).before(key(&[&form, &(closed_by.ticks() + 1).to_be_bytes()]))
            }
            Self::SmallOn(disk, bytes) => {
                of_disk(SMALL, disk).before(key(&[SMALL, &disk.0, &bytes.to_be_bytes()]))
            }
        }
    }
}
