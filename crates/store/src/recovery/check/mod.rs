//! Verifying the catalog against the volumes. Clients and upkeep may go on meanwhile.

mod copies;
mod moved;
mod rows;

use apus_blobs::rows::{Pages, Stray, decode};
use apus_catalog::{Rollback, Transaction};
use apus_volume::CopyName;
use serde::{Deserialize, Serialize};

use self::copies::CopyCheck;
use self::moved::UnlistedRecords;
use self::rows::check_rows;
use crate::rows::keys;
use crate::{DamagedObject, Error, Result, Store};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    pub objects: u64,
    pub volumes: u64,
    /// Counted once for each copy.
    pub bytes_read: u64,
    /// Objects and versions that can't be read whole from the copies within reach.
    pub damaged_objects: Vec<DamagedObject>,
    /// Copies that are damaged or missing. They are now marked for repair, unless there is a rollback.
    pub damaged_copies: Vec<CopyPlace>,
    /// Disks that hold live data and weren't read.
    pub absent_disks: Vec<String>,
    /// Where the catalog disagrees with itself.
    pub contradictions: Vec<String>,
    pub rollback: Option<Rollback>,
    /// They take space, but harm nothing, and are never removed.
    pub unknown_files: Vec<CopyPlace>,
}

/// All that `apus check` tells.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckReport {
    pub findings: Findings,
    /// Whether bytes of the damaged objects lie where the catalog doesn't point.
    pub has_moved: bool,
    pub accepted: Option<Rollback>,
    /// The faults in copies of a lone node's log.
    pub damaged_logs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopyPlace {
    /// Empty on a lone node.
    pub node: String,
    pub folder: String,
    pub name: CopyName,
}

impl Findings {
    pub fn is_sound(&self) -> bool {
        self.damaged_objects.is_empty()
            && self.damaged_copies.is_empty()
            && self.absent_disks.is_empty()
            && self.contradictions.is_empty()
            && self.rollback.is_none()
    }
}

impl Store {
    /// Reads every copy and every row. `progress` is told the findings after each volume.
    pub async fn check(&self, progress: impl FnMut(&Findings) + Send) -> Result<Findings> {
        let mut findings = Findings { rollback: self.catalog().rollback(), ..Findings::default() };
        let doubtful = CopyCheck { blobs: &self.0.blobs }.run(&mut findings, progress).await?;
        check_rows(self, &doubtful, &mut findings).await?;
        Ok(findings)
    }

    /// [`Store::check`], and what follows from its findings.
    #[doc(hidden)]
    pub async fn check_and_report(
        &self,
        accepts_rollback: bool,
        progress: impl FnMut(&Findings) + Send,
    ) -> Result<CheckReport> {
        let mut findings = self.check(progress).await?;
        let accepted = findings.rollback.take_if(|_| accepts_rollback);
        if accepted.is_some() {
            self.accept_rollback(&findings).await?;
        }
        let has_moved = self.can_salvage_damaged(&findings).await?;
        Ok(CheckReport { findings, has_moved, accepted, damaged_logs: self.catalog().audit_log().await? })
    }

    /// Whether some record that the check couldn't read lies intact elsewhere, for salvage to find.
    #[doc(hidden)]
    pub async fn can_salvage_damaged(&self, findings: &Findings) -> Result<bool> {
        let unlisted = UnlistedRecords { blobs: &self.0.blobs };
        Ok(!findings.damaged_objects.is_empty() && unlisted.hold_any_that_is_lost().await?)
    }

    /// Gives up the commits that a rollback lost, so that upkeep resumes. `findings` are of a check just made.
    pub async fn accept_rollback(&self, findings: &Findings) -> Result<()> {
        // Commits lost from the middle of a journal can leave a count of zero on a volume that is in use.
        if let Some(contradiction) = findings.contradictions.first() {
            return Err(Error::Unusable(format!(
                "the rollback can't be accepted, since upkeep would delete by wrong counts ({contradiction}); \
                 rebuild the catalog with `apus salvage`"
            )));
        }
        let may_be_absent = !findings.damaged_objects.is_empty() && !findings.absent_disks.is_empty();
        if may_be_absent || self.can_salvage_damaged(findings).await? {
            return Err(Error::Unusable(
                "the rollback can't be accepted, since upkeep could destroy objects that can still be saved; \
                 bring back any disk that is missing, and rebuild the catalog with `apus salvage`"
                    .into(),
            ));
        }
        // A lost commit may have made such a copy the only one. Without its row it is left alone.
        let mut strays = Pages::new(self.catalog(), keys::all_strays());
        while let Some(page) = strays.next().await? {
            let mut transaction = Transaction::default();
            for (key, stored) in page {
                if decode::<Stray>(&stored)? == Stray::Filling {
                    transaction.delete(key);
                }
            }
            if !transaction.writes.is_empty() {
                self.commit(transaction).await?;
            }
        }
        self.hold_destruction().await?;
        Ok(self.catalog().acknowledge_rollback().await?)
    }
}
