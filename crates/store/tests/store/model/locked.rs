//! A container with object lock. A version of it may be missing at the end only if some request could have
//! removed it, after each lock that was acknowledged for it had ended or could have been lifted.

use std::cell::RefCell;

use apus_store::{
    Condition, Container, ContainerLock, ContainerName, Entry, Error, Governance, Lock, LockRefusal,
    Metadata, NewObject, Object, Promotion, Query, Result, Retention, RetentionMode, VersionId,
};
use bytes::Bytes;

use super::chores;
use super::client::Client;
use super::history::Moment;
use super::plan::GRACE;
use super::site::Session;
use crate::fixture::{account, name};

const CONTAINER: &str = "locked";
const NAME: &str = "a";

/// The versions whose writes were acknowledged, and what was tried with each id. A clock that stands or is
/// behind can give a removed version's id to the next, so versions are told apart by their content.
#[derive(Default)]
pub struct Versions(RefCell<Vec<Version>>, RefCell<Vec<(VersionId, Tried)>>);

/// Whether `later` is that version, which may have been encrypted since.
fn has_become(version: &Object, later: &Object) -> bool {
    let was_encrypted = version.protection().is_none() && later.protection().is_some();
    later.is_same_content(version)
        || (was_encrypted && (later.created, later.etag) == (version.created, version.etag))
}

/// A request that happened or may have, with its end and the latest second that any clock had shown.
type Tried = (Attempt, Moment, u64);

#[derive(Debug)]
struct Version {
    object: Object,
    bytes: Bytes,
    /// Each lock that an answer showed, with when its request began.
    locks: Vec<(Moment, Lock)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Attempt {
    Destroy(Governance),
    Retain(Governance),
    LiftHold,
}

impl Client<'_> {
    pub async fn make_locked_container(&self) {
        if self.site.plan.has_lock {
            let (mut system, name) = (Metadata::default(), ContainerName::new(CONTAINER).unwrap());
            ContainerLock::default().store(&mut system);
            self.session().await.store.create_container(&account(), &name, system).await.unwrap();
        }
    }

