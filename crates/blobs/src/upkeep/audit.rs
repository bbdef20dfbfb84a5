//! Reading every copy on this process's disks at a set rate, so that rot is found while it can be mended.

use std::sync::Arc;

use apus_catalog::Transaction;
use futures_util::future::join_all;

use super::StepOutcome;
use super::damage::DamageReports;
use crate::rows::{self, AuditRow, PutRow, keys};
use crate::volumes::index::{Selection, select};
use crate::{Context, Counter, Member, Result};

/// Between two passes over a disk, in intervals of upkeep.
const PAUSE_INTERVALS: u32 = 60;
/// A step reads about this much on each disk, and so keeps the disks roughly abreast.
const STEP_BYTES: u64 = 256 << 20;

pub struct Audit {
    pub(super) context: Arc<Context>,
    pub(super) damage: Arc<DamageReports>,
}

impl Audit {
    pub async fn step(&self) -> Result<bool> {
        let members = self.context.disks.all().into_iter();
        let audited = |member: &Arc<Member>| member.is_local() && !member.is_failing();
        let steps: Vec<_> = members.filter(audited).map(|member| self.audit_disk(member)).collect();
        StepOutcome::from_iter(join_all(steps).await).0
    }

    async fn audit_disk(&self, member: Arc<Member>) -> Result<bool> {
        let (disk, settings) = (member.disk.id(), &self.context.settings);
        let last = match rows::get(self.context.catalog(), keys::audit(disk)).await? {
            _ if settings.audit_bytes_per_second == 0 => return Ok(false),
            Some(AuditRow::Finished(then))
                if self.context.now().since_epoch().abs_diff(then.since_epoch())
                    < settings.upkeep_interval * PAUSE_INTERVALS =>
            {
                return Ok(false);
            }
            Some(AuditRow::After(volume)) => Some(volume),
            Some(AuditRow::Finished(_)) | None => None,
        };
        let (mut scan, mut read_bytes) =
            (select(self.context.catalog(), &[Selection::OnDisk(disk, last)]).await?, 0);
        while let Some(volume) = scan.next().await? {
            let mut listed = Vec::from_iter(volume.row.files().filter(|file| file.disk == disk));
            listed.retain(|file| !volume.is_empty && !volume.damage.copies.contains(&file.id));
            if listed.is_empty() {
                continue;
            }
            for file in listed {
                self.damage.verify_copy(&member, &volume, file, settings.audit_bytes_per_second).await?;
            }
            self.note_audit(&member, AuditRow::After(volume.id)).await?;
            read_bytes += volume.file_bytes();
            if read_bytes >= STEP_BYTES {
                return Ok(true);
            }
        }
        self.note_audit(&member, AuditRow::Finished(self.context.now())).await?;
        self.context.count(Counter::AuditPasses, 1);
        Ok(read_bytes > 0)
    }

    async fn note_audit(&self, member: &Member, row: AuditRow) -> Result<()> {
        let mut transaction = Transaction::freeing_space();
        transaction.put_row(keys::audit(member.disk.id()), &row);
        self.context.commit(transaction).await.map(drop)
    }
}
