use std::borrow::Cow;
use std::sync::OnceLock;

use apus_blobs::Attempts;
use apus_blobs::rows::{ContentState, PutRow};
use apus_catalog::{Direction, Transaction};
use bytes::Bytes;

use crate::model::{Body, Subscriptions};
use crate::rows::{self, ExpiryRow, Leftovers, MoveRow, keys};
use crate::{
    Archive, Container, Error, Governance, Kind, Lock, LockRefusal, Object, ObjectName, Result, Store,
    Timestamp, Versioning,
};

/// One name as a writer last saw it, through its attempts to change it.
pub(crate) struct Target<'a> {
    pub store: &'a Store,
    pub container: Cow<'a, Container>,
    pub name: &'a ObjectName,
    pub current: Option<Object>,
    /// Whether `current` was read here, and not just guessed by the caller.
    pub is_fresh: bool,
    /// Whether its container has object lock, and the catalog isn't known to have every lock that was set.
    pub is_frozen: bool,
    /// Whether `current` has surely expired, and no lost commit can have lifted its expiry.
    is_spent: bool,
    /// The row of the name's trace, as it was read with `current`. Until then it is taken to have none.
    pub(super) trace: Option<Bytes>,
    /// Those of `container`, once they have been decoded.
    subscriptions: OnceLock<Subscriptions>,
    pub key: Bytes,
    pub attempts: Attempts<'a>,
}

/// A transaction on one name. It holds only if the container and the current row are as they were
/// seen, and it keeps the counters, the expiry index and the owners of bytes in step with the rows.
pub(crate) struct Change<'a> {
    pub(super) target: &'a Target<'a>,
    pub now: Timestamp,
    pub transaction: Transaction,
    pub(super) trace: Option<Bytes>,
    pub(super) is_announced: bool,
    bytes: i64,
}

impl Store {
    /// Whether it may be destroyed for having expired. It is hidden from the moment that this clock says so.
    pub(crate) fn has_surely_expired(&self, object: &Object) -> bool {
        object.attributes.expires.is_some() && object.is_expired(self.trusted_time().earliest)
    }

    /// Whether commits were lost, any of which may have set a lock. It also has the clock compared afresh.
    async fn are_locks_in_doubt(&self) -> Result<bool> {
        self.0.clock.fresh_bounds().await?;
        self.were_commits_lost().await
    }

    pub(crate) async fn were_commits_lost(&self) -> Result<bool> {
        // In this order, because accepting a rollback begins the review.
        Ok(self.context().is_rolled_back() || self.0.read_only.awaits_review().await?)
    }
}

impl<'a> Target<'a> {
    pub fn guessed(
        store: &'a Store,
        container: &'a Container,
        name: &'a ObjectName,
        seen: Option<Object>,
    ) -> Self {
        let key = keys::object(container.id, name);
        let current = seen.filter(|object| object.key == key);
        let is_frozen = container.has_lock();
        let (container, attempts) = (Cow::Borrowed(container), store.0.conflicts.attempts());
        Self {
            store,
            container,
            name,
            current,
            is_fresh: false,
            is_frozen,
            is_spent: false,
            trace: None,
            subscriptions: OnceLock::new(),
            key,
            attempts,
        }
    }

    /// From what a client's lookup saw. An expired object is left out, so that it is met in a fresh look, which
    /// alone tells whether its expiry holds.
    pub fn as_seen(
        store: &'a Store,
        container: &'a Container,
        name: &'a ObjectName,
        seen: Option<Object>,
    ) -> Self {
        Self::guessed(store, container, name, seen.filter(|object| !store.has_surely_expired(object)))
    }

    pub async fn read(store: &'a Store, container: &'a Container, name: &'a ObjectName) -> Result<Self> {
        let mut target = Self::guessed(store, container, name, None);
        target.refresh().await?;
        Ok(target)
    }

    pub async fn refresh(&mut self) -> Result<()> {
        let (container, current) = self.store.reread(&self.container, self.key.clone()).await?;
        let container = self.container.refreshed(container);
        if container.relies_on_no_archive && current.is_some() && Archive::is_set_up(&container.properties) {
            return Err(Error::Unavailable(
                "the container got an archive during this request; repeat it".into(),
            ));
        }
        self.is_frozen = container.has_lock() && Box::pin(self.store.are_locks_in_doubt()).await?;
        self.is_spent = current.as_ref().is_some_and(|current| self.store.has_surely_expired(current))
            && !Box::pin(self.store.were_commits_lost()).await?;
        (self.container, self.current, self.is_fresh) = (Cow::Owned(container), current, true);
        self.subscriptions = OnceLock::new();
        if self.container.has_subscriptions() {
            self.trace = Box::pin(self.read_trace()).await?;
        }
        Ok(())
    }

