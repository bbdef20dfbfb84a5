//! Rebuilding a lost catalog from its last snapshot or backup, and the records that are newer.
//!
//! The disks are only read. The work is done in a scratch catalog, and the target is filled at the end.

mod adopt;
mod encrypted;
mod index;
mod overlay;
mod replay;
mod restore;
mod scan;
mod shared;
mod unlabelled;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use apus_blobs::rows::{Class, ClusterRow, Pages, PutRow, describe_disk};
use apus_blobs::{Blobs, policy};
use apus_catalog::{Catalog, Entry, Epoch, Export, Transaction};
use apus_volume::{ClusterId, DiskId, VolumeId};
use futures_util::stream;
use parking_lot::Mutex;

use self::adopt::Records;
use self::restore::Known;
use self::scan::{Files, FoundSnapshot, ScanFindings};
use crate::owners::ObjectRows;
use crate::rows::{self, keys};
use crate::{
    DamagedObject, Environment, Error, FoundDisk, Policy, PolicyId, Result, Settings, Store, Timestamp,
    upgrade,
};

const OBJECTS_AT_ONCE: usize = 128;

/// What tells the later of two uploads to one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Exact whatever the clock did, if one process wrote and its catalog never went backwards.
    Epoch,
    Clock,
}

pub struct SalvageOptions<'a> {
    pub order: Order,
    /// Whether to go on without disks that the snapshot knows.
    pub without_missing_disks: bool,
    /// Told how many volumes have been read, and how many there are.
    pub progress: &'a (dyn Fn(usize, usize) + Sync),
}

#[derive(Clone, Debug, Default)]
pub struct Salvaged {
    pub snapshot_taken: Option<Timestamp>,
    /// Objects and versions.
    pub from_snapshot: u64,
    pub newer: u64,
    /// Listed again, though some of their bytes fail their checksums.
    pub damaged: Vec<DamagedObject>,
    /// In the snapshot, but on no disk: deleted or replaced since, or lost.
    pub gone: Vec<DamagedObject>,
    /// Newer uploads that aren't all there: cut off, deleted since, or lost.
    pub incomplete: Vec<DamagedObject>,
    /// Containers that the snapshot lacks, made again with no metadata and no ACL.
    pub bare_containers: Vec<String>,
    /// Whatever was in their unreadable stretches is unknown.
    pub volumes_with_gaps: Vec<VolumeId>,
    pub missing_disks: Vec<String>,
}

/// What salvage has done against the return of rights and expiries.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Precautions {
    /// Of the control snapshot, if one was newer than the rest.
    pub control_taken: Option<Timestamp>,
    pub holds_destruction: bool,
}

struct Salvage<'a> {
    store: Store,
    order: Order,
    progress: &'a (dyn Fn(usize, usize) + Sync),
    files: Files,
    /// The control snapshot, once it is loaded.
    control: OnceLock<FoundSnapshot>,
    /// Set once a record is seen of an object that isn't encrypted.
    has_met_clear: OnceLock<()>,
    report: Mutex<Salvaged>,
}

impl Order {
    fn rank(self, epoch: Epoch, time: Timestamp) -> index::Rank {
        match self {
            Self::Epoch => [epoch, time.ticks()],
            Self::Clock => [time.ticks(), epoch],
        }
    }
}

/// Fills the empty `target`. `scratch` has another empty catalog, to be thrown away afterwards.
pub async fn salvage(
    scratch: Environment,
    settings: Settings,
    disks: &[FoundDisk],
    target: &dyn Catalog,
    options: SalvageOptions<'_>,
) -> Result<Salvaged> {
    Ok(salvage_with_backup(scratch, settings, disks, None, target, options).await?.0)
}

