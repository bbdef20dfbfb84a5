//! Writes to a container that has an [`Archive`].
//!
//! What a write replaces is copied first, and the copy is published by the write's own transaction. So no
//! race, crash or refusal leaves an object in neither place, or a spare copy in the archive.

use apus_blobs::Placed;
use apus_catalog::Transaction;
use bytes::Bytes;
use futures_util::FutureExt;

use super::handover::{reception, require_no_versions, without_bytes};
use super::publication::publication;
use super::{Deleted, NewObject, Published, Staged, Target, Test, accepts};
use crate::{
    Archive, Attributes, Container, Entry, Error, KeptId, Kind, Object, ObjectName, Query, Result, Store,
    Timestamp,
};

/// One attempt at a transaction on several names.
struct Attempt<'a> {
    store: &'a Store,
    transaction: Transaction,
    /// What was staged for this attempt alone.
    copies: Vec<Staged>,
    /// They keep their volumes open until the commit.
    records: Vec<Placed>,
    /// Objects change their names without being copied, since the disks have no room.
    hands_over: bool,
}

impl Store {
    pub(super) async fn publish_archiving(
        &self,
        archive: &Archive,
        mut target: Target<'_>,
        mut staged: Staged,
        new: NewObject,
        test: Option<Test<'_>>,
    ) -> Result<Published> {
        if KeptId::is_requested(&new.attributes) {
            return Err(Error::Invalid("a container with an archive takes no versions from another store"));
        }
        let _guard = staged.bytes.outlast(self.uploads(), self.0.archiving.lock(target.key.clone())).await?;
        let mut has_record = false;
        let refusal = loop {
            let mut attempt = Attempt::new(self);
            let prepared = async {
                target.attempts.count_conflict()?;
                target.refresh().await?;
                if !accepts(test, target.current.as_ref(), self.now()) {
                    return Err(Error::ConditionFailed);
                }
                self.check_still_pending(&staged).await?;
                staged
                    .bytes
                    .outlast(self.uploads(), attempt.keep(archive, target.name, target.present()))
                    .await??;
                let written = new.created.unwrap_or_else(|| later_than(&target, self.now()));
                has_record = true;
                let object = attempt.put(&target, &staged, new.clone(), written).await?;
                self.hold_to_quotas(&target.container, &mut attempt.transaction, true).await?;
                Ok(object)
            };
            match prepared.await {
                Ok(object) if attempt.commit(Some(&mut staged)).await? => {
                    self.count_sharing(&object);
                    return Ok(Published { object, replaced: target.current });
                }
                Ok(_) => {}
                Err(error) => {
                    if let Err(error) = attempt.recover(&mut target, error).await {
                        break error;
                    }
                }
            }
        };
        if has_record {
            self.retract(&staged).await;
        }
        Err(refusal)
    }

    pub(super) async fn delete_archiving(
        &self,
        archive: &Archive,
        mut target: Target<'_>,
        test: Option<Test<'_>>,
    ) -> Result<Deleted> {
        let _guard = self.0.archiving.lock(target.key.clone()).await;
        let mut is_full = false;
        loop {
            target.attempts.count_conflict()?;
            target.refresh().await?;
            if !accepts(test, target.current.as_ref(), self.now()) {
                return Err(Error::ConditionFailed);
            }
            let can_hand_over = self.can_hand_over(&target.container, archive);
            let mut attempt = Attempt { hands_over: is_full && can_hand_over, ..Attempt::new(self) };
            match attempt.delete(archive, &target).await {
                Ok(deleted) if attempt.commit(None).await? => return Ok(deleted),
                Ok(_) => {}
                Err(Error::Full) if can_hand_over && !is_full => {
                    attempt.retract().await;
                    is_full = true;
                }
                Err(error) => attempt.recover(&mut target, error).await?,
            }
        }
    }
}

impl<'a> Attempt<'a> {
    fn new(store: &'a Store) -> Self {
        Self {
            store,
            transaction: Transaction::default(),
            copies: Vec::new(),
            records: Vec::new(),
            hands_over: false,
        }
    }

