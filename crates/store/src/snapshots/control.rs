//! The control snapshot: the few rows that say who may do what, saved soon after any of them changes.
//!
//! It is stored as a snapshot is, and its first page marks it. Salvage lays it over the last full one. It
//! needs no consistent cut, since a change during its scan calls for another.

use std::time::Duration;

use apus_blobs::rows::{Pages, PutRow};
use apus_catalog::{Level, Range, Transaction};
use bytes::Bytes;
use futures_util::stream;

use super::{Snapshots, framed};
use crate::rows::{self, ControlRow, Key, SnapshotRow, keys};
use crate::{Object, Result, Timestamp};

const INTERVAL: Duration = Duration::from_secs(30);
/// An amendment is older than its commit, and was timed by another node's clock.
const AMENDMENT_MARGIN: Duration = Duration::from_secs(60);

impl Snapshots {
    pub async fn is_control_due(&self) -> Result<bool> {
        let interval = INTERVAL.min(self.context.settings.snapshot_interval);
        if !self.is_on()
            || self.context.catalog.level() < Level::TWO
            || !self.has_rested(self.started(), 0, interval)
        {
            return Ok(false);
        }
        let last: ControlRow = rows::get(self.context.catalog(), keys::control()).await?.unwrap_or_default();
        let has_rested = last.snapshot.is_none_or(|last| self.has_rested(last.taken, last.size, interval));
        Ok(has_rested && last.changes != self.control_changes().await?)
    }

    pub async fn take_control(&self) -> Result<()> {
        let catalog = self.context.catalog();
        let (last, stored) = rows::get_with_bytes::<ControlRow>(catalog, keys::control()).await?.unzip();
        let changes = self.control_changes().await?;
        let cut = (catalog.epoch(), self.context.now());
        let scans = Key::CONTROL_KINDS.map(|kind| Pages::new(catalog, Range::prefix(&[kind])));
        let source = Source { mark: Some(vec![(keys::control(), Bytes::new())]), scans: scans.into() };
        let own = move |transaction: &mut Transaction, snapshot: SnapshotRow| {
            transaction.check(keys::control(), stored);
            transaction.put_row(keys::control(), &ControlRow { changes, snapshot: Some(snapshot) });
        };
        self.write(stream::try_unfold(source, Source::next), cut, last.and_then(|last| last.snapshot), own)
            .await
    }

    pub(super) async fn control_changes(&self) -> Result<i64> {
        Ok(self
            .context
            .catalog()
            .counters(&[keys::control_changes()])
            .await?
            .first()
            .map_or(0, |tally| tally[0]))
    }

    /// Drops what a full snapshot makes needless. It was `taken` after so many `changes`.
    pub(super) async fn supersede_control(&self, changes: i64, taken: Timestamp) -> Result<()> {
        let (last, stored) =
            rows::get_with_bytes::<ControlRow>(self.context.catalog(), keys::control()).await?.unzip();
        let last = last.unwrap_or_default();
        if changes > 0 && last.changes <= changes {
            let mut transaction = Transaction::freeing_space();
            self.release(&mut transaction, last.snapshot);
            transaction.check(keys::control(), stored);
            transaction.put_row(keys::control(), &ControlRow { changes, snapshot: None });
            self.context.commit(transaction).await?;
        }
        self.forget_amendments(taken).await
    }

    pub async fn forget_amendments(&self, before: Timestamp) -> Result<()> {
        let mut pages = Pages::new(self.context.catalog(), keys::amendments());
        while let Some(page) = pages.next().await? {
            let mut transaction = Transaction::default();
            for (key, stored) in page {
                if before.since(rows::decode::<Object>(&stored)?.modified) > AMENDMENT_MARGIN {
                    transaction.check(key.clone(), Some(stored));
                    transaction.delete(key);
                }
            }
            if !transaction.writes.is_empty() {
                self.context.commit(transaction).await?;
            }
        }
        Ok(())
    }
}

struct Source<'a> {
    mark: Option<Vec<(Bytes, Bytes)>>,
    scans: Vec<Pages<'a>>,
}

impl Source<'_> {
    async fn next(mut self) -> Result<Option<(Bytes, Self)>> {
        if let Some(mark) = self.mark.take() {
            return Ok(Some((framed(mark)?, self)));
        }
        while let Some(scan) = self.scans.last_mut() {
            if let Some(mut page) = scan.next().await? {
                page.retain(|(key, _)| Key::is_control(key));
                return Ok(Some((framed(page)?, self)));
            }
            self.scans.pop();
        }
        Ok(None)
    }
}
