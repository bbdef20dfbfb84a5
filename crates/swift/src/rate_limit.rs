//! Which rate limits apply to a request. It is authorized first, so strangers use up no one's turns.

use apus_auth::{Action, Level};
use apus_store::Container;
use tokio::time::{Instant, sleep_until};

use crate::access::Intent;
use crate::call::Call;
use crate::pacer::rate_at;
use crate::path::Place;
use crate::refusal::{Refusal, Result};
use crate::{RateLimits, reply};

pub fn may_apply(limits: &RateLimits, intent: Intent) -> bool {
    !limits.blocked_accounts.is_empty()
        || match intent {
            Intent::Read => false,
            Intent::List => !limits.listings.is_empty(),
            _ => {
                limits.account_writes.or(limits.container_changes).is_some()
                    || !limits.object_writes.is_empty()
            }
        }
}

pub async fn wait(
    call: &Call,
    place: Place<'_>,
    intent: Intent,
    container: Option<&Container>,
) -> Result<()> {
    let (limits, account) = (&call.settings().rate_limits, place.account);
    let is_listed = |accounts: &[String]| accounts.iter().any(|listed| **listed == **account);
    if is_listed(&limits.exempt_accounts) {
        return Ok(());
    }
    if is_listed(&limits.blocked_accounts) {
        return Err(Refusal::new(reply::BLOCKED, "Your account has been blacklisted"));
    }

    let mut queues = Vec::new();
    let (queue, steps) = match (place.level(), intent.action()) {
        (Level::Container, _) if intent == Intent::List => ("listings", &limits.listings[..]),
        (Level::Object, Action::Update | Action::Write) => ("objects", &limits.object_writes[..]),
        _ => ("", &[][..]),
    };
    if let Some(container) = container.filter(|_| !steps.is_empty()) {
        let objects = call.store().container_usage(container).await?.objects;
        queues.extend(
            rate_at(steps, objects).map(|rate| (format!("{queue}/{account}/{}", container.name), rate)),
        );
    }
    if (place.level(), intent.action()) == (Level::Container, Action::Write) {
        queues.extend(limits.container_changes.map(|rate| (format!("containers/{account}"), rate)));
    }
    if intent.action() != Action::Read {
        queues.extend(limits.account_writes.map(|rate| (format!("writes/{account}"), rate)));
    }

    for (queue, rate) in queues {
        let now = Instant::now();
        let turn = call.swift.0.pacer.take_turn(queue, rate, limits, now);
        let turn = turn.ok_or_else(|| Refusal::new(reply::RATE_LIMITED, "Slow down"))?;
        if turn > now {
            sleep_until(turn).await;
        }
    }
    Ok(())
}
