//! Answers that take long. SDKs send a request again if its answer stays silent, which would do the work twice.

use std::time::Duration;

use apus_gateway::{Body, Response, TransactionId};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use tokio::time::timeout;

use crate::error::Result;
use crate::reply;
use crate::xml::DECLARATION;

const BEAT: Duration = Duration::from_secs(1);

/// Answers with the document that `work` makes. If that takes long, it answers 200 at once as Amazon does, and
/// sends blanks until the document or an error follows. `early_headers` gives those that the answer would have
/// had, or `None` if they can't be known yet.
pub async fn answer(
    transaction: TransactionId,
    work: impl Future<Output = Result<Response>> + Send + 'static,
    early_headers: impl FnOnce() -> Option<HeaderMap>,
) -> Result<Response> {
    let mut work = Box::pin(work);
    if let Ok(outcome) = timeout(BEAT, &mut work).await {
        return outcome;
    }
    let Some(mut headers) = early_headers() else { return work.await };
    let rest = stream::unfold(Some((work, transaction)), |state| async move {
        let (mut work, transaction) = state?;
        let document = match timeout(BEAT, &mut work).await {
            Err(_) => return Some((Bytes::from(" "), Some((work, transaction)))),
            Ok(Ok(response)) => response.into_body().next().await?.ok()?,
            Ok(Err(error)) => {
                error.log(&transaction);
                error.to_document(&transaction).into()
            }
        };
        Some((document.slice(DECLARATION.len()..), None))
    });
    let mut response =
        Response::new(Body::from_stream(stream::iter([DECLARATION.into()]).chain(rest).map(Ok), None));
    headers.insert(CONTENT_TYPE, reply::XML);
    *response.headers_mut() = headers;
    Ok(response)
}
