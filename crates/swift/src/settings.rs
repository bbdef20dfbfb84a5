use bytesize::ByteSize;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The largest object that one PUT may store.
    pub max_file_size: ByteSize,
    /// Lets `X-Open-Expired: true` reach an object that has expired but is not yet removed.
    pub allow_open_expired: bool,
    /// Domains under which `container.account.DOMAIN` names a container.
    pub storage_domains: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            // Swift's own default: 5 GiB and two bytes.
            max_file_size: ByteSize::b(5_368_709_122),
            allow_open_expired: false,
            storage_domains: Vec::new(),
        }
    }
}
