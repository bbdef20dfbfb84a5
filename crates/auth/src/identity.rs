use serde::{Deserialize, Serialize};

use crate::Principal;

/// A caller whose credentials were accepted, whichever kind they were.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Identity {
    /// The name for logs, such as `test:tester`.
    pub name: String,
    /// The storage account that the caller uses unless it names another, such as `AUTH_test`.
    pub home: String,
    /// Every name by which an ACL or a reseller prefix may refer to the caller.
    pub groups: Vec<String>,
    /// The storage accounts that the caller owns.
    pub accounts: Vec<String>,
    pub reseller: ResellerRole,
    /// For a caller from Keystone, whose rights follow from this and not from `groups` and `accounts`.
    pub keystone: Option<Box<Principal>>,
    /// An account in which middleware lets the caller do anything, whatever the resellers' rules.
    pub entrusted: Option<String>,
}

/// What a caller may do in accounts that are not its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum ResellerRole {
    #[default]
    None,
    Reader,
    Admin,
}

impl Identity {
    pub fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own == group)
    }

    /// This caller acting together with a service, as a request with `X-Service-Token` does.
    pub fn with_service(&self, service: &Identity) -> Identity {
        Identity {
            name: self.name.clone(),
            home: self.home.clone(),
            groups: [&self.groups[..], &service.groups].concat(),
            accounts: [&self.accounts[..], &service.accounts].concat(),
            reseller: self.reseller.max(service.reseller),
            ..Identity::default()
        }
    }
}
