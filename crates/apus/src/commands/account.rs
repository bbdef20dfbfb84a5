//! `apus account`

use std::process::ExitCode;

use anyhow::Result;
use apus_admin::api::{AccountPage, AccountSummary, MonthOfTraffic, QuotaChange};
use bytesize::ByteSize;
use serde_json::json;

use super::admin_flags::{AdminFlags, CallFlags};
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
    /// Show an account's requests and traffic for each day of a month
    Traffic {
        #[command(flatten)]
        account: Named,
        /// Such as 2030-01, in UTC [default: this one]
        #[arg(long)]
        month: Option<String>,
    },
    /// Shut everyone but reseller admins out of an account, and stop its users. Its objects stay
    Suspend(Named),
    /// End an account's suspension
    Resume(Named),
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

#[derive(clap::Args)]
struct Named {
    /// As in its storage URL, such as AUTH_photos
    account: String,
    #[command(flatten)]
    flags: CallFlags,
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
        Action::Traffic { account: Named { account, flags }, month } => {
            let client = flags.admin.connect().await?;
            let month = client
                .get_with(&["accounts", &account, "traffic"], ("month", &month.unwrap_or_default()))
                .await?;
            flags.output.print(&month, describe_traffic)
        }
        Action::Suspend(account) => suspend(account, true).await,
        Action::Resume(account) => suspend(account, false).await,
        Action::Quota { account, bytes, objects, output, admin } => {
            let client = admin.connect().await?;
            let account =
                client.post(&["accounts", &account, "quota"], &QuotaChange { bytes, objects }).await?;
            output.print(&account, |account| describe(std::slice::from_ref(account)))
        }
    }
}

async fn suspend(Named { account, flags }: Named, is_suspended: bool) -> Result<()> {
    let (step, state) = if is_suspended { ("suspend", "suspended") } else { ("resume", "open") };
    flags.admin.connect().await?.post::<()>(&["accounts", &account, step], &json!({})).await?;
    flags
        .output
        .print(&json!({"name": account, "suspended": is_suspended}), |_| format!("{account} is {state}."))
}

fn describe_traffic(MonthOfTraffic { month, total, days, .. }: &MonthOfTraffic) -> String {
    let days = days
        .iter()
        .zip(1..)
        .filter(|(day, _)| day.requests > 0)
        .map(|(day, number)| (format!("{month}-{number:02}"), day));
    let rows = days.chain([(month.clone(), total)]).map(|(when, it)| {
        [when, it.requests.to_string(), ByteSize(it.bytes_in).to_string(), ByteSize(it.bytes_out).to_string()]
    });
    table(["WHEN", "REQUESTS", "UPLOADED", "DOWNLOADED"], rows)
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
            if account.suspended { "suspended" } else { "open" }.to_owned(),
        ]
    };
    table(
        ["ACCOUNT", "CONTAINERS", "OBJECTS", "OBJECT QUOTA", "SIZE", "SIZE QUOTA", "UNFINISHED", "STATE"],
        accounts.iter().map(row),
    )
}