/// As [`salvage`], but starting from an earlier state of the catalog unless a snapshot is newer. If the
/// `backup` was used, the report has no `snapshot_taken`.
pub async fn salvage_with_backup(
    scratch: Environment,
    settings: Settings,
    disks: &[FoundDisk],
    backup: Option<&dyn Catalog>,
    target: &dyn Catalog,
    options: SalvageOptions<'_>,
) -> Result<(Salvaged, Precautions)> {
    let labels: Vec<_> = disks.iter().filter_map(|found| found.label).collect();
    if disks.is_empty() {
        return Err(Error::Unusable("there is no disk to salvage from; name every data folder".into()));
    }
    // With no label to go by, the snapshot's or the backup's takes the place of this one.
    let cluster = labels.first().map_or_else(|| ClusterId(scratch.entropy.bytes()), |label| label.cluster);
    let identity = ClusterRow { cluster, secret: scratch.entropy.bytes() };
    if let Some(backup) = backup
        && rows::get::<ClusterRow>(backup, keys::identity())
            .await?
            .is_none_or(|it| it.cluster != identity.cluster && !labels.is_empty())
    {
        return Err(Error::Unusable("the backup is empty, or of another cluster than the disks".into()));
    }
    scratch.catalog.import(Export::empty(upgrade::level_of(disks, backup).await?)).await?;
    let blobs = Blobs::without_disks(scratch, settings, identity.clone(), Vec::new(), Arc::new(ObjectRows))?;
    blobs.take_as_found(disks)?;
    let store = Store::on(blobs);
    let mut first_rows = Transaction::default();
    first_rows.put_row(keys::identity(), &identity);
    adopt::write(&store, first_rows).await?;

    let SalvageOptions { order, without_missing_disks, progress } = options;
    let mut salvage = Salvage {
        store,
        order,
        progress,
        files: Files::new(),
        control: OnceLock::new(),
        has_met_clear: OnceLock::new(),
        report: Mutex::default(),
    };
    salvage.files = salvage.list_files().await?;
    let mut scanned = salvage.scan().await?;
    let known = salvage.restore(&mut scanned.snapshots, backup).await?;
    salvage.require_own_snapshot(disks).await?;
    let renamed = salvage.rename_unlabelled(disks, &known).await?;
    salvage.note_missing_disks(&known, &renamed, without_missing_disks).await?;
    let mut provided = BTreeSet::new();
    for &volume in salvage.files.keys().filter(|volume| !known.is_settled(**volume)) {
        salvage.gather_uploads(volume, &mut provided).await?;
    }
    salvage.replay().await?;
    salvage.replay_rewrites().await?;
    salvage.restore_ring(&scanned.rings).await?;
    salvage.claim_shared().await?;
    salvage.store.list_lock_containers_again().await?;
    salvage.store.list_outboxes_again().await?;
    salvage.assign_policies(&known, &scanned).await?;
    upgrade::backfill(salvage.store.catalog()).await?;

    let holds_destruction = salvage.store.hold_destruction().await?;

    // The disks would take a lower epoch for a rollback, and the next salvage would misjudge the order.
    let reached = labels.iter().map(|label| label.epoch).chain(backup.map(Catalog::epoch));
    let epoch = reached.fold(scanned.epoch, Epoch::max).saturating_add(1);
    let pages = stream::try_unfold(salvage.store.catalog().export().await?, |mut export| async move {
        let Some(mut page) = export.next_page().await? else { return Ok(None) };
        page.retain(|entry| !matches!(entry, Entry::Row { key, .. } if index::is_note(key)));
        Ok(Some((page, export)))
    });
    target.import(Export::new(epoch, pages).at_level(salvage.store.level())).await?;
    let control_taken = salvage.control.get().map(|control| control.taken);
    Ok((salvage.report.into_inner(), Precautions { control_taken, holds_destruction }))
}

impl Salvage<'_> {
    async fn note_missing_disks(
        &self,
        known: &Known,
        renamed: &BTreeSet<DiskId>,
        is_allowed: bool,
    ) -> Result<()> {
        let mut listed: BTreeSet<_> =
            known.volumes.values().flat_map(|row| row.files()).map(|copy| copy.disk).collect();
        // One that was empty then may have been written since.
        for (key, _) in Pages::new(self.store.catalog(), keys::disks()).all().await? {
            listed.insert(DiskId(keys::last_id(&key)?));
        }
        listed.retain(|disk| !renamed.contains(disk));
        let mut missing = Vec::new();
        for disk in listed.into_iter().filter(|&disk| self.store.context().disks.get(disk).is_none()) {
            missing.push(describe_disk(self.store.catalog(), disk).await?);
        }
        if !missing.is_empty() && !is_allowed {
            return Err(Error::Unusable(format!(
                "the snapshot also knows {}; add what is missing, or if it is lost for good, \
                 give --without-missing-disks",
                missing.join(", ")
            )));
        }
        self.report.lock().missing_disks = missing;
        Ok(())
    }

    /// Gives each volume its policy, and the catalog every policy that a record names.
    async fn assign_policies(&self, known: &Known, scanned: &ScanFindings) -> Result<()> {
        let (scratch, context) = (self.store.catalog(), self.store.context());
        let mut policies: Vec<Policy> = rows::get(scratch, keys::policies()).await?.unwrap_or_default();
        let needed = scanned.policies.values().max().map_or(0, |last| last.0);
        let copies = context.disks.count().clamp(1, policy::COPIES_BY_DEFAULT) as u8;
        if policies.len() <= needed.into() {
            policies = policy::register(scratch, &context.settings.policies, copies).await?;
        }
        for id in (0..=needed).skip(policies.len()).map(PolicyId) {
            let name = format!("Salvaged-{}", id.0);
            policies.push(Policy { id, name, aliases: Vec::new(), copies, default: false, retired: true });
        }
        let mut transaction = Transaction::default();
        transaction.put_row(keys::policies(), &policies);
        adopt::write(&self.store, transaction).await?;

        // A volume of nothing but chunks doesn't say whose they are.
        let safest =
            policies.iter().max_by_key(|policy| policy.copies).map_or(PolicyId(0), |policy| policy.id);
        for &volume in self.files.keys() {
            let (policy, class) = match (known.volumes.get(&volume), scanned.policies.get(&volume)) {
                (Some(row), _) => (row.policy, row.class),
                // Its records may have moved here from the policy that they name.
                (None, Some(&policy)) if self.has_more_copies(volume, &policies[usize::from(policy.0)]) => {
                    (safest, Class::Small)
                }
                (None, Some(&policy)) => (policy, Class::Small),
                (None, None) => (safest, Class::Large),
            };
            self.list_volume(volume, policy, class).await?;
        }
        Ok(())
    }

    fn has_more_copies(&self, volume: VolumeId, policy: &Policy) -> bool {
        let found = &self.files[&volume];
        !found.codings.is_empty() || found.copies.len() > policy.copies.into()
    }

    fn count(
        &self,
        records: &Records,
        named: impl Fn() -> DamagedObject,
        total: fn(&mut Salvaged) -> &mut u64,
    ) {
        let mut report = self.report.lock();
        *total(&mut report) += 1;
        if !records.are_intact() {
            report.damaged.push(named());
        }
    }
}
