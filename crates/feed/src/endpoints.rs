//! The targets of the settings, made ready for requests. These are the only addresses that deliveries reach.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use apus_client::sigv4::Signer;
use apus_client::{Headers, Pool, Site, Trust, header_value, s3};
use apus_service::feed::Dialect;
use apus_service::targets::{Offer, Realm, Targets};
use serde_json::{Map, Value, json};

use crate::settings::{FeedSettings, RealmSettings, RemoteSettings, WebhookSettings};
use crate::slots::Slots;

const BATCH_DEFAULT: usize = 100;
const BATCH_MAX: usize = 1000;
const BACKLOG_MIN: u64 = 16;

pub struct Endpoints {
    /// What tenants may name.
    pub targets: Targets,
    /// The `container_sync` section of Swift's `/info`, if there is a realm.
    pub sync_info: Option<Value>,
    pub(crate) backlog_max: u64,
    pub(crate) webhooks: BTreeMap<String, Arc<Endpoint<Webhook>>>,
    pub(crate) remotes: BTreeMap<String, Arc<Endpoint<s3::Client>>>,
    /// By `REALM/CLUSTER`.
    pub(crate) clusters: BTreeMap<String, Arc<Endpoint<Pool>>>,
    pub(crate) local: Arc<Slots>,
}

pub(crate) struct Endpoint<T> {
    pub link: T,
    pub slots: Arc<Slots>,
}

pub(crate) struct Webhook {
    pub pool: Pool,
    pub headers: Headers,
    pub dialect: Dialect,
    pub batch: usize,
}

impl Endpoints {
    /// It contacts nothing. `region` is the one that events name.
    pub fn new(
        (webhooks, remotes, realms): (&[WebhookSettings], &[RemoteSettings], &[RealmSettings]),
        settings: &FeedSettings,
        region: &str,
    ) -> Result<Self> {
        ensure!(settings.backlog_max >= BACKLOG_MIN, "feed.backlog_max must be at least {BACKLOG_MIN}");
        let mut all = Self {
            targets: Targets { region: region.into(), ..Targets::default() },
            sync_info: None,
            backlog_max: settings.backlog_max,
            webhooks: BTreeMap::new(),
            remotes: BTreeMap::new(),
            clusters: BTreeMap::new(),
            local: Arc::new(Slots::new()),
        };
        for webhook in webhooks {
            all.add_webhook(webhook).with_context(|| format!("in the webhook {:?}", webhook.name))?;
        }
        for remote in remotes {
            all.add_remote(remote).with_context(|| format!("in the remote {:?}", remote.name))?;
        }
        for realm in realms {
            all.add_realm(realm).with_context(|| format!("in the sync realm {:?}", realm.name))?;
        }
        Ok(all)
    }

    fn add_webhook(&mut self, settings: &WebhookSettings) -> Result<()> {
        let WebhookSettings { name, url, token, format, batch, accounts, ca_file } = settings.clone();
        let batch = batch.unwrap_or(if format == Dialect::Minio { 1 } else { BATCH_DEFAULT });
        ensure!((1..=BATCH_MAX).contains(&batch), "batch is from 1 to {BATCH_MAX}");
        let mut headers = Headers::default();
        headers.set("content-type", "application/json");
        if let Some(token) = token {
            headers.set("authorization", format!("Bearer {}", header_value("the token", token.reveal())?));
        }
        let pool = Pool::new(site(&url, ca_file.as_deref())?, "webhook");
        add(&mut self.webhooks, checked(&name)?, Webhook { pool, headers, dialect: format, batch })?;
        self.targets.webhooks.push(Offer { name, accounts });
        Ok(())
    }

    fn add_remote(&mut self, settings: &RemoteSettings) -> Result<()> {
        let RemoteSettings { name, url, access_key, secret_key, region, accounts, ca_file } =
            settings.clone();
        let signer =
            Signer::new(access_key, secret_key.reveal().into(), region.unwrap_or("us-east-1".into()));
        add(
            &mut self.remotes,
            checked(&name)?,
            s3::Client::new(site(&url, ca_file.as_deref())?, signer, "remote"),
        )?;
        self.targets.remotes.push(Offer { name, accounts });
        Ok(())
    }

    fn add_realm(&mut self, settings: &RealmSettings) -> Result<()> {
        let name = checked(&settings.name)?.to_ascii_uppercase();
        let keys = Vec::from_iter([&settings.key].into_iter().chain(&settings.key2).cloned());
        ensure!(keys.iter().all(|key| !key.reveal().is_empty()), "a key is empty");
        ensure!(self.targets.realm(&name).is_none(), "another has that name");
        let (mut clusters, mut shown) = (Vec::new(), Map::new());
        for (cluster, url) in &settings.clusters {
            let cluster = checked(cluster)?.to_ascii_uppercase();
            let pool = Pool::new(site(url, settings.ca_file.as_deref())?, "other cluster");
            add(&mut self.clusters, &format!("{name}/{cluster}"), pool)?;
            shown.insert(cluster.clone(), json!({}));
            clusters.push((cluster, url.clone()));
        }
        if let Some(current) = &settings.current {
            let own =
                shown.get_mut(&current.to_ascii_uppercase()).context("current names none of its clusters")?;
            own["current"] = true.into();
        }
        self.sync_info.get_or_insert(json!({"realms": {}}))["realms"][&name] = json!({"clusters": shown});
        self.targets.realms.push(Realm { name, keys, clusters });
        Ok(())
    }
}

/// A name stands in ARNs, paths and headers.
fn checked(name: &str) -> Result<&str> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    ensure!(
        is_plain && (1..=80).contains(&name.len()),
        "a name has from 1 to 80 letters, digits, and - _ or ."
    );
    Ok(name)
}

fn site(url: &str, ca_file: Option<&Path>) -> Result<Arc<Site>> {
    Site::new(&url.parse()?, &Trust { cacert: ca_file.map(Into::into), insecure: false })
}

fn add<T>(endpoints: &mut BTreeMap<String, Arc<Endpoint<T>>>, name: &str, link: T) -> Result<()> {
    let endpoint = Arc::new(Endpoint { link, slots: Arc::new(Slots::new()) });
    ensure!(endpoints.insert(name.into(), endpoint).is_none(), "another has the name {name}");
    Ok(())
}
