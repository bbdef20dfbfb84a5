//! Signs a temporary URL with a key that the caller brings. A browser has HMAC only under HTTPS, and its
//! clock may be wrong.

use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::{Refusal, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Wanted {
    /// `/v1/ACCOUNT/CONTAINER/OBJECT`, not percent-encoded.
    path: String,
    key: String,
    seconds: u32,
}

#[derive(Serialize)]
pub(super) struct Link {
    query: String,
    expires: u64,
}

pub(super) fn sign(Wanted { path, key, seconds }: Wanted, now: Duration) -> Result<Link> {
    let expires = now.as_secs() + u64::from(seconds);
    let mac = Hmac::<Sha256>::new_from_slice(key.as_bytes()).map_err(Refusal::internal)?;
    let signature = hex::encode(mac.chain_update(format!("GET\n{expires}\n{path}")).finalize().into_bytes());
    Ok(Link { query: format!("temp_url_sig={signature}&temp_url_expires={expires}"), expires })
}
