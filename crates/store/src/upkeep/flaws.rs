//! Noting damaged copies in the catalog, where whichever process can mend them finds them.

use apus_volume::{CopyId, VolumeId};

use super::{Counter, Surveyed};
use crate::rows::{self, keys};
use crate::turns::{ATTEMPTS_MAX, contended};
use crate::{Result, Store};

impl Store {
    /// Says whether that was news. A copy that is no longer listed is passed over.
    pub(crate) async fn flag_copies(&self, volume: VolumeId, copies: &[CopyId]) -> Result<bool> {
        for _ in 0..ATTEMPTS_MAX {
            let Some(found) = Surveyed::read(self.catalog(), volume).await? else { return Ok(false) };
            let listed = found.row.copies.iter();
            let news: Vec<_> = listed
                .filter(|copy| copies.contains(&copy.id) && !found.flaw.copies.contains(&copy.id))
                .collect();
            if news.is_empty() {
                return Ok(false);
            }
            let mut flaw = found.flaw.clone();
            flaw.copies.extend(news.iter().map(|copy| copy.id));
            let mut transaction = found.guarded();
            transaction.put(keys::flaw(volume), rows::encode(&flaw));
            if self.commit(transaction).await? {
                for copy in news {
                    self.count(Counter::DamagedCopies, 1);
                    tracing::warn!(%volume, disk = %copy.disk, "a copy is damaged or missing, and awaits repair");
                }
                return Ok(true);
            }
        }
        Err(contended())
    }

    /// Flags the copies in which this process's reads have met damage.
    pub(super) async fn flag_suspects(&self) -> Result<bool> {
        self.0.volumes.retry_failed_reads().await;
        let suspects = self.0.volumes.suspects.lock().clone();
        let mut flagged = false;
        for name in suspects {
            flagged |= self.flag_copies(name.volume, &[name.copy]).await?;
            // The copy may only have moved.
            self.0.volumes.forget_location(name.volume);
            self.0.volumes.suspects.lock().remove(&name);
        }
        Ok(flagged)
    }
}
