//! `X-Container-Read` and `X-Container-Write`: comma-separated groups and, for reading, referrers.

use http::Uri;
use percent_encoding::percent_decode_str;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AclKind {
    Read,
    Write,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ContainerAclError {
    #[error("Referrers not allowed in write ACL: '{0}'")]
    ReferrerInWriteAcl(String),
    #[error("No host/domain value after referrer designation in ACL: '{0}'")]
    NoHost(String),
    #[error("Unknown designator '{designator}' in ACL: '{entry}'")]
    UnknownDesignator { designator: String, entry: String },
}

/// Checks an ACL as a client wrote it, and returns the form to store.
pub fn clean_container_acl(kind: AclKind, acl: &str) -> Result<String, ContainerAclError> {
    let entries = acl.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    Ok(entries.map(|entry| clean_entry(kind, entry)).collect::<Result<Vec<_>, _>>()?.join(","))
}

fn clean_entry(kind: AclKind, entry: &str) -> Result<String, ContainerAclError> {
    let Some((designator, host)) = entry.split_once(':').filter(|_| entry.starts_with('.')) else {
        return Ok(entry.to_owned());
    };
    let designator = designator.trim();
    if ![".r", ".ref", ".referer", ".referrer"].contains(&designator) {
        return Err(ContainerAclError::UnknownDesignator {
            designator: designator.into(),
            entry: entry.into(),
        });
    }
    if kind == AclKind::Write {
        return Err(ContainerAclError::ReferrerInWriteAcl(entry.to_owned()));
    }
    let host = host.trim();
    let (sign, host) = host.strip_prefix('-').map_or(("", host), |rest| ("-", rest.trim()));
    let host = host.strip_prefix('*').filter(|rest| !rest.is_empty()).map_or(host, str::trim);
    if host.is_empty() || host == "." {
        return Err(ContainerAclError::NoHost(entry.to_owned()));
    }
    Ok(format!(".r:{sign}{host}"))
}

pub(crate) fn names(acl: &str, means_caller: impl Fn(&str) -> bool) -> bool {
    acl.split(',').any(|entry| means_caller(&percent_decode_str(entry).decode_utf8_lossy()))
}

pub(crate) fn opens_listings(acl: &str) -> bool {
    acl.split(',').any(|entry| entry == ".rlistings")
}

/// The last rule that matches the referrer's host decides.
pub(crate) fn admits_referrer(acl: &str, referrer: Option<&str>) -> bool {
    // Only the scheme and host are parsed, since browsers send paths that are not strictly valid.
    let origin = referrer.and_then(|url| {
        let start = url.find("://")? + 3;
        let end = url[start..].find(['/', '?', '#']).map_or(url.len(), |length| start + length);
        url[..end].to_ascii_lowercase().parse::<Uri>().ok()
    });
    let host = origin.as_ref().and_then(Uri::host).unwrap_or("unknown");
    let matches = |rule: &str| {
        let tail = if rule.starts_with('.') { host.len().saturating_sub(rule.len()) } else { 0 };
        host.as_bytes()[tail..].eq_ignore_ascii_case(rule.as_bytes())
    };
    let mut rules = acl.rsplit(',').filter_map(|entry| entry.strip_prefix(".r:"));
    rules
        .find_map(|rule| match rule.strip_prefix('-') {
            Some(rule) => matches(rule).then_some(false),
            None => (rule == "*" || matches(rule)).then_some(true),
        })
        .unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::{AclKind, admits_referrer, clean_container_acl};

    #[test]
    fn acls_are_stored_in_one_spelling() {
        for (written, stored) in [
            (" bob , ,shop:ann", "bob,shop:ann"),
            (".referrer : * , .rlistings", ".r:*,.rlistings"),
            (".ref:*.example.com,.r: - *.bad.example.com", ".r:.example.com,.r:-.bad.example.com"),
            ("", ""),
        ] {
            assert_eq!(clean_container_acl(AclKind::Read, written).unwrap(), stored);
        }
    }

    #[test]
    fn a_meaningless_acl_is_refused() {
        for acl in [".r:", ".r:-", ".r:*.", ".r:.", ".x:y"] {
            assert!(clean_container_acl(AclKind::Read, acl).is_err(), "{acl}");
        }
        assert!(clean_container_acl(AclKind::Write, ".r:*").is_err());
    }

    #[test]
    fn the_last_rule_that_matches_a_referrer_decides() {
        for (acl, referrer, admitted) in [
            (".r:*", None, true),
            ("bob", None, false),
            (".r:example.com", None, false),
            (".r:example.com", Some("https://ann@EXAMPLE.com:8443/a b"), true),
            (".r:example.com", Some("http://www.example.com/"), false),
            (".r:example.com", Some("http://example.com@other.test/"), false),
            (".r:example.com", Some("example.com"), false),
            (".r:.example.com", Some("http://www.example.com?x"), true),
            (".r:.example.com", Some("http://badexample.com/"), false),
            (".r:*,.r:-.bad.test", Some("http://www.bad.test/"), false),
            (".r:-.bad.test,.r:*", Some("http://www.bad.test/"), true),
        ] {
            assert_eq!(admits_referrer(acl, referrer), admitted, "{acl} {referrer:?}");
        }
    }
}
