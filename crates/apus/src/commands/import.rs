//! `apus import`

use std::io::{self, Write};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use apus_admin::Client;
use apus_auth::Key;
use apus_client::sign_in::{Credentials, Keystone};
use apus_client::{Site, Trust, Url};
use apus_import::minio::Export;
use apus_import::{Import, Side, Summary, s3};

use super::import_people::Destination;

#[derive(clap::Args)]
#[command(
    after_help = "A side without a user, or whose URL ends in /v3, signs in to Keystone with the OS_* variables."
)]
pub struct Arguments {
    /// Where to sign in to the source, such as http://swift:8080/auth/v1.0
    #[arg(long, value_name = "AUTH_URL")]
    from: Option<Url>,
    /// In place of --from: an S3 store, such as http://minio:9000, whose buckets go to the account of --to-user
    #[arg(long, value_name = "URL", conflicts_with_all = ["from", "from_endpoint", "account", "accounts", "ignore_counts"])]
    s3: Option<Url>,
    /// An owner of the accounts, or a reseller admin. With --s3, an access key [default: AWS_ACCESS_KEY_ID]
    #[arg(long, value_name = "USER")]
    from_user: Option<String>,
    /// That user's key
    #[arg(long, value_name = "KEY", env = "APUS_FROM_KEY", hide_env_values = true)]
    from_key: Option<String>,
    /// The source's address, such as http://swift:8080/v1 [default: what signing in gives]
    #[arg(long, value_name = "URL")]
    from_endpoint: Option<Url>,

    /// Where to sign in to the destination. With --s3, its address will do
    #[arg(long, value_name = "AUTH_URL")]
    to: Option<Url>,
    /// A reseller admin. With --s3 and no --iam, an account's owner will do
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

    /// A bucket to copy; may be repeated [default: all]
    #[arg(long, value_name = "NAME", requires = "s3")]
    bucket: Vec<String>,
    /// The source's region [default: what it asks for]
    #[arg(long, requires = "s3")]
    region: Option<String>,
    /// Also bring the users, keys and policies in this archive of `mc admin cluster iam export`
    #[arg(long, value_name = "FILE", requires = "s3")]
    iam: Option<PathBuf>,
    /// Go by the listings alone, and miss changes of tags, ACLs and locks
    #[arg(long, requires = "s3")]
    quick: bool,
    /// Also read every version on both sides, and compare them
    #[arg(long, requires = "s3")]
    verify: bool,

    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    keystone: Keystone,
}

pub fn run(mut arguments: Arguments) -> Result<ExitCode> {
    arguments.from_key = crate::settings::given_or_in_file(arguments.from_key, "APUS_FROM_KEY")?;
    arguments.to_key = crate::settings::given_or_in_file(arguments.to_key, "APUS_TO_KEY")?;
    let summary = match arguments.s3.take() {
        Some(url) => crate::process::block_on(over_s3(url, arguments))?,
        None => over_swift(arguments)?,
    };
    io::stdout().write_all(summary.text.as_bytes())?;
    Ok(if summary.is_complete { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn over_s3(url: Url, arguments: Arguments) -> Result<Summary> {
    let given = |flag: Option<String>| flag.filter(|text| !text.is_empty());
    let variable = |name| given(std::env::var(name).ok());
    let (access_key, secret_key, session_token) = match arguments.from_user {
        Some(user) => (Some(user), given(arguments.from_key), None),
        None => {
            (variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"), variable("AWS_SESSION_TOKEN"))
        }
    };
    let own = access_key.zip(secret_key).context(
        "give the source's keys with --from-user and APUS_FROM_KEY, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    )?;
    let to = arguments.to_endpoint.or(arguments.to).context("give the address of Apus with --to")?;
    let to: Url =
        format!("{}://{}", if to.is_secure() { "https" } else { "http" }, to.authority()).parse()?;
    let (user, key) = arguments
        .to_user
        .zip(given(arguments.to_key))
        .context("give --to-user, and --to-key or APUS_TO_KEY")?;
    let read = |path: &PathBuf| {
        let export = std::fs::read(path).map_err(Into::into).and_then(|zip| Export::read(&zip));
        export.with_context(|| format!("cannot use {}", path.display()))
    };
    let export = arguments.iam.as_ref().map(read).transpose()?;

    let store = |url, (access_key, secret_key)| s3::Store {
        url,
        access_key,
        secret_key,
        session_token: None,
        region: None,
    };
    let (deletes, is_dry) = (arguments.delete, arguments.dry_run);
    let import = s3::Import {
        from: s3::Store { session_token, region: arguments.region, ..store(url, own.clone()) },
        to: store(to.clone(), (user.clone(), key.clone())),
        trust: arguments.trust.clone(),
        buckets: arguments.bucket,
        parallel: arguments.parallel,
        deletes,
        is_dry,
        is_quick: arguments.quick,
        verifies: arguments.verify,
    };
    let (import, mut people) = (import.connect().await?, String::new());
    if let Some(export) = export {
        let admin = Client::new(Site::new(&to, &arguments.trust)?, String::new())
            .sign_in(user, Key::new(key))
            .await?;
        let destination =
            Destination { admin, account: import.account(), tally: &import.tally, deletes, is_dry };
        people = destination.import(&export.people((&own.0, &own.1), &import.tally)).await?;
    }
    let summary = import.run().await;
    Ok(Summary { text: summary.text.replacen("Objects:", &format!("{people}Objects:"), 1), ..summary })
}

fn over_swift(arguments: Arguments) -> Result<Summary> {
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
    crate::process::block_on(import.run())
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
