//! Emptying deleted accounts, and then freeing their names.

use apus_catalog::{Range, Row, Transaction};
use futures_util::future::join_all;

use super::lease::Lease;
use super::throttle::{Share, Throttle};
use super::{Counter, Tasks};
use crate::listing::name_in;
use crate::model::ContainerId;
use crate::rows::{self, Pages, keys};
use crate::{
    Account, AccountName, Container, ContainerName, Error, Object, ObjectName, Promotion, Result, Store,
};

impl Store {
    pub(super) async fn reap(&self) -> Result<bool> {
        let (mut pages, mut tasks) = (Pages::new(self.catalog(), keys::reapings()), Tasks::new());
        while let Some(page) = pages.next().await? {
            for (_, name) in page {
                tasks.add(self.reap_account(&rows::decode(&name)?).await);
            }
        }
        tasks.0
    }

    async fn reap_account(&self, name: &AccountName) -> Result<bool> {
        let key = keys::account(name);
        let Some(stored) = rows::get_raw(self.catalog(), key.clone()).await? else { return Ok(false) };
        let Account { deleted, .. } = rows::decode(&stored)?;
        if deleted.is_none_or(|deleted| self.now().since(deleted) < self.afterlife())
            || self.frozen().await?.covers(name)
        {
            return Ok(false);
        }
        let Some(mut lease) = Lease::take(self, keys::job_lease("reap")).await? else { return Ok(false) };
        let prefix = keys::containers_prefix(name);
        let mut pages = Pages::new(self.catalog(), Range::prefix(&prefix));
        while let Some(page) = pages.next().await? {
            // Another reaper may have finished, and the name have a new owner, before this page was read.
            if rows::get_raw(self.catalog(), key.clone()).await?.as_ref() != Some(&stored) {
                return lease.end(Ok(false)).await;
            }
            for (key, stored) in page {
                let (container, id) =
                    (ContainerName::new(name_in(&key, prefix.len())?)?, ContainerId::of_key(&key));
                let container = Container::decode(name.clone(), container, (key, id), stored)?;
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
        for policy in self.policies() {
            transaction.clear(keys::account_usage(name, policy.id));
        }
        let reaped = self.commit(transaction).await?;
        self.count(Counter::ReapedAccounts, reaped.into());
        lease.end(Ok(reaped)).await
    }

    async fn reap_container(&self, container: &Container, lease: &mut Lease<'_>) -> Result<()> {
        let mut throttle = Throttle::new(self, Share::Half);
        lease.keep().await?;
        for prefix in [keys::objects_prefix(container.id), keys::versions_prefix(container.id)] {
            let mut pages = Pages::new(self.catalog(), Range::prefix(&prefix));
            while let Some(page) = pages.next().await? {
                lease.keep().await?;
                if self.frozen().await?.covers(&container.account) {
                    return Err(Error::Unavailable("the account has become read-only".into()));
                }
                let removals: Vec<_> =
                    page.into_iter().map(|row| self.reap_row(container, prefix.len(), row)).collect();
                join_all(removals).await.into_iter().collect::<Result<()>>()?;
                throttle.rest().await;
            }
        }
        self.delete_container(container).await
    }

    async fn reap_row(&self, container: &Container, name_start: usize, (key, stored): Row) -> Result<()> {
        let name = ObjectName::new(name_in(&key, name_start)?)?;
        let version = Object::decode(key, stored)?.version_id();
        match self.delete_version(container, &name, version, Promotion::None).await {
            Ok(_) | Err(Error::NoSuchVersion) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