    pub(super) fn subscriptions(&self) -> Result<&Subscriptions> {
        if !self.container.has_subscriptions() {
            static NONE: Subscriptions = Subscriptions(Vec::new());
            return Ok(&NONE);
        }
        if let Some(decoded) = self.subscriptions.get() {
            return Ok(decoded);
        }
        let decoded = self.container.subscriptions()?;
        Ok(self.subscriptions.get_or_init(|| decoded))
    }

    /// Why an object or version of this name can't be destroyed, if it can't.
    pub fn protection(&self, version: &Object, governance: Governance) -> Option<LockRefusal> {
        let is_locked = version.lock != Lock::default()
            && version.lock.forbids_destruction(self.store.trusted_time().earliest, governance);
        match is_locked {
            true => Some(LockRefusal::Locked),
            false => (self.is_frozen && version.kind != Kind::DeleteMarker).then_some(LockRefusal::Frozen),
        }
    }

    /// The current object, unless it has surely expired.
    pub fn present(&self) -> Option<&Object> {
        self.current.as_ref().filter(|_| !self.is_spent)
    }

    pub async fn after_conflict(&mut self) -> Result<()> {
        self.attempts.after_conflict(&self.key).await?;
        self.refresh().await
    }

    /// The name's newest versions, at most `count`.
    pub async fn newest_versions(&self, count: usize) -> Result<Vec<Object>> {
        if self.container.versioning == Versioning::Off {
            return Ok(Vec::new());
        }
        let range = keys::versions_of(self.container.id, self.name);
        let found = self.store.catalog().scan(range, Direction::Forward, count).await?;
        let mut versions: Vec<_> =
            found.into_iter().map(|(key, stored)| Object::of_row(key, stored)).collect::<Result<_>>()?;
        self.store.keyring().open(&mut versions).await.map(|()| versions)
    }

    pub async fn version(&self, id: Timestamp) -> Result<Option<Object>> {
        self.store.stored_version(&self.container, self.name, id).await
    }

    /// The id for a new object or marker: `wanted`, or later if the name has had a later one.
    pub async fn next_id(&self, wanted: Timestamp) -> Result<Timestamp> {
        let newest = self.newest_versions(1).await?;
        Ok(self.current.iter().chain(&newest).fold(wanted, |id, earlier| id.after(earlier.created)))
    }

    pub fn change(&self) -> Change<'_> {
        let mut transaction = Transaction {
            checks: Vec::with_capacity(4),
            writes: Vec::with_capacity(6),
            ..Transaction::default()
        };
        self.container.guard(&mut transaction);
        transaction.check(self.key.clone(), self.current.as_ref().map(|object| object.stored.clone()));
        Change {
            target: self,
            now: self.store.now(),
            transaction,
            trace: self.trace.clone(),
            is_announced: true,
            bytes: 0,
        }
    }
}

