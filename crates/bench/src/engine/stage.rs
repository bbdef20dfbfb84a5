use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use apus_client::Site;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use tokio::time::Instant;

use super::interrupted;
use super::recorder::{Recorder, Tally};
use super::schedule::Schedule;
use crate::client::{Client, Failure};
use crate::figures::{grouped, rounded};
use crate::machine::Sampler;
use crate::progress;
use crate::results::find_limit;
use crate::results::{Row, Run, Second};

/// Keeps users from spinning while the server is down.
const PAUSE_AFTER_NO_CONNECTION: Duration = Duration::from_millis(10);
const SPARE_FILES: u64 = 64;

/// What all stages against one endpoint share.
pub struct Engine {
    pub endpoint: String,
    /// Users are dealt out among these.
    pub sites: Vec<Arc<Site>>,
    pub workers: Option<usize>,
    pub patience: Duration,
}

/// One stage. It ends at its count or its duration, whichever comes first.
#[derive(Clone, Default)]
pub struct Plan<'a> {
    pub name: String,
    /// The operation and size of each row of the result.
    pub rows: Vec<(&'a str, String)>,
    pub users: usize,
    pub count: Option<u64>,
    pub duration: Option<Duration>,
    /// Whole seconds, before the duration starts.
    pub warm_up: Duration,
    /// For work that can't be stretched, such as deleting what there is.
    pub count_includes_warm_up: bool,
    /// Requests a second over all users, in place of as many as they can.
    pub rate: Option<f64>,
    pub failures_allowed: Option<u64>,
    pub outlasts_interrupt: bool,
}

pub struct User {
    pub client: Client,
    pub random: fastrand::Rng,
    /// Room for a request's path.
    pub path: Vec<u8>,
}

pub struct Outcome {
    /// An index into [`Plan::rows`].
    pub row: usize,
    /// The bytes of object moved.
    pub result: Result<u64, Failure>,
}

impl Engine {
    /// Has the users call `perform`, with the number of each turn, until the plan is done.
    pub fn run(&self, plan: &Plan, perform: impl AsyncFn(&mut User, u64) -> Outcome + Sync) -> Result<Run> {
        let is_local = self.sites.iter().any(|site| site.is_local());
        let workers = self.workers_for(plan.users, is_local)?;
        let recorders: Vec<_> = (0..workers).map(|_| Mutex::new(Recorder::new(plan.rows.len()))).collect();
        let runtime = |_| tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtimes = (0..workers).map(runtime).collect::<Result<Vec<_>, _>>()?;

        let mut sampler = Sampler::start();
        let started = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64();
        let schedule = Schedule::new(plan);
        std::thread::scope(|scope| {
            // Nothing is sent: the channel closes when the last thread ends.
            let (running, ended) = mpsc::channel::<()>();
            for (worker, (runtime, recorder)) in runtimes.iter().zip(&recorders).enumerate() {
                let (running, schedule, perform) = (running.clone(), &schedule, &perform);
                let work = move || {
                    let users = (worker..plan.users).step_by(workers);
                    let users: FuturesUnordered<_> =
                        users.map(|index| self.act(index, schedule, recorder, perform)).collect();
                    // The users are one task, so tokio's budget for a task would be spent on a few of them.
                    runtime.block_on(tokio::task::unconstrained(users.collect::<()>()));
                    drop(running);
                };
                std::thread::Builder::new().spawn_scoped(scope, work).context("can't start a worker")?;
            }
            drop(running);
            for second in 1.. {
                let wait = schedule.start + Duration::from_secs(second) - Instant::now();
                let is_over = ended.recv_timeout(wait) != Err(RecvTimeoutError::Timeout);
                sampler.sample();
                if is_over {
                    break;
                }
                progress::update(second, &self.progress_line(plan, &schedule, &recorders, second));
            }
            anyhow::Ok(())
        })?;

        let recorders: Vec<_> = recorders.into_iter().map(Mutex::into_inner).collect();
        let mut run = Run { started, workers, ..self.gather(plan, &schedule, recorders) };
        let measured = run.warm_up.seconds as usize..run.timeline.len();
        run.machines.push(sampler.finish(measured, run.total.count, run.workers, is_local));
        run.limit = find_limit(&run);
        progress::note(&format!(
            "{}, {}: {} done in {} s, {} failed",
            self.endpoint,
            plan.name,
            grouped(run.total.count),
            rounded(run.seconds),
            grouped(run.total.errors)
        ));
        Ok(run)
    }

