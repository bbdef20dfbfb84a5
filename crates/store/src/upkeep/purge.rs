//! Ridding the data disks of garbage from before encryption, once no object is left in clear.
//!
//! No record says whether it is encrypted, and compaction mixes old ones with new. So once the last of them has been
//! freed, every volume that exists then is rewritten.

use apus_blobs::rows::{ContentRow, ContentState, Pages};
use apus_blobs::{VolumeScan, VolumeSummary};
use apus_catalog::{Direction, Range, Transaction};
use apus_volume::VolumeId;
use bytes::Bytes;

use crate::keyring::Keyring;
use crate::rows::{self, ClearRow, Leftovers, Stage, keys};
use crate::{Object, Result, Store, Timestamp};

pub(super) struct Purge<'a> {
    pub store: &'a Store,
}

impl Purge<'_> {
    /// Replaces the snapshots, which hold the catalog as it was.
    pub async fn begin(&self, row: &mut ClearRow) -> Result<()> {
        let (store, mut pages) = (self.store, Pages::new(self.store.catalog(), keys::amendments()));
        while let Some(page) = pages.next().await? {
            let mut transaction = Transaction::freeing_space();
            for (key, stored) in page {
                if rows::decode::<Object>(&stored)?.seal.is_none_or(|seal| Keyring::is_public(&seal.envelope))
                {
                    transaction.check(key.clone(), Some(stored));
                    transaction.delete(key);
                }
            }
            if !transaction.writes.is_empty() && !store.commit(transaction).await? {
                return Ok(());
            }
        }
        if rows::get_raw(store.catalog(), keys::snapshot())
            .await?
            .or(rows::get_raw(store.catalog(), keys::control()).await?)
            .is_some()
        {
            store.snapshot().await?;
        }
        row.stage = Stage::Settling(store.now());
        row.left = self.volumes_until(store.now()).await?;
        Ok(())
    }

    /// Goes on to the volumes once nothing that was given up until `since` is still held. Says whether it did.
    pub async fn await_sweeper(&self, row: &mut ClearRow, since: Timestamp) -> Result<bool> {
        let of_content: fn(&[u8]) -> Result<Timestamp> =
            |stored| Ok(rows::decode::<ContentRow>(stored)?.touched);
        // In the order in which bytes pass from one to the next.
        let held: [(Range, _); 3] = [
            (
                keys::all_leftovers(),
                (|stored| Ok(rows::decode::<Leftovers>(stored)?.since)) as fn(&[u8]) -> _,
            ),
            (apus_blobs::rows::keys::contents(ContentState::Pending), of_content),
            (apus_blobs::rows::keys::contents(ContentState::Dead), of_content),
        ];
        for (range, time_of) in held {
            let mut pages = Pages::new(self.store.catalog(), range);
            while let Some(page) = pages.next().await? {
                for (_, stored) in page {
                    if time_of(&stored)? <= since {
                        return Ok(false);
                    }
                }
            }
        }
        // Or compaction would fill a volume that is itself to be rewritten.
        let before = self.store.now();
        self.store.0.blobs.volumes.close_all().await?;
        (row.stage, row.left) = (Stage::Purging(before), self.volumes_until(before).await?);
        Ok(true)
    }

    /// Rewrites the next volume that was made until `before`. Says whether to go on at once, and whether all are gone.
    pub async fn rewrite_volumes(&self, row: &mut ClearRow, before: Timestamp) -> Result<(bool, bool)> {
        let catalog = self.store.catalog();
        let rest = apus_blobs::rows::keys::volumes().after(&row.after);
        let page = catalog.scan(rest, Direction::Forward, Pages::ROWS).await?;
        if page.is_empty() {
            // An empty volume still has its garbage until it is deleted.
            (row.after, row.left) = (Bytes::new(), self.volumes_until(before).await?);
            return Ok((false, row.left[0] == 0));
        }
        for (key, _) in page {
            let volume = VolumeSummary::read(catalog, VolumeId(keys::last_id(&key)?)).await?;
            row.after = key;
            if let Some(volume) =
                volume.filter(|it| it.row.created <= before && (it.is_open() || !it.is_empty))
            {
                match self.store.0.blobs.upkeep.compact.rewrite(&volume).await {
                    Ok(true) => row.left[1] = row.left[1].saturating_sub(volume.length),
                    Ok(false) => {}
                    Err(error) => {
                        tracing::warn!(%error, volume = %volume.id, "a volume that may hold clear data stays for now")
                    }
                }
                break;
            }
        }
        Ok((true, false))
    }

    /// How many there are, and their length.
    async fn volumes_until(&self, time: Timestamp) -> Result<[u64; 2]> {
        let (mut scan, mut sum) = (VolumeScan::new(self.store.catalog()), [0, 0]);
        while let Some(volume) = scan.next().await? {
            if volume.row.created <= time {
                sum = [sum[0] + 1, sum[1] + volume.length];
            }
        }
        Ok(sum)
    }
}