impl Change<'_> {
    pub(super) fn version_key(&self, id: Timestamp) -> Bytes {
        keys::version(self.target.container.id, self.target.name, id)
    }

    /// Holds only if the name has no version with this id or a later one. The current row can't vouch
    /// for that, as it is absent both before and after a delete marker is added.
    pub fn check_no_version_from(&mut self, id: Timestamp) {
        let Target { container, name, key, .. } = self.target;
        if container.versioning != Versioning::Off {
            let end = [&self.version_key(id)[..], &[0]].concat().into();
            self.transaction.check_empty(keys::versions_of(container.id, name).before(end), key.clone());
        }
    }

    /// Holds only if [`Target::newest_versions`] would still give `newest` for `count`. A version from another store
    /// can come between any two.
    pub fn check_newest(&mut self, newest: &[Object], count: usize) {
        let Target { container, name, key, .. } = self.target;
        let mut rest = keys::versions_of(container.id, name);
        for version in newest {
            self.check_version(version);
            self.transaction.check_empty(rest.clone().before(version.key.clone()), key.clone());
            rest = rest.after(&version.key);
        }
        if newest.len() < count && container.versioning != Versioning::Off {
            self.transaction.check_empty(rest, key.clone());
        }
    }

    pub fn check_version(&mut self, version: &Object) {
        assert!(!version.stored.is_empty(), "a check compares the bytes that were read");
        self.transaction.check(version.key.clone(), Some(version.stored.clone()));
    }

    /// Starts to count an object or version that didn't exist.
    pub fn admit(&mut self, object: &Object) {
        self.bytes += object.size as i64;
    }

    /// Has upkeep see to it that the name's bytes lie in the storage policies that they should.
    pub fn ask_to_move_bytes(&mut self) {
        let Target { store, container, name, .. } = self.target;
        MoveRow::put(&mut self.transaction, container, Some(name), store.context().entropy.bytes());
    }

    /// For bytes that the name takes over from another, whose own move may not have reached them.
    pub fn take_over_bytes(&mut self) {
        if self.target.store.policies().len() > 1 {
            self.ask_to_move_bytes();
        }
    }

    /// Gives up an object's or version's bytes, unless object lock protects it. Whatever is destroyed passes here.
    pub fn release(&mut self, object: &Object, governance: Governance) -> Result<()> {
        if let Some(refusal) = self.target.protection(object, governance) {
            return Err(refusal.into());
        }
        self.forget_receipts(object)?;
        self.give_up(object);
        Ok(())
    }

    /// Ends the change with `new` in the place of `old`, as which it is the same object in other bytes. That destroys
    /// nothing, so no lock forbids it.
    pub fn finish_rewriting(mut self, old: &Object, new: &mut Object) -> Transaction {
        assert_eq!(
            (old.size, old.created, old.versioned, old.lock),
            (new.size, new.created, new.versioned, new.lock)
        );
        let is_current = self.target.is_current(old);
        self.give_up(old);
        self.admit(new);
        if !is_current {
            self.check_version(old);
        }
        if old.versioned {
            self.put_version(new);
        }
        if is_current { self.finish(Some(new)) } else { self.finish_keeping_current() }
    }

    fn give_up(&mut self, object: &Object) {
        self.bytes -= object.size as i64;
        if let Kind::Multipart(assembly) = &object.kind {
            Leftovers::all(self.now).put(&mut self.transaction, assembly.upload);
        }
        object.remove_references(&mut self.transaction);
        if let Some(origin) = object.origin {
            ContentState::Dead.put(&mut self.transaction, origin, self.now);
        }
        match object.body {
            Body::None => {}
            Body::Record(pointer) => rows::release_record(&mut self.transaction, pointer),
            Body::Chunks => {
                // The row that is being removed is the content's one owner, so it needs no check.
                self.transaction.delete(keys::content(ContentState::Live, object.content));
                ContentState::Dead.put(&mut self.transaction, object.content, self.now);
            }
        }
    }

    /// The index of expiries holds exactly the current objects that have one.
    fn reindex_expiry(&mut self, next: Option<&Object>) {
        let Target { container, name, current, .. } = self.target;
        let key = |object: &Object| Some(keys::expiry(object.attributes.expires?, object.content));
        let (old, new) = (current.as_ref().and_then(key), next.and_then(key));
        if old == new {
            return;
        }
        if let Some(old) = old {
            self.transaction.delete(old);
        }
        if let Some((new, next)) = new.zip(next) {
            let (account, container) = (container.account.clone(), container.name.clone());
            self.transaction.put_row(
                new,
                &ExpiryRow { account, container, name: (*name).clone(), created: next.created },
            );
        }
    }

    /// Writes `object` as a version. A version and its current row are twins, and so hold no pointer.
    /// Only the current row has the expiry: that ends the name's object, and leaves its versions.
    pub fn put_version(&mut self, object: &mut Object) {
        if let Body::Record(pointer) = object.body {
            rows::put_chunk(&mut self.transaction, object.content, 0, pointer);
            object.body = Body::Chunks;
            ContentState::Live.put(&mut self.transaction, object.content, self.now);
        }
        object.versioned = true;
        let expires = object.attributes.expires.take();
        object.key = self.version_key(object.created);
        object.stored = self.transaction.put_and_keep(object.key.clone(), object);
        object.attributes.expires = expires;
    }

    pub fn remove_version(&mut self, version: &Object, governance: Governance) -> Result<()> {
        self.release(version, governance)?;
        self.check_version(version);
        self.transaction.delete(version.key.clone());
        Ok(())
    }

    /// Makes way for a new current object, or for none. A version stays where it is; any other object
    /// becomes the null version with `keep`, unless it has expired, and is otherwise given up if it can be.
    pub fn displace_current(&mut self, keep: bool) {
        let Some(current) = self.target.current.as_ref().filter(|current| !current.versioned) else { return };
        let is_kept = keep && !self.target.is_spent;
        if is_kept || self.release(current, Governance::Obey).is_err() {
            self.put_version(&mut current.clone().marked_null(true));
        }
    }

    /// Ends the change with `next` as the name's current object.
    pub fn finish(mut self, next: Option<&mut Object>) -> Transaction {
        let Target { key, current, .. } = self.target;
        let objects = i64::from(next.is_some()) - i64::from(current.is_some());
        self.reindex_expiry(next.as_deref());
        match next {
            Some(next) => {
                (next.key, next.stored) = (key.clone(), self.transaction.put_and_keep(key.clone(), next));
            }
            None if current.is_some() => self.transaction.delete(key.clone()),
            None => {}
        }
        self.count(objects)
    }

    /// Ends the change with the current object as it was.
    pub fn finish_keeping_current(self) -> Transaction {
        self.count(0)
    }

    fn count(mut self, objects: i64) -> Transaction {
        if (objects, self.bytes) != (0, 0) {
            let (container, amounts) = (&self.target.container, [objects, self.bytes, 0]);
            self.transaction.add(container.usage_key(container.policy), amounts);
            self.transaction.add(keys::account_usage(&container.account, container.policy), amounts);
        }
        self.transaction
    }
}
