//! ssbench's workload: creates, reads, updates and deletes, mixed at random over classes of sizes.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::objects::{Containers, Objects};
use super::population::{Object, Population};
use super::{Pace, Target};
use crate::client::{Body, Failure};
use crate::engine::{Outcome, Plan, User, interrupted};
use crate::figures::{grouped, size_range};
use crate::results::Run;

#[derive(Clone, Copy)]
enum Operation {
    Create,
    Read,
    Update,
    Delete,
}

/// In the order of a profile's weights.
const OPERATIONS: [(Operation, &str); 4] = [
    (Operation::Create, "CREATE"),
    (Operation::Read, "READ"),
    (Operation::Update, "UPDATE"),
    (Operation::Delete, "DELETE"),
];

#[derive(Clone)]
pub struct Scenario {
    pub name: String,
    pub classes: Vec<Class>,
    pub users: Option<usize>,
    pub operations: Option<u64>,
    /// Beats `operations`.
    pub duration: Option<Duration>,
    pub container_base: String,
    pub containers: u64,
    pub container_concurrency: usize,
    /// Zero is the same as none.
    pub delete_after: Option<Duration>,
    pub policy: Option<String>,
    pub keep_objects: bool,
}

#[derive(Clone)]
pub struct Class {
    pub name: String,
    pub sizes: RangeInclusive<u64>,
    /// Also the class's weight during the run.
    pub initial_files: u64,
    pub profile: [f64; 4],
}

impl Scenario {
    pub fn set_size(&mut self, size: u64) {
        self.classes.iter_mut().for_each(|class| class.sizes = size..=size);
    }

    pub fn run(&self, target: &Target, pace: &Pace) -> Result<Vec<Run>> {
        let users = self.users.context("the scenario has no user_count; add one, or pass -u")?;
        ensure!(
            self.operations.is_some() || self.duration.is_some(),
            "the scenario has no operation_count or run_seconds; add one, or pass -o or -r"
        );
        let containers = Containers {
            count: self.containers,
            prefix: format!("{}_", self.container_base),
            digits: Some(6),
            // A container's policy never changes, so each policy needs containers of its own.
            suffix: self.policy.as_ref().map(|policy| format!("_{policy}")).unwrap_or_default(),
            policy: self.policy.as_deref(),
        };
        let lifetime = self.delete_after.filter(|time| !time.is_zero());
        let mix = Mix {
            classes: &self.classes,
            objects: Objects::new(target, containers, lifetime)?,
            populations: self.classes.iter().map(|_| Mutex::new(Population::new(lifetime))).collect(),
            next_number: 0.into(),
            substitutes: 0.into(),
        };
        mix.objects.create_containers(self.container_concurrency)?;
        let runs = self.seed_and_measure(&mix, users, target, pace);
        if !self.keep_objects {
            let mut numbers = Vec::new();
            mix.populations.iter().for_each(|population| numbers.extend(population.lock().numbers()));
            mix.objects.delete_all(users, numbers.len() as u64, |index| numbers[index as usize]);
        }
        runs
    }

    fn seed_and_measure(&self, mix: &Mix, users: usize, target: &Target, pace: &Pace) -> Result<Vec<Run>> {
        let initial_files = self.classes.iter().map(|class| class.initial_files).sum();
        target.prepare(
            "uploading initial files",
            (users, initial_files),
            async |user: &mut User, number| mix.write(user, mix.class_at(number), None).await,
        )?;
        let plan = Plan {
            rows: OPERATIONS
                .iter()
                .flat_map(|(_, operation)| self.classes.iter().map(|class| (*operation, class.label())))
                .collect(),
            count: self.operations.filter(|_| self.duration.is_none()),
            duration: self.duration,
            ..pace.begin("run", users)
        };
        if interrupted() {
            return Ok(Vec::new());
        }
        let mut run = target.measure(&plan, async |user: &mut User, _| {
            let class = mix.class_at(user.random.u64(..initial_files));
            let (operation, result) = mix.perform(user, class).await;
            Outcome { row: operation as usize * self.classes.len() + class, result }
        })?;
        if let substitutes @ 1.. = mix.substitutes.load(Relaxed) {
            run.notes.push(format!(
                "Operations that found no object free and became creates: {}. More initial_files would keep \
                 the mix as written.",
                grouped(substitutes)
            ));
        }
        Ok(vec![Run { workload: self.name.clone(), containers: Some(self.containers), ..run }])
    }
}

impl Class {
    fn label(&self) -> String {
        format!("{} ({})", self.name, size_range(&self.sizes))
    }

    fn choose(&self, random: &mut fastrand::Rng) -> Operation {
        let (mark, mut reached) = (random.f64() * self.profile.iter().sum::<f64>(), 0.0);
        let index = self.profile.iter().position(|weight| {
            reached += weight;
            mark < reached
        });
        OPERATIONS[index.unwrap_or_default()].0
    }
}

struct Mix<'a> {
    classes: &'a [Class],
    objects: Objects<'a>,
    populations: Vec<Mutex<Population>>,
    next_number: AtomicU64,
    substitutes: AtomicU64,
}

impl Mix<'_> {
    /// The class of the initial file at `index`.
    fn class_at(&self, index: u64) -> usize {
        let mut reached = 0;
        let class = self.classes.iter().position(|class| {
            reached += class.initial_files;
            index < reached
        });
        class.unwrap_or_default()
    }

    async fn perform(&self, user: &mut User, class: usize) -> (Operation, Result<u64, Failure>) {
        let population = &self.populations[class];
        let operation = self.classes[class].choose(&mut user.random);
        match operation {
            Operation::Create => return (operation, self.write(user, class, None).await),
            Operation::Read => {
                let found = population.lock().begin_read(&mut user.random);
                if let Some((slot, Object { number, seed, length, .. })) = found {
                    let result = self.objects.get(user, number, Body::Noise { seed, length }).await;
                    population.lock().end_read(slot);
                    return (operation, result);
                }
            }
            Operation::Update => {
                let found = population.lock().take(&mut user.random);
                if let Some(object) = found {
                    return (operation, self.write(user, class, Some(object.number)).await);
                }
            }
            Operation::Delete => {
                let found = population.lock().take(&mut user.random);
                if let Some(Object { number, .. }) = found {
                    let result = self.objects.delete(user, number).await;
                    return (operation, result.inspect_err(|_| population.lock().doubt(number)));
                }
            }
        }
        self.substitutes.fetch_add(1, Relaxed);
        (Operation::Create, self.write(user, class, None).await)
    }

    async fn write(&self, user: &mut User, class: usize, existing: Option<u64>) -> Result<u64, Failure> {
        let number = existing.unwrap_or_else(|| self.next_number.fetch_add(1, Relaxed));
        let (seed, length) = (user.random.u64(..), user.random.u64(self.classes[class].sizes.clone()));
        let written = Instant::now();
        let result = self.objects.put(user, number, Body::Noise { seed, length }).await;
        let mut population = self.populations[class].lock();
        match result {
            Ok(_) => population.add(Object { number, seed, length, written }),
            Err(Failure::Connect(_) | Failure::Status(..500)) if existing.is_none() => {}
            Err(_) => population.doubt(number),
        }
        result
    }
}
