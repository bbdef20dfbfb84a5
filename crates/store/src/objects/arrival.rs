//! Versions and delete markers that come from another store, and keep their ids.
//!
//! Each takes the place among its name's versions that its time gives it, so the order of arrival doesn't matter.
//! Where there is versioning, none destroys anything.

use apus_catalog::{Direction, Level, Transaction};

use super::change::{Change, Target};
use super::null_version::{Predecessor, VERSIONS_PER_SCAN};
use crate::rows::keys;
use crate::{
    Attributes, Container, Error, Governance, KeptId, Kind, NullWrites, Object, ObjectName, Result, Store,
    Versioning,
};

/// Where a version goes among those of its name.
pub(crate) enum Arrival {
    Newest,
    /// It becomes the null version too. The one that was stays, under its time alone.
    NewestNull(Option<Box<Predecessor>>),
    /// Behind this version, or else behind the current object.
    Behind(Option<Box<Object>>),
}

impl Target<'_> {
    /// Refuses an id that can't be kept here, and gives the version if it has arrived before. The target is fresh.
    pub(super) async fn earlier_arrival(&self, object: &Object) -> Result<Option<Object>> {
        let Some(id) = object.kept_id() else { return Ok(None) };
        self.store.context().require_level(Level::TWO).await?;
        let has_versions = self.container.versioning != Versioning::Off;
        // Without versions, a replica would destroy the object that has its name.
        if !has_versions && (!id.is_null() || object.kind == Kind::DeleteMarker || object.is_replica()) {
            return Err(Error::Invalid(KeptId::NEEDS_VERSIONING));
        }
        let holder = match &self.current {
            Some(current) if current.created == id.time => Some(current.clone()),
            _ if has_versions => self.version(id.time).await?,
            current => current.clone().filter(|current| current.created > id.time),
        };
        let likeness = |it: &Object| (it.created, it.size, it.etag, it.kind == Kind::DeleteMarker);
        match holder {
            Some(holder)
                if (likeness(&holder), holder.foreign_id()) != (likeness(object), object.foreign_id()) =>
            {
                Err(Error::Invalid(KeptId::TAKEN))
            }
            holder => Ok(holder),
        }
    }

    /// `None` unless it keeps its id, in a container that has versions.
    pub async fn arrival(&self, object: &Object) -> Result<Option<Arrival>> {
        let Some(id) = object.kept_id().filter(|_| self.container.versioning != Versioning::Off) else {
            return Ok(None);
        };
        let later = self.newest_versions(1).await?.pop().filter(|newest| newest.created >= id.time);
        if later.is_some() || self.current.as_ref().is_some_and(|current| current.created >= id.time) {
            return Ok(Some(Arrival::Behind(later.map(Box::new))));
        }
        if !id.is_null() {
            return Ok(Some(Arrival::Newest));
        }
        let predecessor = self.predecessor().await?;
        let old = predecessor.as_ref().map_or(self.current.as_ref(), |it| it.null.as_ref());
        // A locked version keeps its name too.
        Ok(Some(match old.and_then(|old| self.protection(old, Governance::Obey)) {
            Some(_) => Arrival::Newest,
            None => Arrival::NewestNull(predecessor.map(Box::new)),
        }))
    }
}

impl Change<'_> {
    /// Ends the change with `object` in its place, on condition that its id is free.
    pub fn finish_arrival(mut self, arrival: Arrival, object: &mut Object) -> Result<Transaction> {
        let is_null = matches!(arrival, Arrival::NewestNull(_));
        // As after any write without versioning, the newest null object is no version, unless a lock needs that.
        // So does a replica, which its source finds by its time.
        let needs_row =
            object.kind == Kind::DeleteMarker || self.target.container.has_lock() || object.is_replica();
        object.versioned = !is_null || needs_row;
        *object = object.clone().marked_null(is_null && object.versioned);
        self.admit(object);
        match arrival {
            Arrival::Behind(later) => {
                later.iter().for_each(|later| self.check_version(later));
                self.transaction.check(self.version_key(object.created), None);
                self.put_version(object);
                self.announce_creation(object, false, false)?;
                return Ok(self.finish_keeping_current());
            }
            Arrival::Newest => self.displace_current(true),
            Arrival::NewestNull(Some(predecessor)) => self.displace_null(*predecessor, NullWrites::Keep),
            Arrival::NewestNull(None) => {
                if let Some(null) = self.target.current.as_ref() {
                    self.put_version(&mut null.clone().marked_null(false));
                }
            }
        }
        self.check_no_version_from(object.created);
        if object.versioned {
            self.put_version(object);
        }
        let is_current = object.kind != Kind::DeleteMarker;
        self.announce_creation(object, is_current, false)?;
        Ok(self.finish(is_current.then_some(object)))
    }
}

impl Store {
    /// Adds a delete marker with the id that `attributes` request, or finds it there already.
    #[doc(hidden)]
    pub async fn keep_marker(
        &self,
        container: &Container,
        name: &ObjectName,
        mut attributes: Attributes,
    ) -> Result<Object> {
        let time = KeptId::take_request(&mut attributes)?.ok_or(Error::Invalid("the marker has no id"))?;
        let mut marker = Object { attributes, ..self.delete_marker(time) };
        let mut target = Target::read(self, container, name).await?;
        loop {
            if let Some(earlier) = target.earlier_arrival(&marker).await? {
                return Ok(earlier);
            }
            let arrival = target.arrival(&marker).await?.ok_or(Error::Invalid(KeptId::NEEDS_VERSIONING))?;
            let transaction = target.change().finish_arrival(arrival, &mut marker)?;
            if self.commit(Transaction { amends: true, ..transaction }).await? {
                return Ok(marker);
            }
            target.after_conflict().await?;
        }
    }

    /// The version that has this [`Object::foreign_id`]. Such versions are mostly a name's oldest.
    #[doc(hidden)]
    pub async fn foreign_version(
        &self,
        container: &Container,
        name: &ObjectName,
        id: &str,
    ) -> Result<Option<Object>> {
        let mut rest = keys::versions_of(container.id, name);
        loop {
            let page = self.catalog().scan(rest.clone(), Direction::Backward, VERSIONS_PER_SCAN).await?;
            let is_last = page.len() < VERSIONS_PER_SCAN;
            for (key, stored) in page {
                rest = rest.before(key.clone());
                let mut version = Object::of_row(key, stored)?;
                if version.foreign_id() == Some(id) {
                    return self.keyring().open(&mut version).await.map(|()| Some(version));
                }
            }
            if is_last {
                return Ok(None);
            }
        }
    }
}
