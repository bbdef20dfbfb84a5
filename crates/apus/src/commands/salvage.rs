//! `apus salvage`

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use apus_catalog::{Catalog, DataFolder, Embedded, Intent, Postgres};
use apus_store::{Environment, FoundDisk, Order, Precautions, SalvageOptions, Salvaged, Store, Timestamp};
use indicatif::ProgressBar;
use tempfile::TempDir;
use tokio::task::block_in_place;

use super::flags::SettingsFlags;
use super::report::{Report, object_paths};
use crate::server::folders;
use crate::{Settings, cluster, process};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    settings: SettingsFlags,

    /// In a cluster: the address of a node that runs `apus storage --salvage`; repeat it for each node
    #[arg(long, value_name = "ADDR")]
    node: Vec<String>,

    /// A backup of the catalog, as a folder or a postgres:// URL, to start from unless a snapshot is newer
    #[arg(long, value_name = "DIR|URL")]
    backup: Option<String>,

    /// Where to work; it needs about twice the catalog's size [default: beside the catalog, or here]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,

    /// Go on without disks that are lost for good, and so without whatever only they held
    #[arg(long)]
    without_missing_disks: bool,

    /// Replace a lone node's catalog even if it seems sound
    #[arg(long)]
    force: bool,
}

type Outcome = (Salvaged, Precautions);

