//! The JSON result file.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Ratio, Run, sections};
use crate::source::read_text;

const FORMAT: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(Serialize)]
struct Saved<'a> {
    format: u32,
    /// For scripts. A report works them out again.
    ratios: Vec<Ratio>,
    runs: &'a [Run],
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Deserialize)]
struct Loaded {
    runs: Vec<Run>,
}

pub fn save(path: &Path, runs: &[Run]) -> Result<()> {
    let ratios = sections(runs).iter().flat_map(|section| section.ratios()).collect();
    let mut json = serde_json::to_vec(&Saved { format: FORMAT, ratios, runs })?;
    json.push(b'\n');
    std::fs::write(path, json).with_context(|| format!("can't write {}", path.display()))
}

pub fn load(path: &Path) -> Result<Vec<Run>> {
    let text = read_text(path, MAX_FILE_BYTES)?;
    let name = path.display();
    let foreign = || format!("{name} isn't a result file, such as `apus bench` saves with --stats-file");
    let Version { format } = serde_json::from_str(&text).with_context(foreign)?;
    ensure!(format == FORMAT, "{name} has result format {format}, and this Apus reads format {FORMAT}");
    let Loaded { mut runs } = serde_json::from_str(&text).with_context(foreign)?;
    for run in &mut runs {
        let has_sound_times = run.seconds >= 0.0 && run.whole_seconds() <= run.timeline.len() as f64 + 1.0;
        ensure!(has_sound_times, "{name} is damaged: a run's length doesn't fit its timeline");
        run.derive();
    }
    Ok(runs)
}
