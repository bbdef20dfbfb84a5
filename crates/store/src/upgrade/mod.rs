//! The feature level, and raising it once no process of an earlier release is left.
//!
//! The catalog rises first, which shuts earlier releases out. The disks' labels and the backfills follow.

mod backfills;

use std::collections::BTreeSet;
use std::sync::Arc;

use apus_blobs::Member;
use apus_catalog::Catalog;
pub use apus_catalog::{Level, Process};
use apus_volume::DiskLevels;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

pub(crate) use self::backfills::backfill;
use crate::{Error, FoundDisk, Result, Store};

/// How far an upgrade has got.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Upgrade {
    pub level: Level,
    /// The level that finishing leads to: the newest that the process which looked knows.
    pub newest: Level,
    /// Those that are connected to the catalog. A lone node lists itself.
    pub processes: Vec<Process>,
    /// The addresses of the storage nodes that answer, and don't know the newest level.
    pub earlier_nodes: BTreeSet<String>,
    /// The disks whose labels aren't known to have the level. Each gets it before it is next written to.
    pub disks_behind: Vec<String>,
    /// The names of the backfills that are under way.
    pub backfills: Vec<String>,
}

impl Upgrade {
    /// Names what keeps the level from rising, if anything does.
    pub fn obstacle(&self) -> Option<String> {
        let nodes = self.earlier_nodes.iter().map(|node| format!("the storage node {node}"));
        let processes = self.processes.iter().filter(|process| process.level < self.newest);
        let names = Vec::from_iter(nodes.chain(processes.map(|process| process.name.clone())));
        (self.level < self.newest && !names.is_empty()).then(|| {
            format!("an earlier Apus still runs as {}; upgrade or stop it first", names.join(", and as "))
        })
    }
}

#[doc(hidden)]
impl Store {
    /// Which formats may be stored. It needs no round trip, and may lag another process's raise by a moment.
    pub fn level(&self) -> Level {
        self.catalog().level()
    }

    /// Lets a request be refused before its work is done. The commit says what it needs all the same.
    pub async fn require_level(&self, level: Level) -> Result<()> {
        self.context().require_level(level).await
    }

    /// The processes of the store. It asks only the catalog.
    pub async fn processes(&self) -> Result<Vec<Process>> {
        let mut processes = self.catalog().processes().await?;
        if processes.is_empty() {
            let version = Some(env!("CARGO_PKG_VERSION").into());
            processes.push(Process { name: "this node".into(), version, level: Level::NEWEST });
        }
        Ok(processes)
    }

    /// Asks the catalog and every disk, and changes nothing.
    pub async fn upgrade(&self) -> Result<Upgrade> {
        let level = match self.require_level(Level::NEWEST).await {
            Err(error) if !error.needs_upgrade() => return Err(error),
            _ => self.level(),
        };
        let (mut earlier_nodes, mut disks_behind) = (BTreeSet::new(), Vec::new());
        for (member, levels) in self.disk_levels().await {
            if levels.is_some_and(|levels| levels.process < Level::NEWEST) {
                earlier_nodes.insert(member.row.place.node.clone());
            }
            if levels.unwrap_or_default().label < level {
                disks_behind
                    .push(format!("{} {}", member.row.place.node, member.row.path).trim_start().into());
            }
        }
        let backfills =
            backfills::unfinished(self.catalog()).await?.iter().map(|it| it.name().into()).collect();
        Ok(Upgrade {
            level,
            newest: Level::NEWEST,
            processes: self.processes().await?,
            earlier_nodes,
            disks_behind,
            backfills,
        })
    }

    /// Raises the level to the newest unless there is an obstacle, and gives the state that results. Backfills
    /// then run with upkeep.
    pub async fn finish_upgrade(&self) -> Result<Upgrade> {
        let before = self.upgrade().await?;
        if before.obstacle().is_some() {
            return Ok(before);
        }
        if before.level < Level::NEWEST {
            self.catalog().raise_level(Level::NEWEST).await?;
            tracing::info!(level = %Level::NEWEST, "the feature level is raised");
        }
        let (members, timeout) = (self.context().disks.all(), self.context().settings.disk_timeout);
        join_all(members.iter().map(|it| tokio::time::timeout(timeout, it.disk.raise_level(Level::NEWEST))))
            .await;
        self.0.blobs.folders.spread_log().await?;
        self.upgrade().await
    }

    /// Works at the backfills until they are done, for a process that runs no upkeep.
    pub async fn backfill(&self) -> Result<()> {
        backfill(self.catalog()).await
    }

    /// `None` for a disk that doesn't answer.
    async fn disk_levels(&self) -> Vec<(Arc<Member>, Option<DiskLevels>)> {
        let timeout = self.context().settings.disk_timeout;
        let ask = |member: Arc<Member>| async move {
            let answer = tokio::time::timeout(timeout, member.disk.levels()).await;
            (member, answer.ok().and_then(std::result::Result::ok))
        };
        join_all(self.context().disks.all().into_iter().map(ask)).await
    }
}

/// The level for a catalog that is rebuilt from these. A snapshot or a record needs no more than the label of
/// the disk that it is on.
pub(crate) async fn level_of(disks: &[FoundDisk], backup: Option<&dyn Catalog>) -> Result<Level> {
    // With no label left, any format may be there.
    let least = if disks.iter().all(|found| found.label.is_none()) { Level::NEWEST } else { Level::ONE };
    let mut level = backup.map_or(least, |backup| backup.level().max(least));
    for FoundDisk { disk, path, .. } in disks {
        let unknown = |error| Error::Unavailable(format!("the label of {path} can't be read: {error}"));
        level = level.max(disk.levels().await.map_err(unknown)?.label);
    }
    Ok(level)
}
