use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOnly {
    /// Refuses writes to every account but those in `writable_accounts`.
    pub enabled: bool,
    pub writable_accounts: Vec<String>,
    /// Accounts that refuse writes in any case.
    pub accounts: Vec<String>,
    pub allow_deletes: bool,
}

/// Requests beyond a rate wait their turn. Each proxy counts for itself.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RateLimits {
    /// PUTs and DELETEs of containers, for each account.
    pub container_changes: Option<Rate>,
    /// Writes of any kind, for each account.
    pub account_writes: Option<Rate>,
    /// Writes of objects, for each container.
    pub object_writes: Vec<RateStep>,
    /// Listings, for each container.
    pub listings: Vec<RateStep>,
    /// A request that would wait longer is refused.
    #[serde(with = "humantime_serde")]
    pub max_wait: Duration,
    /// How far a client that fell behind its rate may catch up.
    #[serde(with = "humantime_serde")]
    pub catch_up: Duration,
    pub exempt_accounts: Vec<String>,
    /// Accounts whose every request is refused.
    pub blocked_accounts: Vec<String>,
}

impl Default for RateLimits {
    fn default() -> Self {
        Self {
            container_changes: None,
            account_writes: None,
            object_writes: Vec::new(),
            listings: Vec::new(),
            max_wait: Duration::from_mins(1),
            catch_up: Duration::from_secs(5),
            exempt_accounts: Vec::new(),
            blocked_accounts: Vec::new(),
        }
    }
}

/// The rate for a container of a given size. Between steps it is interpolated; below the first there is none.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RateStep {
    pub objects: u64,
    pub rate: Rate,
}

/// Requests a second.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(try_from = "f64")]
pub struct Rate(pub(crate) f64);

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(per_second: f64) -> Result<Self, Self::Error> {
        if per_second.is_finite() && per_second >= 1e-6 {
            Ok(Self(per_second))
        } else {
            Err("a rate is a positive number of requests a second; leave it out for no limit")
        }
    }
}

impl Rate {
    pub fn per_second(self) -> f64 {
        self.0
    }
}
