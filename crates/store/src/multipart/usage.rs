//! Counting the parts of unfinished uploads, from feature level 2 on.
//!
//! Each upload has a counter, so that its end can take just that much from its container's and its account's. Every
//! change to an upload's counter also rewrites its row, so a transaction that checks the row has read the right sum.

use apus_blobs::rows::{ContentId, PutRow, Row};
use apus_catalog::{Backfill, Catalog, Direction, Filled, Level, Range, Transaction};
use async_trait::async_trait;
use bytes::Bytes;

use crate::model::ContainerId;
use crate::rows::{self, PartsCursor, keys};
use crate::{Container, PARTS_MAX, Part, Result, Store, Upload};

const CONTAINERS_PER_PAGE: usize = 100;

impl Store {
    /// Has `transaction`, which rewrites the upload's row, count that its parts grow by `bytes`.
    pub(super) fn count_part(
        &self,
        upload: &Upload,
        bytes: i64,
        transaction: &mut Transaction,
    ) -> Result<()> {
        match self.level() {
            Level::ONE => transaction.assume_level(Level::ONE),
            _ => add(upload, upload.container()?, bytes, transaction),
        }
        Ok(())
    }

    /// The steps that remove an upload's row and stop counting its parts, if the row is still as it was read.
    pub(crate) async fn ending(&self, upload: &Upload) -> Result<Transaction> {
        let mut transaction = Transaction::default();
        transaction.check(upload.key.clone(), Some(upload.stored.clone()));
        transaction.delete(upload.key.clone());
        if self.level() == Level::ONE {
            transaction.assume_level(Level::ONE);
        } else {
            add(upload, upload.container()?, -counted(self.catalog(), upload).await?, &mut transaction);
            transaction.clear(keys::upload_usage(upload.id));
        }
        Ok(transaction)
    }
}

fn add(upload: &Upload, container: &Container, bytes: i64, transaction: &mut Transaction) {
    transaction.need_level(Level::TWO);
    let account = keys::account_parts(&container.account, container.first_policy());
    for counter in [keys::upload_usage(upload.id), keys::container_parts(container.id), account] {
        transaction.add(counter, [0, bytes, 0]);
    }
}

async fn counted(catalog: &dyn Catalog, upload: &Upload) -> Result<i64> {
    Ok(catalog.counters(&[keys::upload_usage(upload.id)]).await?.pop().unwrap_or_default()[1])
}

/// Counts the parts that were uploaded at level 1.
pub(crate) struct CountOldParts;

#[async_trait]
impl Backfill for CountOldParts {
    fn name(&self) -> &'static str {
        "counting the parts of unfinished uploads"
    }

    fn level(&self) -> Level {
        Level::TWO
    }

    fn progress_key(&self) -> Bytes {
        Bytes::from_static(b"jmparts")
    }

    async fn page(&self, catalog: &dyn Catalog, cursor: Bytes) -> apus_catalog::Result<Filled> {
        next_upload(catalog, &cursor)
            .await
            .map_err(|error| apus_catalog::Error::Unavailable(error.to_string()))
    }
}

async fn next_upload(catalog: &dyn Catalog, cursor: &[u8]) -> Result<Filled> {
    let PartsCursor { container_key: first, upload_key: last_upload } =
        if cursor.is_empty() { PartsCursor::default() } else { rows::decode(cursor)? };
    let containers = catalog
        .scan(keys::containers().from(first.clone()), Direction::Forward, CONTAINERS_PER_PAGE + 1)
        .await?;
    let mut transaction = Transaction::default();
    for (key, stored) in containers.iter().take(CONTAINERS_PER_PAGE) {
        let id = ContainerId::of_key(key);
        let uploads = Range::prefix(&keys::uploads_prefix(id));
        let uploads = if *key == first { uploads.after(&last_upload) } else { uploads };
        let Some((upload_key, upload_row)) = catalog.scan(uploads, Direction::Forward, 1).await?.pop() else {
            continue;
        };
        let (account, name) = keys::container_names(key)?;
        let container = Container::decode(account, name, (key.clone(), id), stored.clone())?;
        let upload: Upload = rows::decode(&upload_row)?;
        let parts = catalog.scan(keys::parts_of(upload.id), Direction::Forward, PARTS_MAX.into()).await?;
        let sizes = parts.iter().map(|(_, stored)| Ok(rows::decode::<Part>(stored)?.size as i64));
        let uncounted = sizes.sum::<Result<i64>>()? - counted(catalog, &upload).await?;
        transaction.check(upload_key.clone(), Some(upload_row));
        if uncounted != 0 {
            add(&upload, &container, uncounted, &mut transaction);
            transaction
                .put_row(upload_key.clone(), &Upload { last_part: Some(ContentId(upload.id.0)), ..upload });
        }
        return Ok(Filled { transaction, next: Some(cursor_at(key, upload_key)) });
    }
    let next = containers.get(CONTAINERS_PER_PAGE).map(|(key, _)| cursor_at(key, Bytes::new()));
    Ok(Filled { transaction, next })
}

fn cursor_at(container_key: &Bytes, upload_key: Bytes) -> Bytes {
    PartsCursor { container_key: container_key.clone(), upload_key }.encode().into_bytes()
}
