//! Removing expired objects. They count as gone from their second on, whenever this gets to them.

use std::time::Duration;

use apus_blobs::rows::Pages;
use apus_blobs::{Context, Portion, Share, StepOutcome, Throttle};
use apus_catalog::Row;
use bytes::Bytes;
use futures_util::future::join_all;

use crate::model::ContainerId;
use crate::read_only::ReadOnlyHolds;
use crate::rows::{self, ExpiryRow, keys};
use crate::{Container, Counter, Result, Store};

/// How long an expired object can still be reached with `X-Open-Expired`, and a deleted account is
/// known as such.
pub(super) fn removal_delay(context: &Context) -> Duration {
    context.settings.grace / 3
}

pub(super) struct Expire<'a> {
    pub store: &'a Store,
    pub context: &'a Context,
    pub read_only: &'a ReadOnlyHolds,
}

impl Expire<'_> {
    pub async fn step(&self) -> Result<bool> {
        let now = self.store.0.clock.fresh_bounds().await?.earliest;
        let due_seconds = now.seconds().saturating_sub(removal_delay(self.context).as_secs());
        let mut pages = Pages::new(self.context.catalog(), keys::expiries_until(due_seconds));
        let (mut tasks, mut throttle) =
            (StepOutcome::default(), Throttle::new(&self.context.disks, Share::Half));
        while let Some(page) = self.next_own(&mut pages).await? {
            let read_only = self.read_only.scope().await?;
            if read_only.covers_all() || self.context.is_rolled_back() {
                break;
            }
            let mut due: Vec<_> =
                page.into_iter().map(|(key, entry)| (key, rows::decode::<ExpiryRow>(&entry))).collect();
            due.retain(|(_, entry)| !entry.as_ref().is_ok_and(|entry| read_only.covers(&entry.account)));
            let removals: Vec<_> =
                due.into_iter().map(|(key, entry)| self.expire_entry(key, entry)).collect();
            tasks.add(StepOutcome::from_iter(join_all(removals).await).0);
            throttle.rest().await;
        }
        tasks.0
    }

    /// About a page of the entries that are this node's to remove.
    async fn next_own(&self, pages: &mut Pages<'_>) -> Result<Option<Vec<Row>>> {
        let (portion, mut own) = (Portion::of(self.context), Vec::new());
        while own.len() < Pages::ROWS
            && let Some(page) = pages.next().await?
        {
            own.extend(page.into_iter().filter(|(key, _)| portion.has(key)));
        }
        Ok(Some(own).filter(|own| !own.is_empty()))
    }

    async fn expire_entry(&self, key: Bytes, entry: Result<ExpiryRow>) -> Result<bool> {
        let ExpiryRow { account, container, name, created } = entry?;
        let container_key = keys::container(&account, &container);
        let Some(stored) = rows::get_raw(self.context.catalog(), container_key.clone()).await? else {
            return Ok(false);
        };
        let id = ContainerId::of_key(&container_key);
        let container = Container::decode(account, container, (container_key, id), stored)?;
        self.store.remove_expired(&container, &name, created).await?;
        let is_gone = rows::get_raw(self.context.catalog(), key).await?.is_none();
        self.context.count(Counter::ExpiredObjects, is_gone.into());
        Ok(is_gone)
    }
}
