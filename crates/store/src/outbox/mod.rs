//! Outboxes: one queue of events for each subscription, which changes fill in their own commits.
//!
//! An event is removed once it has been delivered, and nothing else says how far delivery is. A cursor would skip
//! events, since commits don't arrive in the order of their keys.

mod receipts;
mod status;
mod turn;

use std::time::Duration;

use apus_blobs::rows::Pages;
use apus_catalog::Transaction;
use bytes::Bytes;

pub use self::receipts::{ReplicationStatus, Unsent};
pub use self::status::{LastError, TargetStatus};
pub use self::turn::{Outbox, Queued, Settlement};
use crate::model::{Event, FeedTarget, Subscriber, Subscription, SubscriptionId, Subscriptions};
use crate::rows::feed::{self, OutboxRow, Trace};
use crate::rows::{self, keys};
use crate::{AccountName, Container, ContainerName, Error, Result, Store};

/// A name's events are in order while the clocks are closer together than this.
const TRACE_LIFE: Duration = Duration::from_mins(10);
/// As long as Swift keeps its tombstones.
const DELETION_LIFE: Duration = Duration::from_hours(7 * 24);

/// An outbox as anyone can see it.
#[derive(Clone, Debug)]
pub struct OutboxState {
    pub id: SubscriptionId,
    pub backlog: u64,
    delivered: u64,
    given_up: u64,
    /// Whether its holder is a process that has surely ended.
    is_orphaned: bool,
    row: OutboxRow,
    stored: Bytes,
}

impl OutboxState {
    pub fn target(&self) -> &FeedTarget {
        &self.row.target
    }

    pub fn has_work(&self) -> bool {
        self.backlog > 0 || self.row.resync.is_some() || self.has_ended() || self.row.is_failing
    }

    pub fn has_ended(&self) -> bool {
        self.row.ended.is_some()
    }

    pub fn is_free(&self) -> bool {
        self.row.holder.is_none() || self.is_orphaned
    }

    /// It changes whenever a holder renews its turn.
    pub fn nonce(&self) -> [u8; 8] {
        self.row.nonce
    }
}

#[doc(hidden)]
impl Store {
    pub async fn outboxes(&self) -> Result<Vec<OutboxState>> {
        let (mut pages, mut states) = (Pages::new(self.catalog(), feed::outboxes()), Vec::new());
        while let Some(page) = pages.next().await? {
            states.extend(self.outbox_states(page).await?);
        }
        Ok(states)
    }

    pub async fn outbox(&self, id: SubscriptionId) -> Result<Option<OutboxState>> {
        let Some(stored) = rows::get_raw(self.catalog(), feed::outbox(id)).await? else { return Ok(None) };
        Ok(self.outbox_states(vec![(feed::outbox(id), stored)]).await?.pop())
    }

    async fn outbox_states(&self, page: Vec<(Bytes, Bytes)>) -> Result<Vec<OutboxState>> {
        let ids: Vec<_> =
            page.iter().map(|(key, _)| keys::last_id(key).map(SubscriptionId)).collect::<Result<_>>()?;
        let tallies = self.catalog().counters(&Vec::from_iter(ids.iter().copied().map(feed::tally))).await?;
        let state = |((id, tally), (_, stored)): ((_, [i64; 3]), (_, Bytes))| {
            let row: OutboxRow = rows::decode(&stored)?;
            let [backlog, delivered, given_up] = tally.map(|count| count.max(0) as u64);
            let is_orphaned = self.is_lone() && row.holder != Some(self.context().process);
            Ok(OutboxState { id, backlog, delivered, given_up, is_orphaned, row, stored })
        };
        ids.into_iter().zip(tallies).zip(page).map(state).collect()
    }

    /// Whether commits were lost, so that what the outboxes and the objects say may be out of date.
    pub fn is_feed_paused(&self) -> bool {
        self.context().is_rolled_back()
    }

    /// Adds events that no change has caused, a page of them at most.
    pub async fn enqueue(&self, container: &Container, id: SubscriptionId, events: &[Event]) -> Result<()> {
        assert!(events.len() <= Pages::ROWS);
        container.subscriptions()?.get(id).ok_or(Error::Invalid("the subscription has ended"))?;
        let mut transaction = Transaction::default();
        container.guard(&mut transaction);
        for event in events {
            feed::enqueue(&mut transaction, id, self.now_and_nonce(), event);
        }
        match self.commit(transaction).await? {
            true => Ok(()),
            false => Err(Error::Unavailable("the bucket's settings have just changed; try again".into())),
        }
    }

    /// Adds a subscription, or without a subscriber ends one. Clients see no change in the container.
    pub async fn set_subscription(
        &self,
        (account, name): (&AccountName, &ContainerName),
        id: SubscriptionId,
        subscriber: Option<&Subscriber>,
    ) -> Result<()> {
        let mut attempts = self.0.conflicts.attempts();
        loop {
            let key = keys::container(account, name);
            let stored = rows::get_raw(self.catalog(), key.clone()).await?.ok_or(Error::NoSuchContainer)?;
            let mut transaction = Transaction::freeing_space();
            transaction.check(key.clone(), Some(stored.clone()));
            let mut container = Container::of_row(key.clone(), stored)?;
            let old = container.subscriptions()?;
            let others = old.0.iter().filter(|it| it.id != id).cloned();
            let added = subscriber.map(|subscriber| Subscription { id, subscriber: subscriber.clone() });
            let new = Subscriptions(others.chain(added).collect());
            new.check(container.versioning)?;
            new.store(&mut container.properties.system);
            container.list_outboxes(&mut transaction, (&old, &new), self.now_and_nonce());
            container.put(&mut transaction);
            if self.commit(transaction).await? {
                return Ok(());
            }
            attempts.after_conflict(&key).await?;
        }
    }

    /// Removes the traces that have served their time. Any number of processes may run this.
    pub async fn sweep_traces(&self) -> Result<()> {
        let mut pages = Pages::new(self.catalog(), feed::traces());
        while let Some(page) = pages.next().await? {
            let mut transaction = Transaction::default();
            for (key, stored) in page {
                let Trace { sequence, deleted } = rows::decode(&stored)?;
                if self.context().has_waited(sequence, deleted.map_or(TRACE_LIFE, |_| DELETION_LIFE)) {
                    transaction.check(key.clone(), Some(stored));
                    transaction.delete(key);
                }
            }
            if !transaction.writes.is_empty() {
                self.commit(transaction).await?;
            }
        }
        Ok(())
    }

    /// For salvage, since snapshots leave outboxes out. Replication and sync then begin with a resync.
    pub(crate) async fn list_outboxes_again(&self) -> Result<()> {
        let mut pages = Pages::new(self.catalog(), keys::containers());
        while let Some(page) = pages.next().await? {
            for (key, stored) in page {
                let (container, mut transaction) = (Container::of_row(key, stored)?, Transaction::default());
                if container.has_subscriptions() {
                    let change = (&Subscriptions::default(), &container.subscriptions()?);
                    container.list_outboxes(&mut transaction, change, self.now_and_nonce());
                    self.commit(transaction).await?;
                }
            }
        }
        Ok(())
    }
}
