//! `apus storage`

use std::process::ExitCode;

use anyhow::Result;

use super::flags::{PlaceFlags, SettingsFlags};
use crate::Settings;

const LISTEN_BY_DEFAULT: &str = "127.0.0.1:6200";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    settings: SettingsFlags,

    /// The address for other nodes; port 0 takes any free one [default: 127.0.0.1:6200]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,

    /// The HOST or HOST:PORT at which other nodes reach this one [default: where it listens]
    #[arg(long, value_name = "ADDR")]
    advertise: Option<String>,

    #[command(flatten)]
    place: PlaceFlags,

    /// Serve the disks without a catalog, for `apus salvage` to rebuild one
    #[arg(long)]
    salvage: bool,
}

/// Where a storage node with these settings listens.
pub(super) fn listen_of(settings: &Settings) -> &str {
    if settings.listen == Settings::default().listen { LISTEN_BY_DEFAULT } else { &settings.listen }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut settings = arguments.settings.load()?;
    settings.listen = arguments.listen.unwrap_or_else(|| listen_of(&settings).to_owned());
    settings.advertise = arguments.advertise.or(settings.advertise.take());
    arguments.place.apply(&mut settings);
    crate::server::serve_disks(settings, arguments.salvage)?;
    Ok(ExitCode::SUCCESS)
}
