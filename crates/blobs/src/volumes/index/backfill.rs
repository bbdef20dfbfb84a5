use apus_catalog::{Backfill, Catalog, Direction, Filled, Level, ROUTINE_KEYS_MAX, Transaction};
use async_trait::async_trait;
use bytes::Bytes;

use super::commit::reindex;
use super::entry::Standards;
use crate::Result;
use crate::rows::{index_keys, keys};
use crate::volumes::summary::VolumeSummary;

/// About as many as one routine commit can index.
const VOLUMES_PER_PAGE: usize = 48;

/// Indexes the volumes that were made at level 1, or by salvage.
pub struct IndexVolumes;

#[async_trait]
impl Backfill for IndexVolumes {
    fn name(&self) -> &'static str {
        "indexing the volumes"
    }

    fn level(&self) -> Level {
        Level::TWO
    }

    fn progress_key(&self) -> Bytes {
        index_keys::backfill()
    }

    async fn page(&self, catalog: &dyn Catalog, cursor: Bytes) -> apus_catalog::Result<Filled> {
        index_after(catalog, cursor)
            .await
            .map_err(|error| apus_catalog::Error::Unavailable(error.to_string()))
    }
}

async fn index_after(catalog: &dyn Catalog, mut cursor: Bytes) -> Result<Filled> {
    let rows = catalog.scan(keys::volumes().after(&cursor), Direction::Forward, VOLUMES_PER_PAGE).await?;
    let (mut is_last, standards) = (rows.len() < VOLUMES_PER_PAGE, Standards::read(catalog).await?);
    let mut transaction = Transaction::freeing_space();
    for volume in VolumeSummary::of_rows(catalog, rows).await? {
        let mut wider = transaction.clone();
        wider.join(reindex(&volume, &standards).unwrap_or_default());
        // The progress row takes one more.
        if wider.count_keys() >= ROUTINE_KEYS_MAX {
            is_last = false;
            break;
        }
        (transaction, cursor) = (wider, keys::volume(volume.id));
    }
    Ok(Filled { transaction, next: (!is_last).then_some(cursor) })
}