    fn workers_for(&self, users: usize, is_local: bool) -> Result<usize> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = self.workers.unwrap_or(if is_local { cores / 2 } else { cores }).min(users).max(1);
        let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        ensure!(
            (users + 4 * workers) as u64 + SPARE_FILES <= files,
            "{users} users need more than the {files} open files allowed; raise the limit with `ulimit -n`"
        );
        Ok(workers)
    }

    async fn act(
        &self,
        index: usize,
        schedule: &Schedule<'_>,
        recorder: &Mutex<Recorder>,
        perform: &impl AsyncFn(&mut User, u64) -> Outcome,
    ) {
        let client = Client::new(self.sites[index % self.sites.len()].clone(), self.patience);
        let mut user = User { client, random: fastrand::Rng::new(), path: Vec::new() };
        while let Some(turn) = schedule.next().await {
            let outcome = perform(&mut user, turn.number).await;
            recorder.lock().record(schedule, &turn, &outcome, &user.client);
            if let Err(failure) = outcome.result {
                schedule.note_failure();
                if matches!(failure, Failure::Connect(_)) {
                    tokio::time::sleep(PAUSE_AFTER_NO_CONNECTION).await;
                }
            }
        }
    }

    fn progress_line(
        &self,
        plan: &Plan,
        schedule: &Schedule,
        all: &[Mutex<Recorder>],
        second: u64,
    ) -> String {
        let (mut last, mut failed) = (Second::default(), 0);
        for recorder in all.iter().map(Mutex::lock) {
            last.add(recorder.timeline.get(second as usize - 1).unwrap_or(&Second::default()));
            failed += recorder.causes.values().map(|cause| cause.count).sum::<u64>();
        }
        let state = if second <= plan.warm_up.as_secs() {
            "warming up".to_owned()
        } else {
            format!("{:.0}%", schedule.fraction_done() * 100.0)
        };
        let (rate, megabytes) = (grouped(last.count), rounded(last.bytes as f64 / 1e6));
        let (endpoint, name, failed) = (&self.endpoint, &plan.name, grouped(failed));
        format!("{endpoint}, {name}: {second} s, {state}, {rate}/s, {megabytes} MB/s, {failed} failed")
    }

    fn gather(&self, plan: &Plan, schedule: &Schedule, recorders: Vec<Recorder>) -> Run {
        let rows_of = |tallies: fn(&Recorder) -> &[Tally]| -> Vec<Row> {
            let row = |(index, (operation, size)): (usize, &(&str, String))| {
                let mut row = Row { operation: (*operation).into(), size: size.clone(), ..Row::default() };
                recorders.iter().for_each(|recorder| row.add(&tallies(recorder)[index].to_row()));
                row
            };
            plan.rows.iter().enumerate().map(row).filter(|row| row.attempts() > 0).collect()
        };
        let last_end = recorders.iter().filter_map(|recorder| recorder.last_end).max();
        let mut end = last_end.unwrap_or(schedule.start);
        let is_cut_short = interrupted() || plan.count.is_some();
        if let Some(deadline) = schedule.deadline {
            end = if is_cut_short { end.min(deadline) } else { deadline };
        }

        let mut run = Run {
            stage: plan.name.clone(),
            endpoint: self.endpoint.clone(),
            users: plan.users,
            target_rate: plan.rate,
            interrupted: interrupted(),
            rows: rows_of(|recorder| &recorder.measured),
            ..Run::default()
        };
        let warm_up = rows_of(|recorder| &recorder.warm_up);
        if run.rows.is_empty() && !warm_up.is_empty() {
            run.rows = warm_up;
            run.notes.push("It ended within its warm-up, so these figures are the warm-up's.".into());
        } else {
            run.warm_up.seconds = plan.warm_up.as_secs();
            run.warm_up.count = warm_up.iter().map(|row| row.count).sum();
            run.warm_up.errors = warm_up.iter().map(|row| row.errors).sum();
        }
        if let untaken @ 1.. = schedule.untaken() {
            run.notes.push(format!(
                "Requests that still waited for a free user when the time ended, and that the latencies \
                 leave out: {}.",
                grouped(untaken)
            ));
        }
        run.seconds = (end - schedule.start).as_secs_f64() - run.warm_up.seconds as f64;
        run.seconds = run.seconds.max(0.0);
        for recorder in &recorders {
            run.add_timeline(&recorder.timeline, 0);
            run.add_causes(&recorder.causes);
        }
        run.timeline.resize_with((end - schedule.start).as_secs_f64().ceil() as usize, Second::default);
        run.derive();
        run
    }
}
