//! Moving live records to new volumes, for compaction and rescue.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::join_all;

use super::disk_states::DiskStates;
use super::{Lease, Share, Throttle};
use crate::rows::{Class, PolicyId};
use crate::volumes::index::note_successor;
use crate::{
    Context, Counter, Error, Owners, Placed, PointerRow, PointerRows, Result, Scanned, Stretch,
    VolumeSummary, Volumes, contended,
};

/// Clients' commits queue behind these swaps.
pub(super) const RECORDS_AT_ONCE: usize = 512;
const SWAP_ROUNDS_MAX: usize = 8;

/// A live record on its way to another volume.
pub(super) struct LiveRecord {
    pub holder: PointerRow,
    pub descriptor: Bytes,
    pub data: Bytes,
}

pub(super) struct Mover {
    pub(super) context: Arc<Context>,
    pub(super) volumes: Arc<Volumes>,
    pub(super) owners: Arc<dyn Owners>,
}

/// The runs of records that begin in the same so many bytes of their volume.
fn in_slices(records: &[Scanned], slice_bytes: usize) -> impl Iterator<Item = &[Scanned]> {
    let start = records.first().map_or(0, |first| first.pointer.offset);
    let slice_of = move |record: &Scanned| record.pointer.offset.abs_diff(start) as usize / slice_bytes;
    records.chunk_by(move |one, next| slice_of(one) == slice_of(next))
}

impl Mover {
    pub fn pointer_rows(&self) -> PointerRows<'_> {
        PointerRows { catalog: self.context.catalog(), owners: &*self.owners }
    }

    /// Moves every live record that is intact out of a closed volume. If a copy couldn't be read, it says why.
    pub(super) async fn evacuate(
        &self,
        states: &DiskStates,
        volume: &VolumeSummary,
        lease: &mut Lease<'_>,
    ) -> Result<Option<Error>> {
        assert!(!volume.is_open(), "a writer could add records behind the scan");
        let mut throttle = Throttle::new(
            &self.context.disks,
            if states.is_tight(volume) { Share::Half } else { Share::Eighth },
        );
        let mut scanner = states.scanner(&self.context, volume);
        let mut unseen_records = volume.live_records;
        while unseen_records > 0
            && let Some(stretch) = scanner.next().await?
        {
            for records in stretch.records.chunks(RECORDS_AT_ONCE) {
                lease.keep().await?;
                let copies = states.copies_to_keep(&self.context, volume);
                let mut worked_bytes = 0;
                for slice in in_slices(records, throttle.slice_bytes(copies.max(1))) {
                    let live = self.live_among(&stretch, slice).await?;
                    unseen_records = unseen_records.saturating_sub(live.len() as u64);
                    worked_bytes += slice.iter().map(|record| record.pointer.stored_bytes()).sum::<usize>();
                    worked_bytes += copies * live.iter().map(|record| record.data.len()).sum::<usize>();
                    self.relocate(volume.row.policy, live, copies).await?;
                }
                throttle.worked(worked_bytes);
                throttle.rest().await;
            }
        }
        Ok(scanner.failure().cloned())
    }

    async fn live_among(&self, stretch: &Stretch, records: &[Scanned]) -> Result<Vec<LiveRecord>> {
        let intact = records.iter().filter(|record| record.is_intact);
        let intact: Vec<_> = intact.filter_map(|record| Some((record, record.descriptor.clone()?))).collect();
        let sought: Vec<_> = intact.iter().map(|(record, stored)| (record.pointer, stored.clone())).collect();
        let found = self.pointer_rows().holders(&sought).await?;
        let live = intact.into_iter().zip(found).filter_map(|((record, descriptor), holder)| {
            Some(LiveRecord { holder: holder?, descriptor, data: stretch.data(record) })
        });
        Ok(live.collect())
    }

    /// Copies, flushes and swaps. A record whose row has changed meanwhile goes again, if it still lives.
    pub(super) async fn relocate(
        &self,
        policy: PolicyId,
        mut live: Vec<LiveRecord>,
        copies_min: usize,
    ) -> Result<()> {
        for _ in 0..SWAP_ROUNDS_MAX {
            if live.is_empty() {
                return Ok(());
            }
            let records =
                live.iter().map(|record| (record.descriptor.clone(), record.data.clone())).collect();
            let placed = self.volumes.write_together(policy, Class::Compacted, records).await?;
            assert_eq!(placed.len(), live.len());
            if let Some(short) = placed.iter().find(|placed| placed.copies() < copies_min) {
                short.abandon_volume();
                return Err(Error::Unavailable(
                    "too few disks take writes to move records without losing a copy".into(),
                ));
            }
            let moves =
                live.iter().zip(&placed).map(|(from, to)| (from.holder.pointer.volume, to.pointer.volume));
            for (volume, successor) in BTreeSet::from_iter(moves) {
                note_successor(&self.context, volume, successor).await?;
            }
            let (swapped, mut refused) = (self.swap(&live, &placed).await?, Vec::new());
            for ((record, placed), is_swapped) in live.into_iter().zip(&placed).zip(swapped) {
                if is_swapped {
                    self.context.count(Counter::CompactedBytes, placed.pointer.stored_bytes() as u64);
                } else {
                    self.volumes.is_closed(placed).await?;
                    refused.push(record);
                }
            }
            let sought: Vec<_> =
                refused.iter().map(|record| (record.holder.pointer, record.descriptor.clone())).collect();
            let found = self.pointer_rows().holders(&sought).await?;
            live = refused
                .into_iter()
                .zip(found)
                .filter_map(|(record, holder)| Some(LiveRecord { holder: holder?, ..record }))
                .collect();
        }
        Err(contended())
    }

    /// Says of each record whether its row now points at the copy. The records of one extent share a commit, or
    /// all but the first would find the row changed.
    async fn swap(&self, live: &[LiveRecord], placed: &[Placed]) -> Result<Vec<bool>> {
        let mut by_row = BTreeMap::<_, Vec<_>>::new();
        for (LiveRecord { holder, .. }, placed) in live.iter().zip(placed) {
            by_row.entry((&holder.key, &holder.stored)).or_default().push((holder, placed.pointer));
        }
        let mut commits = Vec::new();
        for moves in by_row.values() {
            commits.push(self.context.commit(self.pointer_rows().swap(moves)?));
        }
        let outcomes = join_all(commits).await.into_iter().collect::<Result<Vec<_>>>()?;
        let outcomes = BTreeMap::from_iter(by_row.into_keys().zip(outcomes));
        Ok(live.iter().map(|record| outcomes[&(&record.holder.key, &record.holder.stored)]).collect())
    }
}
