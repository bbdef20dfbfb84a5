use serde::{Deserialize, Serialize};

use crate::SettingsError;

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
pub struct Resellers(Vec<Reseller>);

impl Resellers {
    pub fn new(mut resellers: Vec<Reseller>) -> Result<Self, SettingsError> {
        if resellers.is_empty() {
            return Err(SettingsError::NoReseller);
        }
        for Reseller { prefix, .. } in &mut resellers {
            if prefix.is_empty()
                || !prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
            {
                return Err(SettingsError::Prefix(prefix.clone()));
            }
            if !prefix.ends_with('_') {
                prefix.push('_');
            }
        }
        Ok(Self(resellers))
    }

    pub fn first_prefix(&self) -> &str {
        &self.0[0].prefix
    }

    pub fn prefixes(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|reseller| reseller.prefix.as_str())
    }

    /// The reseller that a storage account belongs to. The longest prefix wins, so that `AUTH_` can't lift
    /// the group that `AUTH_SERVICE_` requires.
    pub(crate) fn of(&self, account: &str) -> Option<&Reseller> {
        self.0
            .iter()
            .filter(|reseller| account.starts_with(&reseller.prefix))
            .max_by_key(|found| found.prefix.len())
    }
}
