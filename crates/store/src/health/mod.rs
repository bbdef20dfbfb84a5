//! Whether the store is well, and what to do if it isn't: a survey of the copies, and a trial of a write.

mod findings;
mod probe;
mod problem;

use serde::{Deserialize, Serialize};

pub(crate) use self::probe::Probe;
pub use self::probe::Readiness;
pub use self::problem::Problem;
use crate::{Level, Policy, Process, Status, Store};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Health {
    /// Whether there is no problem.
    pub healthy: bool,
    pub problems: Vec<Problem>,
    /// What deserves a look, though writes work and every volume has its copies.
    pub warnings: Vec<Problem>,
    pub policies: Vec<PolicyStatus>,
    /// The feature level. `None` if the catalog couldn't be read.
    #[doc(hidden)]
    pub level: Option<Level>,
    #[doc(hidden)]
    #[serde(default)]
    pub processes: Vec<Process>,
    /// `None` if the catalog couldn't be read.
    #[serde(flatten)]
    pub status: Option<Status>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PolicyStatus {
    pub name: String,
    pub aliases: Vec<String>,
    pub default: bool,
    pub retired: bool,
    pub wanted_copies: u8,
    /// The fewest sound copies in reach that any of its volumes has. With no volume, what a write would get.
    pub actual_copies: u8,
    /// Those that hold live data.
    pub volumes: u64,
    pub short_volumes: u64,
}

impl PolicyStatus {
    pub(crate) fn new(policy: &Policy, serving_disks: usize) -> Self {
        Self {
            name: policy.name.clone(),
            aliases: policy.aliases.clone(),
            default: policy.default,
            retired: policy.retired,
            wanted_copies: policy.copies,
            actual_copies: serving_disks.min(policy.copies.into()) as u8,
            volumes: 0,
            short_volumes: 0,
        }
    }

    pub(crate) fn count(&mut self, good_copies: usize) {
        let good = u8::try_from(good_copies).unwrap_or(u8::MAX);
        self.actual_copies = if self.volumes == 0 { good } else { self.actual_copies.min(good) };
        self.volumes += 1;
        self.short_volumes += u64::from(good < self.wanted_copies);
    }
}

impl Health {
    /// Of a store whose catalog can't be reached.
    #[doc(hidden)]
    pub fn without_catalog(cause: &crate::Error) -> Self {
        Self::unsurveyed(vec![Problem::catalog(cause, false)])
    }

    /// Of a node that is too old to report more.
    #[doc(hidden)]
    pub fn of_status(status: Status) -> Self {
        let (problems, warnings) = (findings::problems_in(&status, &[]), findings::warnings_in(&status, &[]));
        let processes = vec![Process { name: "this node".into(), version: None, level: Level::ONE }];
        let (level, status) = (Some(Level::ONE), Some(status));
        Self {
            healthy: problems.is_empty(),
            warnings,
            level,
            processes,
            status,
            ..Self::unsurveyed(problems)
        }
    }

    fn unsurveyed(problems: Vec<Problem>) -> Self {
        let (warnings, policies, processes) = Default::default();
        Self { healthy: false, problems, warnings, policies, level: None, processes, status: None }
    }
}

impl Store {
    /// [`Store::status`] and [`Store::readiness`] together, with advice. A catalog that fails or hangs
    /// is one of the problems.
    pub async fn health(&self) -> Health {
        let Readiness { catalog_commits, mut problems } = self.readiness().await;
        let survey = async {
            let (status, policies) = self.status_by_policy().await?;
            Ok((self.further_findings(&status).await?, status, policies, self.processes().await?))
        };
        // A survey of many volumes takes its time, but a catalog that hangs would never let it end.
        let patience = 2 * self.context().settings.disk_timeout.min(probe::PATIENCE);
        let surveyed = if catalog_commits { survey.await } else { probe::within(patience, survey).await };
        let ((stalls, mut warnings), status, policies, processes) = match surveyed {
            Ok(surveyed) => surveyed,
            Err(error) => {
                problems.extend(catalog_commits.then(|| Problem::catalog(&error, self.is_lone())));
                return Health::unsurveyed(problems);
            }
        };
        for problem in findings::problems_in(&status, &policies).into_iter().chain(stalls) {
            if problems.iter().all(|known| known.kind != problem.kind) {
                problems.push(problem);
            }
        }
        warnings.extend(findings::warnings_in(&status, &policies));
        warnings.extend((self.level() < Level::NEWEST).then(Problem::upgrade_unfinished));
        let (level, status) = (Some(self.level()), Some(status));
        Health { healthy: problems.is_empty(), problems, warnings, policies, level, processes, status }
    }
}