    pub async fn locked_request(&self) -> Result<()> {
        let (session, count) = (self.session().await, self.ledger.locked.0.borrow().len());
        let (container, store, name) = (self.locked_container(&session).await?, &session.store, name(NAME));
        let (governance, began) =
            (self.pick(&[Governance::Obey, Governance::Obey, Governance::Bypass]), self.ledger.moment());
        if count == 0 || self.happens(0.15) {
            return self.locked_put(&session, &container).await;
        }
        if self.happens(0.1) {
            return session.ask(store.delete_object(&container, &name, Condition::default())).await.map(drop);
        }
        let index = count - 1 - self.draw(..count.min(2));
        let (id, wanted) =
            (self.ledger.locked.0.borrow()[index].object.version_id(), self.some_lock(&session));
        let (attempt, answer) = if self.happens(0.5) {
            let destroy =
                store.delete_version_if(&container, &name, (id, None), Promotion::Newest, governance);
            (Some(Attempt::Destroy(governance)), session.ask(destroy).await)
        } else {
            let is_of_hold = self.happens(0.5);
            let change = |old: &Object| match is_of_hold {
                true => Ok(Lock { legal_hold: wanted.legal_hold, ..old.lock() }),
                false => Ok(Lock { retention: wanted.retention, ..old.lock() }),
            };
            let attempt = match is_of_hold {
                true => (wanted.legal_hold != Some(true)).then_some(Attempt::LiftHold),
                false => Some(Attempt::Retain(governance)),
            };
            (attempt, session.ask(store.change_lock(&container, &name, (Some(id), governance), change)).await)
        };

        let is_in_doubt = matches!(answer, Err(Error::UnknownOutcome(_)));
        if let Some(attempt) = attempt.filter(|_| answer.is_ok() || is_in_doubt) {
            let tried = (attempt, self.ledger.end(is_in_doubt), self.site.latest_second());
            self.ledger.locked.1.borrow_mut().push((id, tried));
        }
        match answer {
            Ok(object) => {
                let mut versions = self.ledger.locked.0.borrow_mut();
                if let Some(version) = versions.iter_mut().find(|it| has_become(&it.object, &object)) {
                    version.locks.push((began, object.lock()));
                }
            }
            Err(Error::NoSuchVersion | Error::NoSuchObject) => {}
            Err(error) if LockRefusal::of(&error) == Some(LockRefusal::Locked) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn locked_put(&self, session: &Session, container: &Container) -> Result<()> {
        let (mut new, lock, bytes) = (NewObject::default(), self.some_lock(session), self.some_bytes());
        lock.request(&mut new.attributes);
        let (began, staged) =
            (self.ledger.moment(), session.ask(session.store.stage_bytes(container, bytes.clone())).await?);
        let object = session
            .ask(session.store.publish(container, &name(NAME), staged, new, Condition::default()))
            .await?
            .object;
        assert_eq!(object.lock(), lock);
        self.ledger.locked.0.borrow_mut().push(Version { object, bytes, locks: vec![(began, lock)] });
        Ok(())
    }

    fn some_lock(&self, session: &Session) -> Lock {
        let until = session.store.now().since_epoch() + GRACE * self.draw(..=200) as u32 / 100;
        let mode = self.pick(&[None, Some(RetentionMode::Governance), Some(RetentionMode::Compliance)]);
        let retention = mode.map(|mode| Retention { mode, until_millis: until.as_millis() as u64 });
        Lock { retention, legal_hold: self.pick(&[None, Some(false), Some(true)]) }
    }

    /// Once every retention has ended and every hold is lifted, nothing may refuse to go.
    pub async fn judge_and_remove_locked_container(&self) -> Result<()> {
        if !self.site.plan.has_lock {
            return Ok(());
        }
        let (session, name) = (self.session().await, name(NAME));
        let (container, store) = (self.locked_container(&session).await?, &session.store);
        let attempts = self.ledger.locked.1.take();
        for version in self.ledger.locked.0.take() {
            let id = version.object.version_id();
            let kept = store.version(&container, &name, id).await?;
            let Some(kept) = kept.filter(|kept| has_become(&version.object, kept)) else {
                let own = Vec::from_iter(attempts.iter().filter(|it| it.0 == id).map(|it| it.1));
                assert!(version.may_be_gone(&own), "a locked version is gone: {version:?} after {own:?}");
                continue;
            };
            match async { store.read(&kept, 0..kept.size).await?.into_bytes().await }.await {
                Err(Error::Damaged { .. } | Error::Unavailable(_)) if self.site.plan.may_lose_bytes() => {}
                bytes => assert!(bytes? == version.bytes, "{kept:?} has other bytes"),
            }
        }
        chores::settle(self.site, &[], async || None).await;
        for entry in
            store.list_versions(&container, &Query { limit: usize::MAX, ..Query::default() }, None).await?
        {
            let Entry::Item { item, .. } = entry else { panic!("a flat listing has a folder") };
            let id = item.object.version_id();
            if item.object.lock().legal_hold == Some(true) {
                let lift = |_: &Object| Ok::<_, Error>(Lock::default());
                store.change_lock(&container, &name, (Some(id), Governance::Obey), lift).await?;
            }
            store.delete_version(&container, &name, id, Promotion::None).await?;
        }
        store.delete_container(&container).await
    }

    async fn locked_container(&self, session: &Session) -> Result<Container> {
        let found = session
            .ask(session.store.lookup(&account(), Some(&ContainerName::new(CONTAINER)?), None))
            .await?;
        Ok(found.container.expect("nobody deletes it"))
    }
}

impl Version {
    /// Whatever an answer showed of its lock came before its removal.
    fn may_be_gone(&self, attempts: &[Tried]) -> bool {
        let was_tried = |since: Moment, wanted: &[Attempt]| {
            attempts.iter().any(|(attempt, ended, _)| *ended > since && wanted.contains(attempt))
        };
        let removals = attempts.iter().filter(|(attempt, ..)| matches!(attempt, Attempt::Destroy(_)));
        let Some(last_second) = removals.map(|(.., second)| *second).max() else { return false };
        self.locks.iter().all(|&(began, Lock { retention, legal_hold })| {
            let bypasses = [Attempt::Destroy(Governance::Bypass), Attempt::Retain(Governance::Bypass)];
            let is_passed = |it: Retention| {
                it.until_millis / 1000 <= last_second
                    || (it.mode == RetentionMode::Governance && was_tried(began, &bypasses))
            };
            retention.is_none_or(is_passed)
                && (legal_hold != Some(true) || was_tried(began, &[Attempt::LiftHold]))
        })
    }
}
