//! One process's turn at an outbox.
//!
//! Each of its commits checks the outbox's row, so it ends when anyone else writes that. After any error, drop it: the
//! next turn's first write also shuts out a commit whose outcome was unknown.

use std::time::Duration;

use apus_blobs::rows::{Pages, PutRow};
use apus_catalog::{Direction, Range, Transaction};
use bytes::Bytes;
use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::OutboxState;
use crate::model::{Event, EventKind, FeedTarget, Receipt, Subscriber, SubscriptionId, TargetKind};
use crate::rows::feed::{self, Failures, OutboxRow};
use crate::rows::{self, keys};
use crate::{AccountName, Container, ContainerName, Error, Object, ObjectName, Result, Store, Timestamp};

const RENEWAL: Duration = Duration::from_secs(2);
const ERROR_CHARACTERS_MAX: usize = 600;

pub struct Outbox {
    store: Store,
    pub id: SubscriptionId,
    row: OutboxRow,
    stored: Bytes,
    renewed: Instant,
}

/// An event in its outbox.
#[derive(Clone, Debug)]
pub struct Queued {
    pub key: Bytes,
    pub since: Timestamp,
    pub event: Event,
}

/// The events that are done with, each of which was read in this turn and is given only once.
#[derive(Default)]
pub struct Settlement {
    pub delivered: Vec<Bytes>,
    pub given_up: Vec<Bytes>,
    pub receipts: Vec<(ObjectName, Receipt)>,
}

impl Store {
    /// `None` if the outbox isn't as it was seen any more. Whoever had the turn loses it.
    #[doc(hidden)]
    pub async fn take_outbox(&self, state: OutboxState) -> Result<Option<Outbox>> {
        let OutboxState { id, row, stored, .. } = state;
        let row = OutboxRow { holder: Some(self.context().process), ..row };
        let mut outbox = Outbox { store: self.clone(), id, row, stored, renewed: Instant::now() };
        Ok(outbox.try_write(Transaction::freeing_space()).await?.then_some(outbox))
    }
}

impl Outbox {
    /// A holder that hasn't renewed its turn for this long is taken for dead.
    pub const TERM: Duration = Duration::from_secs(10);

    pub fn names(&self) -> (&AccountName, &ContainerName) {
        (&self.row.account, &self.row.container)
    }

    pub fn target(&self) -> &FeedTarget {
        &self.row.target
    }

    /// When its subscription ended, if it has.
    pub fn ended(&self) -> Option<Timestamp> {
        self.row.ended
    }

    pub fn is_resyncing(&self) -> bool {
        self.row.resync.is_some()
    }

    pub fn is_failing(&self) -> bool {
        self.row.is_failing
    }

    /// `None` once the subscription has ended, or its account was deleted.
    pub async fn subscriber(&self) -> Result<Option<(Container, Subscriber)>> {
        let found = self.store.lookup(&self.row.account, Some(&self.row.container), None).await?;
        let Some(container) = found.container else { return Ok(None) };
        Ok(container.subscriptions()?.get(self.id).cloned().map(|subscriber| (container, subscriber)))
    }

    pub async fn backlog(&self) -> Result<u64> {
        let tally = self.store.catalog().counters(&[feed::tally(self.id)]).await?.pop().unwrap_or_default();
        Ok(tally[0].max(0) as u64)
    }

    /// The first events whose keys come `after` one. Others can still appear before those.
    pub async fn read(&self, after: &[u8], limit: usize) -> Result<Vec<Queued>> {
        let page =
            self.store.catalog().scan(feed::events(self.id).after(after), Direction::Forward, limit).await?;
        let mut events = Vec::with_capacity(page.len());
        for (key, stored) in page {
            let event = self.store.keyring().read_secret(&key, Some(&stored)).await?.expect("there is a row");
            events.push(Queued { since: feed::time_of_event(&key)?, key, event });
        }
        Ok(events)
    }

