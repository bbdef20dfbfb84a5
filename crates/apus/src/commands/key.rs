//! `apus key`

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use apus_admin::api::{AccessKeySummary, NewAccessKey};
use serde_json::json;

use super::admin_flags::CallFlags;
use super::input;
use super::output::table;
use crate::process;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Give a user another key, and print its secret this once
    Add(Box<New>),
    /// List the keys, without their secrets
    List {
        /// [default: all keys for an admin, and else your own]
        #[arg(value_name = "ACCOUNT:USER")]
        user: Option<String>,
        #[command(flatten)]
        flags: CallFlags,
    },
    /// Stop a key, its tokens and its sessions, until it is enabled
    Disable(Named),
    /// Let a disabled key work again
    Enable(Named),
    /// Remove a key, and end its tokens and sessions
    Remove(Named),
}

#[derive(clap::Args)]
struct New {
    #[arg(value_name = "ACCOUNT:USER")]
    user: String,
    /// It works only in this bucket, and changes none of its settings
    #[arg(long, value_name = "B")]
    bucket: Option<String>,
    /// It reaches only names that start with this
    #[arg(long, value_name = "P", requires = "bucket")]
    prefix: Option<String>,
    /// It changes nothing
    #[arg(long)]
    read_only: bool,
    /// It does only what this policy allows
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// It ends after this long, such as 90d
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    expires: Option<Duration>,
    /// Its id, for a key from another store [default: a random one]
    #[arg(long)]
    id: Option<String>,
    /// Read its secret from standard input, in place of making a random one
    #[arg(long)]
    secret_stdin: bool,
    #[command(flatten)]
    flags: CallFlags,
}

#[derive(clap::Args)]
struct Named {
    id: String,
    #[command(flatten)]
    flags: CallFlags,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    process::block_on(act(arguments.action))?;
    Ok(ExitCode::SUCCESS)
}

async fn act(action: Action) -> Result<()> {
    match action {
        Action::Add(new) => add(*new).await,
        Action::List { user, flags } => {
            let client = flags.admin.connect().await?;
            let keys: Vec<_> = client.get_with(&["keys"], ("user", &user.unwrap_or_default())).await?;
            flags.output.print(&keys, |keys| {
                table(["ID", "USER", "SCOPE", "EXPIRES", "LAST USED", "STATE"], keys.iter().map(row))
            })
        }
        Action::Disable(key) => switch(key, "disable").await,
        Action::Enable(key) => switch(key, "enable").await,
        Action::Remove(Named { id, flags }) => {
            flags.admin.connect().await?.delete(&["keys", &id]).await?;
            flags.output.print(&json!({"removed": id}), |_| format!("Removed {id}."))
        }
    }
}

async fn add(
    New { user, bucket, prefix, read_only, policy, expires, id, secret_stdin, flags }: New,
) -> Result<()> {
    let (policy, secret) =
        (policy.as_deref().map(input::policy).transpose()?, secret_stdin.then(input::secret).transpose()?);
    let life_seconds = expires.map(|life| life.as_secs());
    let new = NewAccessKey { user, id, secret, life_seconds, bucket, prefix, read_only, policy };
    let made: AccessKeySummary = flags.admin.connect().await?.post(&["keys"], &new).await?;
    flags.output.print(&made, |made| {
        let secret = made.secret.as_ref().map(|secret| secret.reveal().to_owned()).unwrap_or_default();
        table(["ID", "SECRET", "USER", "SCOPE"], [[made.id.clone(), secret, made.user.clone(), scope(made)]])
            + "\nThe secret is not shown again. For Swift, the id is the user and the secret is the key."
    })
}

async fn switch(Named { id, flags }: Named, step: &str) -> Result<()> {
    flags.admin.connect().await?.post::<()>(&["keys", &id, step], &json!({})).await?;
    flags
        .output
        .print(&json!({"id": id, "disabled": step == "disable"}), |_| format!("The key {id} is {step}d."))
}

fn scope(key: &AccessKeySummary) -> String {
    let place =
        key.bucket.as_ref().map(|bucket| format!("{bucket}/{}*", key.prefix.as_deref().unwrap_or_default()));
    let parts =
        [place, key.read_only.then(|| "read-only".into()), key.policy.as_ref().map(|_| "policy".into())];
    Some(Vec::from_iter(parts.into_iter().flatten()).join(", "))
        .filter(|it| !it.is_empty())
        .unwrap_or("-".into())
}

fn row(key: &AccessKeySummary) -> [String; 6] {
    let [expires, last_used] =
        [&key.expires, &key.last_used].map(|time| time.clone().unwrap_or("never".into()));
    [
        key.id.clone(),
        key.user.clone(),
        scope(key),
        expires,
        last_used,
        if key.disabled { "disabled" } else { "enabled" }.into(),
    ]
}
