use std::time::{Duration, SystemTime};

use anyhow::Result;

use crate::client::Failure;
use crate::endpoint::Endpoint;
use crate::engine::{Engine, Outcome, Plan, User, pause};
use crate::figures::grouped;
use crate::progress::announce;
use crate::results::Run;
use crate::values;

const TRIES_OF_A_CHORE: u32 = 3;
const PAUSE_BETWEEN_TRIES: Duration = Duration::from_millis(200);
const FAILURES_THAT_END_TIDYING: u64 = 100;

/// How the measured stages go.
#[derive(clap::Args)]
#[command(next_help_heading = "Pace")]
pub struct Pace {
    /// Seconds of load that are shown, but left out of the summary
    #[arg(long, alias = "warmup", value_name = "SECONDS", default_value = "0", value_parser = values::whole_seconds)]
    warm_up: Duration,
    /// Send this many requests a second, and count each one's latency from when it was due
    #[arg(long, value_name = "N", value_parser = |text: &str| values::decimal(text, 0.001..=1e9))]
    rate: Option<f64>,
    /// Set up, then wait until this time in UTC, so that several load machines start together
    #[arg(long, value_name = "2030-01-31T12:00:00", value_parser = humantime::parse_rfc3339_weak)]
    start_at: Option<SystemTime>,
}

impl Pace {
    /// Waits for the agreed start, if there is one.
    pub fn begin(&self, name: &str, users: usize) -> Plan<'static> {
        if let Some(wait) = self.start_at.and_then(|start| start.duration_since(SystemTime::now()).ok()) {
            announce(&format!("Starting in {} s.", wait.as_secs()));
            pause(wait);
        }
        Plan { name: name.into(), users, warm_up: self.warm_up, rate: self.rate, ..Plan::default() }
    }
}

/// An endpoint, signed in and ready for load.
pub struct Target {
    pub endpoint: Endpoint,
    pub engine: Engine,
    /// Whether each read is compared with what was written, beyond its length.
    pub verify: bool,
}

impl Target {
    /// A stage that counts. No request in it is retried, but for one whose token had lapsed.
    pub fn measure(
        &self,
        plan: &Plan,
        perform: impl AsyncFn(&mut User, u64) -> Outcome + Sync,
    ) -> Result<Run> {
        let resent_before = self.endpoint.resent();
        let mut run = self.engine.run(plan, perform)?;
        if let resent @ 1.. = self.endpoint.resent() - resent_before {
            let resent = grouped(resent);
            run.notes.push(format!(
                "Requests sent again with a new token, and timed from the first try: {resent}."
            ));
        }
        Ok(run)
    }

    /// Work before the measuring, all of which must succeed.
    pub fn prepare(
        &self,
        name: &str,
        (users, count): (usize, u64),
        perform: impl AsyncFn(&mut User, u64) -> Result<u64, Failure> + Sync,
    ) -> Result<()> {
        let plan = Plan { failures_allowed: Some(0), ..chore(name, users, count) };
        self.retrying(&plan, perform)
    }

    /// Work after the measuring, whose failure costs no figures.
    pub fn tidy(
        &self,
        name: &str,
        (users, count): (usize, u64),
        perform: impl AsyncFn(&mut User, u64) -> Result<u64, Failure> + Sync,
    ) {
        let failures_allowed = Some(FAILURES_THAT_END_TIDYING);
        let plan = Plan { failures_allowed, outlasts_interrupt: true, ..chore(name, users, count) };
        let remove = async |user: &mut User, number| match perform(user, number).await {
            Err(Failure::Status(404)) => Ok(0),
            result => result,
        };
        if let Err(error) = self.retrying(&plan, remove) {
            announce(&format!("{error:#}. Some are left behind."));
        }
    }

    fn retrying(
        &self,
        plan: &Plan,
        perform: impl AsyncFn(&mut User, u64) -> Result<u64, Failure> + Sync,
    ) -> Result<()> {
        if plan.count == Some(0) {
            return Ok(());
        }
        let run = self.engine.run(plan, async |user: &mut User, number| {
            let mut result = perform(user, number).await;
            for _ in 1..TRIES_OF_A_CHORE {
                if matches!(result, Ok(_) | Err(Failure::Status(..500) | Failure::TimedOut)) {
                    break;
                }
                tokio::time::sleep(PAUSE_BETWEEN_TRIES).await;
                result = perform(user, number).await;
            }
            Outcome { row: 0, result }
        })?;
        let Some((cause, first)) = run.causes.first_key_value() else { return Ok(()) };
        anyhow::bail!("{}: {} failed: {}", self.engine.endpoint, plan.name, first.describe(cause))
    }
}

fn chore(name: &str, users: usize, count: u64) -> Plan<'static> {
    let (users, rows) = (users.min(count as usize), vec![Default::default()]);
    Plan { name: name.into(), rows, users, count: Some(count), ..Plan::default() }
}
