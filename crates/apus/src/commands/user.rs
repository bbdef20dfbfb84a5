//! `apus user`

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use apus_admin::api::{Credentials, NewGroups, NewKey, NewUser, NewUserPolicy, UserSource, UserSummary};
use apus_auth::Key;
use serde::Serialize;
use serde_json::json;

use super::admin_flags::CallFlags as Flags;
use super::input;
use super::output::{harmless, table};
use crate::process;

const HEADINGS: [&str; 6] = ["USER", "ACCOUNT", "GROUPS", "KEY SET", "POLICIES", "STATE"];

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
    List {
        /// Only those of this account, as in ACCOUNT:USER. Its owners may see them
        account: Option<String>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Replace a user's groups
    Groups {
        #[command(flatten)]
        user: Named,
        /// As for add. Give "" for none
        #[arg(value_name = "GROUP", value_delimiter = ',', required = true)]
        groups: Vec<String>,
    },
    /// Stop a user, with all its keys, tokens and sessions, until it is enabled
    Disable(Named),
    /// Let a disabled user sign in again
    Enable(Named),
    /// Show, set and remove a user's policies
    #[command(subcommand)]
    Policy(PolicyAction),
    /// Give a user a new key, which ends the old one and its tokens
    Rotate {
        #[arg(value_name = "ACCOUNT:USER")]
        name: String,
        #[command(flatten)]
        key: KeyFlags,
        #[command(flatten)]
        flags: Flags,
    },
    /// Remove a user with its keys, and end its tokens. The account and its objects stay
    Remove(Named),
}

#[derive(clap::Subcommand)]
enum PolicyAction {
    /// Print a user's policies
    List(Named),
    /// Give a user a policy, in place of any of that name
    Set {
        #[command(flatten)]
        user: Named,
        policy: String,
        file: PathBuf,
    },
    /// Take a policy from a user
    Remove {
        #[command(flatten)]
        user: Named,
        policy: String,
    },
}

#[derive(clap::Args)]
struct Named {
    #[arg(value_name = "ACCOUNT:USER")]
    name: String,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
struct KeyFlags {
    /// Read the key from standard input, in place of making a random one
    #[arg(long)]
    key_stdin: bool,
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
        Action::List { account, flags } => {
            let client = flags.admin.connect().await?;
            let users: Vec<_> =
                client.get_with(&["users"], ("account", &account.unwrap_or_default())).await?;
            flags.output.print(&users, |users| table(HEADINGS, users.iter().map(row)))
        }
        Action::Groups { user, mut groups } => {
            groups.retain(|group| !group.is_empty());
            user.change(&["groups"], &NewGroups { groups }).await
        }
        Action::Disable(user) => user.change(&["disable"], &json!({})).await,
        Action::Enable(user) => user.change(&["enable"], &json!({})).await,
        Action::Policy(action) => act_on_policy(action).await,
        Action::Rotate { name, key, flags } => {
            let key = NewKey { key: key.read()? };
            let client = flags.admin.connect().await?;
            flags.output.print(&client.post(&["users", &name, "key"], &key).await?, credentials)
        }
        Action::Remove(Named { name, flags }) => {
            flags.admin.connect().await?.delete(&["users", &name]).await?;
            flags.output.print(&json!({ "removed": name }), |_| format!("Removed {name}."))
        }
    }
}

async fn act_on_policy(action: PolicyAction) -> Result<()> {
    match action {
        PolicyAction::List(Named { name, flags }) => {
            let all: BTreeMap<String, String> =
                flags.admin.connect().await?.get(&["users", &name, "policies"]).await?;
            flags.output.print(&all, |all| {
                let lines =
                    all.iter().flat_map(|(name, text)| [&**name].into_iter().chain(text.lines()).chain([""]));
                lines.map(|line| harmless(line.replace('\t', "    ")) + "\n").collect()
            })
        }
        PolicyAction::Set { user, policy, file } => {
            user.change(&["policies", &policy], &NewUserPolicy { policy: input::policy(&file)? }).await
        }
        PolicyAction::Remove { user: Named { name, flags }, policy } => {
            flags.admin.connect().await?.delete(&["users", &name, "policies", &policy]).await?;
            flags.output.print(&json!({"removed": policy}), |_| format!("Removed {policy}."))
        }
    }
}

impl Named {
    async fn change(self, route: &[&str], body: &impl Serialize) -> Result<()> {
        let user =
            self.flags.admin.connect().await?.post(&[&["users", &self.name], route].concat(), body).await?;
        self.flags.output.print(&user, |user| table(HEADINGS, [row(user)]))
    }
}

impl KeyFlags {
    fn read(self) -> Result<Option<Key>> {
        self.key_stdin.then(input::secret).transpose()
    }
}

fn credentials(Credentials { name, account, key }: &Credentials) -> String {
    table(["USER", "ACCOUNT", "KEY"], [[name.clone(), account.clone(), key.reveal().to_owned()]])
        + "\nThe key is not shown again. For S3, the user is the access key and the key is the secret."
}

fn row(user: &UserSummary) -> [String; 6] {
    let key_set = match user.source {
        UserSource::Settings => "in the settings".to_owned(),
        UserSource::Catalog => user.key_set.clone().unwrap_or_default(),
    };
    let list = |names: &[String]| if names.is_empty() { "-".to_owned() } else { names.join(",") };
    let state = if user.disabled { "disabled" } else { "enabled" };
    [user.name.clone(), user.account.clone(), list(&user.groups), key_set, list(&user.policies), state.into()]
}
