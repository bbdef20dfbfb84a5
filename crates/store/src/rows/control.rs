//! What the catalog keeps of control snapshots.

use apus_blobs::rows::{Encoded, Row, parse};
use apus_catalog::{Level, Transaction, Write};
use serde::{Deserialize, Serialize};

use super::{Key, SnapshotRow, keys};

/// Says how far the control rows are saved.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ControlRow {
    /// What the counter of their changes held then.
    pub changes: i64,
    /// `None` if a full snapshot has them.
    pub snapshot: Option<SnapshotRow>,
}

impl Row for ControlRow {
    const NAME: &'static str = "the control snapshot's row";
    const LEVELS: &'static [Level] = &[Level::TWO];

    fn encode(&self) -> Encoded {
        Encoded::new::<Self>(1, self)
    }

    fn decode(_: u8, fields: &[u8]) -> Option<Self> {
        parse(fields)
    }
}

/// Has a transaction that changes a control row count itself, so that nobody has to scan for changes.
pub(crate) fn count_control_change(transaction: &mut Transaction, level: Level) {
    // Upkeep keeps moving the clock, the lifecycles' turns and its encrypting on. New rules change their container's row too.
    let counts = |key: &[u8]| {
        Key::is_control(key) && !key.starts_with(b"l") && !key.starts_with(b"iclock") && key != keys::clear()
    };
    let is_change =
        |write: &Write| matches!(write, Write::Put { key, .. } | Write::Delete { key } if counts(key));
    if level >= Level::TWO && transaction.writes.iter().any(is_change) {
        transaction.add(keys::control_changes(), [1, 0, 0]);
    }
}
