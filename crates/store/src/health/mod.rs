//! Whether the store is well, and what to do if it isn't: a scan of the copies, and a trial of a write.

mod brakes;
mod catalog_log;
mod findings;

use apus_catalog::LogStatus;
use apus_volume::DiskId;
use serde::{Deserialize, Serialize};

use crate::encryption::EncryptionStatus;
use crate::outbox::TargetStatus;
use crate::{Level, PolicyStatus, Problem, Process, Readiness, Status, Store, readiness};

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
    /// A lone node's, from feature level 2.
    #[doc(hidden)]
    #[serde(default)]
    pub catalog_log: Option<LogStatus>,
    /// What each node may copy for repair, draining and rebalancing. Zero sets no limit.
    #[doc(hidden)]
    #[serde(default)]
    pub repair_bytes_per_second: u64,
    /// How many containers have object lock.
    #[doc(hidden)]
    #[serde(default)]
    pub lock_containers: u64,
    /// `None` unless the store is encrypted.
    #[doc(hidden)]
    #[serde(default)]
    pub encryption: Option<EncryptionStatus>,
    /// The webhooks, remotes and other receivers of changes.
    #[doc(hidden)]
    #[serde(default)]
    pub targets: Vec<TargetStatus>,
    /// Each group of disks that are on one file system, and so report the same room.
    #[doc(hidden)]
    #[serde(default)]
    pub shared_file_systems: Vec<Vec<DiskId>>,
    /// `None` if the catalog couldn't be read.
    #[serde(flatten)]
    pub status: Option<Status>,
}

impl Health {
    /// Of a store whose catalog can't be reached.
    #[doc(hidden)]
    pub fn without_catalog(cause: &crate::Error) -> Self {
        Self::without_status(vec![Problem::catalog(cause, false)])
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
            ..Self::without_status(problems)
        }
    }

    fn without_status(problems: Vec<Problem>) -> Self {
        let (warnings, policies, level, processes, catalog_log, repair_bytes_per_second) = Default::default();
        Self {
            healthy: false,
            problems,
            warnings,
            policies,
            level,
            processes,
            catalog_log,
            repair_bytes_per_second,
            lock_containers: 0,
            encryption: None,
            targets: Vec::new(),
            shared_file_systems: Vec::new(),
            status: None,
        }
    }
}

#[doc(hidden)]
impl Store {
    /// Whether this process can take a write now. It costs at most one commit a second, however many
    /// ask, and answers within some seconds whatever hangs.
    pub async fn readiness(&self) -> Readiness {
        self.0.probe.readiness().await
    }

    /// [`Store::status`] and [`Store::readiness`] together, with advice. A catalog that fails or hangs
    /// is one of the problems.
    pub async fn health(&self) -> Health {
        let Readiness { catalog_commits, mut problems } = self.readiness().await;
        let scan = async {
            let (status, policies, repair) = self.0.blobs.upkeep.status.count().await?;
            let shared = self.0.blobs.upkeep.status.shared_file_systems(status.disks.iter()).await?;
            let mut warnings =
                Vec::from_iter(shared.iter().map(|ids| findings::of_shared_file_system(&status.disks, ids)));
            let (stalls, further) = self.further_findings().await?;
            warnings.extend(further);
            warnings.extend(brakes::of_repair(repair));
            warnings.extend(self.0.clock.doubted().await?.into_iter().map(brakes::of_clock));
            let targets = self.target_statuses().await?;
            warnings.extend(targets.iter().filter_map(TargetStatus::warning));
            let encryption =
                self.encryption_status(status.stored_bytes.saturating_sub(status.live_bytes)).await?;
            warnings.extend(self.encryption_warning(encryption.as_ref()).await);
            let figures = (repair.bytes_per_second, self.count_lock_containers().await?, encryption, targets);
            Ok(((stalls, warnings), (status, shared), policies, self.processes().await?, figures))
        };
        // A scan of many volumes takes its time, but a catalog that hangs would never let it end.
        let patience = 2 * self.context().settings.disk_timeout.min(readiness::PATIENCE);
        let scanned = if catalog_commits { scan.await } else { readiness::within(patience, scan).await };
        let (
            (stalls, mut warnings),
            (status, shared_file_systems),
            policies,
            processes,
            (repair_bytes_per_second, lock_containers, encryption, targets),
        ) = match scanned {
            Ok(scanned) => scanned,
            Err(error) => {
                problems.extend(catalog_commits.then(|| Problem::catalog(&error, self.is_lone())));
                return self.with_catalog_log(Health::without_status(problems));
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
        self.with_catalog_log(Health {
            warnings,
            policies,
            level,
            processes,
            repair_bytes_per_second,
            lock_containers,
            encryption,
            targets,
            shared_file_systems,
            status,
            ..Health::without_status(problems)
        })
    }
}
