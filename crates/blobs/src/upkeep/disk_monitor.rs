//! Finding out what state each disk is in.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use apus_volume::DiskId;
use futures_util::future::join_all;
use parking_lot::Mutex;

use super::DiskState;
use super::brakes::Pace;
use super::disk_states::{Brake, DiskHealth, DiskStates, probe};
use crate::rows::{self, Departure, DiskRow, Pages, keys};
use crate::{Context, Result, Timestamp};

pub(super) struct DiskMonitor {
    context: Arc<Context>,
    /// Since when each disk of this process has failed, or been missing.
    away_since: Mutex<BTreeMap<DiskId, Timestamp>>,
    /// At the rate that the catalog had when the disks were last observed.
    pub pace: Pace,
}

impl DiskMonitor {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, away_since: Mutex::default(), pace: Pace::default() }
    }

    pub async fn observe(&self) -> Result<DiskStates> {
        let departures = rows::departures(self.context.catalog()).await?;
        let mut disks = BTreeMap::new();
        for (key, stored) in Pages::new(self.context.catalog(), keys::disks()).all().await? {
            disks.insert(DiskId(keys::last_id(&key)?), rows::decode(&stored)?);
        }
        let (cut_off, mut probes) = (self.cut_off(&disks).await?, Vec::new());
        for (id, row) in disks {
            probes.push(self.health_of(id, row, departures.get(&id).copied(), cut_off.contains(&id)));
        }
        let mut states = DiskStates(join_all(probes).await.into_iter().collect());
        states.set_brakes(&self.context, &self.pace).await?;
        Ok(states)
    }

    async fn health_of(
        &self,
        id: DiskId,
        row: DiskRow,
        departure: Option<Departure>,
        is_cut_off: bool,
    ) -> (DiskId, DiskHealth) {
        let context = &self.context;
        let member = context.disks.get(id);
        let space = match member.as_ref().filter(|member| !member.is_failing()) {
            Some(member) => probe(context, member).await,
            None => None,
        };
        let away_for = match (&member, space) {
            // This process may be the one that is cut off, so it goes by the word of the disk's own node.
            (Some(member), _) if !member.is_local() => {
                Some(context.disks.silent_for(id)).filter(|silence| !silence.is_zero())
            }
            (_, Some(_)) => self.away_since.lock().remove(&id).and(None),
            (_, None) => {
                let now = self.context.now();
                Some(now.since(*self.away_since.lock().entry(id).or_insert(now)))
            }
        };
        let is_overdue = away_for.is_some_and(|away_for| away_for >= context.settings.repair_delay);
        let state = match away_for {
            _ if is_overdue || is_cut_off => DiskState::Lost,
            _ if space.is_some() => DiskState::Up,
            Some(_) if departure.is_some() => DiskState::Lost,
            _ => DiskState::Away,
        };
        let member = member.filter(|_| state == DiskState::Up);
        (
            id,
            DiskHealth {
                row,
                state,
                departure,
                member,
                last_resort: None,
                answers: space.is_some(),
                space: space.unwrap_or_default(),
                is_overdue,
                brake: Brake::Off,
            },
        )
    }

    /// The disks that most storage nodes can't reach.
    async fn cut_off(&self, disks: &BTreeMap<DiskId, DiskRow>) -> Result<BTreeSet<DiskId>> {
        let vouched = disks.iter().filter(|(id, _)| self.context.disks.silent_for(**id).is_zero());
        let living: BTreeSet<_> = vouched.map(|(_, row)| &row.place.node).collect();
        let mut votes = BTreeMap::<_, usize>::new();
        for (disk, _) in self.complaints().await?.into_iter().filter(|(_, node)| living.contains(node)) {
            *votes.entry(disk).or_default() += 1;
        }
        Ok(votes.into_iter().filter(|(_, votes)| 2 * votes > living.len()).map(|(disk, _)| disk).collect())
    }

    /// Each disk, with a node that can't reach it.
    pub async fn complaints(&self) -> Result<BTreeSet<(DiskId, String)>> {
        if self.context.is_lone() {
            return Ok(BTreeSet::new());
        }
        let rows = Pages::new(self.context.catalog(), keys::all_unreachable()).all().await?;
        rows.iter().map(|(key, _)| keys::unreachable_place(key)).collect()
    }
}
