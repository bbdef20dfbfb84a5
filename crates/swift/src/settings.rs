use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The largest object that one PUT may store.
    pub max_file_size: ByteSize,
    /// Lets `X-Open-Expired: true` reach an object that has expired but is not yet removed.
    pub allow_open_expired: bool,
    /// Domains under which `container.account.DOMAIN` names a container.
    pub storage_domains: Vec<String>,
    /// Puts objects' ETags in quotes, unless their account or container says otherwise.
    pub quote_etags: bool,
    /// The rules inside `/crossdomain.xml`.
    pub cross_domain_policy: String,
    /// Origins that CORS allows for every container.
    pub cors_allow_origin: Vec<String>,
    /// Headers that CORS exposes for every container.
    pub cors_expose_headers: Vec<String>,
    /// The digests that may sign a temporary URL or a form.
    pub allowed_digests: Vec<Digest>,
    pub read_only: ReadOnly,
    pub rate_limits: RateLimits,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            // Swift's own default: 5 GiB and two bytes.
            max_file_size: ByteSize::b(5_368_709_122),
            allow_open_expired: false,
            storage_domains: Vec::new(),
            quote_etags: false,
            cross_domain_policy: r#"<allow-access-from domain="*" secure="false" />"#.to_owned(),
            cors_allow_origin: Vec::new(),
            cors_expose_headers: Vec::new(),
            allowed_digests: vec![Digest::Sha1, Digest::Sha256, Digest::Sha512],
            read_only: ReadOnly::default(),
            rate_limits: RateLimits::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Digest {
    Sha1,
    Sha256,
    Sha512,
}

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
    /// A request that would wait longer gets 498.
    #[serde(with = "humantime_serde")]
    pub max_wait: Duration,
    /// How far a client that fell behind its rate may catch up.
    #[serde(with = "humantime_serde")]
    pub catch_up: Duration,
    pub exempt_accounts: Vec<String>,
    /// Accounts whose every request gets 497.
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
