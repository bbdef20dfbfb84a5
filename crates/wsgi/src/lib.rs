//! Swift's WSGI middleware, run by the Python package in `wsgi/`.
//!
//! ```text
//! client ─▶ Apus ── host.sock ─▶ filters ── apus.sock ─▶ the Swift API
//! ```
//!
//! Both are Unix sockets in one private folder, and speak HTTP. Whoever can open `apus.sock` is the host, and
//! may act as anybody; nothing that arrives at the public port is ever taken for the host's.

mod call;
mod clients;
mod inward;
mod outward;
mod settings;

use std::sync::Arc;

use anyhow::Result;
use apus_gateway::{Middleware, Next, Request, Response};
use apus_s3::Beside;
use apus_swift::Swift;
use futures_util::FutureExt;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use tokio::net::UnixListener;
use tokio_util::task::AbortOnDropHandle;
use tower::layer::layer_fn;
use tower::{ServiceExt, service_fn};

pub use settings::{Route, Settings};

/// Apus's end of the link to the host.
pub struct Wsgi {
    listener: Arc<UnixListener>,
    host: outward::Host,
    routes: Vec<Route>,
    allows_s3: bool,
}

impl Wsgi {
    /// Opens the socket for the host, unless the settings name no folder. The host may start later.
    pub fn open(settings: &Settings) -> Result<Option<Self>> {
        let Some(folder) = &settings.folder else { return Ok(None) };
        Ok(Some(Self {
            listener: Arc::new(inward::listen(folder)?),
            host: outward::Host {
                socket: folder.join("host.sock"),
                timeout: settings.timeout,
                clients: Arc::default(),
            },
            routes: settings.routes.clone(),
            allows_s3: settings.allow_s3,
        }))
    }

    /// Adds the layer that diverts matching requests, as the last before the API.
    pub fn add_to(self, middleware: Middleware, apis: Beside<Swift>) -> Middleware {
        let wsgi = Arc::new(self);
        middleware.after_auth(layer_fn(move |next: Next| {
            let (listener, clients) = (wsgi.listener.clone(), wsgi.host.clients.clone());
            let serving = tokio::spawn(inward::serve(listener, clients, apis.other().clone(), next.clone()));
            let shared = Arc::new((wsgi.clone(), apis.clone(), AbortOnDropHandle::new(serving)));
            service_fn(move |mut request: Request| {
                let (wsgi, apis, _) = &*shared;
                if apis.is_for_s3(&request) {
                    return match wsgi.allows_s3 {
                        true => next.clone().oneshot(request).left_future(),
                        false => std::future::ready(Ok(s3_refusal())).boxed().right_future(),
                    };
                }
                let swift = apis.other();
                let method = request.method().as_str();
                let mut routes = wsgi.routes.iter().filter(|route| route.takes(method)).peekable();
                let path = routes.peek().and_then(|_| swift.canonical_path(&request));
                if !path.is_some_and(|path| routes.any(|route| route.path.matches(&path))) {
                    return next.clone().oneshot(request).left_future();
                }
                swift.spell_out_domain(&mut request);
                let wsgi = wsgi.clone();
                async move { Ok(wsgi.host.pass(request).await) }.boxed().right_future()
            })
        }))
    }
}

fn s3_refusal() -> Response {
    let error = "<Error><Code>AccessDenied</Code><Message>S3 is off, because it would go around this site's \
                 middleware. The operator can set wsgi.allow_s3.</Message></Error>";
    let mut response = Response::new(error.into());
    *response.status_mut() = StatusCode::FORBIDDEN;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/xml"));
    response
}
