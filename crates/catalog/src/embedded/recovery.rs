//! What an index says of itself, and the start of one that has no log.

use std::io;
use std::path::Path;
use std::sync::Arc;

use tokio::sync::Notify;

use super::homes::Place;
use super::index::{Index, View};
use super::layout::{self, Stamp};
use super::log::Log;
use super::log::frame::Write;
use super::log::position::{Lineage, Position};
use super::transfer;
use crate::{Direction, Epoch, Error, Level, Range, Result, Rollback};

/// All that a session starts from.
pub struct Recovered {
    pub index: Arc<dyn Index>,
    pub place: Place,
    pub state: IndexState,
    pub log: Option<Log>,
    pub wake: Arc<Notify>,
    /// To be written with the first generation.
    pub first_writes: Vec<Write>,
}

#[derive(Clone, Debug, Default)]
pub struct IndexState {
    pub level: Option<Level>,
    pub marks: Vec<Epoch>,
    pub stamp: Option<Stamp>,
    pub lineage: Lineage,
    pub rollback: Option<Rollback>,
    /// No caller has stored anything.
    pub is_blank: bool,
    pub is_half_built: bool,
    pub is_displaced: bool,
}

impl IndexState {
    /// It blocks. What no rebuilding can mend is `Unsupported`.
    pub fn read(view: &dyn View, folder: &Path) -> io::Result<Self> {
        let dir = folder.display();
        let refused = |cause: String| io::Error::new(io::ErrorKind::Unsupported, cause);
        let damaged = |error: Error| {
            io::Error::other(format!("{dir} is damaged ({error}); `apus salvage` rebuilds it"))
        };
        let row = |key| view.row(key).map_err(damaged);
        let level = row(layout::FORMAT_KEY)?.map(|value| layout::decode_level(&value)).transpose();
        let level = level.map_err(|error| refused(cause_of(error)))?;
        if row(layout::IMPORT_KEY)?.is_some() {
            return Err(refused(format!("an import into {dir} was cut short; remove it and import again")));
        }
        let read = || {
            let marks = view.rows(&Range::prefix(layout::MARK_PREFIX), Direction::Forward);
            let marks =
                marks.map(|row| layout::decode(&row?.0[layout::MARK_PREFIX.len()..]).map(|[epoch]| epoch));
            let (marks, stamp) = (marks.collect::<Result<_>>()?, view.row(layout::STAMP_KEY)?);
            let (lineage, rollback) = (view.row(layout::LINEAGE_KEY)?, view.row(layout::ROLLBACK_KEY)?);
            Ok(Self {
                level,
                marks,
                is_blank: stamp.is_none() && transfer::entries(view).next().transpose()?.is_none(),
                stamp: stamp.as_deref().map(layout::decode_record).transpose()?,
                lineage: lineage.as_deref().map(layout::decode_record).transpose()?.unwrap_or_default(),
                rollback: rollback.as_deref().map(layout::decode_rollback).transpose()?,
                is_half_built: view.row(layout::REBUILD_KEY)?.is_some(),
                is_displaced: view.row(layout::DISPLACED_KEY)?.is_some(),
            })
        };
        read().map_err(damaged)
    }

    pub fn epoch(&self) -> Epoch {
        self.marks.last().copied().unwrap_or(0)
    }

    /// Where it stands in the log. `None` if it has a gap, or was written to without the log.
    pub fn position(&self) -> Option<&Position> {
        let position = &self.stamp.as_ref()?.position;
        (self.marks == [position.epoch] && !self.is_half_built).then_some(position)
    }
}

pub fn cause_of(error: Error) -> String {
    match error {
        Error::Unusable(cause) | Error::Unavailable(cause) => cause,
        error => error.to_string(),
    }
}

/// Takes the index as the truth, and checks that its journal lost nothing. It blocks.
pub fn recover_alone(
    index: &dyn Index,
    folder: &Path,
    state: &mut IndexState,
    witnessed: Epoch,
) -> io::Result<()> {
    let dir = folder.display();
    if state.is_half_built {
        return Err(io::Error::other(format!(
            "{dir} was being rebuilt from a log that isn't there now; mount the disks, or run `apus salvage`"
        )));
    }
    let mut writes = Vec::new();
    if state.level.is_none() {
        writes.push(layout::put(layout::FORMAT_KEY, layout::encode_level(Level::NEWEST)));
    }
    let (kept, reached) = (state.marks.first().copied().unwrap_or(0), witnessed.max(state.epoch()));
    if kept < reached {
        let both = Rollback { kept, reached }.and(state.rollback);
        writes.push(layout::put(layout::ROLLBACK_KEY, layout::encode_rollback(both)));
        state.rollback = Some(both);
    }
    let unwritten = |error| io::Error::other(format!("can't write to {dir}: {error}"));
    if !writes.is_empty() {
        let epoch = state.epoch() + 1;
        writes.extend(layout::closing_writes(&state.marks, epoch, None));
        index.write(&writes, true).map_err(unwritten)?;
        state.marks = vec![epoch];
    }
    // The witness goes back only now that a durable row holds what it saw.
    index.witness(state.epoch(), false).map_err(unwritten)
}
