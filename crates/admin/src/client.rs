//! How commands reach a running node's admin API.

use std::sync::Arc;
use std::time::Duration;

use apus_auth::Key;
use apus_gateway::Body;
use futures_util::TryStreamExt;
use futures_util::stream::poll_fn;
use http::header::HOST;
use http::{Method, Request, StatusCode, Uri};
use http_body::Body as _;
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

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
    url: Uri,
    tls: Option<Arc<ClientConfig>>,
    token: String,
}

impl Client {
    /// Only the host and port of `url` count. An `https` one needs `tls`.
    pub fn new(url: Uri, tls: Option<Arc<ClientConfig>>, token: String) -> Self {
        Self { url, tls, token }
    }

    pub async fn sign_in(self, user: String, key: Key) -> Result<Self, ClientError> {
        let session: Session = self.post(&["session"], &SignIn { user, key }).await?;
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
        let target = format!("{}?marker={}", path(route), utf8_percent_encode(marker, NON_ALPHANUMERIC));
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
        self.call(Method::DELETE, path(route), Vec::new()).await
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
        let foreign = |_| ClientError::Foreign { url: self.url.to_string(), status };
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
    ) -> Result<(StatusCode, bytes::Bytes), Failure> {
        let authority = self.url.authority().ok_or("the URL has no host")?;
        let request = Request::builder().method(method).uri(target).header(HOST, authority.as_str());
        let request = request.header(TOKEN, &self.token).body(Body::from(body))?;
        let host = authority.host().trim_matches(['[', ']']);
        let is_secure = self.url.scheme_str() == Some("https");
        let socket =
            TcpStream::connect((host, authority.port_u16().unwrap_or(if is_secure { 443 } else { 80 })))
                .await?;
        if !is_secure {
            return exchange(socket, request).await;
        }
        let connector = TlsConnector::from(self.tls.clone().ok_or("no certificate is trusted")?);
        exchange(connector.connect(ServerName::try_from(host.to_owned())?, socket).await?, request).await
    }

    fn unreachable(&self, cause: Failure) -> ClientError {
        ClientError::Unreachable { url: self.url.to_string(), cause: cause.to_string() }
    }
}

fn path(route: &[&str]) -> String {
    let segments = route.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, NON_ALPHANUMERIC)));
    format!("{ROOT}v1{}", segments.collect::<String>())
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<Body>,
) -> Result<(StatusCode, bytes::Bytes), Failure> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let (head, mut body) = sender.send_request(request).await?.into_parts();
    let frames = poll_fn(move |context| std::pin::Pin::new(&mut body).poll_frame(context));
    let chunks = frames.map_ok(|frame| frame.into_data().unwrap_or_default()).map_err(std::io::Error::other);
    Ok((head.status, Body::from_stream(chunks, None).read_to_end(ANSWER_BYTES_MAX).await?))
}
