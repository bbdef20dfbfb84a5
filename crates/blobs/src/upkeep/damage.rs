//! Finding damaged copies, and noting them in the catalog, where whichever process can mend them finds them.

use std::sync::Arc;
use std::time::Duration;

use apus_volume::{CopyId, VolumeId};
use tokio::time::{Instant, sleep_until};

use super::{Share, Throttle};
use crate::conflicts::ATTEMPTS_MAX;
use crate::rows::{CopyRow, PutRow, Shard, keys};
use crate::{Context, Counter, Member, Result, Scanner, VolumeSummary, contended};

pub struct DamageReports {
    pub(super) context: Arc<Context>,
}

impl DamageReports {
    /// Says whether that was news. A copy that is no longer listed is passed over.
    pub async fn flag(&self, volume: VolumeId, copies: &[CopyId]) -> Result<bool> {
        for _ in 0..ATTEMPTS_MAX {
            let Some(found) = VolumeSummary::read(self.context.catalog(), volume).await? else {
                return Ok(false);
            };
            let listed = found.row.files();
            let news: Vec<_> = listed
                .filter(|copy| copies.contains(&copy.id) && !found.damage.copies.contains(&copy.id))
                .collect();
            if news.is_empty() {
                return Ok(false);
            }
            let mut damage = found.damage.clone();
            damage.copies.extend(news.iter().map(|copy| copy.id));
            let mut transaction = found.guarded();
            transaction.put_row(keys::damage(volume), &damage);
            if self.context.commit(transaction).await? {
                for copy in news {
                    self.context.count(Counter::DamagedCopies, 1);
                    tracing::warn!(%volume, disk = %copy.disk, "a copy is damaged or missing, and awaits repair");
                }
                return Ok(true);
            }
        }
        Err(contended())
    }

    /// Whether the copy is sound. What lies within the committed length never changes, so its volume
    /// may be open. A rate of zero sets no limit.
    pub(super) async fn verify_copy(
        &self,
        member: &Member,
        volume: &VolumeSummary,
        copy: CopyRow,
        bytes_per_second: u64,
    ) -> Result<bool> {
        if let Some((layout, index)) = volume.layout().zip(volume.row.index_of(copy)) {
            return self.verify_shard(member, layout, Shard { index, file: copy }, bytes_per_second).await;
        }
        let settings = &self.context.settings;
        let source = (member.disk.clone(), copy.name(volume.id));
        let mut scanner =
            Scanner::new(volume.id, vec![source], volume.length, settings.disk_timeout).past_cache();
        let (mut throttle, mut began) = (Throttle::new(&self.context.disks, Share::Eighth), Instant::now());
        loop {
            let stretch = match scanner.next().await {
                Ok(None) => return Ok(true),
                Ok(Some(stretch)) if stretch.is_whole() => stretch,
                Ok(Some(_)) => break,
                // A disk that still answers, but not for this copy, mustn't hold the pass up for ever.
                Err(_)
                    if scanner.failure().is_some()
                        && member.watch(settings.disk_timeout, member.disk.space()).await.is_ok() =>
                {
                    break;
                }
                Err(error) => return Err(error),
            };
            let bytes = stretch.bytes.len() as u64;
            self.context.count(Counter::AuditedBytes, bytes);
            throttle.rest().await;
            if let Some(micros) = (bytes * 1_000_000).checked_div(bytes_per_second) {
                sleep_until(began + Duration::from_micros(micros)).await;
            }
            (throttle, began) = (Throttle::new(&self.context.disks, Share::Eighth), Instant::now());
        }
        self.flag(volume.id, &[copy.id]).await.map(|_| false)
    }
}
