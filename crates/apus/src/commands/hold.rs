//! `apus catalog review` and `apus catalog release`

use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use apus_store::HoldReview;

use super::output::{OutputFlags, table};
use super::overseer::{Overseer, OverseerFlags};
use crate::process;

const NOTHING_HELD: &str = "Nothing is held.";
/// The last second that RFC 3339 can spell.
const SECONDS_MAX: u64 = 253_402_300_799;

#[derive(clap::Args)]
pub struct Review {
    #[command(flatten)]
    output: OutputFlags,

    #[command(flatten)]
    overseer: OverseerFlags,
}

#[derive(clap::Args)]
pub struct Release {
    /// First lift every expiry that has passed, so that those objects stay
    #[arg(long)]
    keep_expired: bool,

    #[command(flatten)]
    overseer: OverseerFlags,
}

pub fn review(Review { output, overseer }: Review) -> Result<ExitCode> {
    let review = process::block_on(async {
        Ok(match overseer.connect().await? {
            Overseer::Cluster(store) => store.review_hold().await?,
            Overseer::Node(client) => client.get(&["hold"]).await?,
        })
    })?;
    output.print(&review, |review| review.as_ref().map_or(NOTHING_HELD.into(), describe))?;
    Ok(ExitCode::SUCCESS)
}

pub fn release(Release { keep_expired, overseer }: Release) -> Result<ExitCode> {
    let (kept, was_held) = process::block_on(async {
        let overseer = overseer.connect().await?;
        let kept = if keep_expired { keep_all_expired(&overseer).await? } else { 0 };
        let was_held = match &overseer {
            Overseer::Cluster(store) => store.release_hold().await?,
            Overseer::Node(client) => client.post(&["hold", "release"], &()).await?,
        };
        Ok((kept, was_held))
    })?;
    if keep_expired && was_held {
        println!("Objects that no longer expire: {kept}.");
    }
    println!("{}", if was_held { "Expiry, lifecycle rules and reaping go on." } else { NOTHING_HELD });
    Ok(ExitCode::SUCCESS)
}

async fn keep_all_expired(overseer: &Overseer) -> Result<usize> {
    let mut all = 0;
    loop {
        let kept = match overseer {
            Overseer::Cluster(store) => store.keep_expired().await?,
            Overseer::Node(client) => client.post(&["hold", "keep-expired"], &()).await?,
        };
        if kept == 0 {
            return Ok(all);
        }
        all += kept;
    }
}

fn describe(
    HoldReview { since, expiries, lifecycles, deleted_accounts, lock_containers, is_cut_short }: &HoldReview,
) -> String {
    let date = |seconds: u64| {
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds.min(SECONDS_MAX)))
            .to_string()
    };
    let mut parts = vec![format!("Expiry, lifecycle rules and reaping are held since {}.\n", date(*since))];
    if !expiries.is_empty() {
        parts.push(table(
            ["EXPIRES", "OBJECT"],
            expiries.iter().map(|it| [date(it.expires), it.object.clone()]),
        ));
    }
    for (heading, names) in [
        ("CONTAINERS WITH LIFECYCLE RULES", lifecycles),
        ("DELETED ACCOUNTS", deleted_accounts),
        ("CONTAINERS WHOSE EVERY VERSION COUNTS AS LOCKED", lock_containers),
    ] {
        parts.extend((!names.is_empty()).then(|| table([heading], names.iter().map(|name| [name.clone()]))));
    }
    parts.extend(is_cut_short.then(|| "Each list shows at most its first 1,000.\n".into()));
    parts.push("Change what shouldn't be deleted, and then run `apus catalog release`.".into());
    parts.join("\n")
}
