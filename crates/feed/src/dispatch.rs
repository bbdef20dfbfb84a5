//! Finding the outboxes that have work and no live holder, and giving each a task of its own, so that no target waits
//! for another.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use apus_service::{ContainerPath, Service};
use apus_store::feed::{Outbox, OutboxState, SubscriptionId, TargetKind};
use apus_store::{Result, Store};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, timeout};

use crate::courier::Depot;
use crate::delivery::{Delivery, fail, trim};
use crate::endpoints::Endpoints;
use crate::outcome::Failure;

const LOOK_PAUSE: Duration = Duration::from_millis(250);
/// While no container has a subscription.
const IDLE_LOOK_PAUSE: Duration = Duration::from_secs(1);
/// Looking takes at most one part of the time in this many, however many outboxes there are.
const LOOK_SHARE: u32 = 20;
const LOOK_PAUSE_MAX: Duration = Duration::from_secs(10);
/// After a turn that failed. Other processes get their chance in it.
const REST: Duration = Duration::from_secs(2);
const OPENING_PATIENCE: Duration = Duration::from_secs(30);
/// A listener renews its turn only between writes to its client.
const LISTENER_TERM: Duration = Duration::from_secs(30);
/// How long a webhook still gets the events of a subscription that has ended.
const LAST_CHANCE: Duration = Duration::from_hours(24);
const SWEEP_PAUSE: Duration = Duration::from_mins(5);

/// Clones share everything.
#[derive(Clone)]
pub struct Feed(pub(crate) Arc<Depot>);

/// What this process has seen of one outbox. Only its own timers count, so no clock can take a turn away.
struct Watch {
    nonce: [u8; 8],
    unchanged_since: Instant,
    turn: Option<AbortHandle>,
}

impl Feed {
    pub fn new(store: Store, service: Service, endpoints: Endpoints) -> Self {
        Self(Arc::new(Depot { store, service, endpoints }))
    }

    /// Ends the answers to listeners, for a server that is stopping.
    pub fn dismiss_listeners(&self) {
        self.0.endpoints.targets.closing.cancel();
    }

    /// It never ends, and may be dropped at any point.
    pub async fn run(self) {
        let sweep = async {
            loop {
                sleep(SWEEP_PAUSE).await;
                if let Err(error) = self.0.store.sweep_traces().await {
                    tracing::debug!(%error, "the traces of changes are swept later");
                }
            }
        };
        tokio::join!(self.dispatch(), sweep);
    }

    async fn dispatch(&self) {
        let (mut watches, mut turns) = (HashMap::<SubscriptionId, Watch>::new(), JoinSet::new());
        loop {
            while turns.try_join_next().is_some() {}
            let began = Instant::now();
            // The catalog's trouble shows in status.
            let Ok(states) = self.0.store.outboxes().await else {
                sleep(IDLE_LOOK_PAUSE).await;
                continue;
            };
            let mut seen = HashMap::with_capacity(states.len());
            for state in states {
                let (id, nonce) = (state.id, state.nonce());
                let mut watch =
                    watches.remove(&id).unwrap_or(Watch { nonce, unchanged_since: began, turn: None });
                if watch.nonce != nonce {
                    (watch.nonce, watch.unchanged_since) = (nonce, Instant::now());
                }
                let is_idle = watch.turn.as_ref().is_none_or(AbortHandle::is_finished);
                let silence = began.saturating_duration_since(watch.unchanged_since);
                if is_idle && !self.0.store.is_feed_paused() && is_due(&state, silence) {
                    watch.turn = Some(turns.spawn(self.clone().take_turn(state)));
                }
                seen.insert(id, watch);
            }
            let least = if seen.is_empty() { IDLE_LOOK_PAUSE } else { LOOK_PAUSE };
            watches = seen;
            sleep((began.elapsed() * LOOK_SHARE).clamp(least, LOOK_PAUSE_MAX)).await;
        }
    }

    async fn take_turn(self, state: OutboxState) {
        match self.work_on(state).await {
            Ok(true) => {}
            Ok(false) => sleep(REST).await,
            Err(error) => tracing::debug!(%error, "a turn at an outbox has ended early"),
        }
    }

    /// Says whether it went well.
    async fn work_on(&self, state: OutboxState) -> Result<bool> {
        let (depot, store, backlog) = (&*self.0, &self.0.store, state.backlog);
        let Some(mut outbox) = store.take_outbox(state).await? else { return Ok(true) };
        let (id, target, (account, container)) = (outbox.id, outbox.target().clone(), outbox.names());
        let path = ContainerPath { account: account.clone(), container: container.clone() };
        let is_posted = target.kind == TargetKind::Webhook;
        match outbox.ended() {
            Some(time) if is_posted && backlog > 0 && store.now().since(time) < LAST_CHANCE => {}
            Some(_) => return outbox.remove().await.map(|()| true),
            None if target.kind == TargetKind::Listener => {
                return store
                    .set_subscription((&path.account, &path.container), id, None)
                    .await
                    .map(|()| true);
            }
            None => {}
        }
        let (container, subscriber) =
            if is_posted { (None, None) } else { outbox.subscriber().await?.unzip() };
        let mut opening = pin!(timeout(OPENING_PATIENCE, async {
            match subscriber {
                Some(subscriber) => depot.courier(path, id, subscriber).await,
                None if is_posted => depot.poster(path, &target.name),
                None => Err(Failure::Retry("the account was deleted".into())),
            }
        }));
        let opened = loop {
            match timeout(Outbox::TERM / 10, &mut opening).await {
                Ok(opened) => {
                    break opened.unwrap_or_else(|_| Err(Failure::Retry("the target doesn't answer".into())));
                }
                Err(_) => outbox.keep().await?,
            }
        };
        let backlog_max = depot.endpoints.backlog_max;
        match opened {
            Ok(courier) => {
                let slots = depot.slots_of(&courier);
                Delivery::new((outbox, container), (courier, slots), backlog_max).run().await
            }
            Err(failure) => {
                fail(&mut outbox, &failure);
                if outbox.backlog().await? > backlog_max {
                    trim(&mut outbox, backlog_max, |_| false).await?;
                }
                outbox.release().await.map(|()| false)
            }
        }
    }
}

/// `silence` is how long its row has been seen to stay the same.
fn is_due(state: &OutboxState, silence: Duration) -> bool {
    match state.target().kind {
        TargetKind::Listener if !state.has_ended() => silence > LISTENER_TERM,
        _ => state.has_work() && (state.is_free() || silence > Outbox::TERM),
    }
}
