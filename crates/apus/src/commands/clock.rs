//! `apus clock`

use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use apus_admin::api::AcceptedTime;

use super::output::OutputFlags;
use super::overseer::{Overseer, OverseerFlags};
use crate::process;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say that the clock is right, so that whatever has expired by it is deleted
    ///
    /// That is this machine's clock if the command reaches a cluster's catalog, and otherwise the node's.
    Accept {
        #[command(flatten)]
        output: OutputFlags,
        #[command(flatten)]
        overseer: OverseerFlags,
    },
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Action::Accept { output, overseer } = arguments.action;
    let accepted = process::block_on(async {
        Ok(match overseer.connect().await? {
            Overseer::Cluster(store) => AcceptedTime { unix_seconds: store.accept_clock().await?.seconds() },
            Overseer::Node(client) => client.post(&["clock", "accept"], &()).await?,
        })
    })?;
    output.print(&accepted, |accepted| {
        // The year 9999 ends the times that can be spelt.
        let time = UNIX_EPOCH + Duration::from_secs(accepted.unix_seconds.min(253_402_300_799));
        format!("The store now counts from {}.", humantime::format_rfc3339_seconds(time))
    })?;
    Ok(ExitCode::SUCCESS)
}
