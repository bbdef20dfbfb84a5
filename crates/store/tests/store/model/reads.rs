//! The requests that change nothing.

use std::ops::Range;

use apus_store::{Download, Entry, Error, Kind, ListedVersion, Object, Query, Result};
use futures_util::TryStreamExt;

use super::PATHS;
use super::client::{Call, Client};
use super::ledger::{Meaning, Path};
use super::plan::{GRACE, Request, Trouble};
use super::reference::{Fact, Item};
use crate::fixture::name;

fn everything() -> Query<'static> {
    Query { limit: 1000, ..Query::default() }
}

fn by_path<T>(container: &str, entries: Vec<Entry<T>>) -> Vec<(Path, T)> {
    assert!(entries.is_sorted_by(|one, next| one.name() <= next.name()));
    let with_path = |entry| match entry {
        Entry::Item { name, item } => {
            (*PATHS.iter().find(|&&path| path == (container, &*name)).unwrap(), item)
        }
        Entry::Folder(name) => panic!("a flat listing has the folder {name}"),
    };
    entries.into_iter().map(with_path).collect()
}

impl Client<'_> {
    pub async fn get(&self, call: &Call, request: Request) -> Result<()> {
        let Some(object) = &call.seen else { return Ok(()) };
        let (size, slow) = (object.size as usize, request == Request::SlowGet);
        let start = self.draw(..=size);
        let range = if self.happens(0.3) { start..self.draw(start..=size) } else { 0..size };
        // Upkeep gets time to move or delete what the lookup found.
        let is_late = slow && self.happens(0.5);
        if is_late {
            self.pause(2 * GRACE).await;
        }
        match self.read(call, object, range, slow).await {
            // It began too near the end of the grace period to renew it.
            Err(Error::Unavailable(_)) if is_late && !self.still_exists(call, object).await? => Ok(()),
            outcome => outcome,
        }
    }

    /// `None` if the object has gone since it was looked up.
    pub async fn begin_read(
        &self,
        call: &Call,
        object: &Object,
        range: Range<u64>,
    ) -> Result<Option<Download>> {
        match call.session.ask(call.session.store.read(object, range)).await {
            Err(_) if !self.still_exists(call, object).await? => Ok(None),
            download => download.map(Some),
        }
    }

    async fn still_exists(&self, call: &Call, object: &Object) -> Result<bool> {
        let (session, name) = (&call.session, name(call.path.1));
        match session.ask(session.store.version(&call.container, &name, object.version_id())).await {
            Err(Error::NoSuchContainer) => Ok(false),
            found => Ok(found?.is_some_and(|found| found.is_same_content(object))),
        }
    }

    /// A download may be cut off by trouble, but every byte of it is the object's own.
    pub async fn read(&self, call: &Call, object: &Object, range: Range<usize>, slow: bool) -> Result<()> {
        let mut expected = self.ledger.bytes_of(object).slice(range.clone());
        let download = self.begin_read(call, object, range.start as u64..range.end as u64).await?;
        let Some(mut pieces) = download.map(Download::into_stream) else { return Ok(()) };
        while let Some(piece) = call.session.ask(pieces.try_next()).await? {
            assert!(expected.starts_with(&piece), "wrong bytes for {:?}", Item::of(object));
            expected = expected.slice(piece.len()..);
            if slow {
                self.pause(GRACE / 2).await;
            }
        }
        assert!(expected.is_empty(), "the download of {:?} ended early", Item::of(object));
        Ok(())
    }

    pub async fn get_version(&self, call: &Call) -> Result<()> {
        let (name, id, began) = (name(call.path.1), self.some_version(call.path), self.ledger.moment());
        let found = call.session.ask(call.session.store.version(&call.container, &name, id)).await?;
        self.record(call.path, began, Meaning::fact(Fact::Version(id, found.as_ref().map(Item::of))));
        match found.filter(|found| found.kind != Kind::DeleteMarker) {
            Some(object) => self.read(call, &object, 0..object.size as usize, false).await,
            None => Ok(()),
        }
    }

    pub async fn list(&self, call: &Call) -> Result<()> {
        let (began, asked) = (self.ledger.moment(), call.session.store.now());
        let entries =
            call.session.ask(call.session.store.list_objects(&call.container, &everything())).await?;
        let listed = by_path(call.path.0, entries);
        for &path in PATHS.iter().filter(|path| path.0 == call.path.0) {
            let object = listed.iter().find(|listed| listed.0 == path).map(|listed| &listed.1);
            let is_stale = object.is_some_and(|object| object.is_expired(asked));
            assert!(!is_stale || self.site.plan.has(&[Trouble::ClockJump]), "an expired object is listed");
            self.record(path, began, Meaning::fact(Fact::Listed(object.map(Item::of))));
        }
        Ok(())
    }

    /// It takes several scans, so while others write it vouches only for each version by itself.
    pub async fn list_versions(&self, call: &Call) -> Result<Vec<(Path, ListedVersion)>> {
        let (began, query) = (self.ledger.moment(), everything());
        let entries =
            call.session.ask(call.session.store.list_versions(&call.container, &query, None)).await?;
        let listed = by_path(call.path.0, entries);
        if let Some((path, ListedVersion { object, .. })) = listed.get(self.draw(..=listed.len())) {
            self.record(
                *path,
                began,
                Meaning::fact(Fact::Version(object.version_id(), Some(Item::of(object)))),
            );
        }
        Ok(listed)
    }
}
