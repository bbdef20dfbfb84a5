//! Removing expired objects. They count as gone from their second on, whenever this gets to them.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;

use super::lease::Lease;
use super::throttle::{Share, Throttle};
use super::{Counter, Tasks};
use crate::model::ContainerId;
use crate::rows::{self, Pages, keys};
use crate::{AccountName, Container, ContainerName, ObjectName, Result, Store, Timestamp};

/// The names of an object that expires, and when it was created.
type Entry = (AccountName, ContainerName, ObjectName, Timestamp);

impl Store {
    /// How long an expired object can still be reached with `X-Open-Expired`, and a deleted account is
    /// known as such.
    pub(super) fn afterlife(&self) -> Duration {
        self.context().settings.grace / 3
    }

    pub(super) async fn expire(&self) -> Result<bool> {
        let due_seconds = self.now().seconds().saturating_sub(self.afterlife().as_secs());
        let mut pages = Pages::new(self.catalog(), keys::expiries_until(due_seconds));
        let (mut tasks, mut throttle) = (Tasks::new(), Throttle::new(self, Share::Half));
        let mut lease = None;
        while let Some(page) = pages.next().await? {
            let frozen = self.frozen().await?;
            if frozen.covers_all() {
                break;
            }
            let mut due: Vec<_> =
                page.into_iter().map(|(key, entry)| (key, rows::decode::<Entry>(&entry))).collect();
            due.retain(|(_, entry)| !entry.as_ref().is_ok_and(|(account, ..)| frozen.covers(account)));
            if due.is_empty() {
                continue;
            }
            if lease.is_none() {
                lease = Lease::take(self, keys::job_lease("expire")).await?;
            }
            let Some(lease) = &mut lease else { return Ok(false) };
            lease.keep().await?;
            let removals: Vec<_> =
                due.into_iter().map(|(key, entry)| self.expire_entry(key, entry)).collect();
            tasks.add(Tasks::from_iter(join_all(removals).await).0);
            throttle.rest().await;
        }
        match lease {
            Some(lease) => lease.end(tasks.0).await,
            None => Ok(false),
        }
    }

    async fn expire_entry(&self, key: Bytes, entry: Result<Entry>) -> Result<bool> {
        let (account, container, name, created) = entry?;
        let container_key = keys::container(&account, &container);
        let Some(stored) = rows::get_raw(self.catalog(), container_key.clone()).await? else {
            return Ok(false);
        };
        let id = ContainerId::of_key(&container_key);
        let container = Container::decode(account, container, (container_key, id), stored)?;
        self.remove_expired(&container, &name, created).await?;
        let is_gone = rows::get_raw(self.catalog(), key).await?.is_none();
        self.count(Counter::ExpiredObjects, is_gone.into());
        Ok(is_gone)
    }
}
