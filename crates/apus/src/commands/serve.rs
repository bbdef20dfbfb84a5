//! `apus serve`

use std::process::ExitCode;

use anyhow::Result;
use apus_gateway::Middleware;

use super::flags::{ApiFlags, PlaceFlags, SettingsFlags};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    settings: SettingsFlags,

    #[command(flatten)]
    api: ApiFlags,

    /// In a cluster, the HOST or HOST:PORT at which other nodes reach this one's disks
    #[arg(long, value_name = "ADDR")]
    advertise: Option<String>,

    #[command(flatten)]
    place: PlaceFlags,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut settings = arguments.settings.load()?;
    arguments.api.apply(&mut settings)?;
    settings.advertise = arguments.advertise.or(settings.advertise.take());
    arguments.place.apply(&mut settings);
    settings.serve(Middleware::default())?;
    Ok(ExitCode::SUCCESS)
}
