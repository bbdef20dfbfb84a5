//! `apus disk`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::flags::SettingsFlags;
use super::output::harmless;
use crate::server::added_folders;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Give a running node one more disk, which it keeps across restarts
    ///
    /// Run it on the node's machine, with the node's --data or --config.
    Add {
        /// The folder on which the disk is mounted
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        settings: SettingsFlags,
    },
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Action::Add { folder, settings } = arguments.action;
    // Making the folder would hide a mistyped name, and fill whatever file system it fell on.
    let missing = || format!("cannot find {}; make the folder, and mount the disk there", folder.display());
    let folder = folder.canonicalize().with_context(missing)?;
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    let name = folder.to_str().filter(|name| !name.contains(char::is_control));
    let name = name.context("a data folder's name must be UTF-8, without control characters")?;
    let added = added_folders::ask_to_add(name, &settings.load()?.data)?;
    println!("{}", harmless(added));
    println!(
        "The node finds it again at each start, through a note in its other data folders.\n\
         Add it to the node's --data or settings too, in case all of those are lost."
    );
    Ok(ExitCode::SUCCESS)
}
