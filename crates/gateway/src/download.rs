//! An opened object's bytes as the body of an answer.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use apus_service::{Chunks, Error, Opened, Result, Service};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::HeaderMap;
use http::header::CONTENT_TYPE;

use crate::body::Body;
use crate::context::TransactionId;
use crate::range::Multipart;

/// The bytes of `range`, which lies within the opened size.
pub async fn body(
    service: &Service,
    opened: &Opened,
    range: Range<u64>,
    transaction: &TransactionId,
) -> Result<Body> {
    let length = range.end - range.start;
    Ok(match service.read(opened, range).await? {
        Chunks::Whole(bytes) => bytes.into(),
        Chunks::Stream(chunks) => {
            let transaction = transaction.clone();
            Body::from_stream(chunks.map_err(move |error| cut_off(&transaction, error)), Some(length))
        }
    })
}

/// A `multipart/byteranges` body, which reads each range when its turn comes. Its type goes into `headers`.
pub fn ranges_body(
    service: &Service,
    (opened, ranges): (Opened, Vec<Range<u64>>),
    transaction: &TransactionId,
    headers: &mut HeaderMap,
) -> Body {
    let framing = Multipart::new(ranges, opened.object.attributes.content_type.as_bytes(), opened.size);
    let length = framing.length();
    headers.insert(CONTENT_TYPE, framing.content_type);
    // Each head repeats the object's type, which may be long.
    let heads =
        apus_service::memory::held(framing.parts.iter().flat_map(|(head, _)| head).copied().collect());
    let place = |heads: &mut bytes::Bytes, (head, range): (bytes::Bytes, _)| {
        Some((heads.split_to(head.len()), range))
    };
    let parts = Vec::from_iter(framing.parts.into_iter().scan(heads, place));
    let source = Arc::new((service.clone(), opened, transaction.clone()));
    let parts = stream::iter(parts).then(move |(head, range)| {
        let source = Arc::clone(&source);
        async move {
            let (service, opened, transaction) = &*source;
            let bytes = body(service, opened, range, transaction)
                .await
                .map_err(|error| cut_off(transaction, error))?;
            Ok::<_, io::Error>(Body::from(head).chain(bytes))
        }
    });
    Body::from_stream(parts.try_flatten().chain(Body::from(framing.tail)), Some(length))
}

/// A failure now cuts the answer off, so only the log can say why.
fn cut_off(transaction: &TransactionId, error: Error) -> io::Error {
    match &error {
        Error::Store(_) => tracing::error!("{transaction} reading an object: {error}"),
        _ => tracing::warn!("{transaction} reading an object: {error}"),
    }
    io::Error::other(error)
}
