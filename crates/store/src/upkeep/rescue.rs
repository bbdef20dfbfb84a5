//! A volume with no sound copy: whatever is intact moves out, and the objects that remain are named.
//!
//! The volume itself stays until those objects are deleted or written again.

use std::collections::BTreeMap;
use std::time::Duration;

use apus_catalog::{Direction, Range};
use apus_volume::record::CHECKSUM_BYTES;
use apus_volume::{Pointer, VolumeId};
use bytes::Bytes;

use super::compact::Cargo;
use super::fleet::Fleet;
use super::lease::Lease;
use super::throttle::{Share, Throttle};
use super::{DamagedObject, Holder, Survey, Surveyed, Tasks, VOLUMES_PER_STEP};
use crate::model::{ContainerId, ContentId};
use crate::rows::{self, Descriptor, FlawRow, Loss, Pages, Publication, Role, keys};
use crate::{Container, Error, Kind, Object, ObjectName, Result, Store};

/// Damage can pass, as when a cable is mended, so the search is made again.
const SEARCH_PAUSE: Duration = Duration::from_secs(60 * 60);
/// Of one volume. `apus check` names them all.
const LOSSES_NAMED_MAX: usize = 100;

/// The volumes of one step, and what has been found lost in each.
type Wrecks = BTreeMap<VolumeId, Wreck>;

struct Wreck {
    volume: Surveyed,
    losses: Vec<(Holder, ContentId, Option<DamagedObject>)>,
}

impl Store {
    pub(super) async fn rescue(&self) -> Result<bool> {
        let fleet = self.observe_sources().await?;
        let (mut survey, mut due) = (Survey::new(self.catalog()), Vec::new());
        while let Some(volume) = survey.next().await? {
            let is_due =
                volume.flaw.searched.is_none_or(|searched| self.now().since(searched) >= SEARCH_PAUSE);
            let is_damaged_here = volume.row.copies.iter().any(|copy| {
                volume.flaw.copies.contains(&copy.id)
                    && fleet.source(copy.disk).is_some_and(|member| member.is_local())
            });
            let is_wreck = !volume.is_empty && fleet.good_copies(&volume) == 0 && is_damaged_here;
            // A disk that is away may bring back all that the others lack.
            if is_due && is_wreck && !fleet.awaits_a_source(&volume) && due.len() < VOLUMES_PER_STEP {
                due.push(volume.id);
            }
        }
        if due.is_empty() {
            return Ok(false);
        }
        let Some(mut lease) = Lease::take(self, keys::job_lease("rescue")).await? else { return Ok(false) };
        let outcome = self.rescue_volumes(&fleet, due, &mut lease).await;
        lease.end(outcome).await
    }

    async fn observe_sources(&self) -> Result<Fleet> {
        let mut fleet = Fleet::observe(self).await?;
        fleet.seek_last_resorts(self).await;
        Ok(fleet)
    }

    async fn rescue_volumes(&self, fleet: &Fleet, due: Vec<VolumeId>, lease: &mut Lease<'_>) -> Result<bool> {
        let (mut tasks, mut wrecks) = (Tasks::new(), Wrecks::new());
        for id in due {
            let wreck = self.examine_wreck(fleet, id, lease).await;
            tasks.add(wreck.map(|wreck| wrecks.extend(wreck.map(|wreck| (id, wreck)))).map(|()| true));
        }
        // Records mostly say whose they are. Where that too is destroyed, only the catalog knows.
        if !wrecks.values().all(Wreck::is_explained) {
            wrecks.values_mut().for_each(|wreck| wreck.losses.clear());
            self.search_chunks(&mut wrecks, lease).await?;
            self.search_objects(&mut wrecks, lease).await?;
        }
        // What a disk failed to supply because it left meanwhile isn't lost.
        let fleet = self.observe_sources().await?;
        wrecks.retain(|_, wreck| !fleet.awaits_a_source(&wreck.volume));
        for wreck in wrecks.into_values() {
            self.record_losses(wreck).await?;
        }
        tasks.0
    }

