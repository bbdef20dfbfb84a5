//! `apus check`

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use apus_admin::api::{CheckProgress, NewCheck};
use apus_admin::{Client, ClientError};
use apus_catalog::{Catalog, Intent};
use apus_store::{CheckReport, CopyPlace, Environment, Store};
use bytesize::ByteSize;
use indicatif::ProgressBar;

use super::admin_flags::NodeFlags;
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

    #[command(flatten, next_help_heading = "Reaching a node that runs")]
    node: NodeFlags,
}

pub fn run(Arguments { settings, accept_rollback, node }: Arguments) -> Result<ExitCode> {
    let (settings, spinner) = (settings.load()?, ProgressBar::new_spinner());
    let report = process::block_on(async {
        match running_node(&settings, node).await? {
            Some(client) => check_through(&client, accept_rollback, &spinner).await,
            None => check_here(&settings, accept_rollback, &spinner).await,
        }
    });
    spinner.finish_and_clear();
    let report = report?;
    print(&report)?;
    Ok(if report.findings.is_sound() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A cluster and the folders of a stopped node are read directly, whatever `APUS_URL` says.
async fn running_node(settings: &Settings, node: NodeFlags) -> Result<Option<Client>> {
    if cluster::catalog_url(settings).is_some() {
        return Ok(None);
    }
    if let Err(in_use) = folders::refuse_any_in_use(settings).await {
        return node.connect(settings).await.context(in_use).map(Some);
    }
    let is_elsewhere = node.url.as_ref().is_some_and(|url| !url.is_empty())
        && !settings.data.iter().any(|folder| folder.is_dir());
    Ok(if is_elsewhere { Some(node.connect(settings).await?) } else { None })
}

async fn check_through(client: &Client, accept_rollback: bool, spinner: &ProgressBar) -> Result<CheckReport> {
    let mut progress: CheckProgress = match client.post(&["checks"], &NewCheck { accept_rollback }).await {
        Err(ClientError::Refused { status, .. }) if status == 404 => {
            bail!("an earlier Apus runs as the node at {}; stop it first", client.url())
        }
        begun => begun?,
    };
    loop {
        match progress {
            CheckProgress { report: Some(report), .. } => return Ok(report),
            CheckProgress { failure: Some(failure), .. } => bail!(super::output::harmless(failure)),
            _ => spinner.set_message(extent(progress.bytes_read, progress.volumes)),
        }
        progress = client.get(&["checks", &progress.id]).await?;
    }
}

async fn check_here(
    settings: &Settings,
    accept_rollback: bool,
    spinner: &ProgressBar,
) -> Result<CheckReport> {
    let (catalog, disks): (Arc<dyn Catalog>, _) = if cluster::catalog_url(settings).is_some() {
        let reached = cluster::reach(settings, &[]).await?;
        (reached.catalog, reached.disks)
    } else {
        let catalog = Arc::new(folders::open_catalog(settings, Intent::Inspect).await?);
        let disks = folders::find_disks(settings, Some(&*catalog)).await?;
        (catalog, disks)
    };
    let store = Store::inspect(Environment::real(catalog)?, settings.for_store(), &disks).await?;
    let check = store.check_and_report(accept_rollback, |so_far| {
        spinner.set_message(extent(so_far.bytes_read, so_far.volumes));
    });
    Ok(check.await?)
}

fn extent(bytes: u64, volumes: u64) -> String {
    format!("{} in {volumes} volumes", ByteSize(bytes))
}

fn print(&CheckReport { ref findings, has_moved, accepted, ref damaged_logs }: &CheckReport) -> Result<()> {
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
    if let Some(rollback) = accepted {
        report.line(format_args!("Accepted that {rollback}. `apus status` says whether expiry is held."))?;
    }
    report.list("Copies of the catalog's log that a running node makes again", damaged_logs)?;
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
    let extent = extent(findings.bytes_read, findings.volumes);
    report.line(format_args!("Checked {} objects and {extent}: {verdict}.", findings.objects))
}
