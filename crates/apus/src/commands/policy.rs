//! `apus policy`

use std::process::ExitCode;

use anyhow::{Context, Error, Result};
use apus_admin::api::{ContainerMove, NewPolicy, PolicyCopies, PolicyErasure};
use apus_store::{Policy, PolicySpace, PolicyStatus};
use bytesize::ByteSize;

use super::output::{harmless, table};
use super::overseer::OversightFlags;
use crate::process;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the storage policies, with their copies, their erasure coding and their space
    List(OversightFlags),
    /// Add a storage policy
    Add {
        name: String,
        /// [default: 3, or on a lone node one for each disk up to 3, with automatic erasure coding]
        #[arg(long, value_name = "N")]
        copies: Option<u8>,
        #[command(flatten)]
        flags: OversightFlags,
    },
    /// Change a policy's copies or its erasure coding, for all that it holds
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Set {
        name: String,
        #[arg(long, value_name = "N", group = "change")]
        copies: Option<u8>,
        /// off, auto, or data and parity shards such as 4+2
        #[arg(long, value_name = "SCHEME", group = "change")]
        erasure: Option<String>,
        /// How long a volume stays in copies once it has closed, such as 1h
        #[arg(long, value_name = "TIME", group = "change")]
        erasure_after: Option<String>,
        /// Confirm a change after which the policy survives fewer lost disks
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        flags: OversightFlags,
    },
    /// Give a container another policy. It stays in use, and its bytes move in the background
    Move {
        #[arg(value_name = "ACCOUNT/CONTAINER")]
        container: String,
        policy: String,
        /// Confirm a move to a policy that keeps fewer copies, or survives fewer lost disks
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        flags: OversightFlags,
    },
    /// Offer a policy to no new container. Those that have it work as before
    Retire {
        name: String,
        #[command(flatten)]
        flags: OversightFlags,
    },
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    process::block_on(act(arguments.action))?;
    Ok(ExitCode::SUCCESS)
}

async fn act(action: Action) -> Result<()> {
    match action {
        Action::List(OversightFlags { output, overseer }) => {
            output.print(&overseer.connect().await?.policies().await?, |policies| describe(policies))
        }
        Action::Add { name, copies, flags: OversightFlags { output, overseer } } => {
            let policy = overseer.connect().await?.add_policy(NewPolicy { name, copies }).await?;
            output.print(&policy, |Policy { name, copies, .. }| format!("Added {name}. Copies: {copies}."))
        }
        Action::Set {
            name,
            copies,
            erasure,
            erasure_after,
            yes,
            flags: OversightFlags { output, overseer },
        } => {
            let asked = PolicyErasure { erasure, erasure_after, yes };
            let change = asked.change().map_err(Error::msg)?;
            let (overseer, mut set, mut lines) = (overseer.connect().await?, None, Vec::new());
            if let Some(copies) = copies {
                set = Some(overseer.set_copies(&name, PolicyCopies { copies, yes }).await?);
                lines.push(format!(
                    "Copies: {copies}. Settings that give it more raise them again at the next start."
                ));
            }
            if change.erasure.is_some() || change.after.is_some() {
                let refused = if set.is_some() { "only the copies were set" } else { "nothing was set" };
                set = Some(overseer.set_erasure(&name, asked).await.context(refused)?);
                lines.extend(change.erasure.map(|erasure| format!("Erasure coding: {erasure}.")));
                lines.extend(
                    change.after.map(|it| format!("Coded after: {}.", humantime::format_duration(it))),
                );
            }
            output.print(&set.context("name something to set")?, |Policy { name, .. }| {
                format!("Set {name}. Upkeep brings its volumes in line.\n{}", lines.join("\n"))
            })
        }
        Action::Move { container: path, policy, yes, flags: OversightFlags { output, overseer } } => {
            let (account, container) = path
                .split_once('/')
                .context("name the container as ACCOUNT/CONTAINER, such as AUTH_shop/photos")?;
            let asked = ContainerMove { account: account.into(), container: container.into(), yes };
            let policy = overseer.connect().await?.move_container(&policy, asked).await?;
            output.print(&policy, |Policy { name, .. }| {
                harmless(format!(
                    "{path} has the policy {name}. `apus status` names it until its bytes have moved."
                ))
            })
        }
        Action::Retire { name, flags: OversightFlags { output, overseer } } => {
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
    let copies = ["POLICY", "STATE", "WANTED COPIES", "ACTUAL COPIES", "VOLUMES", "SHORT"];
    let space =
        ["POLICY", "ERASURE", "LIVE", "ON DISKS", "OVERHEAD", "TO RECODE", "ROOM LEFT", "DISKS TO SPARE"];
    let mut parts =
        vec![table(copies, policies.iter().map(row)), table(space, policies.iter().map(space_row))];
    parts.extend(policies.iter().filter_map(margin_of));
    parts.join("\n")
}

fn space_row(PolicyStatus { name, space, .. }: &PolicyStatus) -> [String; 8] {
    let PolicySpace { erasure, scheme, .. } = space;
    [
        name.clone(),
        match scheme {
            _ if erasure == "off" => erasure.clone(),
            Some(scheme) if scheme == erasure => erasure.clone(),
            _ => format!("{erasure} ({})", scheme.as_deref().unwrap_or("none")),
        },
        ByteSize(space.live_bytes).to_string(),
        ByteSize(space.raw_bytes).to_string(),
        space.overhead().map_or("-".into(), |overhead| format!("{overhead:.2}")),
        ByteSize(space.waiting_bytes).to_string(),
        ByteSize(space.usable_bytes).to_string(),
        space.failures_to_spare.to_string(),
    ]
}

fn margin_of(PolicyStatus { name, space, .. }: &PolicyStatus) -> Option<String> {
    let (domain, margin) = space.domain.as_ref().zip(space.failures_to_spare_without_domain)?;
    let rest = if margin == 0 { "no disk".into() } else { format!("{margin} more") };
    Some(
        harmless(format!(
            "The coded volumes of {name} survive the loss of a {domain}, and then have {rest} to spare."
        )) + "\n",
    )
}
