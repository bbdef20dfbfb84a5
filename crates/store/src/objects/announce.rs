//! Putting a change into the outboxes of its container's subscribers, in the change's own transaction.
//!
//! The commit checks all of a subscribed container's row, so no change passes a subscription by.

use std::time::Duration;

use apus_blobs::rows::{ContentId, PutRow};
use apus_catalog::Transaction;
use bytes::Bytes;

use super::change::{Change, Target};
use crate::model::{
    Cause, Event, EventKind, Notice, Receipt, S3_ACL, Subscriber, Subscription, Subscriptions, TAG_PREFIX,
    TargetKind,
};
use crate::rows::feed::{self, Trace};
use crate::{Error, Kind, Object, Result, Timestamp, Versioning, rows};

/// A time within this of the present is later than any trace that has been swept away.
const RECENT: Duration = Duration::from_mins(1);
const NOTIFIED: [TargetKind; 2] = [TargetKind::Webhook, TargetKind::Listener];

/// One change, and the object or version that it is about.
struct Happening<'a> {
    kind: EventKind,
    object: &'a Object,
    /// See [`Event::time`].
    time: Timestamp,
    /// Whether the change leaves `object` as the current row.
    is_current: bool,
    names_version: bool,
}

impl Target<'_> {
    /// The row of the name's [`Trace`], if the container keeps those.
    pub(super) async fn read_trace(&self) -> Result<Option<Bytes>> {
        let subscriptions = self.subscriptions()?;
        if !subscriptions.has(&NOTIFIED) && !subscriptions.has(&[TargetKind::Sync]) {
            return Ok(None);
        }
        rows::get_raw(self.store.catalog(), feed::trace(self.container.id, self.name)).await
    }

    /// Under container sync, the time for bytes that are `written` here. The other site takes them only if they are
    /// later than the last change that it got, whatever the clocks say.
    pub(super) fn synced_time(&self, written: Timestamp) -> Result<Option<Timestamp>> {
        let Self { container, current, .. } = self;
        if !self.subscriptions()?.has(&[TargetKind::Sync]) || container.cause == Cause::Sync {
            return Ok(None);
        }
        let last: Trace = self.trace.as_deref().map(rows::decode).transpose()?.unwrap_or_default();
        Ok(Some(current.iter().map(|it| it.modified).chain(last.deleted).fold(written, Timestamp::after)))
    }

    /// Passes a version's receipts on to the same version in other bytes. A delivery that is under way takes it for
    /// gone, so it also gets an event.
    pub(super) async fn carry_receipts(&self, old: &Object, content: ContentId) -> Result<Transaction> {
        let (Self { store, name, .. }, mut transaction) = (self, Transaction::default());
        for id in Vec::from_iter(self.subscriptions()?.replications().map(|(id, _)| id)) {
            let (key, Object { created, modified, .. }) = (feed::receipt(id, name, old.created), old);
            if let Some(receipt) = store.receipts(id, &[(name, old)]).await?.pop().flatten() {
                store.keyring().put_secret(&mut transaction, key, &Receipt { content, ..receipt })?;
            }
            let (kind, name) = (EventKind::Metadata, (*name).clone());
            let event = Event { kind, name, created: *created, time: *modified, notice: None };
            feed::enqueue(&mut transaction, id, store.now_and_nonce(), &event);
        }
        Ok(transaction)
    }
}

