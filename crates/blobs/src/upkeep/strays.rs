//! Copies that no volume lists. One is deleted only when those that replace it have just been seen.
//!
//! | The stray's volume | The stray is |
//! |---|---|
//! | Has all its copies, or a good one on the same disk | Deleted |
//! | Has a good copy, and the stray was never finished | Deleted |
//! | Has a good copy, and only awaits the others, or the stray's disk is draining | Kept |
//! | Lacks copies in any other way | Listed again, as damaged if it is |
//! | Is coded, or the stray is a shard | Judged as `shard_strays.rs` says |
//! | Is empty or gone | Judged by where its records went: see `moved.rs` |

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use apus_catalog::Transaction;
use apus_volume::{CopyName, VolumeId};
use bytes::Bytes;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::damage::DamageReports;
use super::disk_states::{CopyState, DiskStates};
use super::moved::{MovedRecords, Replacements, StrayFile, Verdict};
use super::verified_scan::VerifiedScan;
use super::{Leases, StepOutcome};
use crate::rows::{self, CopyRow, DamageRow, Pages, PutRow, Stray, keys};
use crate::volumes::Form;
use crate::volumes::index::{self, VolumeChange, commit_volume};
use crate::{Context, Error, Member, Result, Timestamp, VolumeScan, VolumeSummary, Volumes};

/// A stray that may go, and its volume's successors if they are known.
type Doomed = (CopyName, Option<Vec<VolumeId>>);

/// What the disks showed after the strays' rows were read.
struct Evidence<'a> {
    states: &'a DiskStates,
    /// The strays' volumes that hold live data. A copy whose file wasn't seen counts as damaged.
    volumes: BTreeMap<VolumeId, VolumeSummary>,
    replacements: Replacements,
    stale_at: Instant,
}

impl StrayFile<'_> {
    pub fn row(self) -> CopyRow {
        CopyRow { disk: self.member.disk.id(), id: self.name.copy }
    }

    fn key(self) -> Bytes {
        keys::stray(self.member.disk.id(), self.name)
    }
}

pub(super) struct Strays {
    pub(super) context: Arc<Context>,
    pub(super) volumes: Arc<Volumes>,
    pub(super) leases: Arc<Leases>,
    pub(super) damage: Arc<DamageReports>,
    pub(super) moved: MovedRecords,
    pub(super) clearing: tokio::sync::Mutex<()>,
    /// When each stray that its volume can't list was last searched in vain.
    pub(super) searched: Mutex<BTreeMap<CopyName, Timestamp>>,
}

impl Strays {
    pub(super) async fn clear(&self, states: &DiskStates) -> Result<bool> {
        // Or one step could delete the file that another lists again.
        let Ok(_clearing) = self.clearing.try_lock() else { return Ok(false) };
        let mut disks = Vec::new();
        for member in states.local_members() {
            disks.push((member, self.doomed_on(member).await?));
        }
        disks.retain(|(_, names)| !names.is_empty());
        if disks.is_empty() {
            return Ok(false);
        }
        let evidence = self.gather_evidence(states, disks.iter().flat_map(|(_, names)| names)).await?;
        let steps: Vec<_> =
            disks.iter().map(|(member, names)| self.clear_disk(member, names, &evidence)).collect();
        StepOutcome::from_iter(join_all(steps).await).0
    }

    async fn doomed_on(&self, member: &Member) -> Result<Vec<Doomed>> {
        let (mut pages, mut names) =
            (Pages::new(self.context.catalog(), keys::strays(member.disk.id())), Vec::new());
        while let Some(page) = pages.next().await? {
            for (key, stored) in page {
                let name = keys::stray_name(&key)?;
                match rows::decode(&stored)? {
                    Stray::Filling if !self.doom(name.volume, &key, stored).await? => {}
                    Stray::Filling | Stray::Doomed => names.push((name, None)),
                    Stray::Emptied(successors) => names.push((name, Some(successors))),
                }
            }
        }
        // A step may run out of time, and the strays that are kept mustn't always take it all.
        let start = u32::from_le_bytes(self.context.entropy.bytes()) as usize % names.len().max(1);
        names.rotate_left(start);
        Ok(names)
    }

