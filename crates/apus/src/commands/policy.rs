//! `apus policy`

use std::process::ExitCode;

use anyhow::Result;
use apus_admin::api::{NewPolicy, PolicyCopies};
use apus_store::{Policy, PolicyStatus};

use super::output::{OutputFlags, table};
use super::overseer::OverseerFlags;
use crate::process;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the storage policies, with the copies that each wants and has
    List(Flags),
    /// Add a storage policy
    Add {
        name: String,
        /// [default: 3, or on a lone node one for each disk up to 3]
        #[arg(long, value_name = "N")]
        copies: Option<u8>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Raise or lower a policy's copies, for all that it holds
    Set {
        name: String,
        #[arg(long, value_name = "N")]
        copies: u8,
        /// Confirm that lowering them deletes copies
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        flags: Flags,
    },
    /// Offer a policy to no new container. Those that have it work as before
    Retire {
        name: String,
        #[command(flatten)]
        flags: Flags,
    },
}

#[derive(clap::Args)]
struct Flags {
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    overseer: OverseerFlags,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    process::block_on(act(arguments.action))?;
    Ok(ExitCode::SUCCESS)
}

async fn act(action: Action) -> Result<()> {
    match action {
        Action::List(Flags { output, overseer }) => {
            output.print(&overseer.connect().await?.policies().await?, |policies| describe(policies))
        }
        Action::Add { name, copies, flags: Flags { output, overseer } } => {
            let policy = overseer.connect().await?.add_policy(NewPolicy { name, copies }).await?;
            output.print(&policy, |Policy { name, copies, .. }| format!("Added {name}. Copies: {copies}."))
        }
        Action::Set { name, copies, yes, flags: Flags { output, overseer } } => {
            let policy = overseer.connect().await?.set_copies(&name, PolicyCopies { copies, yes }).await?;
            output.print(&policy, |Policy { name, copies, .. }| {
                format!(
                    "Set {name}. Copies: {copies}. Upkeep brings its volumes in line.\n\
                     Settings that give it more copies raise it again at the next start."
                )
            })
        }
        Action::Retire { name, flags: Flags { output, overseer } } => {
            let policy = overseer.connect().await?.retire_policy(&name).await?;
            output.print(&policy, |Policy { name, .. }| {
                format!("Retired {name}. Settings that list it offer it again at the next start.")
            })
        }
    }
}

pub fn describe(policies: &[PolicyStatus]) -> String {
    let row = |policy: &PolicyStatus| {
        let role = match policy {
            PolicyStatus { default: true, .. } => "default",
            PolicyStatus { retired: true, .. } => "retired",
            _ => "offered",
        };
        [
            [&policy.name]
                .into_iter()
                .chain(&policy.aliases)
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(","),
            role.to_owned(),
            policy.wanted_copies.to_string(),
            policy.actual_copies.to_string(),
            policy.volumes.to_string(),
            policy.short_volumes.to_string(),
        ]
    };
    table(["POLICY", "STATE", "WANTED COPIES", "ACTUAL COPIES", "VOLUMES", "SHORT"], policies.iter().map(row))
}
