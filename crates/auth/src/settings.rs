use std::time::Duration;

use serde::Deserialize;

use crate::{KeystoneSettings, Reseller};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How long a token lasts.
    #[serde(with = "humantime_serde")]
    pub token_life: Duration,
    /// For each client address and user name. With 0 there is no limit.
    pub failed_sign_ins_per_minute: u32,
    pub resellers: Vec<Reseller>,
    pub keystone: KeystoneSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            token_life: Duration::from_hours(24),
            failed_sign_ins_per_minute: 20,
            resellers: vec![Reseller { prefix: "AUTH".to_owned(), require_group: None }],
            keystone: KeystoneSettings::default(),
        }
    }
}
