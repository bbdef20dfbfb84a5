//! `apus check`

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use apus_catalog::{Catalog, Intent};
use apus_store::{CopyPlace, Environment, Findings, Store};
use bytesize::ByteSize;
use indicatif::ProgressBar;

use super::flags::SettingsFlags;
use super::report::{Report, object_paths};
use crate::server::folders;
use crate::{Settings, cluster, process};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    settings: SettingsFlags,

    /// Keep a catalog that went backwards as it is, give up the writes that it lost, and resume upkeep
    #[arg(long)]
    accept_rollback: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let settings = arguments.settings.load()?;
    let (findings, has_moved) = process::block_on(check(&settings, arguments.accept_rollback))?;
    print(&findings, has_moved)?;
    Ok(if findings.is_sound() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Also says whether bytes of the damaged objects lie where the catalog doesn't point.
async fn check(settings: &Settings, accept_rollback: bool) -> Result<(Findings, bool)> {
    let (catalog, disks): (Arc<dyn Catalog>, _) = if cluster::catalog_url(settings).is_some() {
        let reached = cluster::reach(settings, &[]).await?;
        (reached.catalog, reached.disks)
    } else {
        folders::refuse_any_in_use(settings).await?;
        let catalog = Arc::new(folders::open_catalog(settings, Intent::Existing).await?);
        (catalog, folders::find_disks(settings).await?)
    };
    let store = Store::inspect(Environment::real(catalog)?, settings.for_store(), &disks).await?;
    let spinner = ProgressBar::new_spinner();
    let mut findings = store.check(|so_far| spinner.set_message(extent(so_far))).await?;
    spinner.finish_and_clear();
    if accept_rollback && let Some(rollback) = findings.rollback.take() {
        store.accept_rollback(&findings).await?;
        println!("Accepted that {rollback}.");
    }
    let has_moved = store.can_salvage_damaged(&findings).await?;
    Ok((findings, has_moved))
}

fn extent(findings: &Findings) -> String {
    format!("{} in {} volumes", ByteSize(findings.bytes_read), findings.volumes)
}

fn print(findings: &Findings, has_moved: bool) -> Result<()> {
    let files = |places: &[CopyPlace]| {
        let path = |CopyPlace { node, folder, name }: &CopyPlace| {
            format!("{node} {folder}/volumes/{}-{}.vol", name.volume, name.copy).trim_start().to_owned()
        };
        places.iter().map(path).collect::<Vec<_>>()
    };
    // Such a catalog is wrong about what is lost and what is spare, so nothing may be given up on its word.
    let is_stale = has_moved || findings.rollback.is_some();
    let (unknown, copies) = if is_stale {
        (
            "Files that the catalog doesn't know; keep them, as `apus salvage` needs them",
            "Copies that aren't as this catalog has them",
        )
    } else {
        (
            "Files that the catalog doesn't know, which are left alone",
            "Copies that are damaged or missing; a running node mends them from the others",
        )
    };
    let objects = if findings.rollback.is_some() {
        "Objects whose bytes aren't where this catalog says; keep them, as `apus salvage` brings back those that moved"
    } else if has_moved {
        "Objects whose bytes aren't where this catalog says; keep them, as `apus salvage --force` brings back \
         those that moved"
    } else if !findings.absent_disks.is_empty() || !findings.contradictions.is_empty() {
        "Objects that couldn't be read whole; keep them, mend what else is listed here, and check again"
    } else {
        "Damaged objects, which no disk holds whole; upload them again, or delete those that you can do without"
    };
    let rollback = if findings.damaged_objects.is_empty() && findings.contradictions.is_empty() {
        "The catalog went backwards; get the lost writes back with `apus salvage`, or give them up with \
         --accept-rollback"
    } else {
        "The catalog went backwards; get the lost writes back with `apus salvage`"
    };
    let mut report = Report::new();
    report.list(unknown, files(&findings.unknown_files))?;
    report.list("Disks that hold data and weren't read", &findings.absent_disks)?;
    report.list(copies, files(&findings.damaged_copies))?;
    report.list(objects, object_paths(&findings.damaged_objects))?;
    report.list(
        "The catalog contradicts itself; `apus salvage --force` rebuilds it",
        &findings.contradictions,
    )?;
    report.list(rollback, findings.rollback)?;
    if is_stale {
        report.line("If this catalog came from a backup, give it to `apus salvage` with --backup.")?;
    }
    let verdict = if findings.is_sound() { "all is sound" } else { "there are problems, listed above" };
    report.line(format_args!("Checked {} objects and {}: {verdict}.", findings.objects, extent(findings)))
}
