//! Metrics of a lone node's catalog.

use std::time::Duration;

use apus_store::{CopyState, LogCopy, LogStatus};

use super::exposition::Exposition;

/// A disk that hangs must not hold up the page.
const PATIENCE: Duration = Duration::from_secs(1);

/// It goes by the file's time, which outlasts a restart.
pub(super) async fn checkpoint_age(page: &mut Exposition, log: LogStatus) {
    let Some(file) = log.newest_checkpoint else { return };
    let Ok(Ok(file)) = tokio::time::timeout(PATIENCE, tokio::fs::metadata(file)).await else { return };
    if let Ok(written) = file.modified() {
        page.gauge("apus_catalog_checkpoint_age_seconds", "How long ago the last checkpoint was written.")
            .value(written.elapsed().unwrap_or_default().as_secs());
    }
}

pub(super) fn describe(page: &mut Exposition, log: &LogStatus) {
    for (name, help, value) in [
        ("apus_catalog_wanted_copies", "Disks that should hold the catalog's log.", log.wanted_copies),
        ("apus_catalog_copies", "Disks that take each commit.", log.working_copies()),
        ("apus_catalog_reopening", "Whether the index is being rebuilt.", log.outage.is_some().into()),
        (
            "apus_catalog_displaced",
            "Whether the index had to leave its folder.",
            log.displaced_from.is_some().into(),
        ),
    ] {
        page.gauge(name, help).value(value);
    }
    page.counter("apus_catalog_checkpoints_total", "Checkpoints of the catalog.").value(log.checkpoints);
    page.counter("apus_catalog_rebuilds_total", "Times that the index was rebuilt.").value(log.rebuilds);
    let mut gauge = |name, help, read: fn(&LogCopy) -> u64| {
        page.gauge(name, help);
        for copy in &log.copies {
            page.sample(&[("path", &copy.folder.to_string_lossy())], read(copy));
        }
    };
    gauge("apus_catalog_log_in_step", "Whether this copy of the log is up to date.", |copy| {
        (copy.state == CopyState::InStep).into()
    });
    gauge("apus_catalog_log_bytes", "What it takes, with its checkpoints.", |copy| copy.bytes);
    gauge("apus_catalog_log_lag_bytes", "What it has yet to flush.", |copy| copy.lag_bytes);
}
