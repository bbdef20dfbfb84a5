//! `apus access`

use std::process::ExitCode;

use anyhow::Result;
use apus_admin::api::{Explanation, Question};

use super::admin_flags::CallFlags;
use super::output::harmless;
use crate::process;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say whether a request would be allowed, and which statement or rule decides
    Explain {
        /// ACCOUNT:USER, an access key's id, or anonymous
        who: String,
        /// Such as s3:GetObject
        action: String,
        /// [default: the account]
        #[arg(value_name = "BUCKET[/KEY]")]
        resource: Option<String>,
        /// The bucket's account, such as AUTH_photos [default: where S3 would find it]
        #[arg(long)]
        account: Option<String>,
        /// Ask about Swift's API, in which S3's ACLs grant nothing
        #[arg(long)]
        swift: bool,
        /// A condition key's value, such as aws:SourceIp=10.0.0.7; may be repeated
        #[arg(long = "condition", value_name = "KEY=VALUE", value_parser = pair)]
        conditions: Vec<(String, String)>,
        #[command(flatten)]
        flags: CallFlags,
    },
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as KEY=VALUE")
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Action::Explain { who, action, resource, account, swift, conditions, flags } = arguments.action;
    let question = Question {
        who: Some(who).filter(|who| who != "anonymous"),
        action,
        resource: resource.unwrap_or_default(),
        account,
        through_swift: swift,
        conditions: conditions.into_iter().collect(),
    };
    let answer =
        process::block_on(async { Ok(flags.admin.connect().await?.post(&["explain"], &question).await?) })?;
    flags.output.print(&answer, |Explanation { allowed, rule, account }| {
        harmless(format!("{} in {account}: {rule}.", if *allowed { "Allowed" } else { "Denied" }))
    })?;
    Ok(ExitCode::SUCCESS)
}
