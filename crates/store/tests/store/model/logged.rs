//! A lone node on the embedded catalog: its real log and recovery, on the simulated disks.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;

use apus_catalog::{Catalog, Embedded, Folders, Intent, Limits};
use apus_store::{Job, Result, Settings};
use fastrand::Rng;

use super::chores;
use super::plan::{DISK_BYTES, Logged};
use super::site::Site;
use crate::world::{Node, Run};

pub struct LogDisks {
    pub victim: PathBuf,
    /// Whether the node has data without it.
    pub can_spare_victim: bool,
    /// Whether the log has a copy without it.
    has_other_copy: bool,
    catalog: Option<PathBuf>,
    log_bytes_min: u64,
    seed: Cell<u64>,
    intent: Cell<Intent>,
}

impl LogDisks {
    pub fn new(plan: Logged, node: &Node, random: &mut Rng) -> Self {
        let own = plan.has_catalog_disk.then(|| node.machine.add_disk(DISK_BYTES));
        Self {
            victim: node.disks.iter().chain(&own).nth(plan.victim).unwrap().clone(),
            can_spare_victim: node.disks.len() > 1 || plan.victim > 0,
            has_other_copy: node.disks.len() > 1 || own.is_some(),
            // A blank disk has the mount point, and lacks a folder inside it.
            catalog: own.map(|disk| if random.bool() { disk.join("catalog") } else { disk }),
            log_bytes_min: plan.log_bytes_min,
            seed: random.u64(..u64::MAX / 2).into(),
            intent: Intent::Create.into(),
        }
    }

    pub async fn open(&self, run: &Run, data: &[PathBuf], settings: &Settings) -> Result<Run> {
        let folders = Folders { catalog: self.catalog.clone(), data: data.to_vec() };
        let limits = Limits {
            patience: settings.disk_timeout,
            log_bytes_min: self.log_bytes_min,
            ..Limits::default()
        };
        self.seed.update(|seed| seed + 1);
        // With its only disk unmounted, a node can't tell that it isn't new.
        let intent = self.intent.replace(Intent::Existing);
        let catalog =
            Embedded::simulated(run.process.clone(), folders, limits, intent, self.seed.get()).await?;
        assert_eq!(catalog.rollback(), None, "the log lost a commit");
        let mut run = run.clone();
        run.catalog = run.catalog.leading_to(Arc::new(catalog));
        Ok(run)
    }

    /// The victim's files of the catalog, if it has them elsewhere too. One disk has its index twice.
    pub fn expendable_files(&self, site: &Site) -> Vec<(PathBuf, u64)> {
        let host = &site.hosts[0];
        let has_log = host.session().and_then(|it| it.store.catalog_log()).is_some_and(|log| log.is_whole());
        let mut files = host.node.borrow().machine.files(&self.victim);
        files.retain(|(path, _)| match self.has_other_copy {
            true => {
                path.extension().is_none_or(|extension| extension != "vol") && !path.ends_with("apus-disk")
            }
            false => has_log && path.ends_with("rows"),
        });
        files
    }
}

pub async fn becomes_whole(site: &Site) {
    // A folder that a blank disk lacks is the operator's to make.
    let lacks = |log: &apus_store::LogStatus| usize::from(log.displaced_from.is_some());
    if site.log.is_some() {
        chores::settle(site, &[Job::Tend], async || {
            let log = site.session(0).await.store.catalog_log().unwrap();
            (log.working_copies() + lacks(&log) < log.wanted_copies).then(|| format!("{log:#?}"))
        })
        .await;
    }
}
