//! `apus bench report`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::output::Output;
use crate::results::{load, merge};

#[derive(clap::Args)]
// In ssbench, `-s` names the file to report on; here it would overwrite that file.
#[command(mut_arg("stats_file", |flag| flag.short(None)), mut_arg("quiet", |flag| flag.hide(true)))]
pub struct Arguments {
    /// Result files. Runs of the same work on the same endpoint add up if they overlap in time
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Add such runs up as if they had started together, whatever their clocks say
    #[arg(long)]
    merge: bool,
    #[command(flatten)]
    output: Output,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        self.output.check_paths()?;
        let files = self.files.iter().map(|path| Ok((path.display().to_string(), load(path)?)));
        let runs = merge(files.collect::<Result<_>>()?, self.merge);
        ensure!(!runs.is_empty(), "the files hold no run");
        self.output.present(&runs)?;
        Ok(ExitCode::SUCCESS)
    }
}
