use apus_gateway::{RateLimits, ReadOnly};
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
