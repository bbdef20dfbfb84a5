//! `apus bucket`

use std::process::ExitCode;

use anyhow::Result;
use apus_admin::api::BucketLink;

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
    /// Give an account a name of its own for another's bucket, whose ACLs still decide what it may do there
    Link {
        /// The bucket, such as AUTH_shop/photos
        #[arg(value_name = "ACCOUNT/BUCKET", value_parser = path)]
        bucket: Path,
        /// The guest's account and its name for the bucket, such as AUTH_press/shop-photos
        #[arg(value_name = "ACCOUNT/NAME", value_parser = path)]
        link: Path,
        #[command(flatten)]
        output: OutputFlags,
        #[command(flatten)]
        admin: AdminFlags,
    },
    /// List an account's links
    List {
        /// As in its storage URL, such as AUTH_press
        account: String,
        #[command(flatten)]
        output: OutputFlags,
        #[command(flatten)]
        admin: AdminFlags,
    },
    /// Remove a link, and leave its bucket as it is
    Unlink {
        /// Such as AUTH_press/shop-photos
        #[arg(value_name = "ACCOUNT/NAME", value_parser = path)]
        link: Path,
        #[command(flatten)]
        admin: AdminFlags,
    },
}

type Path = (String, String);

fn path(text: &str) -> Result<Path, &'static str> {
    let names = text.split_once('/').filter(|(account, name)| !account.is_empty() && !name.is_empty());
    let (account, name) = names.ok_or("write an account, a slash and a name, such as AUTH_shop/photos")?;
    Ok((account.to_owned(), name.to_owned()))
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    process::block_on(act(arguments.action))?;
    Ok(ExitCode::SUCCESS)
}

async fn act(action: Action) -> Result<()> {
    match action {
        Action::Link { bucket: (account, bucket), link: (guest, name), output, admin } => {
            let wanted = BucketLink { name, account, bucket };
            let link = admin.connect().await?.post(&["accounts", &guest, "links"], &wanted).await?;
            output.print(&link, |link| describe(std::slice::from_ref(link)))
        }
        Action::List { account, output, admin } => {
            let links: Vec<_> = admin.connect().await?.get(&["accounts", &account, "links"]).await?;
            output.print(&links, |links| describe(links))
        }
        Action::Unlink { link: (account, name), admin } => {
            Ok(admin.connect().await?.delete(&["accounts", &account, "links", &name]).await?)
        }
    }
}

fn describe(links: &[BucketLink]) -> String {
    let row = |link: &BucketLink| [link.name.clone(), format!("{}/{}", link.account, link.bucket)];
    table(["NAME", "BUCKET"], links.iter().map(row))
}
