//! `apus import-config`

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

#[derive(clap::Args)]
pub struct Arguments {
    /// Swift's proxy-server.conf and swift.conf, or folders of .conf files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// A new file for the settings, which only you can read [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// A new file for the pipeline of filters that the WSGI host is to run
    #[arg(long, value_name = "FILE")]
    filters: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let translation = apus_import::config::translate(&arguments.files)?;
    match &arguments.output {
        Some(path) => create(path, &translation.settings)?,
        None => io::stdout().write_all(translation.settings.as_bytes())?,
    }
    eprint!("{}", translation.report);
    match (&translation.filters, &arguments.filters) {
        (Some(filters), Some(path)) => create(path, filters)?,
        (Some(_), None) => eprintln!("Add --filters FILE to get the WSGI host's pipeline."),
        (None, Some(path)) => eprintln!("No filter needs the WSGI host, so {} was not made.", path.display()),
        (None, None) => {}
    }
    Ok(ExitCode::SUCCESS)
}

/// The text may hold keys and passwords.
fn create(path: &Path, text: &str) -> Result<()> {
    let file = File::options().write(true).create_new(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot make {}", path.display()))
}
