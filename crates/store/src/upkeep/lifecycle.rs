//! Applying the rules: one walk over a container's versions and one over its uploads.

use std::time::Duration;

use apus_blobs::Context;
use apus_blobs::rows::PutRow;
use apus_catalog::{Direction, Transaction};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::model::{Cause, days_after};
use crate::read_only::ReadOnlyHolds;
use crate::rows::{self, LifecycleRow, keys};
use crate::{
    Condition, Container, Entry, Error, Kind, ListedVersion, NullWrites, Object, ObjectName, PolicyId, Query,
    Result, Rule, Rules, Store, Timestamp, VersionId,
};

const CONTAINERS_PER_SCAN: usize = 16;
const ROWS_PER_PAGE: usize = 500;
const DELETIONS_AT_ONCE: usize = 16;
/// Another process takes over from one that shows no progress for this long.
const LEASE_TERM: Duration = Duration::from_mins(10);
/// The pause after a pass grows with the container, so that passes cost little whatever its size.
const PAUSE_MIN: Duration = Duration::from_mins(1);
const PAUSE_PER_ROW: Duration = Duration::from_millis(10);
const PAUSE_MAX: Duration = Duration::from_hours(24);

struct Pass<'a> {
    store: &'a Store,
    read_only: &'a ReadOnlyHolds,
    container: Container,
    row: LifecycleRow,
    key: Bytes,
    stored: Bytes,
    rows_seen: u32,
}

/// What is known of a name from its newer versions.
#[derive(Default)]
struct History {
    name: String,
    successor: Option<Timestamp>,
    old_versions: u32,
}

enum Deletion {
    Current(ObjectName, Object),
    Version(ObjectName, Object),
}

enum Action {
    Delete(Deletion),
    Transition(ObjectName, Object, Option<PolicyId>),
}

pub(super) struct ApplyLifecycles<'a> {
    pub store: &'a Store,
    pub context: &'a Context,
    pub read_only: &'a ReadOnlyHolds,
}

