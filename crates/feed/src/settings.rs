use std::collections::BTreeMap;
use std::path::PathBuf;

use apus_auth::Key;
use apus_service::feed::Dialect;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FeedSettings {
    /// The most events that wait for one target of one container.
    pub backlog_max: u64,
}

impl Default for FeedSettings {
    fn default() -> Self {
        Self { backlog_max: 1_000_000 }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings {
    pub name: String,
    pub url: String,
    /// It is sent as a bearer token.
    pub token: Option<Key>,
    #[serde(default)]
    pub format: Dialect,
    /// The most events in one request.
    pub batch: Option<usize>,
    /// Those that may use it. Without a list, all may.
    pub accounts: Option<Vec<String>>,
    /// The certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoteSettings {
    pub name: String,
    pub url: String,
    pub access_key: String,
    pub secret_key: Key,
    pub region: Option<String>,
    pub accounts: Option<Vec<String>>,
    pub ca_file: Option<PathBuf>,
}

/// A section of Swift's `container-sync-realms.conf`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RealmSettings {
    pub name: String,
    pub key: Key,
    /// It is accepted too, so that a key can be changed one cluster at a time.
    pub key2: Option<Key>,
    /// By their names, with URLs such as `https://host/v1/`.
    #[serde(default)]
    pub clusters: BTreeMap<String, String>,
    /// The cluster that this store is.
    pub current: Option<String>,
    pub ca_file: Option<PathBuf>,
}
