//! Listings, written out page by page so that only their text stays in memory.

use apus_auth::rights::Operation;
use apus_store::{
    Container, Entry, ListedVersion, Object, ObjectName, Pages, Query, Upload, UploadId, Usage, VersionId,
};
use futures_util::{StreamExt, TryStreamExt};

use crate::error::Result;
use crate::memory::{self, Loan};
use crate::permit::Permit;
use crate::service::Service;

/// The text of a listing so far. Some formats show all the folders apart from the items.
#[derive(Default)]
pub struct Sheet {
    pub items: Vec<u8>,
    pub folders: Vec<u8>,
    /// How many entries are written.
    pub count: usize,
}

pub struct Listed<T> {
    pub sheet: Sheet,
    pub last: Option<Entry<T>>,
    /// Whether more entries follow.
    pub is_truncated: bool,
    _loan: Loan,
}

impl<T> Listed<T> {
    /// The last entry, if more follow it.
    pub fn marker(&self) -> Option<&Entry<T>> {
        self.last.as_ref().filter(|_| self.is_truncated)
    }
}

impl Service {
    pub async fn list_containers(
        &self,
        permit: &Permit,
        query: Query<'_>,
        is_shown: impl Fn(&Container) -> bool + Sync,
        write: impl Fn(&mut Sheet, &Entry<(Container, Usage)>),
    ) -> Result<Listed<(Container, Usage)>> {
        let account = &permit.require(&[Operation::ListContainers, Operation::ListBuckets])?.account;
        let all = Query { limit: usize::MAX, ..query };
        let filter = |mut page: Vec<Entry<(Container, Usage)>>| {
            page.retain(|entry| !matches!(entry, Entry::Item { item, .. } if !is_shown(&item.0)));
            page
        };
        fill(|| self.store().container_pages(account, &all).map_ok(filter).boxed(), query.limit, write).await
    }

    pub async fn list_objects(
        &self,
        permit: &Permit,
        query: Query<'_>,
        write: impl Fn(&mut Sheet, &Entry<Object>),
    ) -> Result<Listed<Object>> {
        let (container, peeking) =
            (permit.for_listing(Operation::ListObjects, query.prefix)?, one_more(query));
        fill(|| self.store().object_pages(container, &peeking), query.limit, write).await
    }

    pub async fn list_versions(
        &self,
        permit: &Permit,
        (query, marker): (Query<'_>, Option<VersionId>),
        write: impl Fn(&mut Sheet, &Entry<ListedVersion>),
    ) -> Result<Listed<ListedVersion>> {
        let (container, peeking) =
            (permit.for_listing(Operation::ListVersions, query.prefix)?, one_more(query));
        fill(|| self.store().version_pages(container, &peeking, marker), query.limit, write).await
    }

    /// The marker from which a listing goes on past the name's null version, wherever among its versions that lies.
    pub async fn past_null_version(&self, permit: &Permit, name: &ObjectName) -> Result<VersionId> {
        let container = permit.require(&[Operation::ListVersions])?.container()?;
        let null = self.store().version(container, name, VersionId::Null).await?;
        Ok(null.map_or(VersionId::Null, |null| null.version_id()))
    }

    pub async fn list_uploads(
        &self,
        permit: &Permit,
        (query, marker): (Query<'_>, Option<UploadId>),
        write: impl Fn(&mut Sheet, &Entry<Upload>),
    ) -> Result<Listed<Upload>> {
        let (container, peeking) =
            (permit.for_listing(Operation::ListUploads, query.prefix)?, one_more(query));
        fill(|| self.store().upload_pages(container, &peeking, marker), query.limit, write).await
    }
}

fn one_more(query: Query<'_>) -> Query<'_> {
    Query { limit: query.limit.saturating_add(1), ..query }
}

/// A listing that outgrows its loan starts again with a larger one, since it mustn't wait while it has a turn.
async fn fill<'a, T>(
    open: impl Fn() -> Pages<'a, T>,
    limit: usize,
    write: impl Fn(&mut Sheet, &Entry<T>),
) -> Result<Listed<T>> {
    let mut loan = Loan::default();
    loop {
        let turn = memory::turn_to_list().await;
        let (mut pages, mut sheet, mut last) = (open(), Sheet::default(), None);
        let needed_bytes = loop {
            let page = pages.try_next().await?;
            let has_ended = page.is_none();
            let mut entries = page.unwrap_or_default().into_iter();
            for entry in entries.by_ref().take(limit - sheet.count) {
                write(&mut sheet, &entry);
                (sheet.count, last) = (sheet.count + 1, Some(entry));
            }
            let (is_truncated, bytes) = (entries.len() > 0, sheet.items.len() + sheet.folders.len());
            if !loan.try_cover(bytes) {
                break bytes;
            }
            if has_ended || is_truncated {
                return Ok(Listed { sheet, last, is_truncated, _loan: loan });
            }
        };
        drop((turn, pages, sheet, last, std::mem::take(&mut loan)));
        loan.cover(needed_bytes.max((4 * needed_bytes).min(32 << 20)))
            .await
            .map_err(apus_store::Error::from)?;
    }
}
