//! Telling the operator which brakes are on, and how to release them.

use std::time::Duration;

use apus_blobs::RepairBrakes;

use super::Health;
use crate::Problem;

const OUTAGE: &str = "repair_outage";
const FULL: &str = "repair_full";
const CLOCK: &str = "clock";

impl Health {
    /// Each brake's kind of warning, and whether it is on.
    #[doc(hidden)]
    pub fn brakes(&self) -> [(&'static str, bool); 3] {
        [OUTAGE, FULL, CLOCK].map(|kind| (kind, self.warnings.iter().any(|warning| warning.kind == kind)))
    }
}

pub(super) fn of_repair(brakes: RepairBrakes) -> impl Iterator<Item = Problem> {
    let RepairBrakes { disks_in_outage, full_disks, .. } = brakes;
    let outage = Problem::new(
        OUTAGE,
        format!(
            "A zone or several nodes are lost, with {disks_in_outage} disks. For six hours, repair copies only \
             their volumes that can lose no more."
        ),
        "Bring them back. If they are gone for good, or you would rather not wait, run `apus repair release`.",
    );
    let full = Problem::new(
        FULL,
        format!(
            "Disks that are 85% full: {full_disks}. In place of lost disks, repair gives them only volumes that \
             can lose no more."
        ),
        "Replace the lost disks or add one. To fill these further, run `apus repair release`.",
    );
    [(disks_in_outage, outage), (full_disks, full)]
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(_, it)| it)
}

/// `node` is empty for the process that looks.
pub(super) fn of_clock((node, seconds_ahead): (String, i64)) -> Problem {
    let whose = if node.is_empty() { "This machine's clock".into() } else { format!("The clock of {node}") };
    let hours = Duration::from_secs(seconds_ahead.unsigned_abs()).as_secs_f64() / 3600.0;
    let way = if seconds_ahead > 0 { "ahead of" } else { "behind" };
    Problem::new(
        CLOCK,
        format!(
            "{whose} is {hours:.1} hours {way} the time that the store has counted. Expiry, lifecycle rules \
             and reaping go by the earlier of the two."
        ),
        "Set the clock if it is wrong. If it is right, as after the store was switched off, run \
         `apus clock accept`.",
    )
}
