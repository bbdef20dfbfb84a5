//! All the settings. [`Settings`] has those of the first release, and programs build it field by field, so it can't grow.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use apus_store::ErasureChange;
use serde::Deserialize;

use super::{EncryptionSettings, Settings, first_access};

/// [`Settings`], and those that came after them.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Configuration {
    pub settings: Settings,
    pub(crate) added: Added,
}

/// A section or a list that `Settings` has too may appear here, with only its newer keys.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Added {
    pub access_key: Option<String>,
    pub secret_key: Option<apus_auth::Key>,
    pub buckets: Vec<String>,
    pub audit_log: apus_admin::AuditLogSettings,
    pub cluster: AddedCluster,
    pub encryption: EncryptionSettings,
    pub feed: apus_feed::FeedSettings,
    pub webhooks: Vec<apus_feed::WebhookSettings>,
    pub remotes: Vec<apus_feed::RemoteSettings>,
    pub sync_realms: Vec<apus_feed::RealmSettings>,
    pub oidc: Vec<apus_auth::rights::ProviderSettings>,
    pub policies: Vec<AddedPolicy>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct AddedPolicy {
    /// Repeated here, since a program may rearrange the policies of [`Settings`].
    name: String,
    /// `off`, `auto`, or data and parity shards such as `4+2`.
    erasure: Option<String>,
    /// How long a volume stays in copies once it has closed.
    #[serde(with = "humantime_serde")]
    erasure_after: Option<Duration>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct AddedCluster {
    /// What other nodes may prove in place of the secret, while that is being changed.
    pub accepted_secret: Option<apus_auth::Key>,
}

impl Configuration {
    /// The defaults, overlaid with the file and then with the process's `APUS_*` variables.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let super::Split { first: mut settings, second: added, .. } = super::read(file)?;
        if let Some(admin) = first_access::admin(&added, &settings.users)? {
            settings.users.insert(0, admin);
        }
        Ok(Self { settings, added })
    }

    pub(crate) fn endpoints(&self) -> Result<apus_feed::Endpoints> {
        let Added { feed, webhooks, remotes, sync_realms, .. } = &self.added;
        apus_feed::Endpoints::new((webhooks, remotes, sync_realms), feed, &self.s3.region)
    }

    /// The name of each policy whose settings say how it is coded, with what they say.
    pub(crate) fn erasure(&self) -> Result<Vec<(String, ErasureChange)>> {
        let mut changes = Vec::new();
        for AddedPolicy { name, erasure, erasure_after: after } in self.added.policies.iter().cloned() {
            let erasure = erasure.as_deref().map(str::parse).transpose();
            let erasure = erasure.map_err(|cause| anyhow!("in the storage policy {name:?}, {cause}"))?;
            if erasure.is_some() || after.is_some() {
                changes.push((name, ErasureChange { erasure, after }));
            }
        }
        Ok(changes)
    }
}

impl From<Settings> for Configuration {
    fn from(settings: Settings) -> Self {
        Self { settings, added: Added::default() }
    }
}

impl Deref for Configuration {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.settings
    }
}

impl DerefMut for Configuration {
    fn deref_mut(&mut self) -> &mut Settings {
        &mut self.settings
    }
}
