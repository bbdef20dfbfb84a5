//! What becomes of a head that hyper refuses, or should.

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderValue, StatusCode};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

use super::buffers::WIDE_BYTES;
use super::escape;
use super::socket::Socket;
use crate::{Response, TransactionId};

/// Swift allows 90 items of metadata and 36 other headers.
pub(super) const MAX_HEADERS: usize = 160;

/// Queues a refused head to be read again in escaped form. False if that can't be what was wrong with it.
pub(super) async fn replay_escaped<S: AsyncRead + AsyncWrite + Unpin>(
    socket: &mut Socket<'_, S>,
    unparsed: Bytes,
    error: &hyper::Error,
) -> bool {
    // Only after this fault is the head still in hyper's buffer. After others the buffer may start with the
    // body, which must never be taken for a request. hyper tells its faults apart by their text alone.
    if error.to_string() != "invalid HTTP header parsed" {
        return false;
    }
    let mut bytes = Vec::from(unparsed);
    let length = loop {
        if let Some(length) = escape::head_length(&bytes) {
            break length;
        }
        if bytes.len() >= WIDE_BYTES || !matches!(socket.read_buf(&mut bytes).await, Ok(1..)) {
            return false;
        }
    };
    let (head, rest) = bytes.split_at(length);
    let escaped = escape::escape_request(head);
    socket.replay = [&escaped, rest, &socket.replay].concat().into();
    escaped.len() > head.len()
}

/// The answer to a head that is not HTTP.
pub(super) fn refuse(error: &hyper::Error, head: &[u8], transaction: &TransactionId) -> String {
    // Swift and S3 both answer 400, not 431, to a head that is too large.
    let mut status = StatusCode::BAD_REQUEST;
    let line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let reason = if error.is_parse_too_large() {
        format!("A request's head may have {MAX_HEADERS} headers and {WIDE_BYTES} bytes.\n")
    } else if error.to_string() == "invalid URI" && str::from_utf8(line).is_err() {
        // Swift's answer, which the API gives too if the same bytes come percent-encoded.
        status = StatusCode::PRECONDITION_FAILED;
        "Invalid UTF8 or contains NULL".to_owned()
    } else {
        format!("Malformed request: {error}.\n")
    };
    format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n\
         X-Trans-Id: {transaction}\r\nX-Openstack-Request-Id: {transaction}\r\n\r\n{reason}",
        reason.len()
    )
}

/// A host can name a bucket, and a proxy in front may have gone by another one than this server would.
pub(super) fn has_several_hosts(headers: &HeaderMap) -> bool {
    headers.len() > headers.keys_len() && headers.get_all(HOST).iter().nth(1).is_some()
}

pub(super) fn refuse_hosts() -> Response {
    let mut response = Response::new("A request may have one Host header.\n".into());
    *response.status_mut() = StatusCode::BAD_REQUEST;
    let headers = [(CONNECTION, "close"), (CONTENT_TYPE, "text/plain; charset=utf-8")];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