    /// `None` if everything was saved.
    async fn examine_wreck(
        &self,
        fleet: &Fleet,
        id: VolumeId,
        lease: &mut Lease<'_>,
    ) -> Result<Option<Wreck>> {
        let Some(volume) = self.close_volume(id).await? else { return Ok(None) };
        self.evacuate(fleet, &volume, lease).await?;
        let Some(volume) = Surveyed::read(self.catalog(), id).await?.filter(|rest| !rest.is_empty) else {
            return Ok(None);
        };
        let (mut scanner, mut wreck) = (fleet.scanner(self, &volume), Wreck { volume, losses: Vec::new() });
        while !wreck.is_explained()
            && let Some(stretch) = scanner.next().await?
        {
            lease.keep().await?;
            for record in stretch.records.into_iter().filter(|record| !record.is_intact) {
                let Some(stored) = record.descriptor else { continue };
                let descriptor: Descriptor = rows::decode(&stored)?;
                if let Some(Some(holder)) = self.find_holders(vec![(record.pointer, stored)]).await?.pop() {
                    let named = self.name_by_last_record(descriptor.content, descriptor.role).await?;
                    wreck.add(holder, descriptor.content, named);
                }
            }
        }
        Ok(Some(wreck))
    }

    async fn name_by_last_record(
        &self,
        content: ContentId,
        mut role: Role<'_>,
    ) -> Result<Option<DamagedObject>> {
        if matches!(role, Role::Chunk) {
            let last = self.catalog().scan(keys::chunks_of(content), Direction::Backward, 1).await?.pop();
            let Some((_, pointer)) = last else { return Ok(None) };
            let Some(stored) = self.stored_descriptor(rows::decode(&pointer)?).await? else {
                return Ok(None);
            };
            role = rows::decode::<Descriptor>(&stored)?.role;
        }
        let Role::Object(Publication { account, container, name, .. }) = role else { return Ok(None) };
        Ok(Some(DamagedObject::named(&account, &container, &name)))
    }

    async fn stored_descriptor(&self, pointer: Pointer) -> Result<Option<Bytes>> {
        let stored = unless_lost(self.0.volumes.read_span(pointer.descriptor_span()).await)?.map(Bytes::from);
        Ok(stored.map(|stored| stored.slice(..stored.len() - CHECKSUM_BYTES)))
    }

    async fn search_chunks(&self, wrecks: &mut Wrecks, lease: &mut Lease<'_>) -> Result<()> {
        let (mut pages, mut throttle) =
            (Pages::new(self.catalog(), keys::chunks()), Throttle::new(self, Share::Eighth));
        while let Some(page) = pages.next().await? {
            lease.keep().await?;
            for (key, stored) in page {
                let (content, offset) = keys::chunk_place(&key)?;
                let Some(holder) = Holder::of_row(key, stored)? else { continue };
                let Some(wreck) = wrecks.get_mut(&holder.pointer.volume) else { continue };
                let descriptor =
                    Descriptor { content, offset, epoch: self.catalog().epoch(), role: Role::Chunk };
                self.save_or_add(wreck, holder, descriptor, None).await?;
            }
            throttle.rest().await;
        }
        Ok(())
    }

    async fn search_objects(&self, wrecks: &mut Wrecks, lease: &mut Lease<'_>) -> Result<()> {
        let mut containers = Pages::new(self.catalog(), keys::containers());
        let mut names: BTreeMap<_, _> =
            wrecks.values().flat_map(|wreck| &wreck.losses).map(|loss| (loss.1, None)).collect();
        while let Some(page) = containers.next().await? {
            for (key, stored) in page {
                let (account, name) = keys::container_names(&key)?;
                let id = ContainerId::of_key(&key);
                self.search_container(
                    &Container::decode(account, name, (key, id), stored)?,
                    wrecks,
                    &mut names,
                    lease,
                )
                .await?;
            }
        }
        for (_, content, named) in wrecks.values_mut().flat_map(|wreck| &mut wreck.losses) {
            *named = named.take().or_else(|| names.get(content).cloned().flatten());
        }
        Ok(())
    }

