//! `apus drain`

use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use apus_store::DiskStatus;
use apus_volume::DiskId;
use bytesize::ByteSize;

use super::overseer::{Overseer, OverseerFlags};
use crate::process;

const POLL_INTERVAL_MIN: Duration = Duration::from_secs(1);
/// Each look asks every disk, so a large cluster is asked less often.
const POLL_SHARE: u32 = 10;
const STALL_NOTICE_AFTER: Duration = Duration::from_mins(5);

#[derive(clap::Args)]
pub struct Arguments {
    /// A disk by its id or folder, or a node by its address, as `apus status` shows them
    #[arg(required = true, value_name = "DISK|NODE")]
    targets: Vec<String>,

    /// Return at once. The drain goes on, and `apus status` says "drained" when it is done
    #[arg(long)]
    no_wait: bool,

    /// Put the disks back into service
    #[arg(long)]
    cancel: bool,

    #[command(flatten)]
    overseer: OverseerFlags,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { targets, no_wait, cancel, overseer } = arguments;
    process::block_on(async {
        let overseer = overseer.connect().await?;
        let (known, mut disks) = (overseer.status().await?.disks, BTreeSet::new());
        for target in &targets {
            disks.extend(select(target.trim(), &known)?);
        }
        overseer.drain(disks.iter().copied().collect(), cancel).await?;
        for disk in known.iter().filter(|disk| disks.contains(&disk.id)) {
            println!("{} {}", name(disk), if cancel { "is back in service." } else { "is draining." });
        }
        if cancel || no_wait { Ok(()) } else { wait(&overseer, &disks).await }
    })?;
    Ok(ExitCode::SUCCESS)
}

fn name(disk: &DiskStatus) -> String {
    let place = if disk.node.is_empty() { String::new() } else { format!(" on {}", disk.node) };
    format!("Disk {} ({}{})", disk.id, disk.path.escape_debug(), place.escape_debug())
}

/// The disks that a target means. They must be of one node, since many nodes have a `/srv/disk1`.
fn select(target: &str, known: &[DiskStatus]) -> Result<Vec<DiskId>> {
    let folder = std::path::absolute(target).ok();
    let is_meant = |disk: &&DiskStatus| {
        let host = disk.node.rsplit_once(':').map(|(host, _)| host);
        let is_folder = Path::new(&disk.path) == target || folder.as_deref() == Some(disk.path.as_ref());
        let names = [Some(&*disk.id.to_string()), Some(&disk.node), host].map(|it| it.map(str::to_lowercase));
        !target.is_empty() && (is_folder || names.contains(&Some(target.to_lowercase())))
    };
    let meant: Vec<_> = known.iter().filter(is_meant).collect();
    let Some(first) = meant.first() else {
        bail!("no disk or node is called {target:?}; `apus status` lists them");
    };
    ensure!(
        meant.iter().all(|disk| disk.node == first.node),
        "{target:?} is on several nodes; give a disk's id or a node's HOST:PORT, as `apus status` lists them"
    );
    Ok(meant.iter().map(|disk| disk.id).collect())
}

async fn wait(overseer: &Overseer, disks: &BTreeSet<DiskId>) -> Result<()> {
    let (mut reported, mut changed) = (String::new(), Instant::now());
    loop {
        let began = Instant::now();
        let progress = match overseer.status().await {
            Ok(status) => {
                let left: Vec<_> =
                    status.disks.iter().filter(|it| disks.contains(&it.id) && !it.may_be_pulled()).collect();
                if left.is_empty() {
                    let subject = if disks.len() == 1 { "The disk is empty" } else { "The disks are empty" };
                    println!("{subject}, and may be pulled.");
                    return Ok(());
                }
                if let Some(disk) = left.iter().find(|disk| !disk.draining) {
                    bail!("{} was put back into service", name(disk));
                }
                let copies: u64 = left.iter().map(|disk| disk.copies).sum();
                let bytes = ByteSize(left.iter().map(|disk| disk.stored_bytes).sum());
                format!("Copies left to move: {copies}, of {bytes}.")
            }
            Err(error) => format!("Waiting to see the progress: {error:#}"),
        };
        if progress != reported {
            println!("{progress}");
            (reported, changed) = (progress, Instant::now());
        } else if changed.elapsed() >= STALL_NOTICE_AFTER {
            println!(
                "Nothing has moved lately. The other disks must be up and have room: see `apus status`."
            );
            changed = Instant::now();
        }
        tokio::time::sleep((began.elapsed() * POLL_SHARE).max(POLL_INTERVAL_MIN)).await;
    }
}
