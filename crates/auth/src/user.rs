use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Identity, Key, ResellerRole, Resellers, SettingsError};

const ADMIN: &str = ".admin";
const RESELLER_ADMIN: &str = ".reseller_admin";
const RESELLER_READER: &str = ".reseller_reader";

/// Someone who signs in as `account:user` with a key.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct User {
    /// `account:user`.
    pub name: String,
    pub key: Key,
    /// `.admin` owns the account, `.reseller_admin` owns every account and `.reseller_reader` reads them
    /// all. Any other group is a name for ACLs.
    #[serde(default)]
    pub groups: Vec<String>,
}

impl User {
    /// Checks the user and works out what it owns.
    pub(crate) fn identity(&self, resellers: &Resellers) -> Result<Identity, SettingsError> {
        let name = || self.name.clone();
        let (account, user) = self.name.split_once(':').ok_or_else(|| SettingsError::UserName(name()))?;
        // A comma would split the name in an ACL, and a leading dot would pose as a built-in group.
        let is_unusable = |c: char| c == ',' || c == '/' || c.is_control();
        if account.is_empty()
            || user.is_empty()
            || account.starts_with('.')
            || self.name.contains(is_unusable)
        {
            return Err(SettingsError::UserName(name()));
        }
        let key = self.key.reveal();
        if key.is_empty() || key.trim() != key || key.contains(char::is_control) {
            return Err(SettingsError::Key(name()));
        }

        let mut identity = Identity {
            name: name(),
            home: format!("{}{account}", resellers.first_prefix()),
            groups: vec![account.to_owned(), name()],
            ..Identity::default()
        };
        for group in &self.groups {
            match group.as_str() {
                ADMIN => {
                    identity.accounts.extend(resellers.prefixes().map(|prefix| format!("{prefix}{account}")))
                }
                RESELLER_ADMIN => identity.reseller = ResellerRole::Admin,
                RESELLER_READER => identity.reseller = identity.reseller.max(ResellerRole::Reader),
                _ if group.is_empty() || group.starts_with('.') || group.contains(',') => {
                    return Err(SettingsError::Group { user: name(), group: group.clone() });
                }
                // As in Swift, a group named after a storage account owns that account.
                _ if resellers.of(group).is_some() => identity.accounts.push(group.clone()),
                _ => identity.groups.push(group.clone()),
            }
        }
        identity.groups.extend_from_slice(&identity.accounts);
        Ok(identity)
    }
}

/// Reads `ACCOUNT:USER:KEY` as the owner of that account. The key may hold colons.
impl FromStr for User {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        let (end, _) = text.match_indices(':').nth(1).ok_or(SettingsError::UserFormat)?;
        Ok(Self {
            name: text[..end].to_owned(),
            key: Key::new(&text[end + 1..]),
            groups: vec![ADMIN.to_owned()],
        })
    }
}