struct Job {
    settings: Settings,
    backup: Option<String>,
    scratch: Option<PathBuf>,
    without_missing_disks: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { settings, node, backup, scratch, without_missing_disks, force } = arguments;
    let job = Job { settings: settings.load()?.settings, backup, scratch, without_missing_disks };
    let salvaged = if cluster::catalog_url(&job.settings).is_some() {
        Some(process::block_on(job.salvage_cluster(&node))?)
    } else {
        ensure!(node.is_empty(), "--node is for a cluster; give its new database with --catalog");
        process::block_on(job.salvage_node(force))?
    };
    match salvaged {
        Some(salvaged) => print(&salvaged, job.backup.is_some())?,
        None => Report::new()
            .line("The catalog is rebuilt from its log, and has lost nothing. Run `apus check` next.")?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Job {
    async fn salvage_cluster(&self, nodes: &[String]) -> Result<Outcome> {
        ensure!(
            !nodes.is_empty(),
            "start each node with `apus storage --salvage`, and name each with --node"
        );
        let reached = cluster::reach(&self.settings, nodes).await?;
        ensure!(
            reached.catalog.export().await?.next_page().await?.is_none(),
            "the database isn't empty; salvage into a new one, name this one with --backup if it was restored, \
             and keep it until that works"
        );
        self.salvage(&reached.disks, &*reached.catalog, Order::Clock, Path::new(".")).await
    }

    async fn salvage_node(&self, force: bool) -> Result<Option<Outcome>> {
        let disks = folders::find_disks(&self.settings, None).await?;
        // Without a snapshot nothing else would miss it, and the rest of its objects would count as garbage.
        ensure!(
            self.without_missing_disks || disks.len() == self.settings.data.len(),
            "a data folder holds no disk; mount it, or if it is lost for good, give --without-missing-disks"
        );
        let folder = std::path::absolute(folders::usual_catalog_folder(&self.settings)?)?;
        let Some(order) = self.judge_old_catalog(&folder, &disks, force).await? else { return Ok(None) };
        let parent = folder.parent().context("the catalog can't be the root folder")?;
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;

        // Inside the catalog's folder, which may be a mount point, so that renames can put it in place.
        let draft = work_folder(&folder)?;
        let target = block_in_place(|| Embedded::open(draft.path()))?;
        let salvaged = self.salvage(&disks, &target, order, parent).await?;
        block_in_place(|| drop(target));
        let logs = Embedded::set_aside_copies(&folders::catalog_folders(&self.settings)?, &folder)?;
        for kept in Embedded::replace(&folder, draft.path())?.iter().chain(&logs) {
            println!("The old catalog is kept in {}; delete it once all is well.", kept.display());
        }
        File::open(parent)?.sync_all()?;
        drop(disks);
        self.begin_log().await?;
        Ok(Some(salvaged))
    }

    /// At once, so that a disk which comes back with the old log never passes for the catalog.
    async fn begin_log(&self) -> Result<()> {
        let catalog = Arc::new(folders::open_catalog(&self.settings, Intent::Existing).await?);
        let disks = folders::find_disks(&self.settings, Some(&*catalog)).await?;
        let store =
            Store::inspect(Environment::real(catalog.clone())?, self.settings.for_store(), &disks).await?;
        let folders =
            disks.iter().map(|disk| DataFolder { path: disk.path.clone().into(), is_leaving: false });
        catalog.use_folders(store.cluster_id(), folders.collect());
        catalog.await_copies().await;
        Ok(())
    }

    /// Refuses to replace a sound catalog, since that would undo its latest deletes. `None` if its log has
    /// made it sound.
    async fn judge_old_catalog(
        &self,
        folder: &Path,
        disks: &[FoundDisk],
        force: bool,
    ) -> Result<Option<Order>> {
        let (mut is_foreign, mut was_rebuilt) = (false, false);
        let inspect = async {
            let old = folders::open_catalog(&self.settings, Intent::Remains).await;
            is_foreign = old.as_ref().is_err_and(|error| error.to_string().contains("another cluster"));
            let (old, settings) = (Arc::new(old?), self.settings.for_store());
            let owner =
                Store::inspect(Environment::real(old.clone())?, settings.clone(), &[]).await?.cluster_id();
            let mut labels = disks.iter().filter_map(|found| found.label).peekable();
            is_foreign = labels.peek().is_some() && labels.all(|label| label.cluster != owner);
            Store::inspect(Environment::real(old.clone())?, settings, disks).await?;
            // The first reading may be what finds the index damaged, and has it rebuilt.
            if read_through(&old).await.is_err() {
                old.await_copies().await;
                read_through(&old).await?;
            }
            was_rebuilt = old.log_status().is_some_and(|log| log.rebuilds > 0);
            Ok(old.rollback())
        };
        let inspected: Result<_> = inspect.await;
        ensure!(
            force || !is_foreign,
            "the catalog at {} belongs to another cluster than the disks; name their own with --catalog, \
             or give --force",
            folder.display()
        );
        if !force && was_rebuilt && matches!(inspected, Ok(None)) {
            return Ok(None);
        }
        ensure!(
            force || !matches!(inspected, Ok(None)),
            "the catalog at {} seems sound, and salvage would undo the deletes and changes since its last \
             snapshot; run `apus check`, or give --force",
            folder.display()
        );
        // After a rollback, the same epochs were used twice.
        Ok(Some(if matches!(inspected, Ok(Some(_))) { Order::Clock } else { Order::Epoch }))
    }

    async fn open_backup(&self) -> Result<Option<Box<dyn Catalog>>> {
        let Some(backup) = &self.backup else { return Ok(None) };
        if Postgres::is_url(backup) {
            return Ok(Some(Box::new(Postgres::connect(backup).await?)));
        }
        ensure!(
            Embedded::is_in(Path::new(backup)),
            "there is no catalog at the path given with --backup; name a copy of the folder `catalog`, or \
             restore a dump into a database and give its postgres:// URL"
        );
        Ok(Some(Box::new(block_in_place(|| Embedded::open(Path::new(backup)))?)))
    }

    async fn salvage(
        &self,
        disks: &[FoundDisk],
        target: &dyn Catalog,
        order: Order,
        near: &Path,
    ) -> Result<Outcome> {
        let backup = self.open_backup().await?;
        let order =
            if backup.as_ref().is_some_and(|it| it.rollback().is_some()) { Order::Clock } else { order };
        let folder = work_folder(self.scratch.as_deref().unwrap_or(near))?;
        let scratch = Environment::real(Arc::new(block_in_place(|| Embedded::open(folder.path()))?))?;
        let bar = ProgressBar::no_length();
        let progress = |done: usize, volumes: usize| {
            bar.set_length(volumes as u64);
            bar.set_position(done as u64);
        };
        let options =
            SalvageOptions { order, without_missing_disks: self.without_missing_disks, progress: &progress };
        let settings = self.settings.for_store();
        let salvaged =
            apus_store::salvage_with_backup(scratch, settings, disks, backup.as_deref(), target, options)
                .await;
        bar.finish_and_clear();
        Ok(salvaged?)
    }
}

async fn read_through(catalog: &Embedded) -> Result<()> {
    let mut export = catalog.export().await?;
    while export.next_page().await?.is_some() {}
    Ok(())
}

fn work_folder(parent: &Path) -> Result<TempDir> {
    TempDir::with_prefix_in("salvage-", parent)
        .with_context(|| format!("cannot work in {}", parent.display()))
}

fn date(time: Timestamp) -> impl std::fmt::Display {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + time.since_epoch())
}

fn print((salvaged, precautions): &Outcome, has_backup: bool) -> Result<()> {
    let start = if has_backup && salvaged.snapshot_taken.is_none() { "backup" } else { "snapshot" };
    let mut report = Report::new();
    report.list(
        &format!("In the {start} but on no disk, so deleted or replaced since, or lost"),
        object_paths(&salvaged.gone),
    )?;
    report.list(
        "Uploads that aren't all there, so cut off, deleted since, or lost",
        object_paths(&salvaged.incomplete),
    )?;
    report.list("Objects that are back, but damaged", object_paths(&salvaged.damaged))?;
    report.list("Containers that are back without their metadata and ACLs", &salvaged.bare_containers)?;
    report.list(
        "Volumes with unreadable stretches, which a power cut leaves too; what was there is unknown",
        &salvaged.volumes_with_gaps,
    )?;
    report.list("Disks that were left out", &salvaged.missing_disks)?;
    let Salvaged { from_snapshot, newer, .. } = salvaged;
    let dated = salvaged.snapshot_taken.map(|taken| format!("{start} of {}", date(taken)));
    if has_backup && dated.is_some() {
        report.line("The disks' snapshot is newer than the backup, which wasn't needed.")?;
    }
    report.line(match dated.or(has_backup.then(|| start.to_owned())) {
        Some(start) => format!("Salvaged {from_snapshot} objects from the {start}, and {newer} newer ones."),
        None => {
            format!("Salvaged {newer} objects from their records alone, as the disks hold no whole snapshot.")
        }
    })?;
    report.line(match precautions.control_taken {
        Some(taken) => format!(
            "Users, accounts, containers, ACLs and expiries are as they were at {}.\n\
             The rest can't be known: deleted objects may be back, and changes to objects' metadata are undone.",
            date(taken)
        ),
        None if has_backup || salvaged.snapshot_taken.is_some() => {
            "What else happened since then can't be known: deleted objects may be back, and changes to\n\
             metadata, ACLs, users and empty containers are undone."
                .into()
        }
        None => "What records don't say can't be known: deleted objects may be back, and later changes to\n\
                 metadata, ACLs, users and empty containers are lost. Clients have to sign in again."
            .into(),
    })?;
    if precautions.holds_destruction {
        report.line(
            "Expiry, lifecycle rules and reaping are held. Once Apus runs, see `apus catalog review`.",
        )?;
    }
    report.line("Unfinished multipart uploads are dropped. Run `apus check` next.")
}