impl Change<'_> {
    /// For salvage, which brings back what subscribers have heard of.
    pub fn unannounced(mut self) -> Self {
        self.is_announced = false;
        self
    }

    /// For a new object, version or delete marker, in the form in which it is stored.
    pub fn announce_creation(&mut self, object: &Object, is_current: bool, is_renamed: bool) -> Result<()> {
        let kind = match (&object.kind, self.target.container.cause) {
            (Kind::DeleteMarker, Cause::Lifecycle) => EventKind::ExpiryMarker,
            (Kind::DeleteMarker, _) => EventKind::Marker,
            (_, cause) if cause == Cause::Copy || is_renamed => EventKind::Copy,
            (_, Cause::Form) => EventKind::Form,
            (Kind::Multipart(_), _) => EventKind::Completion,
            _ => EventKind::Put,
        };
        self.announce(Happening { kind, object, time: object.modified, is_current, names_version: true })
    }

    /// For the end of a current object, whose version stays if it has one. A `time` comes from another store.
    pub fn announce_removal(&mut self, object: &Object, time: Option<Timestamp>) -> Result<()> {
        let time = time.unwrap_or(self.now.after(object.modified));
        self.announce(Happening {
            kind: self.removal(),
            object,
            time,
            is_current: false,
            names_version: false,
        })
    }

    pub fn announce_version_removal(&mut self, object: &Object) -> Result<()> {
        let time = self.now.after(object.modified);
        self.announce(Happening {
            kind: self.removal(),
            object,
            time,
            is_current: false,
            names_version: true,
        })
    }

    pub fn announce_amendment(&mut self, (old, new): (&Object, &Object), is_current: bool) -> Result<()> {
        if !self.target.container.has_subscriptions() {
            return Ok(());
        }
        let part = |object: &Object, prefix| {
            let items = object.attributes.system.iter().filter(|(key, _)| key.starts_with(prefix));
            Vec::from_iter(items.map(|(key, value)| (key.to_owned(), value.clone())))
        };
        let kind = match part(new, TAG_PREFIX) {
            _ if self.target.container.cause == Cause::Lifecycle => EventKind::Transition,
            _ if old.lock != new.lock => EventKind::Lock,
            tags if tags != part(old, TAG_PREFIX) && tags.is_empty() => EventKind::Untagging,
            tags if tags != part(old, TAG_PREFIX) => EventKind::Tagging,
            _ if part(new, S3_ACL) != part(old, S3_ACL) => EventKind::Acl,
            _ => EventKind::Metadata,
        };
        self.announce(Happening { kind, object: new, time: new.modified, is_current, names_version: true })
    }

    /// Whatever is destroyed takes its receipts along.
    pub(super) fn forget_receipts(&mut self, version: &Object) -> Result<()> {
        for (id, _) in self.target.subscriptions()?.replications() {
            self.transaction.delete(feed::receipt(id, self.target.name, version.created));
        }
        Ok(())
    }

    fn removal(&self) -> EventKind {
        if self.target.container.cause == Cause::Lifecycle { EventKind::Expiry } else { EventKind::Delete }
    }

    fn announce(&mut self, happening: Happening<'_>) -> Result<()> {
        let Target { store, container, name, .. } = self.target;
        if !container.has_subscriptions() || !self.is_announced {
            return Ok(());
        }
        let subscriptions = self.target.subscriptions()?;
        let (sequence, time) = self.leave_trace(subscriptions, &happening)?;
        let Happening { kind, object, names_version, .. } = happening;
        // Expiry and lifecycle rules also run where there is no key to read an ETag with, or to hide one.
        let lacks_key = store.keyring().is_blind() && (store.keyring().is_on() || object.seal.is_some());
        for Subscription { id, subscriber } in &subscriptions.0 {
            let (is_wanted, rules) = match subscriber {
                Subscriber::Webhook { rules, .. } => (false, &rules[..]),
                Subscriber::Listener(rule) => (false, std::slice::from_ref(rule)),
                _ if kind == EventKind::Transition => continue,
                Subscriber::Replication(replication) => {
                    let is_news = !kind.is_removal() && !object.is_untouched_replica();
                    (is_news && replication.rule_for(name, object).is_some(), &[][..])
                }
                Subscriber::Sync(_) => (true, &[][..]),
            };
            let notice = rules.iter().find(|rule| rule.selects(kind, name)).map(|rule| Notice {
                rule: rule.id.clone(),
                sequence,
                version: (names_version && container.versioning != Versioning::Off)
                    .then(|| object.s3_version()),
                etag: if lacks_key { String::new() } else { object.s3_etag() },
                size: object.listed_size(),
                actor: container.actor.as_deref().cloned().unwrap_or_default(),
            });
            if is_wanted || notice.is_some() {
                let event = Event { kind, name: (*name).clone(), created: object.created, time, notice };
                let key =
                    feed::next_event(&mut self.transaction, *id, (self.now, store.context().entropy.bytes()));
                match event.notice.is_some() && !store.keyring().is_blind() {
                    true => store.keyring().put_secret(&mut self.transaction, key, &event)?,
                    false => self.transaction.put_row(key, &event),
                }
            }
        }
        Ok(())
    }

    /// Gives the change a number above all the name's earlier ones, whatever the clocks say. Mostly the current row's
    /// time is that number, and a row of its own is needed only when it isn't. It also gives the event's time.
    fn leave_trace(
        &mut self,
        subscriptions: &Subscriptions,
        happening: &Happening<'_>,
    ) -> Result<(Timestamp, Timestamp)> {
        let Happening { kind, object, mut time, is_current, .. } = *happening;
        let (is_notified, is_synced) = (subscriptions.has(&NOTIFIED), subscriptions.has(&[TargetKind::Sync]));
        if !is_notified && !is_synced {
            return Ok((self.now, time));
        }
        let Target { container, name, current, .. } = self.target;
        let (key, stored) = (feed::trace(container.id, name), self.trace.clone());
        let last: Trace = stored.as_deref().map(rows::decode).transpose()?.unwrap_or_default();
        if kind == EventKind::Expiry {
            time = object.modified;
        } else if container.cause != Cause::Sync {
            // The other site takes a change only if it is later than the last that it got.
            time = current.iter().map(|it| it.modified).chain(last.deleted).fold(time, Timestamp::after);
        } else if is_current && last.deleted.is_some_and(|deleted| time <= deleted) {
            return Err(Error::ConditionFailed);
        }
        let floor = current.as_ref().map_or(last.sequence, |current| current.modified.max(last.sequence));
        let is_shown = is_current && object.modified > floor && self.now.since(object.modified) < RECENT;
        let sequence = if is_shown { object.modified } else { self.now.after(floor) };
        let deleted = (is_synced && kind.is_removal()).then(|| kind.ends_all_up_to(object.created, time));
        if deleted.is_some() || (is_notified && !is_shown) {
            self.transaction.put_row(key.clone(), &Trace { sequence, deleted });
        } else if stored.is_some() {
            self.transaction.delete(key.clone());
        }
        self.transaction.check(key, stored);
        Ok((sequence, time))
    }
}
