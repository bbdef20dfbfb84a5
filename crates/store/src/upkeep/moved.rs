//! Strays of volumes that are empty or gone. Compaction may have moved their records, and then the
//! volumes that took those are their replacements.
//!
//! While every such volume has its copies, a stray is deleted unread. Otherwise its records say where
//! they went. It stays while one of them lacks copies, and one that has none left is taken from it again.

use std::collections::BTreeMap;

use apus_volume::VolumeId;

use super::Surveyed;
use super::compact::{Cargo, RECORDS_AT_ONCE};
use super::fleet::Fleet;
use super::holder::heirs;
use super::strays::StrayFile;
use super::throttle::{Share, Throttle};
use crate::rows::{self, Class, Descriptor};
use crate::volumes::{Scanned, Scanner, Stretch};
use crate::{PolicyId, Result, Store};

/// The volumes that compaction filled, and whose copies weren't all seen.
#[derive(Default)]
pub(super) struct Unsettled {
    short: BTreeMap<VolumeId, PolicyId>,
    /// Those with no good copy at all.
    unreadable: BTreeMap<VolumeId, PolicyId>,
}

/// What the reading of one stray has shown so far.
#[derive(Default)]
struct Finding {
    /// A volume that must be mended before the stray may go.
    awaited: Option<VolumeId>,
    recovered_records: usize,
}

impl Unsettled {
    pub fn consider(&mut self, store: &Store, fleet: &Fleet, volume: &Surveyed) {
        let (good, wanted) = (fleet.good_copies(volume), store.copies_wanted(volume));
        if volume.row.class != Class::Compacted || volume.is_empty || good >= wanted {
            return;
        }
        // Waiting for a copy that no disk can take would keep deleted space from ever coming back.
        let is_best_possible = good >= wanted.div_ceil(2)
            && fleet.awaited_copies(volume) == 0
            && fleet.plan_repair(volume, wanted).is_none();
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

impl Store {
    pub(super) async fn judge_moved(&self, stray: StrayFile<'_>, unsettled: &Unsettled) -> Result<bool> {
        let kept_strays = &self.0.upkeep.kept_strays;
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
            // The next step looks at where they are now.
            return Ok(true);
        }
        if finding.awaited.is_some() { Ok(false) } else { self.delete_stray(stray).await }
    }

    async fn trace_records(&self, stray: StrayFile<'_>, unsettled: &Unsettled) -> Result<Finding> {
        let (source, timeout) =
            ((stray.member.disk.clone(), stray.name), self.context().settings.disk_timeout);
        let mut scanner = Scanner::new(stray.name.volume, vec![source], stray.bytes, timeout);
        let (mut finding, mut throttle) = (Finding::default(), Throttle::new(self, Share::Half));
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
        let descriptors =
            intact.iter().map(|(_, stored)| rows::decode(stored)).collect::<Result<Vec<Descriptor>>>()?;
        let sought: Vec<_> = intact.iter().map(|(record, _)| record.pointer).zip(&descriptors).collect();
        let found = heirs(self.catalog(), &sought).await?;

        let mut cargoes = BTreeMap::<_, Vec<_>>::new();
        for ((record, descriptor), holder) in intact.into_iter().zip(found) {
            let Some(holder) = holder else { continue };
            let volume = holder.pointer.volume;
            if let Some(&policy) = unsettled.unreadable.get(&volume) {
                cargoes.entry(policy).or_default().push(Cargo {
                    holder,
                    descriptor,
                    data: stretch.data(record),
                });
            } else if unsettled.short.contains_key(&volume) {
                finding.awaited = Some(volume);
            }
        }
        for (policy, cargo) in cargoes {
            finding.recovered_records += cargo.len();
            self.relocate(policy, cargo, 1).await?;
        }
        Ok(())
    }
}
