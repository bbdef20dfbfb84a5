//! Looking for damaged objects' bytes where the catalog doesn't point. A catalog that went backwards
//! has forgotten what compaction and repair have moved since.

use apus_blobs::{Blobs, PointerRow, Scanner, Stretch, VolumeSummary, unless_unreadable};
use apus_volume::{ALIGNMENT_BYTES, CopyName};

use crate::Result;
use crate::rows::{self, Descriptor, Role};

pub(super) struct UnlistedRecords<'a> {
    pub blobs: &'a Blobs,
}

impl UnlistedRecords<'_> {
    pub async fn hold_any_that_is_lost(&self) -> Result<bool> {
        let timeout = self.blobs.context.settings.disk_timeout;
        for member in self.blobs.context.disks.all() {
            for file in member.watch(timeout, member.disk.list()).await.unwrap_or_default() {
                if self.knows_all_of(file.name, file.bytes).await? {
                    continue;
                }
                let sources = vec![(member.disk.clone(), file.name)];
                let mut scanner = Scanner::new(file.name.volume, sources, file.bytes, timeout);
                while let Some(Some(stretch)) = unless_unreadable(scanner.next().await)? {
                    if self.holds_a_lost_record(&stretch).await? {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }

    async fn knows_all_of(&self, name: CopyName, file_bytes: u64) -> Result<bool> {
        Ok(VolumeSummary::read(self.blobs.context.catalog(), name.volume).await?.is_some_and(|volume| {
            volume.row.copies.iter().any(|copy| copy.id == name.copy)
                && file_bytes <= volume.length.next_multiple_of(ALIGNMENT_BYTES as u64)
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
