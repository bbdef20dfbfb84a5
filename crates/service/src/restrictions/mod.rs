//! What holds back a caller who is authorized, in either API: read-only mode, rate limits and quotas.

mod pacer;
pub mod quota;
mod settings;

use apus_auth::rights::Intent;
use apus_auth::{Action, Level};
use apus_store::{Container, Store};
use tokio::time::{Instant, sleep_until};

use self::pacer::{Pacer, rate_at};
pub use self::settings::{Rate, RateLimits, RateStep, ReadOnly};

/// Why an authorized request is refused.
#[derive(Clone, Debug)]
pub enum Restricted {
    ReadOnly,
    Blocked,
    RateLimited,
    Quota,
    /// The account's quota under the container's storage policy.
    PolicyQuota,
    Store(apus_store::Error),
}

impl From<apus_store::Error> for Restricted {
    fn from(error: apus_store::Error) -> Self {
        Self::Store(error)
    }
}

/// Read-only mode and rate limits. The APIs share one, so that a rate counts both.
#[derive(Default)]
pub struct Restrictions {
    read_only: ReadOnly,
    rates: RateLimits,
    pacer: Pacer,
}

impl Restrictions {
    pub fn new(read_only: ReadOnly, rates: RateLimits) -> Self {
        Self { read_only, rates, pacer: Pacer::default() }
    }

    /// Waits until a request may go ahead. Authorize it first, so that strangers use up no one's turns.
    pub async fn admit(
        &self,
        store: &Store,
        account: &str,
        container: Option<&Container>,
        level: Level,
        intent: Intent,
    ) -> Result<(), Restricted> {
        let Self { read_only, rates, .. } = self;
        let is_in = |accounts: &[String]| accounts.iter().any(|listed| listed == account);
        let is_write = intent.action() != Action::Read;
        let is_frozen =
            is_in(&read_only.accounts) || (read_only.enabled && !is_in(&read_only.writable_accounts));
        if is_frozen && is_write && !(intent == Intent::Delete && read_only.allow_deletes) {
            return Err(Restricted::ReadOnly);
        }
        if is_in(&rates.exempt_accounts) {
            return Ok(());
        }
        if is_in(&rates.blocked_accounts) {
            return Err(Restricted::Blocked);
        }

        let (queue, steps) = match level {
            Level::Container if intent == Intent::List => ("listings", &rates.listings[..]),
            Level::Object if is_write => ("objects", &rates.object_writes[..]),
            _ => ("", &[][..]),
        };
        // The waits are boxed, so that a request without limits doesn't carry their state.
        if let Some(container) = container.filter(|_| !steps.is_empty())
            && let Some(rate) = rate_at(steps, Box::pin(store.container_usage(container)).await?.objects)
        {
            Box::pin(self.wait(format!("{queue}/{account}/{}", container.name), rate)).await?;
        }
        if let Some(rate) =
            rates.container_changes.filter(|_| (level, intent.action()) == (Level::Container, Action::Write))
        {
            Box::pin(self.wait(format!("containers/{account}"), rate)).await?;
        }
        if let Some(rate) = rates.account_writes.filter(|_| is_write) {
            Box::pin(self.wait(format!("writes/{account}"), rate)).await?;
        }
        Ok(())
    }

    async fn wait(&self, queue: String, rate: Rate) -> Result<(), Restricted> {
        let now = Instant::now();
        let turn = self.pacer.take_turn(queue, rate, &self.rates, now).ok_or(Restricted::RateLimited)?;
        if turn > now {
            sleep_until(turn).await;
        }
        Ok(())
    }
}
