//! Reading every copy on this process's disks at a set rate, so that rot is found while it can be mended.

use std::sync::Arc;
use std::time::Duration;

use apus_catalog::Transaction;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep_until};

use super::throttle::{Share, Throttle};
use super::{Counter, Survey, Surveyed, Tasks};
use crate::rows::{self, AuditRow, CopyRow, keys};
use crate::volumes::{Member, Scanner};
use crate::{Result, Store};

/// Between two passes over a disk, in intervals of upkeep.
const PAUSE_INTERVALS: u32 = 60;
/// A step reads about this much on each disk, and so keeps the disks roughly abreast.
const STEP_BYTES: u64 = 256 << 20;

impl Store {
    pub(super) async fn audit(&self) -> Result<bool> {
        let members = self.context().disks.all().into_iter();
        let audited = |member: &Arc<Member>| member.is_local() && !member.is_failing();
        let steps: Vec<_> = members.filter(audited).map(|member| self.audit_disk(member)).collect();
        Tasks::from_iter(join_all(steps).await).0
    }

    async fn audit_disk(&self, member: Arc<Member>) -> Result<bool> {
        let (disk, settings) = (member.disk.id(), &self.context().settings);
        let range = match rows::get(self.catalog(), keys::audit(disk)).await? {
            _ if settings.audit_bytes_per_second == 0 => return Ok(false),
            Some(AuditRow::Finished(then))
                if self.now().since_epoch().abs_diff(then.since_epoch())
                    < settings.upkeep_interval * PAUSE_INTERVALS =>
            {
                return Ok(false);
            }
            Some(AuditRow::After(volume)) => keys::volumes().after(&keys::volume(volume)),
            Some(AuditRow::Finished(_)) | None => keys::volumes(),
        };
        let (mut survey, mut read_bytes) = (Survey::within(self.catalog(), range), 0);
        while let Some(volume) = survey.next().await? {
            let listed = volume.row.copies.iter().find(|copy| copy.disk == disk);
            let Some(&copy) =
                listed.filter(|copy| !volume.is_empty && !volume.flaw.copies.contains(&copy.id))
            else {
                continue;
            };
            self.audit_copy(&member, &volume, copy, settings.audit_bytes_per_second).await?;
            self.note_audit(&member, AuditRow::After(volume.id)).await?;
            read_bytes += volume.length;
            if read_bytes >= STEP_BYTES {
                return Ok(true);
            }
        }
        self.note_audit(&member, AuditRow::Finished(self.now())).await?;
        self.count(Counter::AuditPasses, 1);
        Ok(read_bytes > 0)
    }

    /// Whether the copy is sound. What lies within the committed length never changes, so its volume
    /// may be open. A rate of zero sets no limit.
    pub(super) async fn audit_copy(
        &self,
        member: &Member,
        volume: &Surveyed,
        copy: CopyRow,
        bytes_per_second: u64,
    ) -> Result<bool> {
        let settings = &self.context().settings;
        let source = (member.disk.clone(), copy.name(volume.id));
        let mut scanner = Scanner::new(volume.id, vec![source], volume.length, settings.disk_timeout);
        let (mut throttle, mut began) = (Throttle::new(self, Share::Eighth), Instant::now());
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
            self.count(Counter::AuditedBytes, bytes);
            throttle.rest().await;
            if let Some(micros) = (bytes * 1_000_000).checked_div(bytes_per_second) {
                sleep_until(began + Duration::from_micros(micros)).await;
            }
            (throttle, began) = (Throttle::new(self, Share::Eighth), Instant::now());
        }
        self.flag_copies(volume.id, &[copy.id]).await.map(|_| false)
    }

    async fn note_audit(&self, member: &Member, row: AuditRow) -> Result<()> {
        let mut transaction = Transaction::freeing_space();
        transaction.put(keys::audit(member.disk.id()), rows::encode(&row));
        self.commit(transaction).await.map(drop)
    }
}
