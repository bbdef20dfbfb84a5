//! One client's connection, from its first request to its close.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::CONNECTION;
use http::{HeaderMap, HeaderValue, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;
use tokio::time::timeout;

use super::connections::CROWDED_IDLE;
use super::exchange::{Download, Exchange, Phase, Upload};
use super::listener::Site;
use super::socket::Socket;
use super::{escape, forwarded};
use crate::{Api, Context, Response};

/// Bounds a request's head, and what a connection buffers in each direction.
const BUFFER_BYTES: usize = 64 * 1024;
/// Swift allows 90 items of metadata and 36 other headers.
const MAX_HEADERS: usize = 160;
/// How long a closing connection waits for the client to stop sending: in all, and in silence.
const LINGER: Duration = Duration::from_secs(30);
const LINGER_SILENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(super) struct Endpoints {
    pub client: SocketAddr,
    pub server: SocketAddr,
    pub secure: bool,
}

impl Endpoints {
    fn context(self, headers: &HeaderMap) -> Context {
        Context::new(self.client, self.server, self.secure, headers)
    }
}

pub(super) async fn serve<S: AsyncRead + AsyncWrite + Send + Unpin>(
    stream: S,
    endpoints: Endpoints,
    site: &Site<impl Api>,
    mut pulse: watch::Receiver<bool>,
) {
    let Site { pipeline, ticks, connections, trusted_proxies } = site;
    let is_proxy = forwarded::is_trusted(trusted_proxies, endpoints.client.ip());
    let exchange = &Arc::new(Exchange::default());
    let mut socket = Socket::new(stream, exchange, ticks);
    let service = service_fn(move |mut request: http::Request<Incoming>| {
        exchange.enter(Phase::Answering);
        exchange.body_abandoned.store(false, Relaxed);
        exchange.was_found_idle.store(false, Relaxed);
        let mut context = endpoints.context(request.headers());
        if is_proxy {
            forwarded::restore(trusted_proxies, request.headers_mut(), &mut context);
        }
        let transaction = context.transaction.clone();
        let wants_keep_alive = request.headers().get(CONNECTION).is_some_and(is_keep_alive);
        pipeline.handle(request.map(|body| Upload::body(body, exchange)), context).map(move |mut response| {
            transaction.stamp(response.headers_mut());
            if connections.is_crowded() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(hand_over(response, exchange, wants_keep_alive))
        })
    });

    let mut found_idle = Instant::now();
    let refusal = loop {
        // With `half_close`, a request runs to its end even if the client leaves, so no handler is cut short.
        let mut connection = http1::Builder::new()
            .title_case_headers(true)
            .half_close(true)
            .writev(true)
            .header_read_timeout(None)
            .max_headers(MAX_HEADERS)
            .max_buf_size(BUFFER_BYTES)
            .serve_connection(TokioIo::new(&mut socket), service);
        let outcome = loop {
            tokio::select! {
                biased;
                outcome = &mut connection => break outcome,
                is_running = pulse.changed() => {
                    if is_running.is_err() {
                        return;
                    }
                    if *pulse.borrow() {
                        std::pin::Pin::new(&mut connection).graceful_shutdown();
                    }
                    if connections.is_crowded() && exchange.phase() == Phase::Idle {
                        if !exchange.was_found_idle.swap(true, Relaxed) {
                            found_idle = Instant::now();
                        } else if found_idle.elapsed() >= CROWDED_IDLE {
                            return;
                        }
                    }
                }
            }
        };
        let unparsed = connection.into_parts().read_buf;
        match outcome {
            Err(error) if error.is_parse() && std::mem::take(&mut socket.withheld_refusal) => {
                if !Box::pin(replay_escaped(&mut socket, unparsed.clone(), &error)).await {
                    break Some((error, unparsed));
                }
            }
            _ => break None,
        }
    };

    if refusal.is_some() || exchange.body_abandoned.load(Relaxed) {
        let last_words = refusal.map(|(error, head)| refuse(&error, &head, endpoints)).unwrap_or_default();
        let _ = Box::pin(timeout(LINGER, linger(&mut socket.stream, &last_words))).await;
    } else if endpoints.secure {
        let _ = Box::pin(timeout(LINGER_SILENCE, socket.stream.shutdown())).await;
    }
}

fn is_keep_alive(value: &HeaderValue) -> bool {
    value.as_bytes().eq_ignore_ascii_case(b"keep-alive")
}

fn hand_over(
    mut response: Response,
    exchange: &Arc<Exchange>,
    wants_keep_alive: bool,
) -> http::Response<Download> {
    let headers = response.headers_mut();
    if exchange.body_abandoned.load(Relaxed) {
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
    } else if wants_keep_alive {
        headers.entry(CONNECTION).or_insert(HeaderValue::from_static("keep-alive"));
    }
    if escape::has_escaped_name(headers) {
        exchange.head_is_escaped.store(true, Relaxed);
    }
    let states_empty_length = matches!(response.status(), StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
    response.map(|body| Download { body, exchange: Arc::clone(exchange), failure: None, states_empty_length })
}

/// Queues a refused head to be read again in escaped form. False if that can't be what was wrong with it.
async fn replay_escaped<S: AsyncRead + AsyncWrite + Unpin>(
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
        if bytes.len() >= BUFFER_BYTES || !matches!(socket.read_buf(&mut bytes).await, Ok(1..)) {
            return false;
        }
    };
    let (head, rest) = bytes.split_at(length);
    let escaped = escape::escape_request(head);
    socket.replay = [&escaped, rest, &socket.replay].concat().into();
    escaped.len() > head.len()
}

/// The answer to a head that is not HTTP.
fn refuse(error: &hyper::Error, head: &[u8], endpoints: Endpoints) -> String {
    // Swift and S3 both answer 400, not 431, to a head that is too large.
    let mut status = StatusCode::BAD_REQUEST;
    let line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let reason = if error.is_parse_too_large() {
        format!("A request's head may have {MAX_HEADERS} headers and {BUFFER_BYTES} bytes.\n")
    } else if error.to_string() == "invalid URI" && str::from_utf8(line).is_err() {
        // Swift's answer, which the API gives too if the same bytes come percent-encoded.
        status = StatusCode::PRECONDITION_FAILED;
        "Invalid UTF8 or contains NULL".to_owned()
    } else {
        format!("Malformed request: {error}.\n")
    };
    let transaction = endpoints.context(&HeaderMap::new()).transaction;
    format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n\
         X-Trans-Id: {transaction}\r\nX-Openstack-Request-Id: {transaction}\r\n\r\n{reason}",
        reason.len()
    )
}

/// Closing a socket with unread bytes resets it, and a client that is still sending would lose the answer.
async fn linger(stream: &mut (impl AsyncRead + AsyncWrite + Unpin), last_words: &str) -> io::Result<()> {
    stream.write_all(last_words.as_bytes()).await?;
    stream.shutdown().await?;
    let mut discarded = vec![0; BUFFER_BYTES / 4];
    while timeout(LINGER_SILENCE, stream.read(&mut discarded)).await?? > 0 {}
    Ok(())
}
