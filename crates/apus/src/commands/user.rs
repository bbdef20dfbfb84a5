//! `apus user`

use std::io::{self, Read};
use std::process::ExitCode;

use anyhow::{Context, Result};
use apus_admin::api::{Credentials, NewKey, NewUser, UserSource, UserSummary};
use apus_auth::Key;

use super::admin_flags::AdminFlags;
use super::output::{OutputFlags, table};
use crate::process;

const KEY_INPUT_BYTES_MAX: u64 = 4096;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a user, and print its key this once
    Add {
        #[arg(value_name = "ACCOUNT:USER")]
        name: String,
        /// .admin owns the account; .reseller_admin owns them all, and administers Apus; .reseller_reader
        /// reads them all; any other is a name for ACLs. Give "" for none
        #[arg(long = "group", value_name = "GROUP", value_delimiter = ',', default_value = ".admin")]
        groups: Vec<String>,
        #[command(flatten)]
        key: KeyFlags,
        #[command(flatten)]
        flags: Flags,
    },
    /// List the users, without their keys
    List(Flags),
    /// Give a user a new key, which ends the old one and its tokens
    Rotate {
        #[arg(value_name = "ACCOUNT:USER")]
        name: String,
        #[command(flatten)]
        key: KeyFlags,
        #[command(flatten)]
        flags: Flags,
    },
    /// Remove a user and end its tokens. The account and its objects stay
    Remove {
        #[arg(value_name = "ACCOUNT:USER")]
        name: String,
        #[command(flatten)]
        flags: Flags,
    },
}

#[derive(clap::Args)]
struct KeyFlags {
    /// Read the key from standard input, in place of making a random one
    #[arg(long)]
    key_stdin: bool,
}

#[derive(clap::Args)]
struct Flags {
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    admin: AdminFlags,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    process::block_on(act(arguments.action))?;
    Ok(ExitCode::SUCCESS)
}

async fn act(action: Action) -> Result<()> {
    match action {
        Action::Add { name, mut groups, key, flags } => {
            groups.retain(|group| !group.is_empty());
            let user = NewUser { name, groups, key: key.read()? };
            flags.output.print(&flags.admin.connect().await?.post(&["users"], &user).await?, credentials)
        }
        Action::List(flags) => {
            let users: Vec<_> = flags.admin.connect().await?.get(&["users"]).await?;
            flags
                .output
                .print(&users, |users| table(["USER", "ACCOUNT", "GROUPS", "KEY SET"], users.iter().map(row)))
        }
        Action::Rotate { name, key, flags } => {
            let key = NewKey { key: key.read()? };
            let client = flags.admin.connect().await?;
            flags.output.print(&client.post(&["users", &name, "key"], &key).await?, credentials)
        }
        Action::Remove { name, flags } => {
            flags.admin.connect().await?.delete(&["users", &name]).await?;
            flags.output.print(&serde_json::json!({ "removed": name }), |_| format!("Removed {name}."))
        }
    }
}

impl KeyFlags {
    fn read(self) -> Result<Option<Key>> {
        let read = || io::read_to_string(io::stdin().take(KEY_INPUT_BYTES_MAX));
        let text = self.key_stdin.then(read).transpose().context("cannot read the key")?;
        Ok(text.map(|text| Key::new(text.trim_start_matches('\u{feff}').trim())))
    }
}

fn credentials(Credentials { name, account, key }: &Credentials) -> String {
    table(["USER", "ACCOUNT", "KEY"], [[name.clone(), account.clone(), key.reveal().to_owned()]])
        + "\nThe key is not shown again. For S3, the user is the access key and the key is the secret."
}

fn row(user: &UserSummary) -> [String; 4] {
    let key_set = match user.source {
        UserSource::Settings => "in the settings".to_owned(),
        UserSource::Catalog => user.key_set.clone().unwrap_or_default(),
    };
    let groups = if user.groups.is_empty() { "-".to_owned() } else { user.groups.join(",") };
    [user.name.clone(), user.account.clone(), groups, key_set]
}
