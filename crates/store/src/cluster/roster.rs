//! Keeps a process's disks and policies in step with the catalog.

use std::collections::BTreeMap;
use std::sync::Weak;
use std::time::Duration;

use apus_catalog::{Catalog, Direction, Range, Row};
use apus_volume::DiskId;

use super::heartbeat::{self, Heartbeat};
use super::{Reach, copies_for};
use crate::rows::{self, DiskRow, keys};
use crate::store::Context;
use crate::{Result, policy};

const PAGE_ROWS: usize = 4096;
/// A node's beats and another's reading of them drift past each other, so a few may seem to be missed.
const BEATS_FORGIVEN: u32 = 3;

pub(super) struct Roster {
    reach: Reach,
    /// What this process gave the policies that name no number of copies, if it sets policies.
    default_copies: Option<u8>,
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

impl Roster {
    pub fn new(reach: Reach, default_copies: Option<u8>) -> Self {
        Self { reach, default_copies, heartbeats: BTreeMap::new(), missed_beats: BTreeMap::new() }
    }

    pub async fn follow(mut self, context: Weak<Context>) {
        loop {
            let Some(interval) = context.upgrade().map(|context| heartbeat::interval(&context)) else {
                return;
            };
            tokio::time::sleep(interval).await;
            let Some(context) = context.upgrade() else { return };
            if let Err(error) = self.refresh(&context).await {
                tracing::debug!(%error, "the list of members may be out of date");
            }
        }
    }

    pub async fn refresh(&mut self, context: &Context) -> Result<()> {
        let catalog = &*context.catalog;
        let rows = disk_rows(catalog).await?;
        self.adopt_policies(context, rows.len()).await?;
        self.adopt_disks(context, &rows);
        let heartbeats = heartbeat::read_all(catalog).await?;
        self.count_silences(context, &rows, heartbeats);
        Ok(())
    }

    fn adopt_disks(&self, context: &Context, rows: &BTreeMap<DiskId, DiskRow>) {
        context.disks.retain(|id| rows.contains_key(&id));
        for (&id, row) in rows {
            match context.disks.get(id) {
                Some(member) if member.row == *row => {}
                Some(member) if member.is_local() => context.disks.insert(member.disk.clone(), row.clone()),
                // A lone node's disk has no address until that node joins.
                _ if row.place.node.is_empty() => {}
                _ => context.disks.insert_remote((self.reach)(id, &row.place.node), row.clone()),
            }
        }
    }

    async fn adopt_policies(&mut self, context: &Context, disks: usize) -> Result<()> {
        let catalog = &*context.catalog;
        let mut policies = policy::registered(catalog).await?;
        let copies = copies_for(disks, &policies);
        if self.default_copies.is_some_and(|given| given < copies) {
            policies = policy::register(catalog, &context.settings.policies, copies).await?;
            self.default_copies = Some(copies);
        }
        context.policies.replace(policies);
        Ok(())
    }

    fn count_silences(
        &mut self,
        context: &Context,
        rows: &BTreeMap<DiskId, DiskRow>,
        heartbeats: BTreeMap<String, Heartbeat>,
    ) {
        let missed_by = |id: DiskId, node: &String| match heartbeats.get(node) {
            Some(beat) if self.heartbeats.get(node) != Some(beat) && beat.disks.contains(&id) => 0,
            _ => self.missed_beats.get(&id).map_or(0, |missed| missed.saturating_add(1)),
        };
        self.missed_beats = rows.iter().map(|(&id, row)| (id, missed_by(id, &row.place.node))).collect();
        self.heartbeats = heartbeats;

        let interval = heartbeat::interval(context);
        let silent = self.missed_beats.iter().filter(|(_, missed)| **missed >= BEATS_FORGIVEN);
        let silences: BTreeMap<_, Duration> = silent.map(|(&id, &missed)| (id, interval * missed)).collect();
        context.disks.note_silences(silences);
    }
}
