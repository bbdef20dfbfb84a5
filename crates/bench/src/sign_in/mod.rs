//! Signing in to a Swift service, with v1 auth or Keystone v3.

mod keystone;

use std::time::Duration;

use anyhow::{Context, anyhow};
pub use keystone::Keystone;

use crate::client::{Body, Client, Failure, Site, Trust, Url, header_value};

const PATIENCE: Duration = Duration::from_secs(30);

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
    let mut client = Client::new(Site::resolve(auth_url, trust).await?, PATIENCE);
    client.begin("GET", &[auth_url.target().as_bytes()]);
    client.header("X-Auth-User", header_value("the user", user)?);
    client.header("X-Auth-Key", header_value("the key", key)?);
    client.send(Body::default(), |_| ()).await.map_err(|failure| refusal(&client, &failure))?;
    let header = |name| client.response.header(name);
    let (token, url) = header("x-auth-token")
        .or_else(|| header("x-storage-token"))
        .zip(header("x-storage-url"))
        .context("the answer has no token and storage URL; an auth URL usually ends in /auth/v1.0")?;
    Ok(Session { token: token.to_owned(), storage_url: Some(url.parse()?) })
}

fn refusal(client: &Client, failure: &Failure) -> anyhow::Error {
    match failure {
        Failure::Status(status @ (401 | 403)) => {
            anyhow!("status {status}; check the credentials and the URL")
        }
        _ => anyhow!(client.explain(failure)),
    }
}
