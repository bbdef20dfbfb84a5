//! From flags, a conf file and variables, in that order of rank, to an endpoint that is ready for load.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use apus_client::sign_in::{Credentials, Keystone};
use apus_client::{Site, Trust, Url, header_value};

use super::block_on;
use crate::endpoint::{Access, DEFAULT_REGION, Endpoint};
use crate::engine::Engine;
use crate::files::Conf;
use crate::values;
use crate::workload::Target;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Endpoint")]
pub struct EndpointFlags {
    /// Where to sign in [env: ST_AUTH]. Without one, Keystone's OS_* variables are used
    #[arg(short = 'A', long, alias = "auth", value_name = "URL")]
    auth_url: Option<Url>,
    /// The user, or S3's access key [env: ST_USER, AWS_ACCESS_KEY_ID]
    #[arg(short = 'U', long)]
    user: Option<String>,
    /// The key, or S3's secret key [env: ST_KEY, AWS_SECRET_ACCESS_KEY]
    #[arg(short = 'K', long)]
    key: Option<String>,
    /// 1, or 3 for Keystone [env: ST_AUTH_VERSION]
    #[arg(short = 'V', long, alias = "auth_version", value_name = "VERSION")]
    auth_version: Option<String>,
    /// In place of the one that signing in gives; repeat it to spread users over proxies [env: OS_STORAGE_URL]
    #[arg(short = 'S', long, aliases = ["url", "os-storage-url"], value_name = "URL")]
    storage_url: Vec<Url>,
    /// With --storage-url, in place of signing in [env: OS_AUTH_TOKEN]
    #[arg(short = 'T', long, alias = "os-auth-token")]
    token: Option<String>,
    /// Speak S3 to this URL; may be repeated
    #[arg(long, value_name = "URL", conflicts_with_all = ["auth_url", "storage_url", "token"])]
    s3: Vec<Url>,
    /// S3's region [env: AWS_REGION] [default: us-east-1]
    #[arg(long)]
    region: Option<String>,
    /// Compare every byte read with what was written. Lengths are always compared
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    keystone: Keystone,
    #[command(flatten)]
    pub client: ClientFlags,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Endpoint")]
pub struct ClientFlags {
    /// The endpoint's name in results [default: its host and port]
    #[arg(long, value_name = "NAME")]
    pub label: Option<String>,
    /// Threads that send load [default: one for each core, or half as many if the server is on this machine]
    #[arg(long, value_name = "COUNT", value_parser = |text: &str| values::whole(text, 1..=1024))]
    workers: Option<u64>,
    /// Fail a request once no byte has moved for this long [default: 60]
    #[arg(long, alias = "network-timeout", value_name = "SECONDS", value_parser = values::positive_time)]
    timeout: Option<Duration>,
    #[command(flatten)]
    pub trust: Trust,
}

impl ClientFlags {
    pub fn engine(&self, sites: Vec<Arc<Site>>, files_timeout: Option<Duration>) -> Engine {
        let address = sites.first().map(|site| site.url.authority().to_owned());
        Engine {
            endpoint: self.label.clone().or(address).unwrap_or_default(),
            sites,
            workers: self.workers.map(|workers| workers as usize),
            patience: self.timeout.or(files_timeout).unwrap_or(DEFAULT_TIMEOUT),
        }
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn url_variable(name: &str) -> Result<Option<Url>> {
    variable(name).map(|text| text.parse().context(name.to_owned())).transpose()
}

impl EndpointFlags {
    pub fn open(&self, conf: &Conf) -> Result<Target> {
        let (urls, access) =
            if self.s3.is_empty() { self.swift_access(conf)? } else { self.s3_access(conf)? };
        let endpoint = block_on(Endpoint::open(urls, access, &self.client.trust))?;
        let engine = self.client.engine(endpoint.sites.clone(), conf.timeout);
        Ok(Target { endpoint, engine, verify: self.verify })
    }

    /// These flags, pointed at an endpoint written `[NAME=]URL[,OPTION=VALUE...]`.
    pub fn pointed_at(&self, endpoint: &str) -> Result<Self> {
        let has_place = self.auth_url.is_some() || !self.s3.is_empty() || !self.storage_url.is_empty();
        ensure!(!has_place, "list the endpoints' URLs as arguments, without -A, -S or --s3");
        let mut flags = self.clone();
        let mut parts = endpoint.split(',');
        let first = parts.next().unwrap_or_default();
        let named = first.split_once('=').filter(|(name, _)| !name.contains("://"));
        flags.client.label = named.map(|(name, _)| name.to_owned());
        let url = named.map_or(first, |(_, url)| url);
        for part in parts {
            let (option, value) = part.split_once('=').unwrap_or_default();
            let value = value.to_owned();
            match option {
                "user" => flags.user = Some(value),
                "key" => flags.key = Some(value),
                "key-env" => {
                    flags.key = Some(variable(&value).with_context(|| format!("{value} isn't set"))?)
                }
                "token" => flags.token = Some(value),
                "region" => flags.region = Some(value),
                // The text isn't quoted, since it may be part of a key.
                _ => bail!("an option must be user=, key=, key-env=, token= or region=, and hold no comma"),
            }
        }
        match url.strip_prefix("s3+") {
            Some(url) => flags.s3 = vec![url.parse()?],
            None if flags.token.is_some() => flags.storage_url = vec![url.parse()?],
            None => flags.auth_url = Some(url.parse()?),
        }
        Ok(flags)
    }

    fn s3_access(&self, conf: &Conf) -> Result<(Vec<Url>, Access)> {
        let access_key = self.user.clone().or(variable("AWS_ACCESS_KEY_ID")).or(conf.user.clone());
        let access_key = access_key.context("S3 needs an access key: pass -U, or set AWS_ACCESS_KEY_ID")?;
        let secret_key = self.key.clone().or(variable("AWS_SECRET_ACCESS_KEY")).or(conf.key.clone());
        let secret_key =
            secret_key.context("S3 needs a secret key: pass -K, or set AWS_SECRET_ACCESS_KEY")?;
        let region = self.region.clone().or(variable("AWS_REGION")).or(variable("AWS_DEFAULT_REGION"));
        let region = region.unwrap_or_else(|| DEFAULT_REGION.into());
        header_value("the access key", &access_key)?;
        header_value("the region", &region)?;
        Ok((self.s3.clone(), Access::S3 { access_key, secret_key, region }))
    }

    fn swift_access(&self, conf: &Conf) -> Result<(Vec<Url>, Access)> {
        let (mut urls, mut token) = (self.storage_url.clone(), self.token.clone());
        // A file's storage URL, or a variable's, belongs to another service than one that is named above it.
        if urls.is_empty() && self.auth_url.is_none() {
            urls.extend(conf.storage_url.clone());
        }
        if self.auth_url.is_none() && conf.auth_url.is_none() && urls.is_empty() {
            urls.extend(url_variable("OS_STORAGE_URL")?);
        }
        if self.auth_url.is_none() && conf.auth_url.is_none() && !urls.is_empty() {
            token = token.or(variable("OS_AUTH_TOKEN"));
        }
        let credentials = match &token {
            None => Some(self.credentials(conf)?),
            Some(token) => {
                header_value("the token", token)?;
                ensure!(!urls.is_empty(), "a token needs the storage URL that it is for; pass -S");
                self.auth_url.as_ref().map(|_| self.credentials(conf)).transpose()?
            }
        };
        Ok((urls, Access::Swift { credentials, token }))
    }

    fn credentials(&self, conf: &Conf) -> Result<Credentials> {
        let given_url = self.auth_url.clone().or(conf.auth_url.clone());
        let auth_url = match &given_url {
            Some(url) => Some(url.clone()),
            None => url_variable("ST_AUTH")?,
        };
        let user = self.user.clone().or(conf.user.clone());
        let key = self.key.clone().or(conf.key.clone());
        let version = self.auth_version.clone().or(conf.auth_version.clone()).or(variable("ST_AUTH_VERSION"));
        let is_keystone =
            match version.as_deref().map(|text| text.trim_start_matches('v').trim_end_matches(".0")) {
                Some("1") => false,
                Some("2" | "3") => true,
                Some(other) => bail!("the auth version must be 1, or 3 for Keystone, not {other:?}"),
                None => auth_url
                    .as_ref()
                    .map_or(self.keystone.is_configured(), |url| url.base_path().ends_with("/v3")),
            };
        if !is_keystone {
            return Ok(Credentials::V1 {
                auth_url: auth_url.context(
                    "no endpoint is named; pass -A, -U and -K, or --s3, or set the ST_* or OS_* variables",
                )?,
                user: user
                    .or(variable("ST_USER"))
                    .context("signing in needs a user: pass -U, or set ST_USER")?,
                key: key.or(variable("ST_KEY")).context("signing in needs a key: pass -K, or set ST_KEY")?,
            });
        }

        let mut keystone = self.keystone.clone();
        let has_own_variables = keystone.is_configured();
        let fallback = |name| variable(name).filter(|_| !has_own_variables);
        if let Some(url) = given_url.or(auth_url.filter(|_| !has_own_variables)) {
            keystone.os_auth_url = Some(url.to_string());
        }
        if let Some(user) = user.or(fallback("ST_USER")) {
            keystone.set_user(&user);
        }
        keystone.os_password = key.or(fallback("ST_KEY")).or(keystone.os_password);
        Ok(Credentials::Keystone(Box::new(keystone)))
    }
}
