//! `apus catalog`, and its verb `move`.

use std::fs::File;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use apus_catalog::{Catalog, Embedded, Entry, Intent, Postgres};

use super::flags::SettingsFlags;
use super::hold;
use crate::server::folders;
use crate::{Settings, cluster, process};

const LOG_FOLDER: &str = "catalog-log";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Take a stopped node's catalog into PostgreSQL, so that the node becomes the first of a cluster
    Move {
        #[command(flatten)]
        settings: SettingsFlags,

        /// The postgres:// URL of an empty database [default: --catalog, if that is a URL]
        #[arg(long, value_name = "URL")]
        to: Option<String>,

        /// The catalog's folder [default: --catalog if that is a folder, or the one in a data folder]
        #[arg(long, value_name = "DIR")]
        from: Option<String>,
    },
    /// Show what expiry, lifecycle rules and the reaper would delete, while a recovery holds them back
    Review(hold::Review),
    /// Let expiry, lifecycle rules and the reaper go on after a recovery
    Release(hold::Release),
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (settings, to, from) = match arguments.verb {
        Verb::Move { settings, to, from } => (settings, to, from),
        Verb::Review(arguments) => return hold::review(arguments),
        Verb::Release(arguments) => return hold::release(arguments),
    };
    let folder_in_file = settings.catalog_in_file()?.filter(|catalog| !Postgres::is_url(catalog));
    let mut settings = settings.load()?.settings;
    let set_url = cluster::catalog_url(&settings).map(str::to_owned);
    settings.catalog = from.or(settings.catalog.filter(|_| set_url.is_none())).or(folder_in_file);
    let url =
        to.or(set_url).context("name the database to move to, with --to postgres://USER@HOST/DATABASE")?;
    process::block_on(move_catalog(&settings, &url))?;
    Ok(ExitCode::SUCCESS)
}

async fn move_catalog(settings: &Settings, url: &str) -> Result<()> {
    folders::refuse_any_in_use(settings).await?;
    let source = folders::open_catalog(settings, Intent::Existing).await;
    let source =
        source.context("give the node's --config, or its --data and with --from its catalog's folder")?;
    refuse_disks_left_out(settings, &source).await?;
    let folder = source.folder().await?.canonicalize()?;
    if let Some(rollback) = source.rollback() {
        bail!("{rollback}; run `apus check` on the node before moving its catalog");
    }
    let (entries, digest) = summary(&source).await?;
    ensure!(entries > 0, "the catalog at {} is empty, so there is nothing to move", folder.display());

    // A move that was cut off after its import finds that work done.
    let target = Postgres::connect(url).await?;
    if summary(&target).await? != (entries, digest) {
        target.import(source.export().await?).await?;
        ensure!(
            summary(&target).await? == (entries, digest),
            "PostgreSQL now differs from the node's catalog, which is unchanged; \
             stop whatever else uses that database, empty it, and try again"
        );
    }

    // The old catalog falls behind from here on, and no node may start on it by mistake.
    drop(source);
    let logs = Embedded::set_aside_copies(&folders::catalog_folders(settings)?, &folder)?;
    let retired = folder.with_added_extension("moved");
    std::fs::rename(&folder, &retired)
        .and_then(|()| folder.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all()))
        .with_context(|| {
            format!("the catalog is moved, but {} can't be renamed; put it away", folder.display())
        })?;
    println!(
        "Moved {entries} rows and counters to PostgreSQL, and verified them.\n\
         Start the node with APUS_CATALOG set to that URL, and with APUS_CLUSTER_SECRET.\n\
         The old catalog is now {}; delete it once the cluster works.",
        retired.display()
    );
    for log in logs.iter().filter(|log| log.exists()) {
        println!("The same goes for {}.", log.display());
    }
    Ok(())
}

/// Such a disk would keep its copy of the old catalog's log, on which a lone node could start by mistake.
async fn refuse_disks_left_out(settings: &Settings, catalog: &dyn Catalog) -> Result<()> {
    let given = Vec::from_iter(settings.data.iter().filter_map(|folder| folder.canonicalize().ok()));
    let is_left_out = |path: &String| {
        Path::new(path).canonicalize().is_ok_and(|it| !given.contains(&it) && it.join(LOG_FOLDER).is_dir())
    };
    let listed = apus_store::listed_disks(catalog).await?.into_iter().map(|disk| disk.path);
    let left_out = Vec::from_iter(listed.filter(is_left_out));
    ensure!(
        left_out.is_empty(),
        "the node also has its catalog in {}; give its --config, or every one of its --data folders",
        left_out.join(" and ")
    );
    Ok(())
}

/// How many entries a catalog has, and a hash of them all and of its level.
async fn summary(catalog: &dyn Catalog) -> Result<(u64, blake3::Hash)> {
    let (mut export, mut entries, mut hasher) = (catalog.export().await?, 0, blake3::Hasher::new());
    hasher.update(&[export.level.number()]);
    while let Some(page) = export.next_page().await? {
        entries += page.len() as u64;
        for entry in page {
            let (kind, key, value) = match entry {
                Entry::Row { key, value } => (0, key, value),
                Entry::Counter { key, tally } => (1, key, tally.map(i64::to_le_bytes).concat().into()),
            };
            let lengths = [kind, key.len(), value.len()].map(usize::to_le_bytes);
            hasher.update(lengths.as_flattened()).update(&key).update(&value);
        }
    }
    Ok((entries, hasher.finalize()))
}