    /// Archives what has `name` and hasn't expired, and returns the time in the copy's name.
    async fn keep(
        &mut self,
        archive: &Archive,
        name: &str,
        current: Option<&Object>,
    ) -> Result<Option<Timestamp>> {
        let Some(current) = current else { return Ok(None) };
        let location = archive.location.as_ref().ok_or(Error::Invalid(Archive::NO_LOCATION))?;
        let attributes = current.lasting_attributes();
        let is_earlier_copy = |other: &Object| other.etag == current.etag && other.attributes == attributes;
        let (name, time) = self.free_name(location, name, current.modified, is_earlier_copy).await?;
        self.copy(current, &self.read_in(location, &name).await?).await?;
        Ok(Some(time))
    }

    /// Deletes the name. If an older object takes its place, that stands as what was removed.
    async fn delete(&mut self, archive: &Archive, target: &Target<'_>) -> Result<Deleted> {
        if !archive.keeps_history
            && let Some(location) = &archive.location
            && let Some(popped) = self.pop(location, target).await?
        {
            return Ok(Deleted { removed: Some(popped), marker: None });
        }
        let kept = target.present().filter(|_| archive.keeps_history);
        let source = Target::guessed(self.store, &target.container, target.name, target.current.clone());
        let marker = self.remove(source, kept.is_some()).await?;
        if archive.keeps_history {
            self.mark_deleted(archive, target.name, kept).await?;
        }
        Ok(Deleted { removed: target.current.clone(), marker })
    }

    /// Leaves a name without its object. If that `is_kept`, [`Attempt::copy`] must follow.
    async fn remove(&mut self, mut source: Target<'_>, is_kept: bool) -> Result<Option<Timestamp>> {
        if is_kept && self.hands_over {
            require_no_versions(&source)?;
            source.current = source.current.as_ref().map(without_bytes);
        }
        let (removal, marker) = self.store.removal(&source, None).await?;
        self.transaction.join(removal);
        Ok(marker)
    }

    async fn mark_deleted(&mut self, archive: &Archive, name: &str, kept: Option<&Object>) -> Result<()> {
        let location = archive.location.as_ref().ok_or(Error::Invalid(Archive::NO_LOCATION))?;
        let now = self.store.now();
        let time = self.keep(archive, name, kept).await?.map_or(now, |kept| now.after(kept));
        let (name, _) = self.free_name(location, name, time, |_| false).await?;
        let target = self.read_in(location, &name).await?;
        let attributes = Attributes { content_type: Archive::MARKER_TYPE.into(), ..Attributes::default() };
        if self.hands_over {
            let marker =
                Object { kind: Kind::Plain, versioned: false, attributes, ..self.store.delete_marker(now) };
            return self.copy(&marker, &target).await.map(drop);
        }
        let marker = self.store.stage_bytes(location, Bytes::new()).await?;
        self.put_copy(&target, marker, NewObject { attributes, ..NewObject::default() }).await.map(drop)
    }

    /// Brings the newest copy back, and returns it. A marker, left from history mode, stands for a deletion:
    /// if that has happened, the marker goes and the copy beneath it comes back.
    async fn pop(&mut self, location: &Container, target: &Target<'_>) -> Result<Option<Object>> {
        let query =
            Query { prefix: &Archive::prefix(target.name), reverse: true, limit: 2, ..Query::default() };
        let mut newest = Vec::new();
        for entry in self.store.list_objects(location, &query).await? {
            if let Entry::Item { name, item } = entry {
                newest.push((ObjectName::new(&name)?, item));
            }
        }
        let is_marker = |(_, object): &(_, Object)| object.attributes.content_type == Archive::MARKER_TYPE;
        let used = match &newest[..] {
            [] => return Ok(None),
            [first, ..] if is_marker(first) && target.present().is_some() => return Ok(None),
            [first, second] if is_marker(first) && !is_marker(second) => &newest[..],
            _ => &newest[..1],
        };
        for version @ (name, object) in used {
            let mut archived = self.read_in(location, name).await?;
            archived.current = Some(object.clone());
            self.remove(archived, !is_marker(version)).await?;
        }
        match used.iter().find(|version| !is_marker(version)) {
            Some((_, object)) => self.copy(object, target).await.map(Some),
            None => {
                self.transaction.join(target.change().finish_keeping_current());
                Ok(Some(used[0].1.clone()))
            }
        }
    }

