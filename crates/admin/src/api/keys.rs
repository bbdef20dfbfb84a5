//! Access keys.

use std::time::Duration;

use apus_auth::Key;
use apus_service::Requester;
use apus_service::directory::{self, Directory};
use serde::{Deserialize, Serialize};

use super::Result;
use super::users::rfc3339;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NewAccessKey {
    pub user: String,
    /// Both are random unless they are given.
    pub id: Option<String>,
    pub secret: Option<Key>,
    pub life_seconds: Option<u64>,
    pub bucket: Option<String>,
    pub prefix: Option<String>,
    pub read_only: bool,
    /// Its JSON, as text.
    pub policy: Option<String>,
}

/// Times are in RFC 3339.
#[derive(Serialize, Deserialize)]
pub struct AccessKeySummary {
    pub id: String,
    /// Only the answer that makes a key holds this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<Key>,
    pub user: String,
    pub bucket: Option<String>,
    pub prefix: Option<String>,
    pub read_only: bool,
    pub policy: Option<String>,
    pub created: String,
    pub expires: Option<String>,
    pub last_used: Option<String>,
    pub disabled: bool,
}

pub(super) async fn add(
    directory: &Directory,
    caller: &Requester,
    new: NewAccessKey,
) -> Result<AccessKeySummary> {
    let NewAccessKey { user, id, secret, life_seconds, bucket, prefix, read_only, policy } = new;
    let life = life_seconds.map(Duration::from_secs);
    let new = directory::NewKey { id, secret, life, bucket, prefix, is_read_only: read_only, policy };
    Ok(summary(directory.add_key(caller, &user, new).await?))
}

/// Without a `user`, an admin sees all keys, and anyone else their own.
pub(super) async fn list(
    directory: &Directory,
    caller: &Requester,
    user: Option<&str>,
) -> Result<Vec<AccessKeySummary>> {
    let user = user.or((!caller.is_reseller_admin()).then(|| caller.name()));
    Ok(directory.keys(caller, user).await?.into_iter().map(summary).collect())
}

fn summary(directory::KeySummary { id, key, last_used }: directory::KeySummary) -> AccessKeySummary {
    AccessKeySummary {
        id,
        secret: Some(key.secret).filter(|secret| !secret.is_empty()).map(Key::new),
        user: key.user,
        bucket: key.bucket.map(|(_, name)| name),
        prefix: Some(key.prefix).filter(|prefix| !prefix.is_empty()),
        read_only: key.is_read_only,
        policy: key.policy,
        created: rfc3339(key.created),
        expires: key.expires.map(rfc3339),
        last_used: last_used.map(rfc3339),
        disabled: key.is_disabled,
    }
}
