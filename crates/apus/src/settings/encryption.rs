//! Where the root key of encryption at rest is.

use std::path::PathBuf;
use std::time::Duration;

use apus_auth::Key;
use serde::Deserialize;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct EncryptionSettings {
    pub key_file: Option<PathBuf>,
    /// The root that is being replaced.
    pub former_key_file: Option<PathBuf>,
    pub vault: VaultSettings,
}

/// The transit engine of Vault or OpenBao.
#[derive(Clone, Deserialize)]
#[serde(default)]
pub(crate) struct VaultSettings {
    pub url: Option<String>,
    pub token: Option<Key>,
    /// It is read for each request, so that an agent can renew it.
    pub token_file: Option<PathBuf>,
    pub namespace: Option<String>,
    pub mount: String,
    pub cacert: Option<PathBuf>,
    pub root_key: Option<String>,
    pub former_root_key: Option<String>,
    /// How long a KMS key is used without asking again.
    #[serde(with = "humantime_serde")]
    pub cache_time: Duration,
}

impl Default for VaultSettings {
    fn default() -> Self {
        Self {
            url: None,
            token: None,
            token_file: None,
            namespace: None,
            mount: "transit".into(),
            cacert: None,
            root_key: None,
            former_root_key: None,
            cache_time: Duration::from_mins(5),
        }
    }
}
