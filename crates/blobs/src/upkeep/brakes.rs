//! What keeps repair from making an outage worse. Planning asks [`DiskStates::is_braked`], and copying [`Pace`].
//!
//! | A lost disk that is not being drained | Its copies are made again |
//! |---|---|
//! | Of a volume that can lose no more | At once, on any disk with room |
//! | In a zone that is down, or among nodes that are down with over a fifth of the capacity | After six hours |
//! | Otherwise | On disks that are under 85% full |
//! | That an operator has released | At once, on any disk with room |

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use apus_catalog::{Level, Transaction};
use apus_volume::DiskId;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::DiskState;
use super::disk_states::{Brake, DiskHealth, DiskStates};
use crate::conflicts::ATTEMPTS_MAX;
use crate::rows::{self, Absence, Absences, PutRow, RepairRate, keys};
use crate::{Context, Error, Result, VolumeSummary, contended};

const OUTAGE_PATIENCE: Duration = Duration::from_hours(6);
const OUTAGE_PERCENT: u128 = 20;
const FULL_PERCENT: u128 = 85;
const BYTES_PER_SECOND_BY_DEFAULT: u64 = 256 << 20;
/// Any slower, and a lease could run out between two stretches.
const BYTES_PER_SECOND_MIN: u64 = 1 << 20;
/// A shorter sleep would cost more than it was meant to.
const BURST: Duration = Duration::from_millis(50);

/// Which brakes hold copies back.
#[derive(Clone, Copy, Debug, Default)]
pub struct RepairBrakes {
    /// How many disks' copies wait because so much is down.
    pub disks_in_outage: usize,
    /// How many disks are too full to be given a lost disk's copies, if any such are left.
    pub full_disks: usize,
    /// What each node may copy. Zero sets no limit.
    pub bytes_per_second: u64,
}

/// Holds all the copying of one process to a rate.
#[derive(Default)]
pub(super) struct Pace(Mutex<(u64, Option<Instant>)>);

impl Pace {
    pub fn bytes_per_second(&self) -> u64 {
        self.0.lock().0
    }

    /// Waits for as long as copying so many bytes should have taken.
    pub async fn spend(&self, bytes: u64) {
        let (now, due) = {
            let ((bytes_per_second, due), now) = (&mut *self.0.lock(), Instant::now());
            let Some(micros) = bytes.saturating_mul(1_000_000).checked_div(*bytes_per_second) else { return };
            (now, *due.insert(due.map_or(now, |due| due.max(now)) + Duration::from_micros(micros)))
        };
        if due > now + BURST {
            sleep_until(due - BURST).await;
        }
    }
}

impl DiskStates {
    /// Whether the volume has to wait before `target` may get one of its files.
    pub fn is_braked(&self, volume: &VolumeSummary, target: &DiskHealth) -> bool {
        let disks = volume.row.files().filter_map(|file| self.0.get(&file.disk));
        let brake = disks.filter(|disk| disk.state == DiskState::Lost).map(|disk| disk.brake).max();
        let is_held = brake == Some(Brake::On) || (brake == Some(Brake::WhenFull) && is_full(target));
        is_held && self.losses_to_spare(volume) > Some(0)
    }

    /// Sets each disk's brake, and the `pace`, by what the catalog says.
    pub(super) async fn set_brakes(&mut self, context: &Context, pace: &Pace) -> Result<()> {
        let stored = context.catalog().get(&[keys::absences(), keys::repair_rate()]).await?;
        let rate = stored[1].as_deref().map(rows::decode).transpose()?;
        pace.0.lock().0 = rate.map_or(BYTES_PER_SECOND_BY_DEFAULT, |RepairRate(rate)| rate);
        if context.catalog.level() < Level::TWO {
            return Ok(());
        }
        let Absences(absences) = stored[0].as_deref().map(rows::decode).transpose()?.unwrap_or_default();
        let is_over =
            |absence: &Absence| absence.is_released || context.now().since(absence.since) >= OUTAGE_PATIENCE;
        let outage = self.outage(|id| absences.get(&id).is_none_or(|absence| !is_over(absence)));
        for (id, disk) in self.0.iter_mut().filter(|(_, disk)| is_missed(disk)) {
            disk.brake = match absences.get(id) {
                Some(Absence { is_released: true, .. }) => Brake::Off,
                None if disk.state != DiskState::Lost => Brake::Off,
                _ if outage.contains(id) => Brake::On,
                _ => Brake::WhenFull,
            };
        }
        Ok(())
    }