    /// Removes events. Receipts go first, so that no event is gone while its version seems unsent.
    pub async fn settle(&mut self, settlement: Settlement) -> Result<()> {
        let Settlement { delivered, given_up, receipts } = settlement;
        let mut removals = Vec::new();
        for (keys, is_given_up) in [(delivered, false), (given_up, true)] {
            removals.extend(keys.chunks(Pages::ROWS).map(|keys| self.removal(keys, is_given_up)));
        }
        let mut notes = Vec::new();
        for receipts in receipts.chunks(Pages::ROWS) {
            let mut transaction = Transaction { amends: true, ..self.fenced() };
            for (name, receipt) in receipts {
                let key = feed::receipt(self.id, name, receipt.created);
                self.store.keyring().put_secret(&mut transaction, key, receipt)?;
            }
            notes.push(transaction);
        }
        for transactions in [&mut notes, &mut removals] {
            let commits = Vec::from_iter(transactions.drain(..).map(|it| self.store.commit(it)));
            if try_join_all(commits).await?.contains(&false) {
                return Err(turn_over());
            }
        }
        Ok(())
    }

    /// Renews the turn if that is due. It fails if the turn is over, or the catalog has gone backwards.
    pub async fn keep(&mut self) -> Result<()> {
        match self.store.is_feed_paused() {
            true => Err(turn_over()),
            false if self.renewed.elapsed() < RENEWAL => Ok(()),
            false => self.write(Transaction::freeing_space()).await,
        }
    }

    /// It is stored by the next renewal, as are the changes of failures below.
    pub fn note_error(&mut self, error: &str) {
        let text = error.chars().map(|it| if it.is_control() { ' ' } else { it });
        self.row.last_error = Some((self.store.now(), text.take(ERROR_CHARACTERS_MAX).collect()));
    }

    pub fn set_failing(&mut self) {
        self.row.is_failing = true;
    }

    pub fn failures(&self) -> &Failures {
        &self.row.failures
    }

    pub fn failures_mut(&mut self) -> &mut Failures {
        &mut self.row.failures
    }

    pub fn forget_failures(&mut self) {
        (self.row.is_failing, self.row.failures) = (false, Failures::default());
    }

    pub async fn release(mut self) -> Result<()> {
        self.row.holder = None;
        self.write(Transaction::freeing_space()).await
    }

    /// Queues the next names of a resync, at most `count`: the current objects, and then those with versions.
    pub async fn resync(&mut self, container: &Container, count: usize) -> Result<()> {
        let Some(after) = self.row.resync.clone() else { return Ok(()) };
        let [objects, versions] = [keys::objects_prefix(container.id), keys::versions_prefix(container.id)];
        let is_of_versions = after >= versions;
        let range = Range::prefix(if is_of_versions { &versions } else { &objects }).after(&after);
        let count = count.clamp(1, Pages::ROWS);
        let page = self.store.catalog().scan(range, Direction::Forward, count).await?;
        let (mut transaction, mut last, mut next) = (Transaction::default(), None, None);
        let is_last = page.len() < count;
        for (key, stored) in page {
            let name = ObjectName::new(keys::name_in(&key, objects.len())?)?;
            let object = Object::of_row(key.clone(), stored)?;
            next = Some(if is_of_versions { keys::versions_of(container.id, &name).end } else { key });
            // An object only ever goes from the first range to the second.
            if last.as_ref() != Some(&name) && (is_of_versions || !object.versioned) {
                let (created, time) = (object.created, object.modified);
                let event =
                    Event { kind: EventKind::Resync, name: name.clone(), created, time, notice: None };
                feed::enqueue(&mut transaction, self.id, self.store.now_and_nonce(), &event);
            }
            last = Some(name);
        }
        self.row.resync = match (is_last, is_of_versions) {
            (false, _) => next,
            (true, false) => Some(versions),
            (true, true) => std::mem::take(&mut self.row.resyncs_again).then(Bytes::new),
        };
        self.write(transaction).await
    }

