//! The one pass over every volume, which one process makes for all.
//!
//! It follows a change of the disks or of a policy's copies, and queues the volumes that this concerns. It also
//! recurs, daily in a large store, to find what lost hints would have said.

use std::sync::Arc;

use apus_catalog::Transaction;
use apus_volume::VolumeId;
use futures_util::future::join_all;

use super::disk_states::DiskStates;
use super::recount::fold_counters;
use super::{DiskState, Lease, Leases};
use crate::rows::{self, CensusRow, Layout, Pages, Pass, PutRow, index_keys, keys};
use crate::volumes::index::{self, Standards, reindex};
use crate::{Context, Result, VolumeScan};

/// Between two passes, in intervals of upkeep, however few the volumes.
const PAUSE_INTERVALS_MIN: u32 = 12;
const PAGES_PER_STEP: usize = 16;

pub(super) struct Census {
    pub(super) context: Arc<Context>,
    pub(super) leases: Arc<Leases>,
}

impl Census {
    /// Says whether more is left to do.
    pub async fn step(&self, states: &DiskStates) -> Result<bool> {
        if !index::is_ready(self.context.catalog()).await? || self.due(states).await?.is_none() {
            return Ok(false);
        }
        let Some(mut lease) = self.leases.take(keys::job_lease("census")).await? else { return Ok(false) };
        let outcome = self.go_on(states, &mut lease).await;
        lease.end(outcome).await
    }

    /// What to measure by, where to go on, and whether another pass has to follow.
    async fn due(&self, states: &DiskStates) -> Result<Option<(Standards, Option<VolumeId>, bool)>> {
        let Standards { policies, layout: before } = Standards::read(self.context.catalog()).await?;
        let last: Option<CensusRow> = rows::get(self.context.catalog(), index_keys::census()).await?;
        let standards = Standards { policies, layout: layout_after(&before, states) };
        let has_changed = standards.layout != before
            || last.as_ref().is_none_or(|last| last.copies != copies_in(&standards));
        Ok(match last.map(|last| last.pass) {
            Some(Pass::UnderWay { after, is_outdated }) => {
                Some((standards, after, after.is_some() && (is_outdated || has_changed)))
            }
            Some(Pass::Finished { at, volumes }) if !has_changed => {
                let pause_min = self.context.settings.upkeep_interval * PAUSE_INTERVALS_MIN;
                let apart = self.context.now().since_epoch().abs_diff(at.since_epoch());
                (apart >= index::pause_between_passes(volumes).max(pause_min))
                    .then_some((standards, None, false))
            }
            _ => Some((standards, None, false)),
        })
    }

    async fn go_on(&self, states: &DiskStates, lease: &mut Lease<'_>) -> Result<bool> {
        let Some((standards, mut after, is_outdated)) = self.due(states).await? else { return Ok(false) };
        // Whoever changes a volume behind the pass measures it by the same layout.
        self.note(&standards, Pass::UnderWay { after, is_outdated }).await?;
        let catalog = self.context.catalog();
        let mut scan =
            after.map_or_else(|| VolumeScan::new(catalog), |last| VolumeScan::after(catalog, last));
        for _ in 0..PAGES_PER_STEP {
            lease.keep().await?;
            let (mut commits, mut closed, mut count) = (Vec::new(), Vec::new(), 0);
            while count < Pages::ROWS
                && let Some(volume) = scan.next().await?
            {
                commits.extend(reindex(&volume, &standards).map(|steps| self.context.commit(steps)));
                closed.extend((!volume.is_open()).then_some(volume.id));
                (after, count) = (Some(volume.id), count + 1);
            }
            // One that conflicts has just been indexed by another.
            join_all(commits).await.into_iter().try_for_each(|outcome| outcome.map(drop))?;
            fold_counters(&self.context, closed).await;
            if count < Pages::ROWS {
                let [volumes, ..] = index::total(catalog).await?.unwrap_or_default();
                let next = match is_outdated {
                    true => Pass::UnderWay { after: None, is_outdated: false },
                    false => Pass::Finished { at: self.context.now(), volumes },
                };
                return self.note(&standards, next).await.map(|()| is_outdated);
            }
        }
        self.note(&standards, Pass::UnderWay { after, is_outdated }).await.map(|()| true)
    }

    async fn note(&self, standards: &Standards, pass: Pass) -> Result<()> {
        let mut transaction = Transaction::freeing_space();
        transaction.put_row(index_keys::layout(), &standards.layout);
        transaction.put_row(index_keys::census(), &CensusRow { copies: copies_in(standards), pass });
        self.context.commit(transaction).await.map(drop)
    }
}

/// A disk that is away stays in or out, so that neither a restart nor one process's own view starts a pass.
fn layout_after(before: &Layout, states: &DiskStates) -> Layout {
    let serving = states.0.iter().filter(|(id, disk)| match disk.state {
        _ if disk.departure.is_some() => false,
        DiskState::Up => true,
        DiskState::Away => before.0.binary_search_by_key(*id, |(known, _)| *known).is_ok(),
        DiskState::Lost => false,
    });
    Layout(serving.map(|(&id, disk)| (id, disk.row.clone())).collect())
}

fn copies_in(standards: &Standards) -> Vec<u8> {
    standards.policies.iter().map(|policy| policy.copies).collect()
}
