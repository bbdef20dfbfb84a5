//! Telling a bad sector from a disk or a network in trouble, without holding up the read that met it.

use std::sync::Arc;

use apus_volume::record::Span;
use apus_volume::{CopyName, Error};
use futures_util::future::join_all;

use super::Volumes;
use crate::Member;

/// They are tried again all at once. Any more are left to a later read, or to the auditor.
const FAILED_READS_MAX: usize = 16;
/// One failure can be a connection that broke, and was made again in time for the next question.
const RETRIES: usize = 2;

impl Volumes {
    pub(super) fn note_failed_read(&self, member: &Arc<Member>, name: CopyName, span: Span) {
        if member.disk.is_reachable() {
            let mut failed = self.failed_reads.lock();
            if failed.len() < FAILED_READS_MAX {
                failed.insert(name, (member.clone(), span));
            }
        }
    }

    /// Makes suspects of the copies whose reads go on failing. A time-out says nothing about a copy.
    pub async fn retry_failed_reads(&self) {
        let failed = std::mem::take(&mut *self.failed_reads.lock());
        let mut retries = Vec::new();
        for (name, (member, span)) in failed {
            retries.push(async move {
                let verdict = is_unreadable(&member, name, span);
                if tokio::time::timeout(self.context.settings.disk_timeout, verdict).await == Ok(true) {
                    self.suspects.lock().insert(name);
                }
            });
        }
        join_all(retries).await;
    }
}

/// Whether the span fails each time, while its disk answers.
async fn is_unreadable(member: &Member, name: CopyName, span: Span) -> bool {
    for _ in 0..RETRIES {
        let read = member.disk.read(name, span.offset, span.stored_bytes).await;
        if !matches!(read, Err(Error::Failed(_))) || member.disk.space().await.is_err() {
            return false;
        }
    }
    true
}
