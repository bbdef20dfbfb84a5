//! The requests that change a name.

use std::cell::Cell;
use std::time::Duration;

use apus_store::{
    Condition, Error, Length, NewObject, NullWrites, Object, Promotion, Result, Staged, VersionId, Versioning,
};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};

use super::client::{Call, Client};
use super::history::Moment;
use super::ledger::Meaning;
use super::plan::{CHUNK_BYTES, GRACE, Request};
use super::reference::{Change, Fact, Item};
use crate::fixture::{name, pattern};

impl Client<'_> {
    pub fn some_bytes(&self) -> Bytes {
        let length = match self.draw(..10) {
            0 => self.pick(&[0, CHUNK_BYTES, CHUNK_BYTES + 1, 2 * CHUNK_BYTES]),
            1..=3 => self.draw(CHUNK_BYTES..5 * CHUNK_BYTES),
            _ => self.draw(1..CHUNK_BYTES),
        };
        pattern(self.draw(..) as u64, length)
    }

    fn trickle(&self, bytes: Bytes, pause_max: Duration) -> impl Stream<Item = Result<Bytes>> {
        stream::unfold(bytes, move |mut rest| async move {
            if rest.is_empty() {
                return None;
            }
            self.pause(pause_max).await;
            let piece = rest.split_to(self.draw(1..2 * CHUNK_BYTES).min(rest.len()));
            Some((Ok(piece), rest))
        })
    }

    pub async fn put(&self, call: &Call, request: Request) -> Result<()> {
        let (store, bytes) = (&call.session.store, self.some_bytes());
        let upload = self.ledger.add_plain_upload(&bytes);
        let staged = if request == Request::SlowPut {
            let length = self.pick(&[Length::Exactly(bytes.len() as u64), Length::AtMost(1 << 20)]);
            let body = self.trickle(bytes, self.pick(&[GRACE / 8, GRACE / 8, 2 * GRACE]));
            call.session.ask(store.stage(&call.container, length, body)).await?
        } else {
            call.session.ask(store.stage_bytes(&call.container, bytes)).await?
        };
        self.publish(call, staged, upload, request == Request::ConditionalPut).await
    }

    pub async fn abandon_put(&self, call: &Call) -> Result<()> {
        let hang_up = stream::iter([Err(Error::WrongLength)]);
        let body = self.trickle(pattern(0, 3 * CHUNK_BYTES), GRACE / 16).chain(hang_up);
        match call.session.ask(call.session.store.stage(&call.container, Length::AtMost(1 << 20), body)).await
        {
            Ok(_) => panic!("a body that broke off was accepted"),
            Err(Error::WrongLength) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub async fn publish(&self, call: &Call, staged: Staged, upload: usize, conditional: bool) -> Result<()> {
        let (attributes, item) = self.attributes(call, upload, 0);
        let expected = call.seen.as_ref().and_then(|seen| Item::of(seen).upload);
        let test = move |current: Option<&Object>| current.and_then(|it| Item::of(it).upload) == expected;
        let tested = |held| conditional.then_some(Fact::Tested { upload: expected, held });
        let mut condition = Condition::having_seen(call.seen.clone().filter(|_| self.happens(0.5)));
        if conditional {
            condition.test = Some(&test);
        }

        let (name, new) = (name(call.path.1), NewObject { attributes, ..NewObject::default() });
        let began = self.ledger.moment();
        let answer =
            call.session.ask(call.session.store.publish(&call.container, &name, staged, new, condition));
        let answer = answer.await;
        let meaning = match &answer {
            Ok(published) => {
                let replaced = Fact::Current(published.replaced.as_ref().map(Item::of));
                let change = self.written(call, began, item, &published.object);
                Meaning::done(tested(true).into_iter().chain([replaced]), change)
            }
            Err(Error::ConditionFailed) => {
                self.record(call.path, began, Meaning::fact(tested(false).expect("there is no condition")));
                return Ok(());
            }
            Err(error) => {
                Meaning::of_failure(error, tested(true), Change::writes_of(item, call.null_writes()))
            }
        };
        self.record(call.path, began, meaning);
        answer.map(drop)
    }

    /// The change that wrote `item`, which the store says is now `object`.
    pub fn written(&self, call: &Call, began: Moment, item: Item, object: &Object) -> Change {
        let item = Item { versioned: object.versioned, id: Some(object.created), ..item };
        assert_eq!(Item::of(object), item);
        self.ledger.bytes_of(object);
        self.ledger.check_versioning(call.path.0, began, object.versioned);
        Change::Write(item, call.null_writes())
    }

    pub async fn delete(&self, call: &Call) -> Result<()> {
        let condition = Condition::having_seen(call.seen.clone().filter(|_| self.happens(0.5)));
        let (name, began) = (name(call.path.1), self.ledger.moment());
        let answer =
            call.session.ask(call.session.store.delete_object(&call.container, &name, condition)).await;
        let marker = |id, marked_null| {
            Change::Write(Item { versioned: true, marked_null, id, ..Item::default() }, call.null_writes())
        };
        let while_suspended =
            |id| if call.null_writes() == NullWrites::Keep { Change::Delete } else { marker(id, true) };
        let meaning = match &answer {
            Ok(deleted) => {
                let facts = vec![Fact::Current(deleted.removed.as_ref().map(Item::of))];
                let mut changes = vec![marker(deleted.marker, false), while_suspended(deleted.marker)];
                if call.null_writes() == NullWrites::Keep {
                    self.ledger.check_versioning(call.path.0, began, deleted.marker.is_some());
                    changes.remove(usize::from(deleted.marker.is_some()));
                } else if deleted.marker.is_none() {
                    assert_eq!(call.container.versioning, Versioning::Off, "S3's delete added no marker");
                    changes = vec![Change::Delete];
                }
                Meaning { facts, changes, in_doubt: false }
            }
            Err(error) => {
                Meaning::of_failure(error, None, [Change::Delete, while_suspended(None), marker(None, false)])
            }
        };
        self.record(call.path, began, meaning);
        answer.map(drop)
    }

    pub async fn edit(&self, call: &Call) -> Result<()> {
        let version = Some(self.some_version(call.path)).filter(|_| self.happens(0.3));
        let found = |item| version.map_or(Fact::Current(item), |id| Fact::Version(id, item));
        let (name, began, attempt) = (name(call.path.1), self.ledger.moment(), Cell::new(None));
        let update = call.session.store.update_object(&call.container, &name, version, |old| {
            let old = Item::of(old);
            let (attributes, new) = self.attributes(call, old.upload.unwrap(), began.1 as usize);
            attempt
                .set(Some((old, Change::Edit { upload: old.upload, edit: new.edit, expires: new.expires })));
            Ok(attributes)
        });
        let answer = call.session.ask(update).await;
        let meaning = match (&answer, attempt.get()) {
            (Ok(_), Some((old, change))) => Meaning::done([found(Some(old))], change),
            // It is a delete marker.
            (Err(Error::NoSuchObject), _) if version.is_some() => return Ok(()),
            (Err(Error::NoSuchObject | Error::NoSuchVersion), _) => {
                self.record(call.path, began, Meaning::fact(found(None)));
                return Ok(());
            }
            (Err(error), Some((old, change))) => Meaning::of_failure(error, Some(found(Some(old))), [change]),
            (_, None) => Meaning::default(),
        };
        self.record(call.path, began, meaning);
        answer.map(drop)
    }

    pub async fn delete_version(&self, call: &Call) -> Result<()> {
        let (id, promotion) =
            (self.some_version(call.path), self.pick(&[Promotion::None, Promotion::Newest]));
        let (name, change, began) =
            (name(call.path.1), Change::DeleteVersion(id, promotion), self.ledger.moment());
        let answer =
            call.session.ask(call.session.store.delete_version(&call.container, &name, id, promotion));
        let answer = answer.await;
        let meaning = match &answer {
            Ok(removed) => Meaning::done([Fact::Version(id, Some(Item::of(removed)))], change),
            Err(Error::NoSuchVersion) => {
                self.record(call.path, began, Meaning::fact(Fact::Version(id, None)));
                return Ok(());
            }
            Err(error) => Meaning::of_failure(error, None, [change]),
        };
        self.record(call.path, began, meaning);
        answer.map(drop)
    }

    pub async fn restore(&self, call: &Call) -> Result<()> {
        let (name, id, began) = (name(call.path.1), self.some_id(call.path), self.ledger.moment());
        let answer = call.session.ask(call.session.store.restore_version(&call.container, &name, id)).await;
        let meaning = match &answer {
            Ok(it) => {
                Meaning::done([Fact::Version(VersionId::At(id), Some(Item::of(it)))], Change::Restore(id))
            }
            // It may be a delete marker.
            Err(Error::NoSuchVersion) => return Ok(()),
            Err(error) => Meaning::of_failure(error, None, [Change::Restore(id)]),
        };
        self.record(call.path, began, meaning);
        answer.map(drop)
    }
}
