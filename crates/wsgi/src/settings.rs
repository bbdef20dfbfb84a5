use std::path::PathBuf;
use std::time::Duration;

use apus_auth::PathPattern;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Holds the two sockets. Without it, no request goes to a host.
    pub folder: Option<PathBuf>,
    /// A request that matches any of these goes through the host.
    pub routes: Vec<Route>,
    /// Filters never see S3 requests, so without this those are refused.
    pub allow_s3: bool,
    /// How long the host may be silent while no bytes of the request move.
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            folder: None,
            routes: vec![Route::default()],
            allow_s3: false,
            timeout: Duration::from_mins(2),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Route {
    #[serde(deserialize_with = "from_root")]
    pub path: PathPattern,
    /// None means all.
    pub methods: Vec<String>,
}

impl Default for Route {
    fn default() -> Self {
        Self { path: "/v1/**".to_owned().into(), methods: Vec::new() }
    }
}

impl Route {
    pub(crate) fn takes(&self, method: &str) -> bool {
        self.methods.is_empty() || self.methods.iter().any(|listed| listed.eq_ignore_ascii_case(method))
    }
}

/// A pattern that could match nothing would let requests past the filters unnoticed.
fn from_root<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<PathPattern, D::Error> {
    let text = String::deserialize(deserializer)?;
    if !text.starts_with('/') {
        return Err(serde::de::Error::custom("a route's path starts with a slash, as in /v1/*/photos/**"));
    }
    Ok(PathPattern::from(text).loosened())
}
