//! All the settings. [`Settings`] has those of the first release, and programs build it field by field, so it can't grow.

use std::ops::{Deref, DerefMut};
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::Settings;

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
    pub audit_log: apus_admin::AuditLogSettings,
    pub oidc: Vec<apus_auth::rights::ProviderSettings>,
}

impl Configuration {
    /// The defaults, overlaid with the file and then with the process's `APUS_*` variables.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        super::read(file).map(|split| Self { settings: split.first, added: split.second })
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
