//! Looking for damaged objects' bytes where the catalog doesn't point. A catalog that went backwards
//! has forgotten what compaction and repair have moved since.

use std::collections::{BTreeMap, BTreeSet};

use apus_blobs::erasure::may_name_a_shard;
use apus_blobs::rows::CopyRow;
use apus_blobs::{Blobs, FoundFiles, PointerRow, Scanner, Stretch, VolumeSummary, unless_unreadable};
use apus_volume::{ALIGNMENT_BYTES, CopyName};

use crate::Result;
use crate::rows::{self, Descriptor, Role};

pub(super) struct UnlistedRecords<'a> {
    pub blobs: &'a Blobs,
}

impl UnlistedRecords<'_> {
    pub async fn hold_any_that_is_lost(&self) -> Result<bool> {
        let timeout = self.blobs.context.settings.disk_timeout;
        // A shard is read together with the others of its volume.
        let (mut shards, mut with_unknown_shards) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        for member in self.blobs.context.disks.all() {
            for file in member.watch(timeout, member.disk.list()).await.unwrap_or_default() {
                let (volume, is_known) = (file.name.volume, self.knows_all_of(file.name, file.bytes).await?);
                if may_name_a_shard(file.name.copy) {
                    let row = CopyRow { disk: member.disk.id(), id: file.name.copy };
                    shards.entry(volume).or_default().push((file.bytes, row));
                    with_unknown_shards.extend((!is_known).then_some(volume));
                } else if !is_known {
                    let sources = vec![(member.disk.clone(), file.name)];
                    if self.finds_a_lost_record(Scanner::new(volume, sources, file.bytes, timeout)).await? {
                        return Ok(true);
                    }
                }
            }
        }
        shards.retain(|volume, _| with_unknown_shards.contains(volume));
        for (volume, files) in shards {
            let found = FoundFiles::identify(&self.blobs.context, volume, files).await?;
            if self.finds_a_lost_record(found.scanner(&self.blobs.context)).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn finds_a_lost_record(&self, mut scanner: Scanner) -> Result<bool> {
        while let Some(Some(stretch)) = unless_unreadable(scanner.next().await)? {
            if self.holds_a_lost_record(&stretch).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn knows_all_of(&self, name: CopyName, file_bytes: u64) -> Result<bool> {
        Ok(VolumeSummary::read(self.blobs.context.catalog(), name.volume).await?.is_some_and(|volume| {
            volume.row.files().any(|file| file.id == name.copy)
                && file_bytes <= volume.file_bytes().next_multiple_of(ALIGNMENT_BYTES as u64)
        }))
    }

    async fn holds_a_lost_record(&self, stretch: &Stretch) -> Result<bool> {
        let mut sought = Vec::new();
        for record in stretch.records.iter().filter(|it| it.is_intact && it.pointer.data_bytes > 0) {
            let Some(stored) = &record.descriptor else { continue };
            if let Descriptor { role: Role::Chunk | Role::Object(_), .. } = rows::decode(stored)? {
                sought.push((record.pointer, stored.clone()));
            }
        }
        let holders = self.blobs.pointer_rows().holders_after_moves(&sought).await?;
        for PointerRow { pointer, .. } in holders.into_iter().flatten() {
            let read = self.blobs.volumes.read(pointer, 0..pointer.data_bytes as usize, false).await;
            if unless_unreadable(read)?.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