    /// Brings a backlog that has passed `most` well below that, but for the events that are `in_hand`. What a resync
    /// can make up for goes first, and then the oldest. It gives how many are lost for good.
    pub async fn trim(&mut self, most: u64, in_hand: impl Fn(&Bytes) -> bool) -> Result<u64> {
        let kind = self.row.target.kind;
        if kind.can_resync() {
            // Beginning again at once would never reach the names behind a backlog's worth of failing ones.
            self.row.resyncs_again = !self.row.resync.get_or_insert_default().is_empty();
            self.write(Transaction::freeing_space()).await?;
            // No listing shows what was deleted.
            let is_deletion = |stored: &Bytes| {
                kind == TargetKind::Sync && rows::decode(stored).is_ok_and(|it: Event| it.kind.is_removal())
            };
            self.discard(u64::MAX, false, |key, stored| !in_hand(key) && !is_deletion(stored)).await?;
        }
        let kept = if kind.can_resync() { most / 2 } else { most - most / 10 };
        let excess = self.backlog().await?.saturating_sub(kept);
        match kind {
            TargetKind::Remote | TargetKind::Local => Ok(0),
            _ => self.discard(excess, true, |key, _| !in_hand(key)).await,
        }
    }

    /// Removes an outbox whose subscription has ended, with whatever is left in it.
    pub async fn remove(mut self) -> Result<()> {
        assert!(self.row.ended.is_some());
        for range in [feed::events(self.id), feed::receipts(self.id)] {
            let store = self.store.clone();
            let mut pages = Pages::new(store.catalog(), range);
            while let Some(page) = pages.next().await? {
                self.keep().await?;
                let mut transaction = self.fenced();
                page.into_iter().for_each(|(key, _)| transaction.delete(key));
                self.commit(transaction).await?;
            }
        }
        let mut transaction = self.fenced();
        transaction.delete(feed::outbox(self.id));
        transaction.clear(feed::tally(self.id));
        self.commit(transaction).await
    }

    async fn discard(
        &mut self,
        most: u64,
        is_loss: bool,
        may_go: impl Fn(&Bytes, &Bytes) -> bool,
    ) -> Result<u64> {
        let (store, mut count) = (self.store.clone(), 0);
        // Later events are spared, or a steady stream of them would keep this going.
        let newest = store.catalog().scan(feed::events(self.id), Direction::Backward, 1).await?.pop();
        let Some((newest, _)) = newest else { return Ok(0) };
        let range = feed::events(self.id).before([&newest[..], &[0]].concat().into());
        let mut pages = Pages::new(store.catalog(), range);
        while count < most
            && let Some(page) = pages.next().await?
        {
            self.keep().await?;
            let going = page.into_iter().filter(|(key, stored)| may_go(key, stored)).map(|(key, _)| key);
            let keys = Vec::from_iter(going.take(usize::try_from(most - count).unwrap_or(usize::MAX)));
            let (mut transaction, amount) = (self.fenced(), keys.len() as i64);
            keys.into_iter().for_each(|key| transaction.delete(key));
            transaction.add(feed::tally(self.id), [-amount, 0, if is_loss { amount } else { 0 }]);
            self.commit(transaction).await?;
            count += amount as u64;
        }
        Ok(count)
    }

    fn removal(&self, keys: &[Bytes], is_given_up: bool) -> Transaction {
        let (mut transaction, count) = (self.fenced(), keys.len() as i64);
        keys.iter().for_each(|key| transaction.delete(key.clone()));
        transaction
            .add(feed::tally(self.id), if is_given_up { [-count, 0, count] } else { [-count, count, 0] });
        transaction
    }

    fn fenced(&self) -> Transaction {
        let mut transaction = Transaction::default();
        transaction.check(feed::outbox(self.id), Some(self.stored.clone()));
        transaction
    }

    async fn commit(&self, transaction: Transaction) -> Result<()> {
        self.store.commit(transaction).await?.then_some(()).ok_or_else(turn_over)
    }

    async fn write(&mut self, transaction: Transaction) -> Result<()> {
        self.try_write(transaction).await?.then_some(()).ok_or_else(turn_over)
    }

    async fn try_write(&mut self, mut transaction: Transaction) -> Result<bool> {
        (self.row.nonce, self.renewed) = (self.store.context().entropy.bytes(), Instant::now());
        transaction.join(self.fenced());
        self.stored = transaction.put_and_keep(feed::outbox(self.id), &self.row);
        self.store.commit(transaction).await
    }
}

fn turn_over() -> Error {
    Error::Unavailable("this process's turn at the outbox has ended".into())
}
