//! `apus account`

use std::process::ExitCode;

use anyhow::Result;
use apus_admin::api::{AccountPage, AccountSummary, QuotaChange};
use bytesize::ByteSize;

use super::admin_flags::AdminFlags;
use super::output::{OutputFlags, table};
use crate::process;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the accounts, with their usage and quotas
    List {
        #[command(flatten)]
        output: OutputFlags,
        #[command(flatten)]
        admin: AdminFlags,
    },
    /// Set or lift an account's quotas
    #[command(group(clap::ArgGroup::new("limits").required(true).multiple(true)))]
    Quota {
        /// As in its storage URL, such as AUTH_photos
        account: String,
        /// The most that it may store, such as 500GiB, or none
        #[arg(long, value_name = "SIZE", value_parser = size, group = "limits")]
        bytes: Option<Limit>,
        /// The most objects that it may have, or none
        #[arg(long, value_name = "COUNT", value_parser = count, group = "limits")]
        objects: Option<Limit>,
        #[command(flatten)]
        output: OutputFlags,
        #[command(flatten)]
        admin: AdminFlags,
    },
}

type Limit = Option<u64>;

fn size(text: &str) -> Result<Limit, &'static str> {
    limit(text, |text| Some(text.parse::<ByteSize>().ok()?.0)).ok_or("write a size such as 500GiB, or none")
}

fn count(text: &str) -> Result<Limit, &'static str> {
    limit(text, |text| text.parse().ok()).ok_or("write a whole number, or none")
}

fn limit(text: &str, parse: impl Fn(&str) -> Option<u64>) -> Option<Limit> {
    if text.trim().eq_ignore_ascii_case("none") { Some(None) } else { parse(text.trim()).map(Some) }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    process::block_on(act(arguments.action))?;
    Ok(ExitCode::SUCCESS)
}

async fn act(action: Action) -> Result<()> {
    match action {
        Action::List { output, admin } => {
            let client = admin.connect().await?;
            let (mut accounts, mut next) = (Vec::new(), Some(String::new()));
            while let Some(marker) = next {
                let page: AccountPage = client.get_page(&["accounts"], &marker).await?;
                accounts.extend(page.accounts);
                next = page.next;
            }
            output.print(&accounts, |accounts| describe(accounts))
        }
        Action::Quota { account, bytes, objects, output, admin } => {
            let client = admin.connect().await?;
            let account =
                client.post(&["accounts", &account, "quota"], &QuotaChange { bytes, objects }).await?;
            output.print(&account, |account| describe(std::slice::from_ref(account)))
        }
    }
}

fn describe(accounts: &[AccountSummary]) -> String {
    let row = |account: &AccountSummary| {
        [
            account.name.clone(),
            account.containers.to_string(),
            account.objects.to_string(),
            account.quota_objects.map_or("-".to_owned(), |count| count.to_string()),
            ByteSize(account.bytes).to_string(),
            account.quota_bytes.map_or("-".to_owned(), |bytes| ByteSize(bytes).to_string()),
            ByteSize(account.unfinished_bytes).to_string(),
        ]
    };
    table(
        ["ACCOUNT", "CONTAINERS", "OBJECTS", "OBJECT QUOTA", "SIZE", "SIZE QUOTA", "UNFINISHED"],
        accounts.iter().map(row),
    )
}
