//! `apus import`

use std::io::{self, Write};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use apus_client::sign_in::{Credentials, Keystone};
use apus_client::{Trust, Url};
use apus_import::{Import, Side};

#[derive(clap::Args)]
#[command(
    after_help = "A side without a user, or whose URL ends in /v3, signs in to Keystone with the OS_* variables."
)]
pub struct Arguments {
    /// Where to sign in to the source, such as http://swift:8080/auth/v1.0
    #[arg(long, value_name = "AUTH_URL")]
    from: Option<Url>,
    /// An owner of the accounts, or a reseller admin
    #[arg(long, value_name = "USER")]
    from_user: Option<String>,
    /// That user's key
    #[arg(long, value_name = "KEY", env = "APUS_FROM_KEY", hide_env_values = true)]
    from_key: Option<String>,
    /// The source's address, such as http://swift:8080/v1 [default: what signing in gives]
    #[arg(long, value_name = "URL")]
    from_endpoint: Option<Url>,

    /// Where to sign in to the destination
    #[arg(long, value_name = "AUTH_URL")]
    to: Option<Url>,
    /// A reseller admin
    #[arg(long, value_name = "USER")]
    to_user: Option<String>,
    /// That user's key
    #[arg(long, value_name = "KEY", env = "APUS_TO_KEY", hide_env_values = true)]
    to_key: Option<String>,
    /// The destination's address [default: what signing in gives]
    #[arg(long, value_name = "URL")]
    to_endpoint: Option<Url>,

    /// An account to copy, such as AUTH_test; may be repeated [default: that of the source's user]
    #[arg(long, value_name = "NAME")]
    account: Vec<String>,
    /// A file with one account on each line
    #[arg(long, value_name = "FILE")]
    accounts: Option<PathBuf>,
    /// Also delete whatever the destination has and the source doesn't
    #[arg(long)]
    delete: bool,
    /// Believe the source's listings where its own counts of objects or containers disagree
    #[arg(long)]
    ignore_counts: bool,
    /// Count what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// How many objects to copy at once
    #[arg(long, value_name = "N", default_value = "32")]
    parallel: NonZeroU16,

    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    keystone: Keystone,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { from, from_user, from_key, to, to_user, to_key, keystone, .. } = arguments;
    let from = credentials("from", from, from_user, from_key, &keystone)?;
    let to = credentials("to", to, to_user, to_key, &keystone)?;
    let mut accounts = arguments.account;
    if let Some(path) = &arguments.accounts {
        let text =
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        accounts.extend(lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(String::from));
        ensure!(!accounts.is_empty(), "{} names no account", path.display());
    }
    let import = Import {
        from: Side { credentials: from, endpoint: arguments.from_endpoint },
        to: Side { credentials: to, endpoint: arguments.to_endpoint },
        trust: arguments.trust,
        accounts,
        parallel: arguments.parallel,
        deletes: arguments.delete,
        ignores_counts: arguments.ignore_counts,
        is_dry: arguments.dry_run,
    };
    let summary = crate::process::block_on(import.run())?;
    io::stdout().write_all(summary.text.as_bytes())?;
    Ok(if summary.is_complete { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn credentials(
    side: &str,
    url: Option<Url>,
    user: Option<String>,
    key: Option<String>,
    keystone: &Keystone,
) -> Result<Credentials> {
    let key = key.filter(|key| !key.is_empty());
    let is_keystone = url.as_ref().is_some_and(|url| url.base_path().ends_with("/v3"));
    if let Some(user) = user.clone().filter(|_| !is_keystone) {
        let auth_url = url.with_context(|| format!("--{side}-user needs --{side} AUTH_URL"))?;
        let key =
            key.with_context(|| format!("give --{side}-key, or set APUS_{}_KEY", side.to_uppercase()))?;
        return Ok(Credentials::V1 { auth_url, user, key });
    }
    let mut keystone = keystone.clone();
    ensure!(
        is_keystone || keystone.is_configured(),
        "give --{side} AUTH_URL, --{side}-user and --{side}-key, or set OS_AUTH_URL and its companions"
    );
    keystone.os_auth_url = url.map(|url| url.to_string()).or(keystone.os_auth_url);
    if user.is_some() {
        (keystone.os_username, keystone.os_user_id, keystone.os_application_credential_secret) =
            (user, None, None);
    }
    keystone.os_password = key.or(keystone.os_password);
    Ok(Credentials::Keystone(Box::new(keystone)))
}
