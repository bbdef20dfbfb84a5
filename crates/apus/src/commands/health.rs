//! `apus health`

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use apus_client::{Content, Headers, Pool, Site, Trust, Url};

use super::admin_flags::ON_THIS_MACHINE;
use super::flags::SettingsFlags;
use super::output::harmless;
use super::storage;
use crate::server::local_access;
use crate::{Settings, address, cluster, process};

/// A node whose catalog and disks both hang says so within eleven seconds.
const PATIENCE: Duration = Duration::from_secs(15);
const ANSWER_BYTES_MAX: usize = 64 * 1024;

#[derive(clap::Args)]
pub struct Arguments {
    /// Ask only whether the process answers, and not whether it is ready
    #[arg(long)]
    live: bool,

    /// A node, proxy or storage node [default: the one that the settings describe]
    #[arg(long, value_name = "URL")]
    url: Option<Url>,

    #[command(flatten)]
    trust: Trust,

    #[command(flatten)]
    settings: SettingsFlags,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let path = if arguments.live { "/_apus/live" } else { "/_apus/ready" };
    let (is_well, text) = process::block_on(async {
        if let Some(url) = &arguments.url {
            return ask(url, &arguments.trust, path).await;
        }
        let mut failure = None;
        for url in places(&arguments.settings.load()?.settings).await? {
            match ask(&url.parse()?, &ON_THIS_MACHINE, path).await {
                Ok(answer) => return Ok(answer),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        Err(failure.unwrap_or_else(|| anyhow!("the settings describe no node")))
    })?;
    println!("{text}");
    Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Where the node may be. A cluster's settings don't say whether it is a proxy or a storage node.
async fn places(settings: &Settings) -> Result<Vec<String>> {
    if let Some((url, _)) = local_access::find(&settings.data) {
        return Ok(vec![url]);
    }
    let url = async |scheme: &str, listen: &str| {
        anyhow::Ok(format!("{scheme}://{}", address::from_this_machine(address::resolve(listen).await?)))
    };
    let mut places = vec![url(settings.tls.scheme(), &settings.listen).await?];
    if cluster::catalog_url(settings).is_some() {
        places.push(url("http", storage::listen_of(settings)).await?);
    }
    places.dedup();
    Ok(places)
}

/// Whether the node is well, and what it says.
async fn ask(url: &Url, trust: &Trust, path: &str) -> Result<(bool, String)> {
    let exchange = async {
        let pool = Pool::new(Site::new(url, trust)?, "node");
        let mut answer = pool.send("GET", path, &Headers::default(), Content::None).await?;
        let body = answer.bytes(ANSWER_BYTES_MAX).await?;
        let text = String::from_utf8_lossy(&body).trim().to_owned();
        anyhow::Ok(match answer.status {
            200 if text == "live" || text == "ready" => (true, text),
            503 if text.starts_with("not ready") => (false, harmless(text)),
            status => (false, format!("{url} answered {status}, and not as Apus does")),
        })
    };
    let answer = tokio::time::timeout(PATIENCE, exchange).await;
    let answer = answer.unwrap_or_else(|_| Err(anyhow!("no answer within {PATIENCE:?}")));
    answer.with_context(|| format!("cannot reach Apus at {url}"))
}
