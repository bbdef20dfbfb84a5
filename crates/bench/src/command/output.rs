//! Where results go.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::engine::{interrupted, watch_for_interrupts};
use crate::progress::silence;
use crate::report;
use crate::results::{Run, load, save};
use crate::values;

const SOME_REQUESTS_FAILED: u8 = 3;
const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct Output {
    /// Save the results as JSON
    #[arg(short, long, value_name = "FILE")]
    stats_file: Option<PathBuf>,
    /// Print CSV in place of tables
    #[arg(long)]
    csv: bool,
    /// Write a page with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write each chart as an SVG file in this folder
    #[arg(long, value_name = "DIR")]
    charts: Option<PathBuf>,
    /// The percentile shown beside the median and the 99th
    #[arg(long, value_name = "PERCENT", default_value = "95")]
    #[arg(value_parser = |text: &str| values::decimal(text, 0.0..=100.0))]
    pctile: f64,
    /// Show no progress
    #[arg(short, long)]
    quiet: bool,
}

impl Output {
    /// Presents the runs that `work` adds, even if it then fails.
    pub fn collect(&self, work: impl FnOnce(&mut Vec<Run>) -> Result<()>) -> Result<ExitCode> {
        self.check_paths()?;
        if self.quiet {
            silence();
        }
        watch_for_interrupts()?;
        let mut runs = Vec::new();
        let outcome = work(&mut runs);
        if !runs.is_empty() {
            self.present(&runs)?;
        }
        outcome?;
        Ok(if interrupted() {
            INTERRUPTED.into()
        } else if runs.iter().any(|run| !run.causes.is_empty()) {
            SOME_REQUESTS_FAILED.into()
        } else {
            ExitCode::SUCCESS
        })
    }

    /// A path that can't be written is better found before an hour of load than after.
    pub fn check_paths(&self) -> Result<()> {
        if let Some(page) = self.html.as_ref().filter(|page| page.is_file()) {
            ensure!(
                load(page).is_err(),
                "{} holds results, which --html would overwrite; name the page after it, as in --html report.html",
                page.display()
            );
        }
        for path in self.stats_file.iter().chain(&self.html) {
            let existed = path.symlink_metadata().is_ok();
            let opened = File::options().append(true).create(true).open(path);
            opened.with_context(|| format!("can't write {}", path.display()))?;
            if !existed {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    pub fn present(&self, runs: &[Run]) -> Result<()> {
        let text = if self.csv { report::csv(runs, self.pctile)? } else { report::text(runs, self.pctile) };
        let printed = io::stdout().write_all(text.as_bytes());
        let write = |path: PathBuf, text: String| {
            fs::write(&path, text).with_context(|| format!("can't write {}", path.display()))
        };
        if let Some(path) = &self.stats_file {
            save(path, runs)?;
        }
        if let Some(path) = &self.html {
            write(path.clone(), report::html(runs, self.pctile))?;
        }
        if let Some(folder) = &self.charts {
            fs::create_dir_all(folder).with_context(|| format!("can't make {}", folder.display()))?;
            report::svg_files(runs).into_iter().try_for_each(|(name, svg)| write(folder.join(name), svg))?;
        }
        match printed {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    }
}
