use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The region that buckets are said to be in. Requests may be signed for any.
    pub region: String,
    /// Domains under which `bucket.DOMAIN` names a bucket.
    pub domains: Vec<String>,
    /// Makes a bucket's name mean the same in every account, so that ACLs can grant across accounts.
    pub global_bucket_names: bool,
    /// Shows an account's owners the buckets that its other users made.
    pub list_every_bucket: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            region: FIRST_REGION.to_owned(),
            domains: Vec::new(),
            global_bucket_names: false,
            list_every_bucket: false,
        }
    }
}

/// What clients assume unless they are told otherwise.
pub const FIRST_REGION: &str = "us-east-1";
