//! Telling a cluster of stalled uploads, since `apus status` asks no proxy.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use apus_catalog::Transaction;

use crate::rows::{self, LeaseRow, Pages, PutRow, keys};
use crate::{Context, Result, Uploads};

/// A notice of stalled uploads that is older is a stopped process's.
const NOTICE_TERM: Duration = Duration::from_secs(30);

pub struct UploadStalls {
    pub(super) context: Arc<Context>,
    pub(super) uploads: Arc<Uploads>,
    pub(super) is_posted: AtomicBool,
}

impl UploadStalls {
    /// Posts or withdraws this process's notice.
    pub(super) async fn post(&self) -> Result<()> {
        let (is_stalled, posted) = (self.uploads.are_stalled(), &self.is_posted);
        if self.context.is_lone() || !(is_stalled || posted.load(Ordering::Relaxed)) {
            return Ok(());
        }
        let (key, mut transaction) = (keys::stall(self.context.process), Transaction::freeing_space());
        if is_stalled {
            transaction.put_row(key, &self.context.notice())
        } else {
            transaction.delete(key)
        }
        self.context.commit(transaction).await?;
        posted.store(is_stalled, Ordering::Relaxed);
        Ok(())
    }

    pub async fn is_any_posted(&self) -> Result<bool> {
        for (_, stored) in Pages::new(self.context.catalog(), keys::stalls()).all().await? {
            let LeaseRow { renewed, .. } = rows::decode(&stored)?;
            if self.context.now().since_epoch().abs_diff(renewed.since_epoch()) < NOTICE_TERM {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
