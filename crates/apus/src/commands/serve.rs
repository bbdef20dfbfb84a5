//! `apus serve`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::Settings;

#[derive(clap::Args)]
pub struct Arguments {
    /// A TOML file of settings. Flags beat APUS_* variables, which beat the file
    #[arg(long, value_name = "FILE", env = "APUS_CONFIG")]
    config: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    Settings::load(arguments.config.as_deref())?;
    bail!("the settings are valid, but this build has no store to serve")
}