    /// The first name for a copy from `time` on that nothing has, or only what `may_replace` accepts.
    async fn free_name(
        &self,
        location: &Container,
        name: &str,
        mut time: Timestamp,
        may_replace: impl Fn(&Object) -> bool,
    ) -> Result<(ObjectName, Timestamp)> {
        loop {
            let candidate = Archive::name_of_copy(name, time)?;
            if self.read_in(location, &candidate).await?.current.as_ref().is_none_or(&may_replace) {
                return Ok((candidate, time));
            }
            time = time.after(time);
        }
    }

    async fn read_in<'t>(&self, location: &'t Container, name: &'t ObjectName) -> Result<Target<'t>>
    where
        'a: 't,
    {
        Target::read(self.store, location, name).await.map_err(|error| match error {
            Error::NoSuchContainer => Error::Invalid(Archive::NO_LOCATION),
            error => error,
        })
    }

    /// Copies an object as it is stored, so a manifest or a link stays one.
    async fn copy(&mut self, object: &Object, target: &Target<'_>) -> Result<Object> {
        if self.hands_over {
            require_no_versions(target)?;
            let (object, transaction) = reception(target, object, later_than(target, self.store.now()))?;
            self.transaction.join(transaction);
            return Ok(object);
        }
        let staged = self.store.stage_duplicate(&target.container, object).boxed().await?;
        let new =
            NewObject { kind: object.kind.clone(), attributes: object.lasting_attributes(), created: None };
        self.put_copy(target, staged, new).await
    }

    async fn put_copy(&mut self, target: &Target<'_>, staged: Staged, new: NewObject) -> Result<Object> {
        // A copy joins the holders of shared bytes before any step gives its source up.
        let later = staged.shared.is_some().then(|| std::mem::take(&mut self.transaction));
        let object = self.put(target, &staged, new, later_than(target, self.store.now())).await;
        later.into_iter().for_each(|later| self.transaction.join(later));
        self.copies.push(staged);
        object
    }

    async fn put(
        &mut self,
        target: &Target<'_>,
        staged: &Staged,
        new: NewObject,
        written: Timestamp,
    ) -> Result<Object> {
        let mut object = new.into_object(self.store, staged, written)?;
        object.lock = target.first_lock(&object, object.lock)?;
        let placed = self
            .store
            .uploads()
            .write_tail(&staged.bytes, &self.store.describe(target, staged, &object))
            .await?;
        self.transaction.join(publication(target, staged, (&mut object, written), &placed).await?);
        self.records.push(placed);
        Ok(object)
    }

    async fn commit(&mut self, own: Option<&mut Staged>) -> Result<bool> {
        let transaction = std::mem::take(&mut self.transaction);
        let mut staged = Vec::from_iter(self.copies.iter_mut().chain(own).map(|staged| &mut staged.bytes));
        let committed = self.store.uploads().commit(&mut staged, transaction).await?;
        if !committed {
            // Or the next attempt would write to a volume that another process has closed.
            for placed in &self.records {
                self.store.0.blobs.volumes.is_closed(placed).await.ok();
            }
            self.retract().await;
        }
        Ok(committed)
    }

    /// Passes `error` on, unless it came from reading an object that another writer has since replaced.
    async fn recover(&mut self, target: &mut Target<'_>, error: Error) -> Result<()> {
        self.retract().await;
        let seen = target.current.as_ref().map(|current| current.content);
        let may_be_race = matches!(error, Error::Unavailable(_)) && target.refresh().await.is_ok();
        if may_be_race && target.current.as_ref().map(|current| current.content) != seen {
            Ok(())
        } else {
            Err(error)
        }
    }

    async fn retract(&mut self) {
        for copy in std::mem::take(&mut self.copies) {
            self.store.retract(&copy).await;
        }
    }
}

/// Copies sort by the time of their object's last change, so a write must come after the one before it.
fn later_than(target: &Target<'_>, now: Timestamp) -> Timestamp {
    target.current.as_ref().map_or(now, |current| now.after(current.modified))
}
