use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use crate::Key;

/// Where Keystone is, as whom Apus asks it, and what its roles mean.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KeystoneSettings {
    /// Without it, Keystone is not used.
    pub url: Option<String>,
    /// A PEM file of authorities to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    pub username: Option<String>,
    pub password: Option<Key>,
    pub project_name: Option<String>,
    pub project_id: Option<String>,
    pub user_domain_id: String,
    pub user_domain_name: Option<String>,
    pub project_domain_id: String,
    pub project_domain_name: Option<String>,
    pub application_credential_id: Option<String>,
    pub application_credential_secret: Option<Key>,
    /// How long an answer of Keystone's is believed, and so how long a revoked token may still work.
    #[serde(with = "humantime_serde")]
    pub cache_time: Duration,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    pub resellers: Vec<KeystoneReseller>,
    pub reseller_admin_role: String,
    pub system_reader_roles: Vec<String>,
    /// A service token with one of these vouches for a user's token that has lately expired.
    pub service_token_roles: Vec<String>,
    /// By which the access rules of application credentials name Apus.
    pub service_type: String,
    pub default_domain_id: String,
    pub allow_names_in_acls: bool,
}

impl Default for KeystoneSettings {
    fn default() -> Self {
        Self {
            url: None,
            ca_file: None,
            username: None,
            password: None,
            project_name: None,
            project_id: None,
            user_domain_id: "default".into(),
            user_domain_name: None,
            project_domain_id: "default".into(),
            project_domain_name: None,
            application_credential_id: None,
            application_credential_secret: None,
            cache_time: Duration::from_mins(5),
            timeout: Duration::from_secs(10),
            resellers: vec![KeystoneReseller::default()],
            reseller_admin_role: "ResellerAdmin".into(),
            system_reader_roles: Vec::new(),
            service_token_roles: vec!["service".into()],
            service_type: "object-store".into(),
            default_domain_id: "default".into(),
            allow_names_in_acls: true,
        }
    }
}

/// A family of accounts, each named by this prefix and a project's id.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KeystoneReseller {
    /// An underscore is added if it lacks one.
    pub prefix: String,
    /// Any of these, in the project, owns the account.
    pub operator_roles: Vec<String>,
    /// If there are any, an owner also needs a service token with one of them.
    pub service_roles: Vec<String>,
    /// Any of these, in the project, reads the account.
    pub project_reader_roles: Vec<String>,
}

impl Default for KeystoneReseller {
    fn default() -> Self {
        Self {
            prefix: "AUTH".into(),
            operator_roles: vec!["admin".into(), "swiftoperator".into()],
            service_roles: Vec::new(),
            project_reader_roles: Vec::new(),
        }
    }
}
