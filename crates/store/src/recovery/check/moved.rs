//! Looking for damaged objects' bytes where the catalog doesn't point. A catalog that went backwards
//! has forgotten what compaction and repair have moved since.

use apus_volume::{ALIGNMENT_BYTES, CopyName};

use super::Findings;
use super::rows::unless_unreadable;
use crate::model::ContainerId;
use crate::rows::{self, Descriptor, Role, keys};
use crate::upkeep::{Holder, Surveyed};
use crate::volumes::{Scanner, Stretch};
use crate::{Result, Store};

impl Store {
    /// Whether some record that the check couldn't read lies intact elsewhere, for salvage to find.
    #[doc(hidden)]
    pub async fn can_salvage_damaged(&self, findings: &Findings) -> Result<bool> {
        if findings.damaged_objects.is_empty() {
            return Ok(false);
        }
        let timeout = self.context().settings.disk_timeout;
        for member in self.context().disks.all() {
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
        Ok(Surveyed::read(self.catalog(), name.volume).await?.is_some_and(|volume| {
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
                    let container = ContainerId::of_key(&keys::container(&upload.account, &upload.container));
                    sought.push(keys::object(container, &upload.name));
                }
            }
            sought.push(keys::chunk(content, offset));
            contents.resize(sought.len(), content);
        }
        let found = self.catalog().get(&sought).await?;
        for ((key, stored), content) in sought.into_iter().zip(found).zip(contents) {
            let Some(Holder { pointer, object, .. }) =
                stored.map(|stored| Holder::of_row(key, stored)).transpose()?.flatten()
            else {
                continue;
            };
            if object.is_none_or(|object| object.content == content) {
                let read = self.0.volumes.read(pointer, 0..pointer.data_bytes as usize, false).await;
                if unless_unreadable(read)?.is_none() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
