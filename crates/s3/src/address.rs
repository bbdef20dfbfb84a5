//! The bucket and key that a request names, by its path or its host.

use std::borrow::Cow;
use std::net::Ipv4Addr;

use apus_gateway::Request;
use apus_gateway::header::Headers;
use apus_store::{ContainerName, ObjectName};
use http::header::HOST;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str};

use crate::error::{Error, INVALID_BUCKET_NAME, INVALID_URI, KEY_TOO_LONG, Result};
use crate::limits;

/// What S3 percent-encodes in a query.
pub const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
pub const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');

/// Most SDKs put the bucket in the host unless that is an IP address, so this domain needs no setting.
const LOCAL_DOMAIN: &str = "localhost";

#[derive(Clone)]
pub struct Address {
    pub bucket: Option<ContainerName>,
    pub key: Option<ObjectName>,
    pub is_bucket_in_host: bool,
    pub is_website: bool,
}

impl Address {
    pub fn of(request: &Request, domains: &[String]) -> Result<Self> {
        Self::read(request, bucket_in_host(request, domains.iter().map(String::as_str).chain([LOCAL_DOMAIN])))
    }

    pub fn in_path(request: &Request) -> Result<Self> {
        Self::read(request, None)
    }

    pub fn on_website(request: &Request, bucket: &str) -> Result<Self> {
        Ok(Self { is_website: true, ..Self::read(request, Some(bucket))? })
    }

    fn read(request: &Request, in_host: Option<&str>) -> Result<Self> {
        let path = request.uri().path().strip_prefix('/').ok_or(INVALID_URI)?;
        let path = decode(path)?;
        let (bucket, key) = match in_host {
            Some(bucket) => (bucket, &*path),
            None => path.split_once('/').unwrap_or((&path, "")),
        };
        Ok(Self {
            bucket: (!bucket.is_empty() || !key.is_empty()).then(|| bucket_name(bucket)).transpose()?,
            key: (!key.is_empty()).then(|| key_name(key)).transpose()?,
            is_bucket_in_host: in_host.is_some(),
            is_website: false,
        })
    }
}

pub fn decode(encoded: &str) -> Result<Cow<'_, str>> {
    if !encoded.contains('%') {
        return Ok(encoded.into());
    }
    let text = percent_decode_str(encoded).decode_utf8().ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| INVALID_URI.saying("A name must be UTF-8, with no zero byte."))
}

/// Takes any container's name, so that those made in Swift's API are within reach.
pub fn bucket_name(text: &str) -> Result<ContainerName> {
    ContainerName::new(text).map_err(|_| invalid_bucket_name(text))
}

pub fn key_name(text: &str) -> Result<ObjectName> {
    if text.len() > limits::KEY_BYTES {
        return Err(KEY_TOO_LONG.with("Size", text.len()).with("MaxSizeAllowed", limits::KEY_BYTES));
    }
    Ok(ObjectName::new(text)?)
}

pub fn invalid_bucket_name(name: &str) -> Error {
    let rule = "A bucket's name has 3 to 63 lower-case letters, digits, hyphens and dots, as a host's has.";
    INVALID_BUCKET_NAME.saying(rule).with("BucketName", name)
}

/// Whether a new bucket may have this name.
pub fn is_bucket_name(name: &str) -> bool {
    let is_label = |label: &str| {
        label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
            && !label.is_empty()
            && label.trim_matches('-') == label
    };
    (3..=63).contains(&name.len()) && name.split('.').all(is_label) && name.parse::<Ipv4Addr>().is_err()
}

pub fn is_in_domain(request: &Request, domains: &[String]) -> bool {
    !domains.is_empty() && bucket_in_host(request, domains.iter().map(String::as_str)).is_some()
}

pub fn names_a_bucket(request: &Request) -> bool {
    bucket_in_host(request, [LOCAL_DOMAIN].into_iter()).is_some()
        || request.uri().path().split('/').nth(1).is_some_and(is_bucket_name)
}

/// The longest domain that the host is or lies in decides.
fn bucket_in_host<'a, 'd>(request: &'a Request, domains: impl Iterator<Item = &'d str>) -> Option<&'a str> {
    let host = request.headers().text(HOST)?.split(':').next()?;
    let starts = domains.map(|domain| domain.trim_matches('.')).filter_map(|domain| {
        let (start, end) = host.split_at_checked(host.len().checked_sub(domain.len())?)?;
        (end.eq_ignore_ascii_case(domain) && (start.is_empty() || start.ends_with('.'))).then_some(start)
    });
    starts.min_by_key(|start| start.len())?.strip_suffix('.')
}

#[cfg(test)]
mod tests {
    use apus_gateway::Body;

    use super::{Address, is_bucket_name};

    #[test]
    fn a_bucket_is_in_the_host_only_below_a_known_domain() {
        let domains = ["example.net".to_owned(), "s3.example.net".to_owned()];
        for (host, bucket, key) in [
            ("127.0.0.1:80", "a", "b c//"),
            ("S3.Example.net", "a", "b c//"),
            ("notexample.net", "a", "b c//"),
            ("my.photos.s3.example.net:443", "my.photos", "a/b c//"),
            ("photos.localhost:8080", "photos", "a/b c//"),
        ] {
            let request = http::Request::get("/a/b%20c//").header("host", host).body(Body::empty()).unwrap();
            let address = Address::of(&request, &domains).unwrap();
            assert_eq!((&*address.bucket.unwrap(), &*address.key.unwrap()), (bucket, key), "{host}");
        }
    }

    #[test]
    fn a_new_bucket_is_named_like_a_host() {
        assert!(["abc", "a.b-c.1", "1.2.3.400"].into_iter().all(is_bucket_name));
        assert!(!["ab", "Abc", "a_b", "a..b", "a-.b", "abc-", "10.0.0.1"].into_iter().any(is_bucket_name));
    }
}
