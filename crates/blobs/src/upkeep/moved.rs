//! Strays of volumes that are empty or gone. Compaction may have moved their records, and then the
//! volumes that took those are their replacements.
//!
//! While every such volume has its copies, a stray is deleted unread. Otherwise its records say where
//! they went. It stays while one of them lacks copies, and one that has none left is taken from it again.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_volume::{CopyName, VolumeId};
use parking_lot::Mutex;

use super::disk_states::DiskStates;
use super::mover::{LiveRecord, Mover, RECORDS_AT_ONCE};
use super::{Share, Throttle};
use crate::rows::{Class, PolicyId};
use crate::{Context, Member, Result, Scanned, Scanner, Stretch, VolumeSummary};

/// The volumes that compaction filled, and whose copies weren't all seen.
#[derive(Default)]
pub(super) struct Unsettled {
    short: BTreeMap<VolumeId, PolicyId>,
    /// Those with no good copy at all.
    unreadable: BTreeMap<VolumeId, PolicyId>,
}

/// A file on one of this process's disks.
#[derive(Clone, Copy)]
pub(super) struct StrayFile<'a> {
    pub member: &'a Member,
    pub name: CopyName,
    pub bytes: u64,
}

pub(super) enum Verdict {
    Unneeded,
    Kept,
    /// Records were taken from the stray. The next step looks at where they are now.
    Recovered,
}

/// What the reading of one stray has shown so far.
#[derive(Default)]
struct Finding {
    /// A volume that must be mended before the stray may go.
    awaited: Option<VolumeId>,
    recovered_records: usize,
}

impl Unsettled {
    pub fn consider(&mut self, context: &Context, states: &DiskStates, volume: &VolumeSummary) {
        let (good, wanted) = (states.good_copies(volume), volume.copies_wanted(context));
        if volume.row.class != Class::Compacted || volume.is_empty || good >= wanted {
            return;
        }
        // Waiting for a copy that no disk can take would keep deleted space from ever coming back.
        let is_best_possible = good >= wanted.div_ceil(2)
            && states.awaited_copies(volume) == 0
            && states.plan_repair(volume, wanted).is_none();
        match good {
            0 => drop(self.unreadable.insert(volume.id, volume.row.policy)),
            _ if is_best_possible => {}
            _ => drop(self.short.insert(volume.id, volume.row.policy)),
        }
    }

    fn any(&self) -> Option<VolumeId> {
        self.unreadable.keys().chain(self.short.keys()).next().copied()
    }
}

pub(super) struct MovedRecords {
    pub(super) context: Arc<Context>,
    pub(super) mover: Arc<Mover>,
    /// The volume that each stray is kept for, so that it isn't read again meanwhile.
    pub(super) kept_strays: Mutex<BTreeMap<CopyName, VolumeId>>,
}

impl MovedRecords {
    pub async fn judge(&self, stray: StrayFile<'_>, unsettled: &Unsettled) -> Result<Verdict> {
        let kept_strays = &self.kept_strays;
        let awaited = kept_strays.lock().remove(&stray.name);
        let finding = match awaited.filter(|volume| unsettled.short.contains_key(volume)) {
            _ if unsettled.any().is_none() => Finding::default(),
            Some(_) if unsettled.unreadable.is_empty() => Finding { awaited, recovered_records: 0 },
            _ => self.trace_records(stray, unsettled).await?,
        };
        kept_strays.lock().extend(finding.awaited.map(|volume| (stray.name, volume)));
        if finding.recovered_records > 0 {
            tracing::warn!(volume = %stray.name.volume, disk = %stray.member.disk.id(), records = finding.recovered_records,
                "records with no other copy were taken from a copy that had been replaced");
            return Ok(Verdict::Recovered);
        }
        Ok(if finding.awaited.is_some() { Verdict::Kept } else { Verdict::Unneeded })
    }

    async fn trace_records(&self, stray: StrayFile<'_>, unsettled: &Unsettled) -> Result<Finding> {
        let (source, timeout) = ((stray.member.disk.clone(), stray.name), self.context.settings.disk_timeout);
        let mut scanner = Scanner::new(stray.name.volume, vec![source], stray.bytes, timeout);
        let (mut finding, mut throttle) =
            (Finding::default(), Throttle::new(&self.context.disks, Share::Half));
        while let Some(stretch) = scanner.next().await? {
            // What can't be read now may be anybody's.
            if !stretch.is_whole() {
                finding.awaited = unsettled.any();
            }
            for records in stretch.records.chunks(RECORDS_AT_ONCE) {
                self.trace_some(&stretch, records, unsettled, &mut finding).await?;
                throttle.rest().await;
            }
        }
        Ok(finding)
    }

    async fn trace_some(
        &self,
        stretch: &Stretch,
        records: &[Scanned],
        unsettled: &Unsettled,
        finding: &mut Finding,
    ) -> Result<()> {
        let intact = records.iter().filter(|record| record.is_intact);
        let intact: Vec<_> = intact.filter_map(|record| Some((record, record.descriptor.clone()?))).collect();
        let sought: Vec<_> = intact.iter().map(|(record, stored)| (record.pointer, stored.clone())).collect();
        let found = self.mover.pointer_rows().holders_after_moves(&sought).await?;

        let mut by_policy = BTreeMap::<_, Vec<_>>::new();
        for ((record, descriptor), holder) in intact.into_iter().zip(found) {
            let Some(holder) = holder else { continue };
            let volume = holder.pointer.volume;
            if let Some(&policy) = unsettled.unreadable.get(&volume) {
                by_policy.entry(policy).or_default().push(LiveRecord {
                    holder,
                    descriptor,
                    data: stretch.data(record),
                });
            } else if unsettled.short.contains_key(&volume) {
                finding.awaited = Some(volume);
            }
        }
        for (policy, live) in by_policy {
            finding.recovered_records += live.len();
            self.mover.relocate(policy, live, 1).await?;
        }
        Ok(())
    }
}
