//! Copying, which shares bytes where it can, and renaming.

use std::cell::Cell;

use apus_store::{Error, Length, NullWrites, Object, Result, Staged};

use super::PATHS;
use super::client::{Call, Client};
use super::ledger::Meaning;
use super::reference::{Change, Fact, Item};
use crate::fixture::name;

impl Client<'_> {
    pub async fn copy(&self, call: &Call) -> Result<()> {
        let from = Call { session: call.session.clone(), ..self.look_up(self.pick(&PATHS)).await? };
        let (Some(source), store) = (&from.seen, &call.session.store) else { return Ok(()) };
        let bytes = self.ledger.bytes_of(source);
        let stored = (source, &from.container.account, from.container.policy);
        let key = call.session.ask(store.data_key(&call.container, &Default::default())).await?;
        if self.happens(0.8)
            && let Some(staged) =
                call.session.ask(store.stage_shared(&call.container, stored, key.as_deref())).await?
        {
            // The source gets time to go, and upkeep to free its bytes.
            self.pause(self.pick(&[0, 0, 0, 8]) * self.site.plan.think_max).await;
            return match self
                .publish(call, staged, self.ledger.add_upload(&bytes, source.etag.0), false)
                .await
            {
                Err(Error::Invalid(Staged::SOURCE_GONE)) => {
                    let current = self.look_up(from.path).await?.seen;
                    assert!(
                        current.is_none_or(|it| !it.is_same_content(source)),
                        "the source is still there"
                    );
                    Ok(())
                }
                outcome => outcome,
            };
        }
        let upload = self.ledger.add_plain_upload(&bytes);
        let Some(download) = self.begin_read(&from, source, 0..source.size).await? else { return Ok(()) };
        let stage = store.stage(&call.container, Length::Exactly(source.size), download.into_stream());
        let staged = call.session.ask(stage).await?;
        self.publish(call, staged, upload, false).await
    }

    /// Gives the call's name to another object of its container.
    pub async fn rename(&self, call: &Call) -> Result<()> {
        let others = PATHS.into_iter().filter(|&path| path.0 == call.path.0 && path != call.path);
        let from = self.pick(&Vec::from_iter(others));
        let (names, began, attempt) =
            ((&name(from.1), &name(call.path.1)), self.ledger.moment(), Cell::new(None));
        let rename = call.session.store.rename_object(&call.container, names, None, |source: &Object| {
            let upload = self.ledger.add_upload(&self.ledger.bytes_of(source), source.etag.0);
            let (attributes, item) = self.attributes(call, upload, 0);
            attempt.set(Some((Fact::Current(Some(Item::of(source))), item)));
            Ok(attributes)
        });
        let answer = call.session.ask(rename).await;
        let marker = |marked_null| {
            Change::Write(Item { versioned: true, marked_null, ..Item::default() }, call.null_writes())
        };
        let without_version = match call.null_writes() {
            NullWrites::Keep => vec![Change::Delete],
            _ => vec![Change::Delete, marker(true)],
        };
        let (at_source, at_destination) = match (&answer, attempt.take()) {
            (Ok(published), Some((source, item))) => {
                let changes = if published.object.versioned { vec![marker(false)] } else { without_version };
                let replaced = Fact::Current(published.replaced.as_ref().map(Item::of));
                let written = self.written(call, began, item, &published.object);
                (
                    Meaning { facts: vec![source], changes, in_doubt: false },
                    Meaning::done([replaced], written),
                )
            }
            (Err(Error::NoSuchObject), _) => (Meaning::fact(Fact::Listed(None)), Meaning::default()),
            (Err(error), Some((source, item))) => (
                Meaning::of_failure(error, Some(source), [without_version, vec![marker(false)]].concat()),
                Meaning::of_failure(error, None, Change::writes_of(item, call.null_writes())),
            ),
            (_, None) => Default::default(),
        };
        self.record(from, began, at_source);
        self.record(call.path, began, at_destination);
        match answer {
            Err(Error::NoSuchObject) => Ok(()),
            Err(error) if error.needs_upgrade() && self.site.plan.upgrade_after.is_some() => Ok(()),
            answer => answer.map(drop),
        }
    }
}
