//! Signing in to a Swift service, with v1 auth or Keystone v3.

mod exchange;
mod keystone;

use anyhow::Context;
pub use keystone::Keystone;

use self::exchange::exchange;
use crate::{Headers, Trust, Url, header_value};

/// What proves who a user is. It holds secrets, so it has no `Debug`.
#[derive(Clone)]
pub enum Credentials {
    V1 { auth_url: Url, user: String, key: String },
    Keystone(Box<Keystone>),
}

pub struct Session {
    /// Fit to be sent as a header's value.
    pub token: String,
    /// None when Keystone's catalog lists no object store that fits.
    pub storage_url: Option<Url>,
}

impl Credentials {
    /// Asks for a token. Call it again when the token is answered with 401.
    pub async fn sign_in(&self, trust: &Trust) -> anyhow::Result<Session> {
        match self {
            Self::V1 { auth_url, user, key } => sign_in_v1(auth_url, user, key, trust)
                .await
                .with_context(|| format!("can't sign in at {auth_url} as {user}")),
            Self::Keystone(keystone) => keystone.sign_in(trust).await.context("can't sign in to Keystone"),
        }
    }
}

async fn sign_in_v1(auth_url: &Url, user: &str, key: &str, trust: &Trust) -> anyhow::Result<Session> {
    let mut headers = Headers::default();
    headers.set("x-auth-user", header_value("the user", user)?);
    headers.set("x-auth-key", header_value("the key", key)?);
    let (headers, _) = exchange(auth_url, trust, auth_url.target(), &headers, None).await?;
    let header = |name| headers.text(name);
    let (token, url) = header("x-auth-token")
        .or_else(|| header("x-storage-token"))
        .zip(header("x-storage-url"))
        .context("the answer has no token and storage URL; an auth URL usually ends in /auth/v1.0")?;
    Ok(Session { token: token.to_owned(), storage_url: Some(url.parse()?) })
}
