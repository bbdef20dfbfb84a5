//! Requests with many headers, which cost far more memory than their bytes.

use std::sync::Arc;
use std::time::Duration;

use http::header::{CONNECTION, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, StatusCode};
use tokio::time::timeout;

use super::Connections;
use super::places::Place;
use super::watch::Watch;
use crate::Response;

const ORDINARY_HEADERS_MAX: usize = 48;
/// The headers are in memory already, so their request can't wait for long.
const PATIENCE: Duration = Duration::from_millis(100);

pub(super) fn is_long(headers: &HeaderMap) -> bool {
    headers.len() > ORDINARY_HEADERS_MAX
}

/// Calls `answer` if the budget has room, or a client that is behind makes some.
pub(super) async fn answer_within_budget<F: Future<Output = Response>>(
    connections: &Connections,
    watch: &Arc<Watch>,
    answer: impl FnOnce() -> F,
) -> (Response, Option<Place>) {
    if let Ok(place) = timeout(PATIENCE, connections.long_heads.take(Arc::clone(watch))).await {
        return (answer().await, Some(place));
    }
    let reason =
        format!("Too many running requests have over {ORDINARY_HEADERS_MAX} headers. Try again soon.\n");
    let mut response = Response::new(reason.into());
    *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
    let headers = [(CONNECTION, "close"), (CONTENT_TYPE, "text/plain; charset=utf-8"), (RETRY_AFTER, "2")];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    (response, None)
}
