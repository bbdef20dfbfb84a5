//! A volume with no sound copy: whatever is intact moves out, and the objects that remain are named.
//!
//! The volume itself stays until those objects are deleted or written again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use apus_volume::record::CHECKSUM_BYTES;
use apus_volume::{Pointer, VolumeId};
use bytes::Bytes;
use futures_util::TryStreamExt;

use super::disk_monitor::DiskMonitor;
use super::disk_states::DiskStates;
use super::mover::{LiveRecord, Mover};
use super::shortlist::VOLUMES_PER_STEP;
use super::{Lease, Leases, Share, StepOutcome, Throttle};
use crate::rows::{self, Chunk, ContentId, DamageRow, DamagedObject, Encoded, Loss, Pages, PutRow, keys};
use crate::volumes::index::{Selection, select};
use crate::{
    Context, Downloads, Owner, Owners, PointerRow, Result, Sought, VolumeSummary, Volumes, unless_unreadable,
};

/// Damage can pass, as when a cable is mended, so the search is made again.
const SEARCH_PAUSE: Duration = Duration::from_secs(60 * 60);
/// Of one volume. `apus check` names them all.
const LOSSES_NAMED_MAX: usize = 100;

/// The volumes of one step, and what has been found lost in each.
type DamagedVolumes = BTreeMap<VolumeId, DamagedVolume>;

struct DamagedVolume {
    volume: VolumeSummary,
    losses: Vec<(PointerRow, Option<DamagedObject>)>,
}

pub struct Rescue {
    pub(super) context: Arc<Context>,
    pub(super) volumes: Arc<Volumes>,
    pub(super) downloads: Arc<Downloads>,
    pub(super) owners: Arc<dyn Owners>,
    pub(super) monitor: Arc<DiskMonitor>,
    pub(super) leases: Arc<Leases>,
    pub(super) mover: Arc<Mover>,
}

impl Rescue {
    pub async fn step(&self) -> Result<bool> {
        let states = self.observe_sources().await?;
        let (mut scan, mut due) = (select(self.context.catalog(), &[Selection::Damaged]).await?, Vec::new());
        while let Some(volume) = scan.next().await? {
            let is_due = volume
                .damage
                .searched
                .is_none_or(|searched| self.context.now().since(searched) >= SEARCH_PAUSE);
            let is_damaged_here = volume.row.files().any(|copy| {
                volume.damage.copies.contains(&copy.id)
                    && states.source(copy.disk).is_some_and(|member| member.is_local())
            });
            let is_damaged = !volume.is_empty && states.good_copies(&volume) == 0 && is_damaged_here;
            // A disk that is away may bring back all that the others lack.
            if is_due && is_damaged && !states.awaits_a_source(&volume) && due.len() < VOLUMES_PER_STEP {
                due.push(volume.id);
            }
        }
        if due.is_empty() {
            return Ok(false);
        }
        let Some(mut lease) = self.leases.take(keys::job_lease("rescue")).await? else { return Ok(false) };
        let outcome = self.rescue_volumes(&states, due, &mut lease).await;
        lease.end(outcome).await
    }

    async fn observe_sources(&self) -> Result<DiskStates> {
        let mut states = self.monitor.observe().await?;
        states.seek_last_resorts(&self.context).await;
        Ok(states)
    }

    async fn rescue_volumes(
        &self,
        states: &DiskStates,
        due: Vec<VolumeId>,
        lease: &mut Lease<'_>,
    ) -> Result<bool> {
        let (mut tasks, mut volumes) = (StepOutcome::default(), DamagedVolumes::new());
        for id in due {
            let damaged = self.examine(states, id, lease).await;
            tasks.add(
                damaged.map(|damaged| volumes.extend(damaged.map(|damaged| (id, damaged)))).map(|()| true),
            );
        }
        // Records mostly say whose they are. Where that too is destroyed, only the catalog knows.
        if !volumes.values().all(DamagedVolume::is_explained) {
            volumes.values_mut().for_each(|damaged| damaged.losses.clear());
            self.search_chunks(&mut volumes, lease).await?;
            self.search_owners(&mut volumes, lease).await?;
        }
        // What a disk failed to supply because it left meanwhile isn't lost.
        let states = self.observe_sources().await?;
        volumes.retain(|_, damaged| !states.awaits_a_source(&damaged.volume));
        for damaged in volumes.into_values() {
            self.record_losses(damaged).await?;
        }
        tasks.0
    }

    /// `None` if everything was saved.
    async fn examine(
        &self,
        states: &DiskStates,
        id: VolumeId,
        lease: &mut Lease<'_>,
    ) -> Result<Option<DamagedVolume>> {
        let Some(volume) = self.volumes.close(id).await? else { return Ok(None) };
        self.mover.evacuate(states, &volume, lease).await?;
        let Some(volume) =
            VolumeSummary::read(self.context.catalog(), id).await?.filter(|rest| !rest.is_empty)
        else {
            return Ok(None);
        };
        let (mut scanner, mut damaged) =
            (states.scanner(&self.context, &volume), DamagedVolume { volume, losses: Vec::new() });
        while !damaged.is_explained()
            && let Some(stretch) = scanner.next().await?
        {
            lease.keep().await?;
            for record in stretch.records.into_iter().filter(|record| !record.is_intact) {
                let Some(stored) = record.descriptor else { continue };
                let sought = [(record.pointer, stored.clone())];
                if let Some(Some(holder)) = self.mover.pointer_rows().holders(&sought).await?.pop() {
                    let named = self.name_of(holder.content, &stored).await?;
                    damaged.add(holder, named);
                }
            }
        }
        Ok(Some(damaged))
    }

