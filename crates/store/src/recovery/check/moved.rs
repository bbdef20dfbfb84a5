//! Looking for damaged objects' bytes where the catalog doesn't point. A catalog that went backwards
//! has forgotten what compaction and repair have moved since.

use apus_blobs::{Blobs, PointerRow, Scanner, Stretch, VolumeSummary, unless_unreadable};
use apus_volume::{ALIGNMENT_BYTES, CopyName};

use crate::Result;
use crate::rows::{self, Descriptor, Role, keys};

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
        let (mut sought, mut contents) = (Vec::new(), Vec::new());
        let with_data = stretch.records.iter().filter(|it| it.is_intact && it.pointer.data_bytes > 0);
        for stored in with_data.filter_map(|record| record.descriptor.as_ref()) {
            let Descriptor { content, offset, role, .. } = rows::decode(stored)?;
            match role {
                Role::Retraction | Role::Snapshot { .. } => continue,
                Role::Chunk => {}
                Role::Object(upload) => {
                    sought.push(upload.object_key());
                }
            }
            sought.push(keys::chunk(content, offset));
            contents.resize(sought.len(), content);
        }
        let found = self.blobs.context.catalog().get(&sought).await?;
        for ((key, stored), content) in sought.into_iter().zip(found).zip(contents) {
            let Some(PointerRow { pointer, content: held, .. }) =
                stored.map(|stored| self.blobs.pointer_rows().decode(key, stored)).transpose()?.flatten()
            else {
                continue;
            };
            if held == content {
                let read = self.blobs.volumes.read(pointer, 0..pointer.data_bytes as usize, false).await;
                if unless_unreadable(read)?.is_none() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
