//! `apus doctor`

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use apus_bench::doctor::{self, Role};
use bytesize::ByteSize;

use super::flags::SettingsFlags;
use super::output::OutputFlags;
use crate::server::folders::usual_catalog_folder;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    settings: SettingsFlags,

    /// The most to write and read on each disk, in a file that has no name; 0 measures nothing
    #[arg(long, value_name = "SIZE", default_value = "1GiB")]
    probe_size: ByteSize,

    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let settings = arguments.settings.load()?;
    let is_remote = crate::cluster::catalog_url(&settings).is_some();
    let mut catalog = if is_remote { None } else { Some(usual_catalog_folder(&settings)?) };

    let mut topics = vec![doctor::examine_system()];
    for folder in &settings.data {
        let role =
            Role { data: true, catalog: catalog.take_if(|catalog| shares_disk(catalog, folder)).is_some() };
        topics.push(doctor::examine_folder(folder, role, arguments.probe_size.0)?);
    }
    if let Some(folder) = catalog {
        topics.push(doctor::examine_folder(
            &folder,
            Role { data: false, catalog: true },
            arguments.probe_size.0,
        )?);
    }
    arguments.output.print(&topics, |topics| doctor::text(topics))?;
    Ok(ExitCode::SUCCESS)
}

/// A catalog inside a data folder may yet be a link or a mount that leads elsewhere.
fn shares_disk(catalog: &Path, folder: &Path) -> bool {
    let device = |path: &Path| path.metadata().ok().map(|metadata| metadata.dev());
    catalog.starts_with(folder) && (!catalog.exists() || device(catalog) == device(folder))
}
