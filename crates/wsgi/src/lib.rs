//! Swift's WSGI middleware, run by the Python package in `wsgi/`.
//!
//! ```text
//! client ─▶ Apus ── host.sock ─▶ filters ── apus.sock ─▶ the Swift API
//! ```
//!
//! Both are Unix sockets in one private folder, and speak HTTP. Whoever can open `apus.sock` is the host, and
//! may act as anybody; nothing that arrives at the public port is ever taken for the host's.

mod call;
mod inward;
mod outward;
mod settings;

use std::sync::Arc;

use anyhow::Result;
use apus_gateway::{Middleware, Next, Request};
use apus_swift::Swift;
use futures_util::FutureExt;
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
}

impl Wsgi {
    /// Opens the socket for the host, unless the settings name no folder. The host may start later.
    pub fn open(settings: &Settings) -> Result<Option<Self>> {
        let Some(folder) = &settings.folder else { return Ok(None) };
        Ok(Some(Self {
            listener: Arc::new(inward::listen(folder)?),
            host: outward::Host { socket: folder.join("host.sock"), timeout: settings.timeout },
            routes: settings.routes.clone(),
        }))
    }

    /// Adds the layer that diverts matching requests, as the last before the API.
    pub fn add_to(self, middleware: Middleware, swift: Swift) -> Middleware {
        let wsgi = Arc::new(self);
        middleware.after_auth(layer_fn(move |next: Next| {
            let serving = tokio::spawn(inward::serve(wsgi.listener.clone(), swift.clone(), next.clone()));
            let shared = Arc::new((wsgi.clone(), swift.clone(), AbortOnDropHandle::new(serving)));
            service_fn(move |mut request: Request| {
                let (wsgi, swift, _) = &*shared;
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
