//! Walking one snapshot of the rows: counting them afresh, and naming the objects that lack bytes.

use std::collections::{BTreeMap, BTreeSet};

use apus_blobs::rows::{Chunk, ContentId, ContentState};
use apus_blobs::{IndexCheck, unless_unreadable};
use apus_catalog::{Entry, Tally};
use apus_volume::{Pointer, VolumeId};
use bytes::Bytes;

use super::Findings;
use crate::model::{Body, ContainerId, full_name};
use crate::rows::{self, Key, keys};
use crate::{Container, Kind, Object, ObjectName, Result, Store, UploadId};

/// Rows come in key order: containers, volumes, chunks, objects, versions, and then the counters.
struct Walk<'a> {
    store: &'a Store,
    doubtful: &'a BTreeSet<VolumeId>,
    findings: &'a mut Findings,
    containers: BTreeMap<ContainerId, Container>,
    uploads: BTreeMap<UploadId, ContainerId>,
    /// The end of each volume's last live record.
    ends: BTreeMap<VolumeId, u64>,
    counted: BTreeMap<Bytes, Tally>,
    last_chunk: Option<(ContentId, u64)>,
    broken: BTreeSet<ContentId>,
    /// The counters between which a change of policy has yet to move a container's usage.
    unsettled: BTreeSet<Bytes>,
}

pub(super) async fn check_rows(
    store: &Store,
    doubtful: &BTreeSet<VolumeId>,
    findings: &mut Findings,
) -> Result<()> {
    let (containers, uploads, ends, counted, last_chunk, broken, unsettled) = Default::default();
    let mut walk =
        Walk { store, doubtful, findings, containers, uploads, ends, counted, last_chunk, broken, unsettled };
    let (mut export, mut indexes) = (store.catalog().export().await?, IndexCheck::default());
    while let Some(page) = export.next_page().await? {
        for entry in page {
            indexes.see(&entry)?;
            match entry {
                Entry::Row { key, value } => walk.row(key, value).await?,
                Entry::Counter { key, tally } => walk.counter(&key, tally),
            }
        }
    }
    walk.findings.contradictions.extend(indexes.contradictions());
    // An export leaves out the counters that are zero.
    let unseen = walk.counted.keys().cloned().chain(walk.ends.keys().map(|&id| keys::volume_length(id)));
    for key in unseen.collect::<Vec<_>>() {
        walk.counter(&key, Tally::default());
    }
    Ok(())
}

