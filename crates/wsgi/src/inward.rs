//! Requests from the host: a client's once the filters have seen it, and the filters' own.

use std::convert::Infallible;
use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use apus_gateway::{Api, Body, Caller, Context, Next, Request, Response};
use apus_swift::{FromFilter, Swift};
use futures_util::TryStreamExt;
use http::{HeaderValue, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::UnixListener;
use tower::ServiceExt;

use crate::call::{self, Call};
use crate::clients::Clients;
use crate::outward::HEADERS_MAX;

const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub fn listen(folder: &Path) -> Result<UnixListener> {
    let name = folder.display();
    let unusable = || format!("cannot open a socket in wsgi.folder, {name}");
    DirBuilder::new().recursive(true).mode(0o700).create(folder).with_context(unusable)?;
    ensure!(
        fs::metadata(folder).with_context(unusable)?.permissions().mode() & 0o007 == 0,
        "other users can reach wsgi.folder, and could act as anybody; run: chmod o-rwx {name}"
    );
    let path = folder.join("apus.sock");
    if path.exists() {
        let is_free = std::os::unix::net::UnixStream::connect(&path).is_err();
        ensure!(is_free, "another Apus uses {name}; give each its own wsgi.folder");
        fs::remove_file(&path).with_context(unusable)?;
    }
    let listener = UnixListener::bind(&path).with_context(unusable)?;
    fs::set_permissions(&path, Permissions::from_mode(0o660)).with_context(unusable)?;
    Ok(listener)
}

pub async fn serve(listener: Arc<UnixListener>, clients: Arc<Clients>, swift: Swift, next: Next) {
    loop {
        let socket = match listener.accept().await {
            Ok((socket, _)) => TokioIo::new(socket),
            Err(error) => {
                tracing::warn!(%error, "cannot accept the WSGI host's connections");
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        let (clients, swift, next) = (clients.clone(), swift.clone(), next.clone());
        let service = service_fn(move |request: http::Request<Incoming>| {
            let (clients, swift, next) = (clients.clone(), swift.clone(), next.clone());
            async move { Ok::<_, Infallible>(answer(request.map(into_body), &clients, &swift, next).await) }
        });
        // With `half_close`, a host that has finished sending gets its answer.
        let mut builder = http1::Builder::new();
        builder.title_case_headers(true).half_close(true).header_read_timeout(None).max_headers(HEADERS_MAX);
        tokio::spawn(builder.serve_connection(socket, service));
    }
}

fn into_body(incoming: Incoming) -> Body {
    let length = incoming.size_hint().exact();
    Body::from_stream(incoming.into_data_stream().map_err(io::Error::other), length)
}

async fn answer(mut request: Request, clients: &Clients, swift: &Swift, next: Next) -> Response {
    let call = match Call::take_from(request.headers_mut()) {
        Ok(call) => call,
        Err(error) => {
            tracing::error!("cannot read a request of the WSGI host: {error:#}");
            let mut response = Response::new(Body::empty());
            *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
            return response;
        }
    };
    let local = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
    let (client, server) = (call.client.unwrap_or(local), call.server.unwrap_or(local));
    let mut context = Context::new(client, server, call.secure, request.headers());
    if let Some(id) = call.transaction.and_then(|id| HeaderValue::try_from(id).ok()) {
        context.transaction = id.into();
    }
    context.caller = match call.caller {
        call::Caller::Anonymous => Caller::Anonymous,
        call::Caller::Rejected => Caller::Rejected,
        call::Caller::Known(identity) => Caller::Known(Arc::new(identity)),
        call::Caller::ByToken => match swift.authenticate(&mut request, &context).await {
            Ok(caller) => caller,
            Err(response) => return *response,
        },
    };
    request.extensions_mut().insert(match call.authorize {
        Some(question) => FromFilter::Question { acl: question.acl },
        None => FromFilter::Request,
    });
    let transaction = context.transaction.to_string();
    request.extensions_mut().insert(context);
    let Some(Ok(response)) = clients.work_for(&transaction, next.oneshot(request)).await else {
        let mut response = Response::new("The client has left.".into());
        *response.status_mut() = StatusCode::REQUEST_TIMEOUT;
        return response;
    };
    response
}
