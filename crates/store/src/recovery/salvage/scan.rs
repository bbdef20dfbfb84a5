//! Reading the volumes, with no catalog to say which exist or how long they are.

use std::collections::{BTreeMap, BTreeSet};

use apus_blobs::rows::{Class, ContentId, CopyRow, PutRow, Stray, VolumeRow, VolumeState};
use apus_blobs::{FoundFiles, Scanned, Scanner, Stretch};
use apus_catalog::{Epoch, Transaction};
use apus_volume::{DiskId, VolumeId};

use super::index::{self, Piece};
use super::{Salvage, adopt};
use crate::rows::{self, Descriptor, Role, keys};
use crate::{Error, PolicyId, Result, Timestamp};

/// Each volume's files, all of one form.
pub(super) type Files = BTreeMap<VolumeId, FoundFiles>;

#[derive(Clone, Copy)]
pub(super) struct FoundSnapshot {
    pub content: ContentId,
    pub size: u64,
    pub epoch: Epoch,
    pub taken: Timestamp,
}

#[derive(Default)]
pub(super) struct ScanFindings {
    pub snapshots: Vec<FoundSnapshot>,
    /// The content and size of each copy of the key ring.
    pub rings: BTreeSet<(ContentId, u64)>,
    /// The highest that any record names.
    pub epoch: Epoch,
    /// Of the volumes in which a record names one.
    pub policies: BTreeMap<VolumeId, PolicyId>,
}

impl Salvage<'_> {
    pub async fn list_files(&self) -> Result<Files> {
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for member in self.store.context().disks.all() {
            let listed = member.watch(self.store.context().settings.disk_timeout, member.disk.list()).await;
            let unlisted = |error| Error::Unusable(format!("{} can't be listed: {error}", member.row.path));
            for file in listed.map_err(unlisted)? {
                let copy = CopyRow { disk: member.disk.id(), id: file.name.copy };
                files.entry(file.name.volume).or_default().push((file.bytes, copy));
            }
        }
        let mut sorted = Files::new();
        for (volume, files) in files {
            let mut found = FoundFiles::identify(self.store.context(), volume, files).await?;
            // A volume that was being recoded has two forms.
            let mut strays = Transaction::default();
            for file in found.keep_best_form(self.store.context()).await? {
                strays.put_row(keys::stray(file.disk, file.name(volume)), &Stray::Doomed);
            }
            adopt::write(&self.store, strays).await?;
            if found.is_empty() {
                self.report.lock().volumes_with_gaps.push(volume);
            } else {
                sorted.insert(volume, found);
            }
        }
        Ok(sorted)
    }

    /// Gives a volume its row: closed, and with its shards, or the longest of its copies on each disk.
    pub async fn list_volume(&self, id: VolumeId, policy: PolicyId, class: Class) -> Result<()> {
        let mut disks = BTreeSet::<DiskId>::new();
        let FoundFiles { copies, codings, .. } = &self.files[&id];
        let copies = copies.iter().map(|(_, copy)| *copy).filter(|copy| disks.insert(copy.disk)).collect();
        let (now, coding) = (self.store.now(), codings.first().cloned());
        let row = VolumeRow {
            state: VolumeState::Closed { since: now },
            policy,
            class,
            created: now,
            copies,
            coding,
        };
        let mut transaction = Transaction::default();
        transaction.put_row(keys::volume(id), &row);
        adopt::write(&self.store, transaction).await
    }

    /// Notes where every piece of every content lies.
    pub async fn scan(&self) -> Result<ScanFindings> {
        let mut scanned = ScanFindings::default();
        for (done, &volume) in self.files.keys().enumerate() {
            (self.progress)(done, self.files.len());
            let (mut scanner, mut has_gaps) = (self.scanner(volume), false);
            while let Some(stretch) = scanner.next().await? {
                let mut notes = Transaction::default();
                for (record, descriptor) in described(&stretch)? {
                    scanned.note(self, record, descriptor, &mut notes);
                }
                has_gaps |=
                    !stretch.gaps.is_empty() || stretch.records.iter().any(|it| it.descriptor.is_none());
                adopt::write(&self.store, notes).await?;
            }
            if has_gaps || scanner.failure().is_some() {
                self.report.lock().volumes_with_gaps.push(volume);
            }
            self.list_volume(volume, PolicyId(0), Class::Small).await?;
        }
        Ok(scanned)
    }

    /// Notes the uploads whose last record is in `volume`, and gives each its container.
    pub async fn gather_uploads(
        &self,
        volume: VolumeId,
        provided: &mut BTreeSet<(bytes::Bytes, u8, bool)>,
    ) -> Result<()> {
        let mut scanner = self.scanner(volume);
        while let Some(stretch) = scanner.next().await? {
            let mut notes = Transaction::default();
            for (record, descriptor) in described(&stretch)? {
                let Role::Object(upload) = &descriptor.role else { continue };
                if self.is_settled_origin(&descriptor, upload).await?
                    || self.went_with_account(upload, descriptor.epoch).await?
                {
                    continue;
                }
                // It may be a write that a power cut tore, which mustn't replace a whole object.
                if !record.is_intact {
                    let named = upload.full_name();
                    self.report.lock().incomplete.push(named);
                    continue;
                }
                if provided.insert((
                    keys::container(&upload.account, &upload.container),
                    upload.versioning as u8,
                    upload.lock.is_some(),
                )) {
                    self.provide_container(upload).await?;
                }
                index::note_upload(
                    &mut notes,
                    &descriptor,
                    upload,
                    self.order.rank(descriptor.epoch, upload.written),
                );
            }
            adopt::write(&self.store, notes).await?;
        }
        Ok(())
    }

    fn scanner(&self, volume: VolumeId) -> Scanner {
        self.files[&volume].scanner(self.store.context())
    }
}

impl ScanFindings {
    fn note(&mut self, salvage: &Salvage, record: &Scanned, descriptor: Descriptor, notes: &mut Transaction) {
        let Descriptor { content, offset, epoch, role } = descriptor;
        self.epoch = self.epoch.max(epoch);
        let mut rank = index::Rank::default();
        match role {
            Role::Retraction => return notes.put_row(index::retraction(content), &index::Retracted),
            Role::Chunk => {}
            Role::Ring { size } => drop(self.rings.insert((content, size))),
            Role::Object(upload) => {
                if upload.envelope.is_none() {
                    salvage.has_met_clear.get_or_init(|| ());
                }
                rank = salvage.order.rank(epoch, upload.written);
                self.policies
                    .insert(record.pointer.volume, upload.attributes.own_policy().unwrap_or(upload.policy));
            }
            Role::Snapshot { size, epoch, taken } => {
                self.snapshots.push(FoundSnapshot { content, size, epoch, taken })
            }
        }
        index::note_piece(
            notes,
            content,
            Piece { offset, pointer: record.pointer, rank, intact: record.is_intact },
        );
    }
}

fn described(stretch: &Stretch) -> Result<Vec<(&Scanned, Descriptor<'static>)>> {
    let records = stretch.records.iter().filter_map(|record| Some((record, record.descriptor.as_ref()?)));
    records.map(|(record, stored)| Ok((record, rows::decode(stored)?))).collect()
}
