//! Loading the newest snapshot that is whole, or a backup that is newer, under any control snapshot since.

use std::collections::BTreeMap;

use apus_blobs::rows::{VolumeRow, VolumeState};
use apus_catalog::{Catalog, Transaction};
use apus_volume::VolumeId;
use bytes::{Buf, BytesMut};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::adopt::{self, Records};
use super::index::{self, Piece};
use super::overlay::Containers;
use super::scan::FoundSnapshot;
use super::{OBJECTS_AT_ONCE, Salvage, shared};
use crate::model::{Body, ContainerId, full_name};
use crate::objects::Target;
use crate::rows::{self, Key, SnapshotPage, keys};
use crate::snapshots::saved;
use crate::{Container, Object, ObjectName, Result, Store};

/// What a snapshot says of volumes.
#[derive(Default)]
pub(super) struct Known {
    pub volumes: BTreeMap<VolumeId, VolumeRow>,
}

impl Known {
    /// Whether the volume was closed, so that any record of it that the snapshot lacks had been deleted.
    pub fn is_settled(&self, volume: VolumeId) -> bool {
        self.volumes.get(&volume).is_some_and(|row| row.state != VolumeState::Open)
    }
}

/// The pages of one snapshot.
struct Reader<'a> {
    store: &'a Store,
    pieces: std::vec::IntoIter<Piece>,
    buffer: BytesMut,
}

impl Reader<'_> {
    async fn next(&mut self) -> Result<Option<SnapshotPage>> {
        loop {
            if let Some(length) = self.buffer.first_chunk().map(|length| u32::from_le_bytes(*length) as usize)
                && self.buffer.len() >= size_of::<u32>() + length
            {
                self.buffer.advance(size_of::<u32>());
                return rows::decode(&self.buffer.split_to(length)).map(Some);
            }
            let Some(piece) = self.pieces.next() else { return Ok(None) };
            self.buffer.extend(adopt::read(self.store, &piece).await?);
        }
    }
}

impl Salvage<'_> {
    pub async fn restore(
        &self,
        snapshots: &mut [FoundSnapshot],
        backup: Option<&dyn Catalog>,
    ) -> Result<Known> {
        // Commits on a restored backup raise its epoch, and make it no newer.
        let backup_epoch = backup.map(|it| it.rollback().map_or(it.epoch(), |rollback| rollback.kept));
        snapshots.sort_by_key(|snapshot| self.order.rank(snapshot.epoch, snapshot.taken));
        let (mut known, mut containers) = (Known::default(), Containers::default());
        let mut backup = backup;
        for snapshot in snapshots.iter().rev().filter(|snapshot| Some(snapshot.epoch) > backup_epoch) {
            let pieces = index::pieces(self.store.catalog(), snapshot.content, snapshot.size).await?;
            let Some(pieces) = pieces.filter(|pieces| pieces.iter().all(|piece| piece.intact)) else {
                continue;
            };
            let mut reader =
                Reader { store: &self.store, pieces: pieces.into_iter(), buffer: BytesMut::new() };
            let mut next = reader.next().await?;
            let mark = next.take_if(|page| matches!(&page.0[..], [(key, _)] if *key == keys::control()));
            if mark.is_some() {
                if self.control.get().is_some() {
                    continue;
                }
                next = reader.next().await?;
            }
            while let Some(page) = next {
                self.load_page(page, &mut known, &mut containers).await?;
                next = reader.next().await?;
            }
            if mark.is_none() {
                self.report.lock().snapshot_taken = Some(snapshot.taken);
                backup = None;
                break;
            }
            self.control.get_or_init(|| *snapshot);
        }
        if let Some(backup) = backup {
            let mut export = backup.export().await?;
            while let Some(entries) = export.next_page().await? {
                let page = SnapshotPage(entries.into_iter().filter_map(saved).collect());
                self.load_page(page, &mut known, &mut containers).await?;
            }
        }
        self.finish_overlay(&containers).await?;
        Ok(known)
    }

    /// Rows come in key order, which has containers before their objects.
    async fn load_page(
        &self,
        SnapshotPage(page): SnapshotPage,
        known: &mut Known,
        containers: &mut Containers,
    ) -> Result<()> {
        let (mut writes, mut objects) = (Transaction::default(), Vec::new());
        let is_overlaid = self.control.get().is_some();
        for (key, stored) in page {
            match Key::parse(&key)? {
                Key::Volume(volume) => drop(known.volumes.insert(volume, rows::decode(&stored)?)),
                Key::Container(account, name) => {
                    let place = (key.clone(), ContainerId::of_key(&key));
                    let container = Container::decode(account, name, place, stored)?;
                    match is_overlaid {
                        true => containers.add_older(container, &mut writes),
                        false => containers.add(container, &mut writes),
                    }
                }
                _ if is_overlaid && Key::is_control(&key) => {}
                Key::Object(container, name) => {
                    objects.push((container, name, Object::of_row(key, stored)?, true))
                }
                Key::Version(container, name) => {
                    objects.push((container, name, Object::of_row(key, stored)?, false))
                }
                #[expect(
                    clippy::disallowed_methods,
                    reason = "the scratch catalog has the level of the disks"
                )]
                _ => writes.put(key, stored),
            }
        }
        objects.iter().for_each(|(_, _, object, _)| shared::settle_origin(&mut writes, object));
        let restoring = objects.into_iter().filter_map(|(container, name, object, is_current)| {
            Some(self.restore_object(containers.all.get(&container)?, name, object, is_current))
        });
        let mut restored = stream::iter(restoring.collect::<Vec<_>>()).buffered(OBJECTS_AT_ONCE);
        while let Some(more) = restored.try_next().await? {
            writes.join(more);
        }
        adopt::write(&self.store, writes).await
    }

    async fn restore_object(
        &self,
        container: &Container,
        name: ObjectName,
        mut object: Object,
        is_current: bool,
    ) -> Result<Transaction> {
        self.amend(&mut object).await?;
        let target = Target::guessed(&self.store, container, &name, None);
        let mut change = target.change();
        // A versioned object's bytes belong to its version's row, of which the current row is a twin.
        let is_twin = is_current && object.versioned;
        if object.body != Body::None {
            let named = || full_name(&container.account, &container.name, &name);
            let Some(records) = Records::find(&self.store, &object).await? else {
                if !is_twin {
                    self.report.lock().gone.push(named());
                }
                return Ok(Transaction::default());
            };
            if !is_twin {
                self.count(&records, named, |report| &mut report.from_snapshot);
                change.transaction = records.claim(&mut object);
                change.admit(&object);
            }
        }
        Ok(if is_current {
            change.finish(Some(&mut object))
        } else {
            change.put_version(&mut object);
            change.finish_keeping_current()
        })
    }
}
