use std::path::PathBuf;

use apus_auth::Key;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use serde::Deserialize;
use subtle::ConstantTimeEq;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MetricsSettings {
    pub enabled: bool,
    /// Reads the metrics and nothing else, so that Prometheus needs no admin's key.
    pub token: Option<Key>,
}

impl MetricsSettings {
    pub(crate) fn check(&self) -> std::io::Result<()> {
        match self.token.as_ref().is_some_and(|token| token.reveal().trim().is_empty()) {
            true => Err(std::io::Error::other(
                "metrics.token is empty; give it a long random string, or remove it",
            )),
            false => Ok(()),
        }
    }

    /// Whether the request has the token as a bearer token.
    pub(crate) fn admits(&self, headers: &HeaderMap) -> bool {
        let offered = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        offered.zip(self.token.as_ref()).is_some_and(|((scheme, offered), token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && bool::from(offered.trim().as_bytes().ct_eq(token.reveal().trim().as_bytes()))
        })
    }
}

impl Default for MetricsSettings {
    fn default() -> Self {
        Self { enabled: true, token: None }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AccessLogSettings {
    /// A file, or `-` for standard output. Without one there is no log.
    pub path: Option<PathBuf>,
    pub format: LogFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConsoleSettings {
    pub enabled: bool,
}

impl Default for ConsoleSettings {
    fn default() -> Self {
        Self { enabled: true }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditLogSettings {
    /// A file, or `-` for standard output. Without it there is no log.
    pub path: Option<PathBuf>,
}