    /// Gives up a copy that was being made, unless its maker is still at work.
    async fn doom(&self, volume: VolumeId, key: &Bytes, filling: Bytes) -> Result<bool> {
        let Some(lease) = self.leases.take(keys::volume_lease(volume)).await? else { return Ok(false) };
        let mut transaction = Transaction::freeing_space();
        transaction.check(key.clone(), Some(filling));
        transaction.put_row(key.clone(), &Stray::Doomed);
        lease.end(self.context.commit(transaction).await).await
    }

    async fn gather_evidence<'a>(
        &self,
        states: &'a DiskStates,
        strays: impl Iterator<Item = &Doomed>,
    ) -> Result<Evidence<'a>> {
        let (began, catalog, mut sought) = (Instant::now(), self.context.catalog(), BTreeSet::new());
        for (name, successors) in strays {
            sought.extend(successors.iter().flatten().chain([&name.volume]));
        }
        let is_all = !index::is_ready(catalog).await?;
        let scan = if is_all {
            VolumeScan::new(catalog)
        } else {
            VolumeScan::of(catalog, Vec::from_iter(sought.clone()))
        };
        let (mut scan, mut volumes) = (VerifiedScan::new(&self.context, states, scan), BTreeMap::new());
        let mut replacements = Replacements::new(is_all);
        while let Some(volume) = scan.next().await? {
            replacements.consider(&self.context, states, &volume);
            if !volume.is_empty && sought.contains(&volume.id) {
                volumes.insert(volume.id, volume);
            }
        }
        // A large store may spend as long on deleting as it spent on looking.
        let stale_at = Instant::now() + began.elapsed().max(self.context.settings.disk_timeout);
        Ok(Evidence { states, volumes, replacements, stale_at })
    }

    async fn clear_disk(&self, member: &Member, names: &[Doomed], evidence: &Evidence<'_>) -> Result<bool> {
        let (files, mut tasks) =
            (member.files(self.context.settings.disk_timeout).await?, StepOutcome::default());
        for &(name, ref successors) in names {
            if Instant::now() >= evidence.stale_at || self.context.is_rolled_back() {
                break;
            }
            let stray = StrayFile { member, name, bytes: files.get(&name).copied().unwrap_or(0) };
            tasks.add(match evidence.volumes.get(&name.volume) {
                Some(volume) => self.judge_stray(stray, volume, evidence.states).await,
                None => self.judge_moved(stray, successors.as_deref(), evidence).await,
            });
        }
        tasks.0
    }

    async fn judge_stray(
        &self,
        stray: StrayFile<'_>,
        volume: &VolumeSummary,
        states: &DiskStates,
    ) -> Result<bool> {
        let own = stray.row();
        // A maker that stalled can doom its copy after that was listed again.
        if volume.row.lists(own) {
            return self.forget_stray(stray).await;
        }
        let (good, wanted) = (states.good_copies(volume), volume.copies_wanted(&self.context));
        if good < wanted && stray.bytes > 0 {
            let form = stray.form(&self.context).await?;
            if form != Form::Copy || volume.row.coding.is_some() {
                return Box::pin(self.judge_among_shards(stray, form, volume, states)).await;
            }
        }
        let has_good_twin = (volume.row.copies.iter())
            .any(|&copy| copy.disk == own.disk && states.copy_state(volume, copy) <= CopyState::Leaving);
        if good >= wanted || has_good_twin || stray.bytes == 0 || (good > 0 && stray.bytes < volume.length) {
            return self.delete_stray(stray).await;
        }
        let disk = &states.0[&own.disk];
        if good > 0 && (disk.departure.is_some() || good + states.awaited_copies(volume) >= wanted) {
            return Ok(false);
        }
        let is_whole = self.damage.verify_copy(stray.member, volume, own, 0).await?;
        // Repair needs the room for a sound one.
        if !is_whole && good > 0 && !disk.has_room_for(volume.length) {
            return self.delete_stray(stray).await;
        }
        self.list_again(stray, Form::Copy, is_whole).await
    }

    async fn judge_moved(
        &self,
        stray: StrayFile<'_>,
        successors: Option<&[VolumeId]>,
        evidence: &Evidence<'_>,
    ) -> Result<bool> {
        if stray.bytes == 0 || evidence.replacements.are_settled(successors) {
            self.moved.kept_strays.lock().remove(&stray.name);
            return self.delete_stray(stray).await;
        }
        match self.moved.judge(stray, evidence.states).await? {
            Verdict::Unneeded => self.delete_stray(stray).await,
            Verdict::Kept => Ok(false),
            Verdict::Recovered => Ok(true),
        }
    }

    /// Lists a file that the catalog had forgotten, if nothing else is left of its volume.
    pub(super) async fn adopt_if_needed(&self, file: StrayFile<'_>, states: &DiskStates) -> Result<bool> {
        let Some(volume) = VolumeSummary::read(self.context.catalog(), file.name.volume).await? else {
            return Ok(false);
        };
        if file.bytes == 0
            || volume.is_empty
            || states.good_copies(&volume) + states.awaited_copies(&volume) > 0
        {
            return Ok(false);
        }
        let Some(volume) = self.volumes.close(volume.id).await? else { return Ok(false) };
        let form = file.form(&self.context).await?;
        if !form.fits(&volume.row) {
            return Box::pin(self.recover_records(file, states)).await;
        }
        let is_whole = self.is_whole(file, form, &volume).await?;
        self.list_again(file, form, is_whole).await
    }

    /// A whole file takes the place of any other with the same bytes on its disk, which is known to be worse.
    pub(super) async fn list_again(&self, stray: StrayFile<'_>, form: Form, is_whole: bool) -> Result<bool> {
        let (id, own) = (stray.name.volume, stray.row());
        let volume = VolumeSummary::read(self.context.catalog(), id).await?;
        let Some(volume) = volume.filter(|volume| !volume.row.lists(own) && form.fits(&volume.row)) else {
            return Ok(false);
        };
        let mut transaction = volume.guarded();
        let (mut row, mut damaged) = (volume.row.clone(), volume.damage.copies.clone());
        let is_twin = |&file: &CopyRow| file.disk == own.disk && volume.row.index_of(file) == form.index();
        for copy in volume.row.files().filter(|file| is_whole && is_twin(file)) {
            row.unlist(copy);
            damaged.retain(|&damaged| damaged != copy.id);
            transaction.put_row(keys::stray(copy.disk, copy.name(id)), &Stray::Doomed);
        }
        row.list(own, form.index());
        damaged.extend((!is_whole).then_some(own.id));
        transaction.delete(stray.key());
        DamageRow::reset(&mut transaction, id, damaged);
        let listed = commit_volume(&self.context, transaction, id, VolumeChange::Replace(&row)).await?;
        self.volumes.forget_location(id);
        if listed {
            tracing::warn!(volume = %id, disk = %own.disk, is_whole, "a replaced copy is needed, and was listed again");
        }
        Ok(listed)
    }

    pub(super) async fn delete_stray(&self, stray: StrayFile<'_>) -> Result<bool> {
        if self.context.is_rolled_back() {
            return Ok(false);
        }
        assert!(stray.member.is_local(), "only its own node deletes a copy");
        // Freeing a big file's blocks can be slow, which is no reason to shun the disk.
        let (disk, patience) = (&stray.member.disk, self.context.settings.disk_timeout);
        let failed = |cause| Error::Unavailable(format!("disk {} can't delete a copy: {cause}", disk.id()));
        let deleted = tokio::time::timeout(patience, disk.delete(stray.name)).await;
        deleted.map_err(|late| failed(late.to_string()))?.map_err(|error| failed(error.to_string()))?;
        self.forget_stray(stray).await
    }

    async fn forget_stray(&self, stray: StrayFile<'_>) -> Result<bool> {
        let mut transaction = Transaction::default();
        transaction.delete(stray.key());
        self.context.commit(transaction).await
    }
}