    /// The disks that are down with their zone, or with several nodes, and whose absence `is_recent`.
    fn outage(&self, is_recent: impl Fn(DiskId) -> bool) -> BTreeSet<DiskId> {
        let (mut zones, mut nodes) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for (&id, disk) in self.0.iter().filter(|(_, disk)| disk.departure.is_none()) {
            let place = &disk.row.place;
            zones.entry((&place.region, &place.zone)).or_default().push(id);
            nodes.entry(&place.node).or_default().push(id);
        }
        let is_down = |disks: &&Vec<DiskId>| disks.iter().all(|id| is_missed(&self.0[id]));
        let recent = |disks: &Vec<DiskId>| Vec::from_iter(disks.iter().copied().filter(|&id| is_recent(id)));
        let capacity = |domains: &mut dyn Iterator<Item = &Vec<DiskId>>| -> u128 {
            domains.flatten().map(|id| u128::from(self.0[id].row.capacity_bytes)).sum()
        };
        // The loss of one disk is routine, even if it is a zone of its own.
        let lost_zones = zones.values().filter(is_down).filter(|disks| disks.len() > 1 && zones.len() > 1);
        let mut lost_nodes = Vec::from_iter(nodes.values().filter(is_down).map(recent));
        lost_nodes.retain(|disks| !disks.is_empty());
        let is_wide = lost_nodes.len() > 1
            && 100 * capacity(&mut lost_nodes.iter()) > OUTAGE_PERCENT * capacity(&mut nodes.values());
        lost_zones.map(recent).chain(lost_nodes.into_iter().filter(|_| is_wide)).flatten().collect()
    }

    /// Of the disks that `hold_copies`.
    pub(super) fn brakes(&self, pace: &Pace, hold_copies: impl Fn(DiskId) -> bool) -> RepairBrakes {
        let count =
            |brake| self.0.iter().filter(|(id, disk)| disk.brake == brake && hold_copies(**id)).count();
        let full = self.0.values().filter(|disk| disk.state == DiskState::Up && is_full(disk));
        RepairBrakes {
            disks_in_outage: count(Brake::On),
            full_disks: if count(Brake::WhenFull) > 0 { full.count() } else { 0 },
            bytes_per_second: pace.bytes_per_second(),
        }
    }

    /// Notes when each disk was found lost, and forgets those that are back, so that restarts change no brake.
    pub(super) async fn note_absences(&self, context: &Context) -> Result<()> {
        if context.catalog.level() < Level::TWO {
            return Ok(());
        }
        let fresh = Absence { since: context.now(), is_released: false };
        change_absences(context, |absences| {
            absences.retain(|id, _| self.0.get(id).is_some_and(is_missed));
            for (&id, _) in self.0.iter().filter(|(_, disk)| is_missed(disk) && disk.state == DiskState::Lost)
            {
                absences.entry(id).or_insert(fresh);
            }
        })
        .await
    }

    /// Takes the brakes off the disks that are down now, until each is back, and gives those disks.
    pub(super) async fn release_brakes(&self, context: &Context) -> Result<Vec<DiskId>> {
        let down = Vec::from_iter(self.0.iter().filter(|(_, disk)| is_missed(disk)).map(|(&id, _)| id));
        let released = Absence { since: context.now(), is_released: true };
        change_absences(context, |absences| absences.extend(down.iter().map(|&id| (id, released)))).await?;
        Ok(down)
    }
}

pub(super) async fn limit_rate(context: &Context, bytes_per_second: u64) -> Result<()> {
    if (1..BYTES_PER_SECOND_MIN).contains(&bytes_per_second) {
        return Err(Error::Invalid("the limit on repair is at least 1 MiB a second; 0 sets none"));
    }
    let mut transaction = Transaction::freeing_space();
    transaction.put_row(keys::repair_rate(), &RepairRate(bytes_per_second));
    context.commit(transaction).await.map(drop)
}

async fn change_absences(context: &Context, change: impl Fn(&mut BTreeMap<DiskId, Absence>)) -> Result<()> {
    for _ in 0..ATTEMPTS_MAX {
        let (before, stored) =
            rows::get_with_bytes::<Absences>(context.catalog(), keys::absences()).await?.unzip();
        let mut after = before.clone().unwrap_or_default();
        change(&mut after.0);
        let mut transaction = Transaction::freeing_space();
        transaction.check(keys::absences(), stored);
        transaction.put_row(keys::absences(), &after);
        if after == before.unwrap_or_default() || context.commit(transaction).await? {
            return Ok(());
        }
    }
    Err(contended())
}

/// Whether it is down, and no operator has given it up.
fn is_missed(disk: &DiskHealth) -> bool {
    disk.state != DiskState::Up && disk.departure.is_none()
}

fn is_full(disk: &DiskHealth) -> bool {
    100 * u128::from(disk.space.free_bytes) <= (100 - FULL_PERCENT) * u128::from(disk.space.capacity_bytes)
}
