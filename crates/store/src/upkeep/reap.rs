//! Emptying deleted accounts, and then freeing their names.

use apus_blobs::rows::Pages;
use apus_blobs::{Context, Lease, Leases, Share, StepOutcome, Throttle};
use apus_catalog::{Range, Row, Transaction};
use futures_util::future::join_all;

use super::expire::removal_delay;
use crate::read_only::ReadOnlyHolds;
use crate::rows::{self, keys};
use crate::{Account, AccountName, Container, Counter, Error, Object, ObjectName, Promotion, Result, Store};

pub(super) struct Reap<'a> {
    pub store: &'a Store,
    pub context: &'a Context,
    pub leases: &'a Leases,
    pub read_only: &'a ReadOnlyHolds,
}

impl Reap<'_> {
    pub async fn step(&self) -> Result<bool> {
        let (mut pages, mut tasks) =
            (Pages::new(self.context.catalog(), keys::reapings()), StepOutcome::default());
        while let Some(page) = pages.next().await? {
            for (_, name) in page {
                tasks.add(self.reap_account(&rows::decode(&name)?).await);
            }
        }
        tasks.0
    }

    async fn reap_account(&self, name: &AccountName) -> Result<bool> {
        let key = keys::account(name);
        let Some(stored) = rows::get_raw(self.context.catalog(), key.clone()).await? else {
            return Ok(false);
        };
        let Account { deleted, .. } = rows::decode(&stored)?;
        let now = self.store.0.clock.fresh_bounds().await?.earliest;
        if deleted.is_none_or(|deleted| now.since(deleted) < removal_delay(self.context))
            || self.read_only.scope().await?.covers(name)
        {
            return Ok(false);
        }
        let Some(mut lease) = self.leases.take(keys::job_lease("reap")).await? else { return Ok(false) };
        let prefix = keys::containers_prefix(name);
        let mut pages = Pages::new(self.context.catalog(), Range::prefix(&prefix));
        while let Some(page) = pages.next().await? {
            // Another reaper may have finished, and the name have a new owner, before this page was read.
            if rows::get_raw(self.context.catalog(), key.clone()).await?.as_ref() != Some(&stored) {
                return lease.end(Ok(false)).await;
            }
            for (key, stored) in page {
                let container = Container::of_row(key, stored)?;
                match self.reap_container(&container, &mut lease).await {
                    // A write that was under way has slipped in, or another reaper was faster.
                    Ok(()) | Err(Error::ContainerNotEmpty | Error::NoSuchContainer) => {}
                    Err(error) => return lease.end(Err(error)).await,
                }
            }
        }

        let mut transaction = Transaction::default();
        transaction.check(key.clone(), Some(stored));
        transaction.check_empty(Range::prefix(&prefix), key.clone());
        transaction.delete(key);
        transaction.delete(keys::reaping(name));
        for policy in self.context.policies.all() {
            transaction.clear(keys::account_usage(name, policy.id));
            transaction.clear(keys::account_parts(name, policy.id));
        }
        let reaped = self.context.commit(transaction).await?;
        self.context.count(Counter::ReapedAccounts, reaped.into());
        lease.end(Ok(reaped)).await
    }

    async fn reap_container(&self, container: &Container, lease: &mut Lease<'_>) -> Result<()> {
        let mut throttle = Throttle::new(&self.context.disks, Share::Half);
        lease.keep().await?;
        for prefix in [keys::objects_prefix(container.id), keys::versions_prefix(container.id)] {
            let mut pages = Pages::new(self.context.catalog(), Range::prefix(&prefix));
            while let Some(page) = pages.next().await? {
                lease.keep().await?;
                if self.read_only.scope().await?.covers(&container.account) {
                    return Err(Error::Unavailable("the account has become read-only".into()));
                }
                let removals: Vec<_> =
                    page.into_iter().map(|row| self.reap_row(container, prefix.len(), row)).collect();
                join_all(removals).await.into_iter().collect::<Result<()>>()?;
                throttle.rest().await;
            }
        }
        self.store.delete_container(container).await
    }

    async fn reap_row(&self, container: &Container, name_start: usize, (key, stored): Row) -> Result<()> {
        let name = ObjectName::new(keys::name_in(&key, name_start)?)?;
        let version = Object::of_row(key, stored)?.version_id();
        match self.store.delete_version(container, &name, version, Promotion::None).await {
            Ok(_) | Err(Error::NoSuchVersion) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
