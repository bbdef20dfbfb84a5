//! The flags by which a command reaches a running node's admin API.

use anyhow::{Context, Result, bail};
use apus_admin::Client;
use apus_auth::{Key, SettingsError, User};
use apus_client::{Site, Trust, Url};

use super::flags::SettingsFlags;
use super::output::OutputFlags;
use crate::server::local_access;
use crate::settings::given_or_in_file;
use crate::{Settings, address, cluster};

/// A certificate names the public host, and nobody stands between a machine and itself.
pub(super) const ON_THIS_MACHINE: Trust = Trust { cacert: None, insecure: true };

/// For a command that makes one call and prints its answer.
#[derive(clap::Args)]
pub struct CallFlags {
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub admin: AdminFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reaching the node")]
pub struct AdminFlags {
    #[command(flatten)]
    pub node: NodeFlags,

    #[command(flatten)]
    settings: SettingsFlags,
}

#[derive(clap::Args)]
pub struct NodeFlags {
    /// A running node or proxy [default: the one that the settings describe]
    #[arg(long, value_name = "URL", env = "APUS_URL")]
    pub url: Option<String>,

    /// A user in .reseller_admin, or an access key as ID:SECRET. Others manage their own keys and their account's
    /// users [default: none is needed on the node's own data folder]
    // Parsed later, because clap's complaints and help would repeat the key.
    #[arg(long, value_name = "ACCOUNT:USER:KEY", env = "APUS_ADMIN", hide_env_values = true)]
    admin: Option<String>,

    #[command(flatten)]
    trust: Trust,
}

impl AdminFlags {
    pub async fn connect(self) -> Result<Client> {
        self.node.connect(&self.settings.load()?.settings).await
    }
}

impl NodeFlags {
    pub async fn connect(self, settings: &Settings) -> Result<Client> {
        let (url, admin) =
            (self.url.filter(|it| !it.is_empty()), given_or_in_file(self.admin, "APUS_ADMIN")?);
        let admin = admin.map(|text| credentials(&text)).transpose().context("--admin or APUS_ADMIN")?;
        let (url, admin, trust) = match (url, admin, local_access::find(&settings.data)) {
            (None, None, Some((url, token))) => return client(&url, &ON_THIS_MACHINE, token),
            (None, admin, Some((url, _))) => (Some(url), admin, ON_THIS_MACHINE),
            (url, admin, _) => (url, admin, self.trust),
        };
        let is_admin = |user: &&User| user.groups.iter().any(|group| group == ".reseller_admin");
        let admin = admin.or_else(|| settings.users.iter().find(is_admin).cloned());
        // The cluster's token never expires, so it goes only to the address in this machine's settings.
        if admin.is_none() && url.is_some() {
            bail!("name a user in .reseller_admin, with --admin or APUS_ADMIN");
        }
        if admin.is_none() && cluster::catalog_url(settings).is_none() {
            let folders: Vec<_> = settings.data.iter().map(|folder| folder.display().to_string()).collect();
            bail!(
                "no node is running on {}, or this user may not read it; give the node's --data or --config, \
                 or its --url and an --admin",
                folders.join(", ")
            );
        }
        let (url, trust) = match url {
            Some(url) => (url, trust),
            None => {
                let address = address::from_this_machine(address::resolve(&settings.listen).await?);
                let trust = if address.ip().is_loopback() { ON_THIS_MACHINE } else { trust };
                (format!("{}://{address}", settings.tls.scheme()), trust)
            }
        };
        match admin {
            Some(admin) => Ok(client(&url, &trust, String::new())?.sign_in(admin.name, admin.key).await?),
            None => as_the_cluster(settings, &url, &trust).await,
        }
    }
}

/// On a proxy's machine, whoever has the catalog and the cluster's secret is an admin.
async fn as_the_cluster(settings: &Settings, url: &str, trust: &Trust) -> Result<Client> {
    let token = cluster::admin_token(settings, &cluster::visit(settings).await?);
    let client = client(url, trust, token.unwrap_or_default())?;
    client.get::<serde::de::IgnoredAny>(&["upgrade"]).await.context(
        "without --admin or APUS_ADMIN, this must run on a proxy's machine, with that proxy's settings",
    )?;
    Ok(client)
}

fn credentials(text: &str) -> Result<User, SettingsError> {
    match text.split_once(':') {
        Some((id, secret)) if !secret.contains(':') => {
            Ok(User { name: id.into(), key: Key::new(secret), groups: Vec::new() })
        }
        _ => text.parse(),
    }
}

fn client(url: &str, trust: &Trust, token: String) -> Result<Client> {
    let url: Url = url.parse().context("--url or APUS_URL")?;
    Ok(Client::new(Site::new(&url, trust)?, token))
}
