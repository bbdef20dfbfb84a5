//! Listings of containers, objects and versions. Every page but the last is full, and expired
//! objects are left out.

mod query;
mod versions;
mod walk;

use apus_catalog::{Direction, Range};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};

pub use self::query::{Entry, Folders, Query};
pub use self::versions::ListedVersion;
pub use self::walk::Pages;
pub(crate) use self::walk::{Page, Walk, all};
use crate::keyring::{Keyring, Sealed};
use crate::model::ContainerId;
use crate::rows::keys;
use crate::{AccountName, Container, ContainerName, Object, Result, Store, Usage};

const LIGHT_PAGE_BYTES: usize = 256 << 10;

impl<T: Sealed> Sealed for Entry<T> {
    fn unseal(&mut self, keyring: &Keyring) -> Result<()> {
        self.item_mut().unseal(keyring)
    }
}

impl Sealed for ListedVersion {
    fn unseal(&mut self, keyring: &Keyring) -> Result<()> {
        self.object.unseal(keyring)
    }
}

impl Store {
    /// Only what is listed is opened, and not what a folder hides.
    pub(crate) fn opening<'a, T: Sealed + Send + 'a>(&'a self, pages: Pages<'a, T>) -> Pages<'a, T> {
        let open = move |mut entries: Vec<Entry<T>>| async move {
            self.keyring().open(&mut entries).await.map(|()| entries)
        };
        pages.and_then(open).boxed()
    }

    pub async fn list_objects(&self, container: &Container, query: &Query<'_>) -> Result<Vec<Entry<Object>>> {
        all(self.object_pages(container, query)).await
    }

    #[doc(hidden)]
    pub fn object_pages<'a>(&'a self, container: &Container, query: &'a Query<'a>) -> Pages<'a, Object> {
        let now = self.now();
        self.opening(Walk::new(keys::objects_prefix(container.id), query).pages(
            |range, direction, count| self.page(range, direction, count),
            move |key, stored| {
                Ok(Some(Object::of_row(key.clone(), stored)?).filter(|object| !object.is_expired(now)))
            },
        ))
    }

    pub async fn list_containers(
        &self,
        account: &AccountName,
        query: &Query<'_>,
    ) -> Result<Vec<Entry<(Container, Usage)>>> {
        all(self.container_pages(account, query)).await
    }

    #[doc(hidden)]
    pub fn container_pages<'a>(
        &'a self,
        account: &'a AccountName,
        query: &'a Query<'a>,
    ) -> Pages<'a, (Container, Usage)> {
        let prefix = keys::containers_prefix(account);
        let name_start = prefix.len();
        let decode = move |key: &Bytes, stored| {
            let (name, place) = (
                ContainerName::new(keys::name_in(key, name_start)?)?,
                (key.clone(), ContainerId::of_key(key)),
            );
            Ok(Some((Container::decode(account.clone(), name, place, stored)?, Usage::default())))
        };
        let pages = Walk::new(prefix, query)
            .pages(|range, direction, count| self.page(range, direction, count), decode);
        pages.and_then(|entries| self.with_usage(entries)).boxed()
    }

    async fn with_usage(
        &self,
        mut entries: Vec<Entry<(Container, Usage)>>,
    ) -> Result<Vec<Entry<(Container, Usage)>>> {
        let mut listed: Vec<_> = entries.iter_mut().filter_map(Entry::item_mut).collect();
        for (container, _) in &mut listed {
            self.keyring().open(container).await?;
        }
        let counters = Vec::from_iter(listed.iter().map(|(it, _)| it.counters()));
        for ((_, usage), (found, _)) in listed.iter_mut().zip(self.usages(counters.into_iter()).await?) {
            *usage = found;
        }
        Ok(entries)
    }

    pub(crate) async fn page(&self, range: Range, direction: Direction, count: usize) -> Result<Page<Bytes>> {
        let rows = self.catalog().scan(range.clone(), direction, count).await?;
        let rest = rows.last().filter(|_| rows.len() == count).map(|(last, _)| match direction {
            Direction::Forward => range.after(last),
            Direction::Backward => range.before(last.clone()),
        });
        let is_light =
            rows.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() <= LIGHT_PAGE_BYTES;
        Ok(Page { rows, rest, is_light })
    }
}
