//! The rows of subscriptions and their outboxes. All of them came with feature level 2.

use apus_blobs::rows::keys::{END, damaged, key};
use apus_blobs::rows::{ProcessId, PutRow, Row};
use apus_catalog::{Range, Transaction};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::model::{ContainerId, Event, FeedTarget, Receipt, Subscription, SubscriptionId, Subscriptions};
use crate::{AccountName, Container, ContainerName, Metadata, Result, Timestamp, rows};

apus_blobs::first_version_rows! {
    at TWO;
    Subscriptions: "a container's list of subscriptions",
    Event: "an event's row",
    Receipt: "a replica's receipt",
    OutboxRow: "an outbox's row",
    Trace: "the trace of a name's last change",
}

/// Only whoever last wrote this row removes the outbox's events, so their count is exact.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OutboxRow {
    pub account: AccountName,
    pub container: ContainerName,
    pub target: FeedTarget,
    pub holder: Option<ProcessId>,
    /// Random, so that a check notices that the row was written again.
    pub nonce: [u8; 8],
    /// Set while names are being listed in place of events: the key of the last one.
    pub resync: Option<Bytes>,
    /// When the subscription ended.
    pub ended: Option<Timestamp>,
    pub last_error: Option<(Timestamp, String)>,
    pub is_failing: bool,
    /// Whether events were dropped during this resync, so that another has to follow it.
    pub resyncs_again: bool,
    pub failures: Failures,
}

/// Where in an outbox the events lie that have failed. It only says in which order events are tried, and hides none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Failures {
    /// The greatest of their keys, or nothing.
    pub last: Bytes,
    /// Set during a round of trying them again: the key that it has reached, and the one at which it ends.
    pub round: Option<(Bytes, Bytes)>,
}

/// What the next change of a name has to know of the last, where the current row doesn't show it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Trace {
    pub sequence: Timestamp,
    /// Kept only under container sync, where an older write may still be on its way.
    pub deleted: Option<Timestamp>,
}

pub fn outboxes() -> Range {
    Range::prefix(b"qo")
}

pub fn outbox(id: SubscriptionId) -> Bytes {
    key(&[b"qo", &id.0])
}

/// Counts the events that wait, those that were delivered, and those that were given up.
pub fn tally(id: SubscriptionId) -> Bytes {
    key(&[b"Q", &id.0])
}

pub fn events(id: SubscriptionId) -> Range {
    Range::prefix(&key(&[b"qe", &id.0]))
}

/// When the event with this key was queued.
pub fn time_of_event(key: &[u8]) -> Result<Timestamp> {
    let ticks = key.get(10..).and_then(<[u8]>::first_chunk).ok_or_else(damaged)?;
    Ok(Timestamp::from_ticks(u64::from_be_bytes(*ticks)))
}

/// Counts one more event, and gives the key under which to put it.
pub fn next_event(
    transaction: &mut Transaction,
    id: SubscriptionId,
    (now, random): (Timestamp, [u8; 8]),
) -> Bytes {
    transaction.add(tally(id), [1, 0, 0]);
    key(&[b"qe", &id.0, &now.ticks().to_be_bytes(), &random])
}

/// For an event without a notice, which has nothing secret.
pub fn enqueue(
    transaction: &mut Transaction,
    id: SubscriptionId,
    place: (Timestamp, [u8; 8]),
    event: &Event,
) {
    let key = next_event(transaction, id, place);
    transaction.put_row(key, event);
}

pub fn traces() -> Range {
    Range::prefix(b"qt")
}

pub fn trace(container: ContainerId, name: &str) -> Bytes {
    key(&[b"qt", &container.0, name.as_bytes()])
}

pub fn receipts(id: SubscriptionId) -> Range {
    Range::prefix(&key(&[b"s", &id.0]))
}

pub fn receipt(id: SubscriptionId, name: &str, created: Timestamp) -> Bytes {
    key(&[b"s", &id.0, name.as_bytes(), END, &created.ticks().to_be_bytes()])
}

impl Subscriptions {
    /// Their key in a container's system metadata.
    pub const KEY: &str = "must:feed";

    pub fn of(system: &Metadata) -> Result<Self> {
        system.get(Self::KEY).map_or(Ok(Self::default()), |stored| rows::decode(stored))
    }

    pub fn store(&self, system: &mut Metadata) {
        match self.0.is_empty() {
            true => drop(system.remove(Self::KEY)),
            false => system.set(Self::KEY, self.encode().into_bytes()),
        }
    }
}

impl Container {
    #[doc(hidden)]
    pub fn has_subscriptions(&self) -> bool {
        self.properties.system.get(Subscriptions::KEY).is_some()
    }

    #[doc(hidden)]
    pub fn subscriptions(&self) -> Result<Subscriptions> {
        Subscriptions::of(&self.properties.system)
    }

    /// Gives each subscription of `new` that differs from `old` a fresh outbox row, and ends those that are gone.
    /// Whoever works on one of these loses its turn.
    pub(crate) fn list_outboxes(
        &self,
        transaction: &mut Transaction,
        (old, new): (&Subscriptions, &Subscriptions),
        (now, nonce): (Timestamp, [u8; 8]),
    ) {
        let changed = new.0.iter().filter(|it| !old.0.contains(it)).map(|it| (it, None));
        let gone = old.0.iter().filter(|it| new.get(it.id).is_none()).map(|it| (it, Some(now)));
        for (Subscription { id, subscriber }, ended) in changed.chain(gone) {
            let row = OutboxRow {
                account: self.account.clone(),
                container: self.name.clone(),
                target: subscriber.target(),
                holder: None,
                nonce,
                resync: (ended.is_none() && subscriber.kind().can_resync()).then(Bytes::new),
                ended,
                last_error: None,
                is_failing: false,
                resyncs_again: false,
                failures: Failures::default(),
            };
            transaction.put_row(outbox(*id), &row);
        }
    }
}
