//! What accounts and containers carry in their headers.

use crate::remote::Headers;

/// These would refuse or multiply the import's own writes, so they are set once the objects are in.
pub const HELD_BACK: [&str; 4] = [
    "x-container-meta-quota-bytes",
    "x-container-meta-quota-count",
    "x-history-location",
    "x-versions-location",
];
pub const VERSIONING: &str = "x-versions-enabled";
pub const POLICY: &str = "x-storage-policy";

pub fn of_account(headers: &Headers) -> Headers {
    let mut kept = headers.only(&[
        "x-account-access-control",
        "x-account-meta-",
        "x-account-project-domain-id",
        "x-account-quota-",
        "x-account-rfc-compliant-etags",
    ]);
    if let Some(quota) = kept.0.remove("x-account-meta-quota-bytes") {
        kept.0.entry("x-account-quota-bytes".into()).or_insert(quota);
    }
    kept
}

pub fn of_container(headers: &Headers) -> Headers {
    let mut kept = headers.only(&[
        "x-container-meta-",
        "x-container-read",
        "x-container-rfc-compliant-etags",
        "x-container-sync-key",
        "x-container-write",
        "x-history-location",
        "x-versions-location",
        VERSIONING,
    ]);
    // Apus shows S3's grants after an entry `.s3`. As entries of Swift's they would open more.
    kept.0.retain(|name, value| {
        if name == "x-container-read" || name == "x-container-write" {
            let own = value.split(|&byte| byte == b',').take_while(|entry| *entry != b".s3");
            *value = Vec::from_iter(own).join(&b',');
            return !value.is_empty();
        }
        true
    });
    kept
}

/// The headers of a request that turns `present` into `wanted`. An empty value removes its name.
pub fn changes(wanted: &Headers, present: &Headers) -> Headers {
    let changed = wanted.0.iter().filter(|(name, value)| present.0.get(*name) != Some(value));
    // Versioning can be suspended, but never removed.
    let removed = present.0.keys().filter(|name| !wanted.0.contains_key(*name) && *name != VERSIONING);
    let removed = removed.map(|name| (name.clone(), Vec::new()));
    Headers(changed.map(|(name, value)| (name.clone(), value.clone())).chain(removed).collect())
}