impl Walk<'_> {
    async fn row(&mut self, key: Bytes, stored: Bytes) -> Result<()> {
        match Key::parse(&key)? {
            Key::Container(account, name) => {
                let container =
                    Container::decode(account, name, (key.clone(), ContainerId::of_key(&key)), stored)?;
                self.count(keys::account_usage(&container.account, container.policy), [0, 0, 1]);
                for policy in
                    container.former_policy().into_iter().flat_map(|former| [former, container.policy])
                {
                    self.unsettled.extend([
                        container.usage_key(policy),
                        keys::account_usage(&container.account, policy),
                    ]);
                }
                self.check_listed_as_locked(&container).await?;
                self.containers.insert(container.id, container);
            }
            Key::Volume(volume) => drop(self.ends.insert(volume, 0)),
            Key::Chunks => {
                for chunk in Chunk::all_in(&key, &stored)? {
                    self.chunk(chunk).await?;
                }
            }
            Key::Object(container, name) => {
                self.object(container, &name, Object::of_row(key, stored)?, true).await?
            }
            Key::Version(container, name) => {
                self.object(container, &name, Object::of_row(key, stored)?, false).await?
            }
            Key::Upload(container, upload) => drop(self.uploads.insert(upload, container)),
            Key::UploadUsage(_) | Key::VolumeLength(_) | Key::Usage | Key::Other => {}
        }
        Ok(())
    }

    async fn check_listed_as_locked(&mut self, container: &Container) -> Result<()> {
        let Container { account, name, key, stored, .. } = container;
        if container.has_lock()
            && rows::get_raw(self.store.catalog(), keys::lock_container(account, name)).await?.is_none()
            && self.is_unchanged(key, stored).await?
        {
            self.findings
                .contradictions
                .push(format!("{account}/{name} has object lock, and isn't listed so"));
        }
        Ok(())
    }

    async fn chunk(&mut self, chunk: Chunk) -> Result<()> {
        let Chunk { content, offset, pointer } = chunk;
        let expected = self.last_chunk.filter(|last| last.0 == content).map_or(0, |last| last.1);
        self.last_chunk = Some((content, chunk.end()));
        // One that has moved since the snapshot may rightly be gone from there.
        let is_lost = !self.record(pointer).await?
            && Chunk::find(self.store.catalog(), content, offset).await? == Some(pointer);
        self.broken.extend((is_lost || offset != expected).then_some(content));
        Ok(())
    }

    async fn object(
        &mut self,
        id: ContainerId,
        name: &ObjectName,
        object: Object,
        is_current: bool,
    ) -> Result<()> {
        let Some(container) = self.containers.get(&id).cloned() else {
            self.findings.contradictions.push(format!("the object {:?} is in no container", &**name));
            return Ok(());
        };
        // A versioned object's bytes belong to its version's row.
        let owns_bytes = !(is_current && object.versioned);
        let amounts = [is_current.into(), if owns_bytes { object.size as i64 } else { 0 }, 0];
        self.count(container.usage_key(container.policy), amounts);
        self.count(keys::account_usage(&container.account, container.policy), amounts);
        let is_whole = match object.body {
            _ if !owns_bytes => return Ok(()),
            Body::None => return Ok(()),
            Body::Record(pointer) => self.record(pointer).await?,
            Body::Chunks => self.is_complete(object.content, object.content_bytes(), None).await?,
        } && self.has_bytes_elsewhere(&object).await?;
        self.findings.objects += 1;
        if !is_whole && self.is_unchanged(&object.key, &object.stored).await? {
            self.findings.damaged_objects.push(full_name(&container.account, &container.name, name));
        }
        Ok(())
    }

    /// Whether what it shares, and its parts, are whole and held for it.
    async fn has_bytes_elsewhere(&self, object: &Object) -> Result<bool> {
        if let Some(origin) = object.origin {
            for references in object.references() {
                if !self
                    .is_complete(origin, object.data_bytes(), Some(references.key(object.content)))
                    .await?
                {
                    return Ok(false);
                }
            }
        }
        if matches!(object.kind, Kind::Multipart(_)) {
            let Some(list) = unless_unreadable(self.store.part_list(object).await)? else { return Ok(false) };
            for span in list.into_spans() {
                if !self.is_complete(span.content, object.bytes_to_store(span.size()), None).await? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The content is held by the row `reference`, or else is live.
    async fn is_complete(&self, content: ContentId, size: u64, reference: Option<Bytes>) -> Result<bool> {
        let catalog = self.store.catalog();
        let end = Chunk::last(catalog, content).await?.map(|last| last.end());
        let holder = reference.unwrap_or_else(|| keys::content(ContentState::Live, content));
        let is_live = rows::get_raw(catalog, holder).await?.is_some();
        Ok(end == Some(size) && is_live && !self.broken.contains(&content))
    }

    /// Counts a live record, and says whether its data can be read.
    async fn record(&mut self, pointer: Pointer) -> Result<bool> {
        self.count(keys::volume_usage(pointer.volume), [pointer.stored_bytes() as i64, 1, 0]);
        let Some(end) = self.ends.get_mut(&pointer.volume) else { return Ok(false) };
        *end = pointer.end().max(*end);
        if !self.doubtful.contains(&pointer.volume) || pointer.data_bytes == 0 {
            return Ok(true);
        }
        let read = self.store.0.blobs.volumes.read(pointer, 0..pointer.data_bytes as usize, false).await;
        Ok(unless_unreadable(read)?.is_some())
    }

    /// What has changed since the snapshot may rightly be gone.
    async fn is_unchanged(&self, key: &Bytes, stored: &Bytes) -> Result<bool> {
        Ok(rows::get_raw(self.store.catalog(), key.clone()).await?.as_ref() == Some(stored))
    }

    fn count(&mut self, counter: Bytes, amounts: Tally) {
        let tally = self.counted.entry(counter).or_default();
        *tally = std::array::from_fn(|field| tally[field].saturating_add(amounts[field]));
    }

    fn counter(&mut self, key: &Bytes, tally: Tally) {
        let contradiction = match Key::parse(key) {
            Ok(Key::VolumeLength(volume)) => {
                let end = self.ends.remove(&volume).filter(|&end| end as i64 > tally[0]);
                end.map(|end| {
                    format!("volume {volume} has the length {}, and a record ends at {end}", tally[0])
                })
            }
            // These sort before their sums.
            Ok(Key::UploadUsage(upload)) => {
                match self.uploads.get(&upload).and_then(|id| self.containers.get(id)) {
                    Some(container) => {
                        let sums = [
                            keys::container_parts(container.id),
                            keys::account_parts(&container.account, container.first_policy()),
                        ];
                        sums.into_iter().for_each(|sum| self.count(sum, tally));
                        None
                    }
                    None => Some(format!("the parts of upload {upload} are counted, and it has ended")),
                }
            }
            Ok(Key::Usage) => Some(self.counted.remove(key).unwrap_or_default())
                .filter(|counted| *counted != tally && !self.unsettled.contains(key))
                .map(|counted| {
                    format!("the counter {key:?} holds {tally:?}, and the rows add up to {counted:?}")
                }),
            _ => None,
        };
        self.findings.contradictions.extend(contradiction);
    }
}
