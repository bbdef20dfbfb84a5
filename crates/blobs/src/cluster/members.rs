//! Keeps a process's disks and policies in step with the catalog.

use std::collections::BTreeMap;
use std::sync::Weak;
use std::time::Duration;

use apus_catalog::{Catalog, Direction, Range, Row};
use apus_volume::DiskId;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::{Reach, copies_for, heartbeat};
use crate::disks::LevelledDisk;
use crate::rows::{self, DiskRow, Heartbeat, keys};
use crate::{Context, Result, policy};

const PAGE_ROWS: usize = 4096;
const REFRESH_GAP_MIN: Duration = Duration::from_millis(20);
/// A node's beats and another's reading of them drift past each other, so a few may seem to be missed.
const BEATS_FORGIVEN: u32 = 3;

pub(super) struct MemberWatch {
    reach: Reach,
    /// What this process gave the policies that name no number of copies, if it sets policies.
    default_copies: Option<u8>,
    /// The address of each listed disk's node.
    nodes: BTreeMap<DiskId, String>,
    heartbeats: BTreeMap<String, Heartbeat>,
    /// Counted in readings, so that an outage of the catalog, or a pause of this process, adds nothing.
    missed_beats: BTreeMap<DiskId, u32>,
}

/// The rows whose keys start with `prefix`, each with the rest of its key.
pub(super) async fn rows_under(catalog: &dyn Catalog, prefix: &[u8]) -> Result<Vec<Row>> {
    let (mut rows, mut range) = (Vec::new(), Range::prefix(prefix));
    loop {
        let page = catalog.scan(range.clone(), Direction::Forward, PAGE_ROWS).await?;
        rows.extend(page.iter().map(|(key, value)| (key.slice(prefix.len()..), value.clone())));
        match page.get(PAGE_ROWS - 1) {
            Some((last, _)) => range = range.after(last),
            None => return Ok(rows),
        }
    }
}

pub(super) async fn disk_rows(catalog: &dyn Catalog) -> Result<BTreeMap<DiskId, DiskRow>> {
    let rows = rows_under(catalog, &keys::disks_prefix()).await?;
    let named = rows.iter().filter_map(|(id, row)| Some((DiskId(id[..].try_into().ok()?), row)));
    named.map(|(id, row)| Ok((id, rows::decode(row)?))).collect()
}

impl MemberWatch {
    pub fn new(reach: Reach, default_copies: Option<u8>) -> Self {
        let (nodes, heartbeats, missed_beats) = Default::default();
        Self { reach, default_copies, nodes, heartbeats, missed_beats }
    }

    /// Reads the members at each interval, and whenever somebody `asked`: dropping their sender answers them.
    pub async fn follow(mut self, context: Weak<Context>, mut asked: mpsc::Receiver<oneshot::Sender<()>>) {
        let mut due = Instant::now();
        loop {
            let mut askers = Vec::new();
            let _ = tokio::time::timeout_at(due, asked.recv_many(&mut askers, usize::MAX)).await;
            let Some(context) = context.upgrade() else { return };
            let mut outcome = self.refresh(&context).await;
            drop(askers);
            if Instant::now() >= due {
                due = Instant::now() + heartbeat::interval(&context);
                outcome = outcome.and(self.count_silences(&context).await);
            }
            if let Err(error) = outcome {
                tracing::debug!(%error, "the list of members may be out of date");
            }
            drop(context);
            tokio::time::sleep(REFRESH_GAP_MIN).await;
        }
    }

    pub async fn refresh(&mut self, context: &Context) -> Result<()> {
        let rows = disk_rows(&*context.catalog).await?;
        self.adopt_policies(context, rows.len()).await?;
        self.adopt_disks(context, &rows);
        self.nodes = rows.into_iter().map(|(id, row)| (id, row.place.node)).collect();
        Ok(())
    }

    fn adopt_disks(&self, context: &Context, rows: &BTreeMap<DiskId, DiskRow>) {
        context.disks.retain_remote(|id| rows.contains_key(&id));
        for (&id, row) in rows {
            match context.disks.get(id) {
                Some(member) if member.row == *row => {}
                Some(member) if member.is_local() => context.disks.insert(member.disk.clone(), row.clone()),
                // A lone node's disk has no address until that node joins.
                _ if row.place.node.is_empty() => {}
                _ => {
                    let disk = LevelledDisk::around((self.reach)(id, &row.place.node), &context.catalog);
                    context.disks.insert_remote(disk, row.clone());
                }
            }
        }
    }

    async fn adopt_policies(&mut self, context: &Context, disks: usize) -> Result<()> {
        let catalog = &*context.catalog;
        let mut policies = policy::registered(catalog).await?;
        let copies = copies_for(disks);
        if self.default_copies.is_some_and(|given| given < copies) {
            policies = policy::register(catalog, &context.settings.policies, copies).await?;
            self.default_copies = Some(copies);
        }
        for (before, policy) in context.policies.all().iter().zip(&policies) {
            if policy.copies < before.copies {
                tracing::warn!(name = %policy.name, from = before.copies, to = policy.copies, "a storage policy's copies were lowered");
            }
        }
        context.policies.replace(policies);
        Ok(())
    }

    async fn count_silences(&mut self, context: &Context) -> Result<()> {
        let heartbeats = heartbeat::read_all(&*context.catalog).await?;
        let missed_by = |id: DiskId, node: &String| match heartbeats.get(node) {
            Some(beat) if self.heartbeats.get(node) != Some(beat) && beat.disks.contains(&id) => 0,
            _ => self.missed_beats.get(&id).map_or(0, |missed| missed.saturating_add(1)),
        };
        self.missed_beats = self.nodes.iter().map(|(&id, node)| (id, missed_by(id, node))).collect();
        self.heartbeats = heartbeats;

        let interval = heartbeat::interval(context);
        let silent = self.missed_beats.iter().filter(|(_, missed)| **missed >= BEATS_FORGIVEN);
        let silences: BTreeMap<_, Duration> = silent.map(|(&id, &missed)| (id, interval * missed)).collect();
        context.disks.note_silences(silences);
        Ok(())
    }
}
