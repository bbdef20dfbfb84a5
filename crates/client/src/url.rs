use std::fmt;
use std::str::FromStr;

use anyhow::{Context, ensure};

/// An absolute `http` or `https` URL.
#[derive(Clone, Debug, PartialEq)]
pub struct Url(http::Uri);

impl FromStr for Url {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let uri = text.trim().parse::<http::Uri>().ok();
        let uri =
            uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host() != Some(""));
        ensure!(
            !text.split('/').take(3).any(|part| part.contains('@')),
            "a URL can't carry a user or a password; pass them apart"
        );
        let url = Self(uri.with_context(|| format!("{text:?} isn't a URL such as http://host:8080/path"))?);
        let has_port = url.authority().len() > url.0.host().unwrap_or_default().len();
        ensure!(!has_port || url.0.port_u16().is_some(), "the port of {text:?} isn't a number up to 65535");
        Ok(url)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Url {
    /// The host and port, as the `Host` header carries them.
    pub fn authority(&self) -> &str {
        self.0.authority().map_or("", http::uri::Authority::as_str)
    }

    /// The path and the query.
    pub fn target(&self) -> &str {
        self.0.path_and_query().map_or("/", http::uri::PathAndQuery::as_str)
    }

    /// The path, ready for `/more` to be appended.
    pub fn base_path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }

    pub(crate) fn host(&self) -> &str {
        self.0.host().unwrap_or_default().trim_matches(['[', ']'])
    }

    pub(crate) fn port(&self) -> u16 {
        self.0.port_u16().unwrap_or(if self.is_secure() { 443 } else { 80 })
    }

    pub fn is_secure(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }
}

#[cfg(test)]
mod tests {
    use super::Url;

    #[test]
    fn a_url_splits_into_what_a_request_needs() {
        let url: Url = "https://[::1]:8080/v1/AUTH_a/?x=1".parse().unwrap();
        assert_eq!((url.host(), url.authority()), ("::1", "[::1]:8080"));
        assert_eq!((url.base_path(), url.target()), ("/v1/AUTH_a", "/v1/AUTH_a/?x=1"));
        assert_eq!("http://host".parse::<Url>().unwrap().target(), "/");
    }

    #[test]
    fn only_plain_web_urls_are_taken() {
        for text in ["host:8080", "ftp://host", "http://", "http://u:p@host/", "http://host:99999", "/v1"] {
            assert!(text.parse::<Url>().is_err(), "{text}");
        }
    }
}
