//! `apus status`

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;
use apus_store::{DiskState, DiskStatus, Status};
use bytesize::ByteSize;
use serde::Serialize;

use super::output::{OutputFlags, table};
use super::overseer::OverseerFlags;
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

#[derive(Serialize)]
struct Report {
    healthy: bool,
    #[serde(flatten)]
    status: Status,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let status = process::block_on(async { arguments.overseer.connect().await?.status().await })?;
    let report = Report { healthy: status.is_healthy(), status };
    arguments.output.print(&report, |report| describe(&report.status))?;
    Ok(if arguments.check && !report.healthy { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// The word "healthy" appears only when it is true, so that a script can't find it in a denial.
fn describe(status: &Status) -> String {
    let verdict = if status.is_healthy() { "healthy" } else { "degraded" };
    let nodes: BTreeSet<_> = status.disks.iter().map(|disk| &disk.node).collect();
    let up: Vec<_> = status.disks.iter().filter(|disk| disk.state == DiskState::Up).collect();
    let nodes_up: BTreeSet<_> = up.iter().map(|disk| &disk.node).collect();
    let mut lines = vec![
        format!("Status:  {verdict}"),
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
    ];
    if status.lacking_disks > 0 {
        lines.push(format!("Too few disks are up to take writes: it takes {} more.", status.lacking_disks));
    }
    if status.crowded_volumes > 0 {
        lines.push(format!(
            "Volumes whose copies share a region, zone or node, until rebalancing parts them: {}.",
            status.crowded_volumes
        ));
    }
    for disk in status.disks.iter().filter(|disk| disk.unknown_files > 0) {
        lines.push(format!(
            "Disk {} has {} files that the catalog doesn't know; `apus check` names them.",
            disk.id, disk.unknown_files
        ));
    }
    if let Some(rollback) = &status.rollback {
        lines.push(format!("Upkeep is suspended: {rollback}. Run `apus check`."));
    }
    if !status.damaged.is_empty() {
        lines.push(table(
            ["DAMAGED, WITH NO INTACT COPY WITHIN REACH"],
            status.damaged.iter().map(|it| [it.to_string()]),
        ));
    }
    lines.join("\n")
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
