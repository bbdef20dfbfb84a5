//! The key ring, and objects that were encrypted in their place. Neither needs a key here.

use std::collections::BTreeSet;

use apus_blobs::rows::{ContentId, Pages, PutRow};
use apus_catalog::Transaction;
use bytes::BytesMut;

use super::adopt::{self, Records};
use super::{Salvage, index};
use crate::objects::Target;
use crate::rows::{self, ClearRow, Descriptor, Publication, RingRow, Role, keys};
use crate::{Error, Object, Result};

impl Salvage<'_> {
    /// Joins the snapshot's ring and those in `records`. The next process that has the root saves it again.
    pub async fn restore_ring(&self, records: &BTreeSet<(ContentId, u64)>) -> Result<()> {
        let scratch = self.store.catalog();
        let mut rings = rows::get::<RingRow>(scratch, keys::ring()).await?.unwrap_or_default().rings;
        for &(content, size) in records {
            let pieces = index::pieces(scratch, content, size).await?;
            let Some(pieces) = pieces.filter(|pieces| pieces.iter().all(|piece| piece.intact)) else {
                continue;
            };
            let mut stored = BytesMut::new();
            for piece in &pieces {
                stored.extend(adopt::read(&self.store, piece).await?);
            }
            rings.extend(rows::decode::<RingRow>(&stored)?.rings);
        }
        let mut writes = Transaction::default();
        if !rings.is_empty() {
            writes.put_row(keys::ring(), &RingRow::of_found(rings));
        }
        // Objects in clear may be back behind the pass, or the snapshot is from before the ring.
        let noted = rows::get::<ClearRow>(scratch, keys::clear()).await?;
        if noted.is_some() || (!writes.writes.is_empty() && self.has_met_clear.get().is_some()) {
            let is_wanted = noted.is_some_and(|noted| noted.is_wanted);
            writes.put_row(keys::clear(), &ClearRow { is_wanted, ..ClearRow::default() });
        }
        adopt::write(&self.store, writes).await
    }

    /// They come after all uploads, since each takes the place of one, whenever that was.
    pub async fn replay_rewrites(&self) -> Result<()> {
        let mut pages = Pages::new(self.store.catalog(), index::rewrites());
        while let Some(page) = pages.next().await? {
            for (_, stored) in page {
                let Descriptor { content, role: Role::Object(upload), .. } = rows::decode(&stored)? else {
                    continue;
                };
                let retraction = rows::get_raw(self.store.catalog(), index::retraction(content));
                if retraction.await?.is_some() || self.has_claimed(content).await? {
                    continue;
                }
                let mut object = upload.to_object(content);
                self.amend(&mut object).await?;
                match Records::find(&self.store, &object).await? {
                    Some(records) => self.rewrite_again(&upload, object, &records).await?,
                    None => self.report.lock().incomplete.push(upload.full_name()),
                }
            }
        }
        Ok(())
    }

    async fn rewrite_again(
        &self,
        upload: &Publication<'_>,
        mut object: Object,
        records: &Records,
    ) -> Result<()> {
        let found = self.store.lookup(&upload.account, Some(&upload.container), None).await?;
        let container = found.container.ok_or(Error::NoSuchContainer)?;
        let target = Target::read(&self.store, &container, &upload.name).await?;
        let (version, newest) = (target.version(object.created).await?, target.newest_versions(1).await?);
        let mut change = target.change();
        if let Some(old) =
            target.current.iter().chain(&version).find(|old| Some(old.content) == upload.replaces)
        {
            (object.created, object.versioned) = (old.created, old.versioned);
            (object.modified, object.lock) =
                if object.modified > old.modified || old.lock == Default::default() {
                    (object.modified.max(old.modified), object.lock)
                } else {
                    (old.modified, old.lock)
                };
            object = object.marked_null(old.versioned && old.is_null_version());
            change.transaction = records.claim(&mut object);
            let old = Object { lock: object.lock, ..old.clone() };
            return adopt::write(&self.store, change.finish_rewriting(&old, &mut object)).await;
        }

        // Its bytes in clear are gone, so it takes the place that its time gives it.
        let is_latest = target.current.iter().chain(&newest).all(|other| other.created < object.created);
        let is_overwritten =
            !object.versioned && !is_latest && !target.current.as_ref().is_none_or(|it| it.versioned);
        if version.is_some() || is_overwritten || target.is_current(&object) {
            return Ok(());
        }
        let named = upload.full_name();
        self.report.lock().gone.retain(|gone| *gone != named);
        self.count(records, || named.clone(), |report| &mut report.newer);
        let is_kept = object.versioned || !is_latest;
        if !object.versioned && is_kept {
            object = Object { versioned: true, ..object }.marked_null(true);
        }
        change.transaction = records.claim(&mut object);
        change.admit(&object);
        if is_latest {
            change.displace_current(is_kept);
        }
        if is_kept {
            change.put_version(&mut object);
        }
        let writes =
            if is_latest { change.finish(Some(&mut object)) } else { change.finish_keeping_current() };
        adopt::write(&self.store, writes).await
    }
}