impl ApplyLifecycles<'_> {
    pub async fn step(&self) -> Result<()> {
        let mut rest = keys::lifecycles();
        loop {
            let page =
                self.context.catalog().scan(rest.clone(), Direction::Forward, CONTAINERS_PER_SCAN).await?;
            let Some((last, _)) = page.last() else { return Ok(()) };
            rest = rest.after(last);
            let read_only = self.read_only.scope().await?;
            let now = self.store.0.clock.fresh_bounds().await?.earliest;
            for (key, stored) in page {
                let row: LifecycleRow = rows::decode(&stored)?;
                // Only a wrong clock sets a turn further off than the longest pause.
                let is_waiting = row.due > now && row.due.since(now) <= 2 * PAUSE_MAX;
                if is_waiting || read_only.covers(&row.account) {
                    continue;
                }
                let found = self.store.lookup(&row.account, Some(&row.container), None).await?;
                let Some(mut container) = found.container else { continue };
                container.bind(Rules { null_writes: NullWrites::Replace, ..Rules::default() });
                container.set_cause(Cause::Lifecycle);
                match (Pass {
                    store: self.store,
                    read_only: self.read_only,
                    container,
                    row,
                    key,
                    stored,
                    rows_seen: 0,
                })
                .run()
                .await
                {
                    Ok(()) | Err(Error::NoSuchContainer) => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }
}

impl Pass<'_> {
    async fn run(mut self) -> Result<()> {
        self.mend_digest().await?;
        if self.expire_objects().await? && self.abort_uploads().await? {
            self.postpone((PAUSE_MIN + PAUSE_PER_ROW * self.rows_seen).min(PAUSE_MAX)).await?;
        }
        Ok(())
    }

    /// The first release sets rules and notes no digest.
    async fn mend_digest(&self) -> Result<()> {
        let digest = self.row.lifecycle.digest();
        if self.container.lifecycle_digest() != Some(&digest) {
            let mut transaction = self.container.noting_lifecycle(self.store, Some(digest))?;
            transaction.check(self.key.clone(), Some(self.stored.clone()));
            self.store.commit(transaction).await?;
        }
        Ok(())
    }

    /// Whether the turn is still this pass's. It isn't once the rules have changed, or the account is read-only.
    async fn postpone(&mut self, by: Duration) -> Result<bool> {
        if self.read_only.scope().await?.covers(&self.row.account) {
            return Ok(false);
        }
        self.row.due = Timestamp::from(self.store.trusted_time().earliest.since_epoch() + by);
        let mut transaction = Transaction::freeing_space();
        transaction.check(self.key.clone(), Some(self.stored.clone()));
        self.stored = transaction.put_and_keep(self.key.clone(), &self.row);
        self.store.commit(transaction).await
    }

    fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.row.lifecycle.rules.iter()
    }

    async fn expire_objects(&mut self) -> Result<bool> {
        let is_idle = |rule: &Rule| {
            rule.expiration.is_none() && rule.old_versions.is_none() && !rule.removes_lone_markers
        };
        if self.rules().all(is_idle) && self.row.transitions.is_empty() {
            return Ok(true);
        }
        let (mut history, mut version_marker) = (History::default(), None);
        loop {
            let query = Query { marker: &history.name, limit: ROWS_PER_PAGE, ..Query::default() };
            let page = self.store.list_versions(&self.container, &query, version_marker).await?;
            if page.is_empty() {
                return Ok(true);
            }
            // After the listing, so that nothing written under newer rules is judged by these.
            if !self.postpone(LEASE_TERM).await? {
                return Ok(false);
            }
            let mut due = Vec::new();
            for entry in page {
                let Entry::Item { name, item } = entry else { continue };
                if name != history.name {
                    history = History { name, ..History::default() };
                }
                self.rows_seen = self.rows_seen.saturating_add(1);
                // By time, as a null version may be gone before the next page is read.
                version_marker = Some(VersionId::At(item.object.created));
                let transition = self.due_transition(&item, &history)?;
                due.extend(self.judge(item, &mut history).await?.map(Action::Delete).or(transition));
            }
            let deletions: Vec<_> = due.iter().map(|due| self.perform(due)).collect();
            stream::iter(deletions).buffer_unordered(DELETIONS_AT_ONCE).try_collect::<()>().await?;
        }
    }

    async fn judge(&self, version: ListedVersion, history: &mut History) -> Result<Option<Deletion>> {
        let (ListedVersion { object, is_latest }, now) = (version, self.store.trusted_time().earliest);
        let name = ObjectName::new(&history.name)?;
        let successor = history.successor.replace(object.created);
        if !is_latest {
            history.old_versions += 1;
            // Without a successor there is no telling since when it is old, so it stays.
            let is_over = |rule: &Rule| {
                rule.old_versions.zip(successor).is_some_and(|(old, since)| {
                    history.old_versions > old.kept && days_after(since, old.days) <= now
                }) && rule.filter.selects(&name, &object)
            };
            return Ok(self.rules().any(is_over).then_some(Deletion::Version(name, object)));
        }
        let expires = self.rules().any(|rule| rule.expiry(&name, &object).is_some_and(|end| end <= now));
        if object.kind != Kind::DeleteMarker {
            return Ok(expires.then_some(Deletion::Current(name, object)));
        }
        if !expires
            && !self.rules().any(|rule| rule.removes_lone_markers && rule.filter.selects(&name, &object))
        {
            return Ok(None);
        }
        let versions = keys::versions_of(self.container.id, &name);
        let is_alone = self.store.catalog().scan(versions, Direction::Forward, 2).await?.len() == 1;
        Ok(is_alone.then_some(Deletion::Version(name, object)))
    }

    /// Of the transitions that have begun, the latest holds. `history` has yet to hear of this version.
    fn due_transition(&self, version: &ListedVersion, history: &History) -> Result<Option<Action>> {
        let ListedVersion { object, is_latest } = version;
        let old = history.successor.filter(|_| !is_latest).map(|since| (since, history.old_versions + 1));
        if object.kind == Kind::DeleteMarker || (!is_latest && old.is_none()) {
            return Ok(None);
        }
        let timed = self
            .row
            .transitions
            .iter()
            .filter_map(|it| Some((it.begins(&history.name, object, old)?, it.policy)));
        let latest = timed.filter(|(time, _)| *time <= self.store.now()).max_by_key(|(time, _)| *time);
        let Some((_, policy)) = latest.filter(|(_, policy)| *policy != object.attributes.own_policy()) else {
            return Ok(None);
        };
        Ok(Some(Action::Transition(ObjectName::new(&history.name)?, object.clone(), policy)))
    }

    async fn perform(&self, action: &Action) -> Result<()> {
        let (name, judged, policy) = match action {
            Action::Delete(due) => return self.delete(due).await,
            Action::Transition(name, judged, policy) => (name, judged, *policy),
        };
        let change = |found: &Object| {
            let mut attributes = found.attributes.clone();
            attributes.set_own_policy(policy);
            let is_unchanged = found.is_same_content(judged) && found.modified == judged.modified;
            if is_unchanged { Ok(attributes) } else { Err(Error::ConditionFailed) }
        };
        // Clients see no change, so it keeps its time.
        let (version, time) = (Some(judged.version_id()), Some(judged.modified));
        match self.store.update_object_at(&self.container, name, version, time, change).await {
            Ok(_) | Err(Error::ConditionFailed | Error::NoSuchObject | Error::NoSuchVersion) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Deletes only what is still exactly as it was judged.
    async fn delete(&self, due: &Deletion) -> Result<()> {
        match due {
            Deletion::Version(name, version) => {
                self.store.remove_old_version(&self.container, name, version).await
            }
            Deletion::Current(name, judged) => {
                let is_unchanged = |current: Option<&Object>| {
                    current.is_some_and(|now| now.is_same_content(judged) && now.modified == judged.modified)
                };
                let condition = Condition { test: Some(&is_unchanged), seen: Some(judged.clone()) };
                match self.store.delete_object(&self.container, name, condition).await {
                    Ok(_) | Err(Error::ConditionFailed) => Ok(()),
                    Err(error) => Err(error),
                }
            }
        }
    }

    async fn abort_uploads(&mut self) -> Result<bool> {
        let (mut marker, mut id_marker) = (String::new(), None);
        while self.rules().any(|rule| rule.upload_days.is_some()) {
            let query = Query { marker: &marker, limit: ROWS_PER_PAGE, ..Query::default() };
            let page = self.store.list_uploads(&self.container, &query, id_marker).await?;
            if page.is_empty() {
                break;
            }
            if !self.postpone(LEASE_TERM).await? {
                return Ok(false);
            }
            for entry in page {
                let Entry::Item { name, item: upload } = entry else { continue };
                let is_over = |rule: &Rule| {
                    rule.abort_time(&name, upload.begun)
                        .is_some_and(|end| end <= self.store.trusted_time().earliest)
                };
                if self.rules().any(is_over) {
                    match self.store.abort_upload(&upload).await {
                        Ok(()) | Err(Error::NoSuchUpload) => {}
                        Err(error) => return Err(error),
                    }
                }
                (marker, id_marker) = (name, Some(upload.id));
            }
        }
        Ok(true)
    }
}
