//! What an opening catalog checks before it serves: its format, and that it lost nothing.

use std::path::Path;

use bytes::Bytes;

use super::engine::Engine;
use super::failure::describe;
use super::layout;
use super::view::View;
use super::witness::Witness;
use crate::changes::{Changes, Committed};
use crate::{Direction, Epoch, Error, Level, Range, Result, Rollback};

pub fn recover(dir: &Path, engine: &Engine, witness: &Witness) -> Result<(View, Level, Option<Rollback>)> {
    let dir = dir.display();
    let mut view = engine.view(0);
    let mut changes = Changes::default();
    let mut put = |key, value| changes.rows.insert(Bytes::from_static(key), Some(value));

    let stored_level = view.row(layout::FORMAT_KEY)?.map(|value| layout::decode_level(&value)).transpose()?;
    if stored_level.is_none() {
        put(layout::FORMAT_KEY, layout::encode_level(Level::NEWEST));
    }
    if view.row(layout::IMPORT_KEY)?.is_some() {
        return Err(Error::Unusable(format!(
            "an import into {dir} was cut short; remove it and import again"
        )));
    }

    let marks = marks(&view)?;
    view.epoch = marks.last().copied().unwrap_or(0);
    let (kept, reached) = (marks.first().copied().unwrap_or(0), witness.epoch().max(view.epoch));
    let mut rollback =
        view.row(layout::ROLLBACK_KEY)?.map(|value| layout::decode_rollback(&value)).transpose()?;
    if kept < reached {
        let both = Rollback { kept, reached }.and(rollback);
        put(layout::ROLLBACK_KEY, layout::encode([both.kept, both.reached]));
        rollback = Some(both);
    }
    if let Some(rollback) = rollback {
        tracing::error!("{dir}: {rollback}");
    }

    if !changes.is_empty() {
        let written = engine.write(&changes, &marks, view.epoch + 1);
        view = written
            .map_err(|error| Error::Unusable(format!("can't write to {dir}: {}", describe(&error))))?;
    }
    // The witness goes back only now that a durable row holds what it saw.
    witness.record(view.epoch);
    Ok((view, stored_level.unwrap_or(Level::NEWEST), rollback))
}

fn marks(view: &View) -> Result<Vec<Epoch>> {
    let rows = view.scan(&Range::prefix(layout::MARK_PREFIX), Direction::Forward, usize::MAX)?;
    rows.iter()
        .map(|(key, _)| layout::decode(&key[layout::MARK_PREFIX.len()..]).map(|[epoch]| epoch))
        .collect()
}
