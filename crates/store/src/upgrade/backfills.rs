//! The one-time work that follows a rise of the level, and who does it.

use std::time::Duration;

use apus_catalog::{Backfill, Catalog};

use crate::{Result, Store};

/// In the order in which they run. Each keeps its progress under `jm`, which snapshots leave out, so that
/// salvage does the work again.
const BACKFILLS: &[&dyn Backfill] =
    &[&apus_blobs::IndexVolumes, &apus_blobs::QueueOldChunks, &crate::multipart::CountOldParts];

const PAUSE: Duration = Duration::from_secs(1);

/// Those of the catalog's level that aren't done.
pub(super) async fn unfinished(catalog: &dyn Catalog) -> Result<Vec<&'static dyn Backfill>> {
    let mut unfinished = Vec::new();
    for &backfill in BACKFILLS {
        if backfill.level() <= catalog.level() && !backfill.is_done(catalog).await? {
            unfinished.push(backfill);
        }
    }
    Ok(unfinished)
}

/// Returns once every backfill of the catalog's level is done, by this process or another.
pub(crate) async fn backfill(catalog: &dyn Catalog) -> Result<()> {
    for backfill in unfinished(catalog).await? {
        while !backfill.resume(catalog).await? {
            tokio::time::sleep(PAUSE).await;
        }
    }
    Ok(())
}

impl Store {
    /// Every process runs this, so the work goes on whichever of them stops.
    pub(crate) async fn keep_backfilling(self) {
        let (mut done_at, mut was_failing) = (None, false);
        loop {
            // A catalog that went backwards may have lost the work.
            let state = Some((self.level(), self.catalog().rollback()));
            if done_at != state {
                let outcome = backfill(self.catalog()).await;
                match &outcome {
                    Ok(()) => done_at = state,
                    Err(error) if !was_failing => {
                        tracing::warn!(%error, "a backfill is held up, and will go on")
                    }
                    Err(_) => {}
                }
                was_failing = outcome.is_err();
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}
