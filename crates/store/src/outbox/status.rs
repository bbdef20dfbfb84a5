//! How far each target is behind.

use std::collections::BTreeMap;

use apus_catalog::Direction;
use serde::{Deserialize, Serialize};

use crate::model::{FeedTarget, TargetKind};
use crate::rows::feed;
use crate::{Problem, Result, Store};

/// The sum of one target's outboxes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TargetStatus {
    pub kind: TargetKind,
    pub name: String,
    pub subscriptions: u64,
    /// The events that wait.
    pub backlog: u64,
    /// How long the oldest of them has.
    pub lag_seconds: u64,
    pub delivered: u64,
    /// Those that the target refused for good, or that a full backlog pushed out.
    pub given_up: u64,
    /// The containers whose names are still being listed, which the backlog doesn't count yet.
    pub resyncing: u64,
    pub is_failing: bool,
    pub last_error: Option<LastError>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastError {
    pub unix_seconds: u64,
    /// As `ACCOUNT/CONTAINER`.
    pub container: String,
    pub text: String,
}

impl TargetStatus {
    pub(crate) fn warning(&self) -> Option<Problem> {
        let Self { kind, name, backlog, .. } = self;
        let mut warning = Problem::new(
            "target_failing",
            format!("Deliveries to the {} target {name:?} fail. Events that wait: {backlog}.", kind.name()),
            "Mend the target or its settings. Delivery goes on by itself.",
        );
        warning.cause = self.last_error.as_ref().map(|error| format!("{}: {}", error.container, error.text));
        self.is_failing.then_some(warning)
    }
}

impl Store {
    pub(crate) async fn target_statuses(&self) -> Result<Vec<TargetStatus>> {
        let mut targets = BTreeMap::new();
        for state in self.outboxes().await? {
            let FeedTarget { kind, name } = state.row.target.clone();
            let status = targets.entry(state.row.target).or_insert(TargetStatus {
                kind,
                name,
                subscriptions: 0,
                backlog: 0,
                lag_seconds: 0,
                delivered: 0,
                given_up: 0,
                resyncing: 0,
                is_failing: false,
                last_error: None,
            });
            status.subscriptions += u64::from(state.row.ended.is_none());
            status.backlog += state.backlog;
            status.delivered += state.delivered;
            status.given_up += state.given_up;
            status.resyncing += u64::from(state.row.resync.is_some());
            status.is_failing |= state.row.is_failing;
            if let Some((time, text)) = state.row.last_error
                && status.last_error.as_ref().is_none_or(|known| known.unix_seconds < time.seconds())
            {
                let container = format!("{}/{}", state.row.account, state.row.container);
                status.last_error = Some(LastError { unix_seconds: time.seconds(), container, text });
            }
            if state.backlog > 0
                && let Some((key, _)) =
                    self.catalog().scan(feed::events(state.id), Direction::Forward, 1).await?.pop()
            {
                status.lag_seconds =
                    status.lag_seconds.max(self.now().since(feed::time_of_event(&key)?).as_secs());
            }
        }
        Ok(targets.into_values().collect())
    }
}