    async fn search_container(
        &self,
        container: &Container,
        wrecks: &mut Wrecks,
        names: &mut BTreeMap<ContentId, Option<DamagedObject>>,
        lease: &mut Lease<'_>,
    ) -> Result<()> {
        let mut throttle = Throttle::new(self, Share::Eighth);
        for prefix in [keys::objects_prefix(container.id), keys::versions_prefix(container.id)] {
            let mut pages = Pages::new(self.catalog(), Range::prefix(&prefix));
            while let Some(page) = pages.next().await? {
                lease.keep().await?;
                for (key, stored) in page {
                    let name = ObjectName::new(crate::listing::name_in(&key, prefix.len())?)?;
                    let named = || Some(DamagedObject::named(&container.account, &container.name, &name));
                    let object = Object::decode(key.clone(), stored.clone())?;
                    let parts = if names.is_empty() { Vec::new() } else { self.parts_of(&object).await? };
                    for content in parts.into_iter().chain([object.content]) {
                        names.entry(content).and_modify(|known| *known = named());
                    }
                    let Some(holder) = Holder::of_row(key, stored)? else { continue };
                    let Some(wreck) = wrecks.get_mut(&holder.pointer.volume) else { continue };
                    let role = Role::Object(Publication::of(container, name.clone(), &object));
                    let descriptor = Descriptor {
                        content: object.content,
                        offset: 0,
                        epoch: self.catalog().epoch(),
                        role,
                    };
                    self.save_or_add(wreck, holder, descriptor, named()).await?;
                }
                throttle.rest().await;
            }
        }
        Ok(())
    }

    async fn parts_of(&self, object: &Object) -> Result<Vec<ContentId>> {
        if !matches!(object.kind, Kind::Multipart(_)) {
            return Ok(Vec::new());
        }
        let Some(layout) = unless_lost(self.layout(object).await)? else { return Ok(Vec::new()) };
        Ok((0..).map_while(|index| layout.span(index)).map(|span| span.content).collect())
    }

    /// A record whose header or descriptor is destroyed may still have all its data.
    async fn save_or_add(
        &self,
        wreck: &mut Wreck,
        holder: Holder,
        rebuilt: Descriptor<'_>,
        named: Option<DamagedObject>,
    ) -> Result<()> {
        let pointer = holder.pointer;
        let Some(data) =
            unless_lost(self.0.volumes.read(pointer, 0..pointer.data_bytes as usize, false).await)?
        else {
            wreck.add(holder, rebuilt.content, named);
            return Ok(());
        };
        let descriptor = self.stored_descriptor(pointer).await?.unwrap_or_else(|| rows::encode(&rebuilt));
        self.relocate(wreck.volume.row.policy, vec![Cargo { holder, descriptor, data }], 1).await
    }

    async fn record_losses(&self, Wreck { volume, losses }: Wreck) -> Result<()> {
        let losses = losses.into_iter().map(|(holder, content, named)| Loss {
            pointer: holder.pointer,
            holder: holder.key,
            object: named.unwrap_or_else(|| DamagedObject::unnamed(content)),
        });
        let flaw = FlawRow { searched: Some(self.now()), losses: losses.collect(), ..volume.flaw.clone() };
        for loss in flaw.losses.iter().filter(|loss| !volume.flaw.losses.contains(loss)) {
            let object = loss.object.to_string();
            tracing::error!(?object, volume = %volume.id, "no copy that could be read holds this object intact; \
                 bring back any disk that is missing, and run `apus check`, which tells whether it can be saved");
        }
        let mut transaction = volume.guarded();
        transaction.put(keys::flaw(volume.id), rows::encode(&flaw));
        self.commit(transaction).await.map(drop)
    }
}

impl Wreck {
    fn add(&mut self, holder: Holder, content: ContentId, named: Option<DamagedObject>) {
        if self.losses.len() < LOSSES_NAMED_MAX {
            self.losses.push((holder, content, named));
        }
    }

    fn is_explained(&self) -> bool {
        self.losses.iter().filter(|(.., named)| named.is_some()).count() as u64 >= self.volume.live_records
    }
}

/// `None` if no copy within reach has the bytes. A bad sector fails a read as an absent disk does.
fn unless_lost<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(Error::Damaged { .. } | Error::Unavailable(_)) => Ok(None),
        read => read.map(Some),
    }
}
