//! swift-bench's workload: PUT many objects, GET them at random, then DELETE them.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use super::objects::{Containers, Objects};
use super::{Pace, Target};
use crate::client::{Body, Failure};
use crate::engine::{Outcome, Plan, User, interrupted, pause};
use crate::figures::size_range;
use crate::progress::announce;
use crate::results::Run;

#[derive(Clone)]
pub struct Phases {
    pub name: String,
    pub put_users: usize,
    pub get_users: usize,
    pub delete_users: usize,
    pub sizes: RangeInclusive<u64>,
    /// If there are any, each object is one of these in place of noise.
    pub sources: Arc<[Vec<u8>]>,
    pub objects: u64,
    pub gets: u64,
    pub containers: u64,
    pub container_name: Option<String>,
    pub policy: Option<String>,
    pub delete: bool,
    pub delay: Duration,
    /// For the PUTs and for the GETs.
    pub time_limit: Option<Duration>,
}

/// swift-bench's own.
impl Default for Phases {
    fn default() -> Self {
        Self {
            name: "phases".into(),
            put_users: 10,
            get_users: 10,
            delete_users: 10,
            sizes: 1..=1,
            sources: Arc::default(),
            objects: 1000,
            gets: 10_000,
            containers: 20,
            container_name: None,
            policy: None,
            delete: true,
            delay: Duration::ZERO,
            time_limit: None,
        }
    }
}

impl Phases {
    pub fn set_users(&mut self, users: usize) {
        (self.put_users, self.get_users, self.delete_users) = (users, users, users);
    }

    pub fn set_sizes(&mut self, sizes: RangeInclusive<u64>) {
        (self.sizes, self.sources) = (sizes, Arc::default());
    }

    pub fn run(&self, target: &Target, pace: &Pace) -> Result<Vec<Run>> {
        let base = self.container_name.clone().unwrap_or_else(|| format!("bench-{:08x}", fastrand::u32(..)));
        let (prefix, digits) = if self.containers == 1 { (base, None) } else { (base + "_", Some(1)) };
        let (count, policy) = (self.containers, self.policy.as_deref());
        let containers = Containers { count, prefix, digits, suffix: String::new(), policy };
        let objects = Objects::new(target, containers, None)?;
        objects.create_containers(self.put_users)?;
        let runs = self.measure(&objects, target, pace)?;
        if self.delete {
            objects.delete_containers(self.delete_users);
        }
        let named = |run| Run { workload: self.name.clone(), containers: Some(self.containers), ..run };
        Ok(runs.into_iter().filter(|run| run.total.attempts() > 0).map(named).collect())
    }

    fn measure(&self, objects: &Objects, target: &Target, pace: &Pace) -> Result<Vec<Run>> {
        let size = if self.sources.is_empty() { size_range(&self.sizes) } else { "files".into() };
        let plan = |operation, users, count| Plan {
            rows: vec![(operation, size.clone())],
            count: Some(count),
            duration: self.time_limit.filter(|_| operation != "DELETE"),
            count_includes_warm_up: operation != "GET",
            ..pace.begin(operation, users)
        };

        let ledger = Mutex::new(Ledger::default());
        let put = async |user: &mut User, _| {
            let number = ledger.lock().issue();
            let result = objects.put(user, number, self.body(objects, number)).await;
            Outcome { row: 0, result: result.inspect_err(|failure| ledger.lock().fail(number, failure)) }
        };
        let mut runs = vec![target.measure(&plan("PUT", self.put_users, self.objects), put)?];
        let (stored, mut doubtful) = ledger.into_inner().close();

        if stored.count == 0 && !interrupted() {
            announce("No object was stored, so there is none to read or delete.");
        } else if self.gets > 0 && !interrupted() {
            runs.push(target.measure(
                &plan("GET", self.get_users, self.gets),
                async |user: &mut User, _| {
                    let number = stored.number_at(user.random.u64(..stored.count));
                    Outcome { row: 0, result: objects.get(user, number, self.body(objects, number)).await }
                },
            )?);
        }
        if !self.delete {
            return Ok(runs);
        }

        pause(self.delay);
        let ledger = Mutex::new(Ledger::default());
        if stored.count > 0 && !interrupted() {
            let delete = async |user: &mut User, _| {
                let number = stored.number_at(ledger.lock().issue());
                let result = objects.delete(user, number).await;
                Outcome { row: 0, result: result.inspect_err(|_| ledger.lock().doubtful.push(number)) }
            };
            runs.push(target.measure(&plan("DELETE", self.delete_users, stored.count), delete)?);
        }
        let mut deleted = ledger.into_inner();
        doubtful.append(&mut deleted.doubtful);
        let unreached = stored.count - deleted.issued;
        objects.delete_all(self.delete_users, unreached, |index| stored.number_at(deleted.issued + index));
        objects.delete_all(self.delete_users, doubtful.len() as u64, |index| doubtful[index as usize]);
        Ok(runs)
    }

    fn body(&self, objects: &Objects, number: u64) -> Body<'_> {
        let seed = objects.seed(number);
        let mut random = fastrand::Rng::with_seed(seed);
        match random.choice(self.sources.iter()) {
            Some(source) => Body::Plain(source),
            None => Body::Noise { seed, length: random.u64(self.sizes.clone()) },
        }
    }
}

/// Remembers only failures, so a billion objects take no memory.
#[derive(Default)]
struct Ledger {
    issued: u64,
    failed: Vec<u64>,
    /// Failures that may have left an object.
    doubtful: Vec<u64>,
}

impl Ledger {
    fn issue(&mut self) -> u64 {
        self.issued += 1;
        self.issued - 1
    }

    fn fail(&mut self, number: u64, failure: &Failure) {
        self.failed.push(number);
        if !matches!(failure, Failure::Connect(_) | Failure::Status(..500)) {
            self.doubtful.push(number);
        }
    }

    fn close(mut self) -> (Stored, Vec<u64>) {
        self.failed.sort_unstable();
        let count = self.issued - self.failed.len() as u64;
        let gaps = self.failed.iter().zip(0..).map(|(number, earlier)| number - earlier).collect();
        (Stored { count, gaps }, self.doubtful)
    }
}

struct Stored {
    count: u64,
    /// For each failure, how many successes came before it.
    gaps: Vec<u64>,
}

impl Stored {
    fn number_at(&self, index: u64) -> u64 {
        index + self.gaps.partition_point(|gap| *gap <= index) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::Ledger;

    #[test]
    fn only_objects_whose_put_succeeded_are_stored() {
        let (stored, _) = Ledger { issued: 8, failed: vec![4, 0, 7, 3], doubtful: Vec::new() }.close();
        assert_eq!((0..stored.count).map(|index| stored.number_at(index)).collect::<Vec<_>>(), [1, 2, 5, 6]);
    }
}
