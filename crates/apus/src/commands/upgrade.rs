//! `apus upgrade`

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use apus_admin::{Client, ClientError};
use apus_store::{Process, Upgrade};

use super::output::{harmless, table};
use super::overseer::{Overseer, OversightFlags};
use crate::process;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Show the feature level, each process's version, and what an upgrade waits for, changing nothing
    Status(OversightFlags),
    /// Turn the new formats on, after which no earlier release can use the store
    Finish(OversightFlags),
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let finishes = matches!(arguments.verb, Verb::Finish(_));
    let (Verb::Status(flags) | Verb::Finish(flags)) = arguments.verb;
    let upgrade = process::block_on(async {
        let overseer = flags.overseer.connect().await?;
        if finishes { finish(&overseer).await } else { look(&overseer).await }
    })?;
    flags.output.print(&upgrade, describe)?;
    Ok(ExitCode::SUCCESS)
}

async fn look(overseer: &Overseer) -> Result<Upgrade> {
    match overseer {
        Overseer::Cluster(store) => Ok(store.upgrade().await?),
        Overseer::Node(client) => answer_of(client, client.get(&["upgrade"]).await),
    }
}

async fn finish(overseer: &Overseer) -> Result<Upgrade> {
    let mut upgrade = match overseer {
        Overseer::Cluster(store) => store.finish_upgrade().await?,
        Overseer::Node(client) => answer_of(client, client.post(&["upgrade", "finish"], &()).await)?,
    };
    if let Some(obstacle) = upgrade.obstacle() {
        bail!(harmless(obstacle));
    }
    if !upgrade.backfills.is_empty() {
        let work = harmless(upgrade.backfills.join(", "));
        eprintln!("The level is raised. Waiting for {work}; that goes on if this command is stopped.");
    }
    while !upgrade.backfills.is_empty() {
        match overseer {
            Overseer::Cluster(store) => store.backfill().await?,
            Overseer::Node(_) => tokio::time::sleep(POLL_INTERVAL).await,
        }
        upgrade = look(overseer).await?;
    }
    Ok(upgrade)
}

/// The first release has no such routes.
fn answer_of(client: &Client, answer: Result<Upgrade, ClientError>) -> Result<Upgrade> {
    match answer {
        Err(ClientError::Refused { status, .. }) if status == 404 => {
            bail!("an earlier Apus still runs as the node at {}; upgrade it first", client.url())
        }
        answer => Ok(answer?),
    }
}

fn describe(upgrade: &Upgrade) -> String {
    let Upgrade { level, newest, processes, disks_behind, backfills, .. } = upgrade;
    let verdict = match upgrade.obstacle() {
        Some(obstacle) => format!("The upgrade to level {newest} can't be finished: {obstacle}."),
        None if level < newest => {
            format!("`apus upgrade finish` will raise it to {newest}. Until then you can go back.")
        }
        None if backfills.is_empty() => {
            "The upgrade is finished. No earlier release can use this store.".into()
        }
        None => format!("The upgrade is still making {}.", backfills.join(", ")),
    };
    let mut lines = vec![format!("Level:   {level}"), harmless(verdict), String::new(), versions(processes)];
    if !disks_behind.is_empty() {
        let heading = "DISKS THAT GET THE LEVEL BEFORE THEY ARE NEXT WRITTEN TO";
        lines.push(table([heading], disks_behind.iter().map(|disk| [disk.clone()])));
    }
    lines.join("\n")
}

pub(super) fn versions(processes: &[Process]) -> String {
    let row = |Process { name, version, level }: &Process| {
        [version.clone().unwrap_or_else(|| "unknown".into()), level.to_string(), name.clone()]
    };
    table(["VERSION", "UP TO LEVEL", "PROCESS"], processes.iter().map(row))
}
