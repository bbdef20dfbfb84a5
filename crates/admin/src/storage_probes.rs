//! Liveness, readiness and metrics of a storage node, which has no other HTTP.

use std::convert::Infallible;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use apus_gateway::Response;
use apus_store::Store;
use http::StatusCode;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::api::{self, Refusal};
use crate::{MetricsSettings, ROOT, metrics};

/// For a connection's one request, and its answer.
const PATIENCE: Duration = Duration::from_secs(5);
const HEAD_BYTES_MAX: usize = 16 * 1024;

/// Clones share everything.
#[derive(Clone)]
pub struct StorageProbes(Arc<(MetricsSettings, OnceLock<Store>)>);

impl StorageProbes {
    pub fn new(settings: MetricsSettings) -> io::Result<Self> {
        settings.check()?;
        Ok(Self(Arc::new((settings, OnceLock::new()))))
    }

    /// Until then the node is live, but not ready.
    pub fn watch(&self, store: &Store) {
        let (settings, watched) = &*self.0;
        if settings.enabled {
            store.activity().time_catalog();
        }
        watched.get_or_init(|| store.clone());
    }

    pub async fn serve(self, stream: TcpStream) {
        let service = service_fn(move |request| {
            let probes = self.clone();
            async move { Ok::<_, Infallible>(probes.answer(request).await) }
        });
        let mut builder = http1::Builder::new();
        builder.keep_alive(false).max_buf_size(HEAD_BYTES_MAX);
        let _ = tokio::time::timeout(PATIENCE, builder.serve_connection(TokioIo::new(stream), service)).await;
    }

    async fn answer(&self, request: http::Request<Incoming>) -> Response {
        let (settings, store) = (&self.0.0, self.0.1.get());
        let not_ready = |why| api::text(StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {why}\n"));
        let (head, _) = request.into_parts();
        match (head.uri.path().strip_prefix(ROOT), store) {
            (Some("live"), _) => api::text(StatusCode::OK, "live\n"),
            (Some("metrics"), _) if !settings.admits(&head.headers) => {
                Refusal::new(StatusCode::UNAUTHORIZED, "send metrics.token as a bearer token").into_response()
            }
            (Some("metrics"), _) if !settings.enabled => Refusal::no_metrics().into_response(),
            (Some("ready" | "metrics"), None) => not_ready("This storage node hasn't joined its cluster."),
            (Some("metrics"), Some(store)) => metrics::of_storage_node(store).await,
            (Some("ready"), Some(store)) if store.working_local_disks() == 0 => {
                not_ready("None of this storage node's disks works.")
            }
            (Some("ready"), Some(_)) => api::text(StatusCode::OK, "ready\n"),
            _ => api::text(StatusCode::NOT_FOUND, "This is a storage node. Clients go to a proxy.\n"),
        }
    }
}
