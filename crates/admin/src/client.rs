//! How commands reach a running node's admin API.

use std::sync::Arc;
use std::time::Duration;

use apus_auth::Key;
use apus_client::{Content, Headers, Pool, Site};
use http::{Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::ROOT;
use crate::api::{Complaint, Session, SignIn, TOKEN};

const PATIENCE: Duration = Duration::from_mins(1);
const ANSWER_BYTES_MAX: usize = 256 << 20;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot reach Apus at {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("{message}")]
    Refused { status: StatusCode, message: String },
    #[error("{url} answered {status}, and not as the admin API of this version of Apus does")]
    Foreign { url: String, status: StatusCode },
}

/// Routes are given as their segments after `/_apus/v1/`, not percent-encoded.
pub struct Client {
    pool: Pool,
    token: String,
}

impl Client {
    /// The path of the site's URL doesn't count.
    pub fn new(site: Arc<Site>, token: String) -> Self {
        Self { pool: Pool::new(site, "node"), token }
    }

    pub fn url(&self) -> &apus_client::Url {
        &self.pool.site.url
    }

    pub async fn sign_in(self, user: String, key: Key) -> Result<Self, ClientError> {
        let session: Session = self.post(&["session"], &SignIn { domain: None, user, key }).await?;
        Ok(Self { token: session.token, ..self })
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &[&str]) -> Result<T, ClientError> {
        self.call(Method::GET, path(route), Vec::new()).await
    }

    pub async fn get_page<T: DeserializeOwned>(
        &self,
        route: &[&str],
        marker: &str,
    ) -> Result<T, ClientError> {
        self.get_with(route, ("marker", marker)).await
    }

    /// An empty value is as good as none.
    pub async fn get_with<T: DeserializeOwned>(
        &self,
        route: &[&str],
        (name, value): (&str, &str),
    ) -> Result<T, ClientError> {
        let target = format!("{}?{name}={}", path(route), utf8_percent_encode(value, NON_ALPHANUMERIC));
        self.call(Method::GET, target, Vec::new()).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        route: &[&str],
        body: &impl Serialize,
    ) -> Result<T, ClientError> {
        let body = serde_json::to_vec(body).map_err(|error| self.unreachable(error.into()))?;
        self.call(Method::POST, path(route), body).await
    }

    pub async fn delete(&self, route: &[&str]) -> Result<(), ClientError> {
        self.call::<serde::de::IgnoredAny>(Method::DELETE, path(route), Vec::new()).await.map(drop)
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        target: String,
        body: Vec<u8>,
    ) -> Result<T, ClientError> {
        let exchange = tokio::time::timeout(PATIENCE, self.send(method, target, body)).await;
        let exchange = exchange.unwrap_or_else(|_| Err(format!("no answer within {PATIENCE:?}").into()));
        let (status, body) = exchange.map_err(|cause| self.unreachable(cause))?;
        let foreign = |_| ClientError::Foreign { url: self.pool.site.url.to_string(), status };
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(foreign);
        }
        let Complaint { error } = serde_json::from_slice(&body).map_err(foreign)?;
        Err(ClientError::Refused { status, message: error })
    }

    async fn send(
        &self,
        method: Method,
        target: String,
        body: Vec<u8>,
    ) -> Result<(StatusCode, Vec<u8>), Failure> {
        let mut headers = Headers::default();
        headers.set(TOKEN.as_ref(), &self.token);
        let content = if body.is_empty() { Content::None } else { Content::Bytes(&body) };
        let mut answer = self.pool.send(method.as_str(), &target, &headers, content).await?;
        Ok((StatusCode::from_u16(answer.status)?, answer.bytes(ANSWER_BYTES_MAX).await?))
    }

    fn unreachable(&self, cause: Failure) -> ClientError {
        ClientError::Unreachable { url: self.pool.site.url.to_string(), cause: cause.to_string() }
    }
}

fn path(route: &[&str]) -> String {
    let segments = route.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, NON_ALPHANUMERIC)));
    format!("{ROOT}v1{}", segments.collect::<String>())
}
