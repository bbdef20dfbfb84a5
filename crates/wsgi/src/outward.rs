//! A client's request on its way through the host, and the answer on its way back.

use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use apus_gateway::{Body, Context, Request, Response};
use futures_util::{StreamExt, stream};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Body as _;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::call::{self, Call};
use crate::clients::Clients;

/// With Swift's 90 items of metadata, and as many again for filters.
pub const HEADERS_MAX: usize = 256;
const HOP_BY_HOP: [&str; 5] = ["connection", "expect", "keep-alive", "transfer-encoding", "upgrade"];
/// Filters trust headers that start so, because in Swift the gatekeeper keeps them from clients.
const INTERNAL: [&str; 6] = [
    "x-apus-",
    "x-backend-",
    "x-account-sysmeta-",
    "x-container-sysmeta-",
    "x-object-sysmeta-",
    "x-object-transient-sysmeta-",
];
/// What keystonemiddleware removes from a request, with or without `service-` after the `x-`.
const IDENTITY: &str = "catalog domain-id domain-name identity-status is-admin-project project-domain-id \
     project-domain-name project-id project-name role roles tenant tenant-id tenant-name user user-domain-id \
     user-domain-name user-id user-name";

pub struct Host {
    pub socket: PathBuf,
    pub timeout: Duration,
    pub clients: Arc<Clients>,
}

impl Host {
    /// Whatever goes wrong with the host, the request is refused: it never goes around the filters.
    pub async fn pass(&self, request: Request) -> Response {
        let transaction = request.extensions().get::<Context>().map(|it| it.transaction.to_string());
        self.clients.wait_for(transaction.unwrap_or_default(), self.exchange(request)).await.unwrap_or_else(
            |error| {
                tracing::error!("the WSGI host at {} failed: {error:#}", self.socket.display());
                let mut response =
                    Response::new("The middleware host is unavailable. Try again later.".into());
                *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
                response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
                response
            },
        )
    }

    async fn exchange(&self, request: Request) -> Result<Response> {
        let (mut head, body) = request.into_parts();
        let context = head.extensions.remove::<Context>().context("the request has lost its Context")?;
        remove(&mut head.headers, |name| is_private(name) || is_identity(name));
        head.headers.insert(call::HEADER, Call::header_for(&context)?);
        head.version = http::Version::HTTP_11;
        head.uri = head.uri.path_and_query().cloned().map(Into::into).unwrap_or_default();

        let socket = TokioIo::new(UnixStream::connect(&self.socket).await?);
        let mut builder = http1::Builder::new();
        let (mut sender, connection) = builder.max_headers(HEADERS_MAX).handshake(socket).await?;
        let connection = AbortOnDropHandle::new(tokio::spawn(connection));

        let moved = Arc::new(Notify::new());
        let (notify, length) = (moved.clone(), body.remaining());
        let body = match length {
            Some(0) => body,
            _ => Body::from_stream(body.inspect(move |_| notify.notify_one()), length),
        };
        let mut answer = pin!(sender.send_request(Request::from_parts(head, body)));
        let answer = loop {
            tokio::select! {
                answer = &mut answer => break answer,
                progress = timeout(self.timeout, moved.notified()) => if progress.is_err() {
                    bail!("it was silent for wsgi.timeout");
                },
            }
        };
        let (mut head, body) = match answer {
            Err(error) if error.is_user() => return Ok(cut_off_by_client()),
            answer => answer?.into_parts(),
        };
        remove(&mut head.headers, is_private);
        if body.is_end_stream() {
            return Ok(Response::from_parts(head, Body::empty()));
        }

        let (length, patience) = (body.size_hint().exact(), self.timeout);
        let chunks = stream::unfold((body.into_data_stream(), connection), move |mut held| async move {
            let chunk = match timeout(patience, held.0.next()).await {
                Ok(chunk) => chunk?.map_err(io::Error::other),
                Err(elapsed) => Err(elapsed.into()),
            };
            Some((chunk, held))
        });
        Ok(Response::from_parts(head, Body::from_stream(chunks, length)))
    }
}

fn cut_off_by_client() -> Response {
    let mut response = Response::new("The request's body ended early.".into());
    *response.status_mut() = StatusCode::REQUEST_TIMEOUT;
    response
}

fn is_private(name: &str) -> bool {
    HOP_BY_HOP.contains(&name) || INTERNAL.iter().any(|prefix| name.starts_with(prefix))
}

fn is_identity(name: &str) -> bool {
    let rest = name.strip_prefix("x-service-").or_else(|| name.strip_prefix("x-"));
    rest.is_some_and(|rest| IDENTITY.split(' ').any(|known| known == rest))
}

/// WSGI can't tell an underscore from a hyphen, so neither does this.
fn remove(headers: &mut HeaderMap, is_unwanted: impl Fn(&str) -> bool) {
    let names = headers.keys().filter(|name| is_unwanted(&name.as_str().replace('_', "-")));
    for name in Vec::from_iter(names.cloned()) {
        headers.remove(name);
    }
}
