use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::keystone::Rules;
use crate::prefix::checked_prefix;
use crate::{Keystone, SettingsError};

/// A family of storage accounts whose names share a prefix, such as `AUTH_`.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Reseller {
    /// An underscore is added if it lacks one.
    pub prefix: String,
    /// A group that an owner also needs here, usually brought by a service token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub require_group: Option<String>,
}

/// The checked, non-empty list of resellers. Users' own accounts take the first prefix.
#[derive(Clone, Debug)]
pub struct Resellers {
    own: Vec<Reseller>,
    pub(crate) keystone: Option<Arc<Rules>>,
}

impl Resellers {
    pub fn new(mut resellers: Vec<Reseller>) -> Result<Self, SettingsError> {
        if resellers.is_empty() {
            return Err(SettingsError::NoReseller);
        }
        for Reseller { prefix, .. } in &mut resellers {
            *prefix = checked_prefix(prefix)?;
        }
        Ok(Self { own: resellers, keystone: None })
    }

    pub(crate) fn beside(self, keystone: Option<&Keystone>) -> Self {
        Self { keystone: keystone.map(|keystone| Arc::clone(keystone.rules())), ..self }
    }

    pub fn first_prefix(&self) -> &str {
        &self.own[0].prefix
    }

    pub fn prefixes(&self) -> impl Iterator<Item = &str> {
        self.own.iter().map(|reseller| reseller.prefix.as_str())
    }

    /// With those of Keystone's projects.
    pub fn all_prefixes(&self) -> impl Iterator<Item = &str> {
        self.prefixes().chain(self.keystone.iter().flat_map(|rules| rules.prefixes()))
    }

    /// An account's name as policies have it.
    #[doc(hidden)]
    pub fn without_prefix<'a>(&self, account: &'a str) -> &'a str {
        self.all_prefixes()
            .filter_map(|prefix| account.strip_prefix(prefix))
            .min_by_key(|rest| rest.len())
            .unwrap_or(account)
    }

    /// The reseller that a storage account belongs to. The longest prefix wins, so that `AUTH_` can't lift
    /// the group that `AUTH_SERVICE_` requires.
    pub(crate) fn of(&self, account: &str) -> Option<&Reseller> {
        self.own
            .iter()
            .filter(|reseller| account.starts_with(&reseller.prefix))
            .max_by_key(|found| found.prefix.len())
    }
}
