//! `apus proxy`

use std::process::ExitCode;

use anyhow::Result;
use apus_gateway::Middleware;

use super::flags::{ApiFlags, CatalogFlags, PlaceFlags};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    settings: CatalogFlags,

    #[command(flatten)]
    api: ApiFlags,

    #[command(flatten)]
    place: PlaceFlags,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut settings = arguments.settings.load()?;
    arguments.api.apply(&mut settings)?;
    arguments.place.apply(&mut settings);
    settings.serve_proxy(Middleware::default())?;
    Ok(ExitCode::SUCCESS)
}