    /// A chunk's descriptor has no name, but that of its content's last record may.
    async fn name_of(&self, content: ContentId, descriptor: &[u8]) -> Result<Option<DamagedObject>> {
        if let Some(name) = self.owners.name_in(descriptor)? {
            return Ok(Some(name));
        }
        let Some(last) = Chunk::last(self.context.catalog(), content).await? else { return Ok(None) };
        let Some(stored) = self.stored_descriptor(last.pointer).await? else { return Ok(None) };
        self.owners.name_in(&stored)
    }

    async fn stored_descriptor(&self, pointer: Pointer) -> Result<Option<Bytes>> {
        let stored =
            unless_unreadable(self.volumes.read_span(pointer.descriptor_span()).await)?.map(Bytes::from);
        Ok(stored.map(|stored| stored.slice(..stored.len() - CHECKSUM_BYTES)))
    }

    async fn search_chunks(&self, volumes: &mut DamagedVolumes, lease: &mut Lease<'_>) -> Result<()> {
        let (mut pages, mut throttle) = (
            Pages::new(self.context.catalog(), keys::chunks()),
            Throttle::new(&self.context.disks, Share::Eighth),
        );
        while let Some(page) = pages.next().await? {
            lease.keep().await?;
            for (key, stored) in page {
                for Chunk { content, offset, pointer } in Chunk::all_in(&key, &stored)? {
                    let Some(damaged) = volumes.get_mut(&pointer.volume) else { continue };
                    let holder = PointerRow { key: key.clone(), stored: stored.clone(), content, pointer };
                    let descriptor = rows::chunk_descriptor(content, offset, self.context.catalog.epoch());
                    self.save_or_add(damaged, holder, descriptor, None).await?;
                }
            }
            throttle.rest().await;
        }
        Ok(())
    }

    async fn search_owners(&self, volumes: &mut DamagedVolumes, lease: &mut Lease<'_>) -> Result<()> {
        let losses = volumes.values().flat_map(|damaged| &damaged.losses);
        let sought = Sought {
            volumes: volumes.keys().copied().collect(),
            contents: losses.map(|(holder, _)| holder.content).collect(),
            read_list: &|content, size| Box::pin(self.downloads.read_list(content, size)),
        };
        let (mut names, mut throttle) = (BTreeMap::new(), Throttle::new(&self.context.disks, Share::Eighth));
        let mut pages = self.owners.search(self.context.catalog(), &sought);
        while let Some(page) = pages.try_next().await? {
            lease.keep().await?;
            for Owner { name, contents, record } in page {
                names.extend(contents.into_iter().map(|content| (content, name.clone())));
                if let Some((holder, descriptor)) = record
                    && let Some(damaged) = volumes.get_mut(&holder.pointer.volume)
                {
                    self.save_or_add(damaged, holder, descriptor, Some(name)).await?;
                }
            }
            throttle.rest().await;
        }
        for (holder, named) in volumes.values_mut().flat_map(|damaged| &mut damaged.losses) {
            *named = named.take().or_else(|| names.get(&holder.content).cloned());
        }
        Ok(())
    }

    /// A record whose header or descriptor is destroyed may still have all its data.
    async fn save_or_add(
        &self,
        damaged: &mut DamagedVolume,
        holder: PointerRow,
        rebuilt: Encoded,
        named: Option<DamagedObject>,
    ) -> Result<()> {
        let pointer = holder.pointer;
        let Some(data) =
            unless_unreadable(self.volumes.read(pointer, 0..pointer.data_bytes as usize, false).await)?
        else {
            damaged.add(holder, named);
            return Ok(());
        };
        self.context.require_level(rebuilt.level()).await?;
        let descriptor = self.stored_descriptor(pointer).await?.unwrap_or(rebuilt.into_bytes());
        self.mover.relocate(damaged.volume.row.policy, vec![LiveRecord { holder, descriptor, data }], 1).await
    }

    async fn record_losses(&self, DamagedVolume { volume, losses }: DamagedVolume) -> Result<()> {
        let losses = losses.into_iter().map(|(holder, named)| Loss {
            pointer: holder.pointer,
            row_key: holder.key,
            object: named.unwrap_or_else(|| unnamed(holder.content)),
        });
        let damage = DamageRow {
            searched: Some(self.context.now()),
            losses: losses.collect(),
            ..volume.damage.clone()
        };
        for loss in damage.losses.iter().filter(|loss| !volume.damage.losses.contains(loss)) {
            let object = loss.object.to_string();
            tracing::error!(?object, volume = %volume.id, "no copy that could be read holds this object intact; \
                 bring back any disk that is missing, and run `apus check`, which tells whether it can be saved");
        }
        let mut transaction = volume.guarded();
        transaction.put_row(keys::damage(volume.id), &damage);
        self.context.commit(transaction).await.map(drop)
    }
}

impl DamagedVolume {
    fn add(&mut self, holder: PointerRow, named: Option<DamagedObject>) {
        if self.losses.len() < LOSSES_NAMED_MAX {
            self.losses.push((holder, named));
        }
    }

    fn is_explained(&self) -> bool {
        self.losses.iter().filter(|(_, named)| named.is_some()).count() as u64 >= self.volume.live_records
    }
}

fn unnamed(content: ContentId) -> DamagedObject {
    let name = format!("content {content}, which no object owns");
    DamagedObject { account: String::new(), container: String::new(), name }
}
