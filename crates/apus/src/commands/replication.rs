//! `apus replication`

use std::process::ExitCode;

use anyhow::{Context, Result};
use apus_feed::{Mismatch, Verification, VerifiedPage};
use serde::Serialize;

use super::admin_flags::{AdminFlags, CallFlags};
use super::output::{counted, table};
use crate::process;

/// The rest are only counted, so that a bucket that is wholly missing doesn't fill the memory.
const LISTED_MAX: usize = 10_000;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Compare a bucket with its replicas, or a container with its synced copy; exit with 1 if they differ
    Verify {
        #[arg(value_name = "ACCOUNT/BUCKET")]
        bucket: String,
        /// Have what differs sent again
        #[arg(long)]
        mend: bool,
        /// Also take the versions that are replicas here, for another site that has lost its originals
        #[arg(long)]
        replicas: bool,
        #[command(flatten)]
        flags: CallFlags,
    },
}

#[derive(Default, Serialize)]
struct Verified {
    compared: u64,
    differing: u64,
    mismatches: Vec<Mismatch>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Action::Verify { bucket, mend, replicas, flags } = arguments.action;
    let (account, container) = bucket.split_once('/').context("name the bucket as ACCOUNT/BUCKET")?;
    let asked =
        Verification { account: account.into(), container: container.into(), mend, replicas, after: None };
    let verified = process::block_on(verify(asked, flags.admin))?;
    flags.output.print(&verified, |verified| describe(verified, mend))?;
    Ok(if verified.differing == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn verify(mut asked: Verification, admin: AdminFlags) -> Result<Verified> {
    let (client, mut verified) = (admin.connect().await?, Verified::default());
    loop {
        let VerifiedPage { compared, mismatches, next } =
            client.post(&["replication", "verify"], &asked).await?;
        verified.compared += compared;
        verified.differing += mismatches.len() as u64;
        verified.mismatches.extend(mismatches);
        verified.mismatches.truncate(LISTED_MAX);
        asked.after = next;
        if asked.after.is_none() {
            return Ok(verified);
        }
    }
}

fn describe(Verified { compared, differing, mismatches }: &Verified, is_mending: bool) -> String {
    let compared = counted(*compared, "version");
    if *differing == 0 {
        return format!("Compared {compared}, and none differs.");
    }
    let rows = mismatches.iter().cloned().map(|it| [it.target, it.name, it.version, it.difference]);
    let advice = match is_mending {
        true => "They are queued to be sent again. Verify once more when `apus status` shows no backlog.",
        false => "If `apus status` shows a backlog, they may be on their way. --mend sends them again.",
    };
    let table = table(["TARGET", "NAME", "VERSION", "DIFFERENCE"], rows);
    format!("{table}\nCompared {compared}, and found a difference in {differing}. {advice}")
}
