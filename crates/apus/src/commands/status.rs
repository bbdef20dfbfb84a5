//! `apus status`

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, bail};
use apus_store::feed::TargetStatus;
use apus_store::{CopyState, DiskState, DiskStatus, Error, Health, LogStatus, Problem, Status};
use bytesize::ByteSize;

use super::output::{OutputFlags, harmless, table};
use super::overseer::OverseerFlags;
use super::{encryption, policy, repair, upgrade};
use crate::process;

#[derive(clap::Args)]
pub struct Arguments {
    /// Exit with 1 unless the store is healthy
    #[arg(long)]
    check: bool,

    #[command(flatten)]
    output: OutputFlags,

    #[command(flatten)]
    overseer: OverseerFlags,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let health = process::block_on(async {
        match arguments.overseer.connect().await {
            Ok(overseer) => overseer.health().await,
            Err(error) => outage_in(&error).map(|cause| Health::without_catalog(&cause)).ok_or(error),
        }
    })?;
    arguments.output.print(&health, describe)?;
    if let Some(problem) = health.problems.first().filter(|_| health.status.is_none()) {
        bail!("cannot survey the disks: {}", problem.cause.as_ref().unwrap_or(&problem.summary));
    }
    Ok(if arguments.check && !health.healthy { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// A cluster's catalog that is down is a state of the store, and no mistake in the command.
fn outage_in(error: &anyhow::Error) -> Option<Error> {
    let of_catalog = || error.downcast_ref::<apus_catalog::Error>().cloned().map(Error::from);
    let cause = error.downcast_ref::<Error>().cloned().or_else(of_catalog)?;
    matches!(cause, Error::Unavailable(_) | Error::UnknownOutcome(_) | Error::Full).then_some(cause)
}

/// The word "healthy" appears only when it is true, so that a script can't find it in a denial.
fn describe(health: &Health) -> String {
    let mut lines = vec![format!("Status:  {}", if health.healthy { "healthy" } else { "degraded" })];
    lines.extend(health.level.map(|level| format!("Level:   {level}")));
    lines.extend(health.catalog_log.as_ref().map(catalog));
    lines.extend(health.status.iter().map(|_| repair::describe_limit(health.repair_bytes_per_second)));
    let locked = Some(health.lock_containers).filter(|&count| count > 0);
    lines.extend(locked.map(|count| format!("Lock:    in {count} of the containers")));
    lines.extend(health.encryption.iter().flat_map(encryption::describe));
    lines.extend(health.status.iter().flat_map(survey));
    lines.extend((!health.policies.is_empty()).then(|| policy::describe(&health.policies)));
    lines.extend((!health.targets.is_empty()).then(|| targets(&health.targets)));
    lines.extend((!health.processes.is_empty()).then(|| upgrade::versions(&health.processes)));
    for (label, problems) in [("Problem:", &health.problems), ("Warning:", &health.warnings)] {
        for Problem { summary, cause, advice, .. } in problems {
            lines.push(harmless(format!("{label} {summary}")));
            lines.extend(cause.iter().map(|cause| harmless(format!("  Cause: {cause}"))));
            lines.push(harmless(format!("  To do: {advice}")));
        }
    }
    if let Some(status) = health.status.as_ref().filter(|status| !status.damaged.is_empty()) {
        lines.push(String::new());
        lines.push(table(
            ["DAMAGED, WITH NO INTACT COPY WITHIN REACH"],
            status.damaged.iter().map(|it| [it.to_string()]),
        ));
    }
    lines.join("\n")
}

fn targets(targets: &[TargetStatus]) -> String {
    let row = |it: &TargetStatus| {
        let state = match () {
            () if it.is_failing => "failing",
            () if it.resyncing > 0 => "listing",
            () => "up",
        };
        let error = it.last_error.as_ref().map(|error| {
            let time =
                humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(error.unix_seconds));
            format!("{time} {}: {}", error.container, error.text)
        });
        let lag = humantime::format_duration(Duration::from_secs(it.lag_seconds)).to_string();
        let [backlog, delivered, given_up] =
            [it.backlog, it.delivered, it.given_up].map(|count| count.to_string());
        [
            it.name.clone(),
            it.kind.name().into(),
            state.into(),
            backlog,
            lag,
            delivered,
            given_up,
            error.unwrap_or("-".into()),
        ]
    };
    table(
        ["TARGET", "KIND", "STATE", "BACKLOG", "LAG", "DELIVERED", "GIVEN UP", "LAST ERROR"],
        targets.iter().map(row),
    )
}

fn catalog(log: &LogStatus) -> String {
    let in_step = log.copies.iter().filter(|copy| copy.state == CopyState::InStep);
    let folders = Vec::from_iter(in_step.map(|copy| copy.folder.display().to_string()));
    let folders = if folders.is_empty() { "no folder".to_owned() } else { folders.join(", ") };
    harmless(match &log.outage {
        Some(outage) => format!("Catalog: {outage}"),
        None => format!("Catalog: index in {}, log in {folders}", log.index.display()),
    })
}

fn survey(status: &Status) -> Vec<String> {
    let nodes: BTreeSet<_> = status.disks.iter().map(|disk| &disk.node).collect();
    let up: Vec<_> = status.disks.iter().filter(|disk| disk.state == DiskState::Up).collect();
    let nodes_up: BTreeSet<_> = up.iter().map(|disk| &disk.node).collect();
    vec![
        format!("Nodes:   {} of {} up", nodes_up.len(), nodes.len()),
        format!("Disks:   {} of {} up", up.len(), status.disks.len()),
        format!(
            "Data:    {} live and {} to be freed, not counting copies",
            ByteSize(status.live_bytes),
            ByteSize(status.stored_bytes.saturating_sub(status.live_bytes))
        ),
        format!(
            "Volumes: {} in all, {} short of copies, {} with no copy in reach, {} to be rebalanced",
            status.volumes, status.short_volumes, status.unreadable_volumes, status.misplaced_volumes
        ),
        String::new(),
        table(
            ["REGION", "ZONE", "NODE", "DISK", "FOLDER", "STATE", "COPIES", "STORED", "FREE", "SIZE"],
            status.disks.iter().map(row),
        ),
    ]
}

fn row(disk: &DiskStatus) -> [String; 10] {
    let or_dash = |name: &str| if name.is_empty() { "-".to_owned() } else { name.to_owned() };
    let state = match disk.state {
        _ if disk.may_be_pulled() => "drained",
        DiskState::Up if disk.draining => "draining",
        DiskState::Up => "up",
        DiskState::Away => "away",
        DiskState::Lost => "lost",
    };
    let free = if disk.state == DiskState::Up { ByteSize(disk.free_bytes).to_string() } else { or_dash("") };
    [
        or_dash(&disk.region),
        or_dash(&disk.zone),
        or_dash(&disk.node),
        disk.id.to_string(),
        disk.path.clone(),
        state.to_owned(),
        disk.copies.to_string(),
        ByteSize(disk.stored_bytes).to_string(),
        free,
        ByteSize(disk.capacity_bytes).to_string(),
    ]
}
