//! Listings of containers, objects and versions. Every page but the last is full, and expired
//! objects are left out.

mod query;
mod versions;
mod walk;

use apus_catalog::{Direction, Range};
use bytes::Bytes;

pub use self::query::{Entry, Folders, Query};
pub use self::versions::ListedVersion;
pub(crate) use self::walk::{Page, Walk, name_in};
use crate::model::ContainerId;
use crate::rows::keys;
use crate::{AccountName, Container, ContainerName, Object, Result, Store, Usage};

impl Store {
    pub async fn list_objects(&self, container: &Container, query: &Query<'_>) -> Result<Vec<Entry<Object>>> {
        let now = self.now();
        let mut walk = Walk::new(keys::objects_prefix(container.id), query);
        while let Some((range, direction, count)) = walk.next_scan() {
            let page = self.page(range, direction, count).await?;
            walk.take(page, |key, stored| {
                Ok(Some(Object::decode(key.clone(), stored)?).filter(|object| !object.is_expired(now)))
            })?;
        }
        Ok(walk.into_entries())
    }

    pub async fn list_containers(
        &self,
        account: &AccountName,
        query: &Query<'_>,
    ) -> Result<Vec<Entry<(Container, Usage)>>> {
        let prefix = keys::containers_prefix(account);
        let mut walk = Walk::new(prefix.clone(), query);
        while let Some((range, direction, count)) = walk.next_scan() {
            let page = self.page(range, direction, count).await?;
            walk.take(page, |key, stored| {
                let name = ContainerName::new(name_in(key, prefix.len())?)?;
                let container = Container::decode(
                    account.clone(),
                    name,
                    (key.clone(), ContainerId::of_key(key)),
                    stored,
                )?;
                Ok(Some((container, Usage::default())))
            })?;
        }

        let mut entries = walk.into_entries();
        let mut listed: Vec<_> = entries.iter_mut().filter_map(Entry::item_mut).collect();
        let counters: Vec<_> =
            listed.iter().map(|(container, _)| keys::container_usage(container.id)).collect();
        for ((_, usage), tally) in listed.iter_mut().zip(self.catalog().counters(&counters).await?) {
            *usage = tally.into();
        }
        Ok(entries)
    }

    pub(crate) async fn page(&self, range: Range, direction: Direction, count: usize) -> Result<Page<Bytes>> {
        let rows = self.catalog().scan(range.clone(), direction, count).await?;
        let rest = rows.last().filter(|_| rows.len() == count).map(|(last, _)| match direction {
            Direction::Forward => range.after(last),
            Direction::Backward => range.before(last.clone()),
        });
        Ok(Page { rows, rest })
    }
}
