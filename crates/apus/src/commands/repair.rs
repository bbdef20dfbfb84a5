//! `apus repair`

use std::process::ExitCode;

use anyhow::Result;
use apus_admin::api::{Released, RepairLimit};
use bytesize::ByteSize;

use super::overseer::{Overseer, OversightFlags};
use crate::process;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Let repair replace all the copies on the disks that are down now, however many and however full the rest
    Release(OversightFlags),
    /// Set how much each node may copy in a second for repair, draining and rebalancing
    Limit {
        /// Such as 100MiB; 0 sets no limit
        rate: ByteSize,
        #[command(flatten)]
        flags: OversightFlags,
    },
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    match arguments.action {
        Action::Release(flags) => process::block_on(release(flags)),
        Action::Limit { rate, flags } => process::block_on(limit(rate.0, flags)),
    }?;
    Ok(ExitCode::SUCCESS)
}

async fn release(OversightFlags { output, overseer }: OversightFlags) -> Result<()> {
    let released = match overseer.connect().await? {
        Overseer::Cluster(store) => Released { disks: store.release_repair().await? },
        Overseer::Node(client) => client.post(&["repair", "release"], &()).await?,
    };
    output.print(&released, |Released { disks }| match disks.len() {
        0 => "No disk is down, so no brake is on.".into(),
        count => format!("Disks released: {count}. Repair replaces their copies once repair_delay is over."),
    })
}

async fn limit(bytes_per_second: u64, OversightFlags { output, overseer }: OversightFlags) -> Result<()> {
    let limit = RepairLimit { bytes_per_second };
    let limit = match overseer.connect().await? {
        Overseer::Cluster(store) => store.limit_repair(bytes_per_second).await.map(|()| limit)?,
        Overseer::Node(client) => client.post(&["repair", "limit"], &limit).await?,
    };
    output.print(&limit, |_| describe_limit(bytes_per_second))
}

pub fn describe_limit(bytes_per_second: u64) -> String {
    match bytes_per_second {
        0 => "Repair:  no limit on its rate".into(),
        bytes => format!("Repair:  at most {} a second on each node", ByteSize(bytes)),
    }
}
