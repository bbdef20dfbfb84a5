//! One client's connection, from its first request to its close.

use std::convert::Infallible;
use std::future::{poll_fn, ready};
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::Either;
use http::header::{CONNECTION, EXPECT};
use http::{HeaderMap, HeaderValue, StatusCode, Version};
use hyper::body::{Body as _, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::answer::Download;
use super::buffers::{Buffers, NARROW_BYTES, WIDE_BYTES};
use super::link::Link;
use super::places::Place;
use super::refusal::{MAX_HEADERS, has_several_hosts, refuse, refuse_hosts, replay_escaped};
use super::socket::Socket;
use super::supervisor::{Interruption, Orders, Supervisor};
use super::watch::Watch;
use super::{Connections, Network, Transport, escape, forwarded, long_head};
use crate::exchange::{Exchange, Upload};
use crate::{Api, Body, Context, Pipeline, Response};

/// How long a closing connection waits for the client to stop sending: in all, and in silence.
const LINGER: Duration = Duration::from_secs(30);
const LINGER_SILENCE: Duration = Duration::from_secs(2);

/// What a server's connections share.
pub(super) struct Site<A, T> {
    pub pipeline: Pipeline<A>,
    pub transport: T,
    pub address: SocketAddr,
    pub connections: Arc<Connections>,
    pub orders: Orders,
    pub client_timeout: Duration,
    pub trusted_proxies: Vec<Network>,
}

pub(super) async fn serve<T: Transport>(
    stream: TcpStream,
    client: SocketAddr,
    site: &Site<impl Api, T>,
    watch: &Arc<Watch>,
) {
    let Site { pipeline, connections, trusted_proxies, .. } = site;
    let mut supervisor = Supervisor::new(watch, &site.orders, site.client_timeout);
    let Some(Ok(link)) = supervisor.run_briefly(site.client_timeout, site.transport.link(stream)).await
    else {
        return;
    };
    let context_of = |headers: &HeaderMap| Context::new(client, site.address, T::SECURE, headers);
    let is_proxy = forwarded::is_trusted(trusted_proxies, client.ip());
    let exchange = &Arc::new(Exchange::default());
    let mut socket = Socket::new(link, T::SECURE, Buffers::new(connections, watch), exchange);
    let service = service_fn(move |mut request: http::Request<Incoming>| {
        exchange.begin_request();
        let mut context = context_of(request.headers());
        let is_ambiguous = has_several_hosts(request.headers());
        if is_proxy {
            forwarded::restore(trusted_proxies, request.headers_mut(), &mut context);
        }
        let transaction = context.transaction.clone();
        let wants_keep_alive = request.headers().get(CONNECTION).is_some_and(is_keep_alive);
        let awaits_continue = awaits_continue_for_nothing(&request);
        let request =
            request.map(|body| Upload::begin(body, exchange).map_or_else(Body::empty, Body::from_client));
        let answering = if is_ambiguous {
            Either::Left(Either::Left(ready((refuse_hosts(), None))))
        } else if long_head::is_long(request.headers()) {
            let answer = move || pipeline.handle(request, context);
            Either::Left(Either::Right(Box::pin(long_head::answer_within_budget(connections, watch, answer))))
        } else {
            Either::Right(pipeline.handle(request, context).map(|response| (response, None)))
        };
        answering.map(move |(mut response, long_head)| {
            transaction.stamp(response.headers_mut());
            if awaits_continue && response.status().is_success() {
                exchange.owes_continue.store(true, Relaxed);
            }
            if connections.places.is_crowded()
                || (exchange.has_large_head.load(Relaxed) && connections.large_heads.is_crowded())
            {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(hand_over(response, exchange, wants_keep_alive, long_head))
        })
    });

    let last_words = loop {
        // With `half_close`, a client that has finished sending gets its answer. The socket finds out if it left.
        let mut connection = http1::Builder::new()
            .title_case_headers(true)
            .half_close(true)
            .writev(true)
            .header_read_timeout(None)
            .max_headers(MAX_HEADERS)
            .max_buf_size(WIDE_BYTES)
            .serve_connection(TokioIo::new(&mut socket), service);
        let outcome = poll_fn(|context| {
            supervisor.listen(context);
            let outcome = supervisor.poll(context, exchange, Pin::new(&mut connection));
            if outcome.is_ready() || !supervisor.is_stopping() {
                return outcome;
            }
            Pin::new(&mut connection).graceful_shutdown();
            supervisor.poll(context, exchange, Pin::new(&mut connection))
        });
        let outcome = outcome.await;
        let unparsed = connection.into_parts().read_buf;
        match outcome {
            Ok(Err(error)) if error.is_parse() && std::mem::take(&mut socket.withheld_refusal) => {
                let mut replaying = Box::pin(replay_escaped(&mut socket, unparsed.clone(), &error));
                let replayed = poll_fn(|context| {
                    supervisor.listen(context);
                    supervisor.poll(context, exchange, replaying.as_mut())
                });
                match replayed.await {
                    Ok(true) => {}
                    Ok(false) => {
                        break Some(refuse(&error, &unparsed, &context_of(&HeaderMap::new()).transaction));
                    }
                    Err(_) => return,
                }
            }
            Err(Interruption::Rest) => socket.rest(&unparsed),
            Err(Interruption::Drop) => return,
            Ok(_) | Err(Interruption::IdleTimeout) => {
                break exchange.body_abandoned.load(Relaxed).then(String::new);
            }
        }
    };

    let link = &mut socket.into_link();
    if let Some(last_words) = last_words {
        supervisor.run_briefly(LINGER, Box::pin(linger(link, &last_words))).await;
    } else if T::SECURE {
        supervisor.run_briefly(LINGER_SILENCE, link.stream.shutdown()).await;
    }
}

/// hyper sends no `100 Continue` for an empty body. Swift and Amazon do, and some clients stall without it.
fn awaits_continue_for_nothing(request: &http::Request<Incoming>) -> bool {
    !request.method().is_safe()
        && request.body().is_end_stream()
        && request.version() == Version::HTTP_11
        && request
            .headers()
            .get(EXPECT)
            .is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"100-continue"))
}

fn is_keep_alive(value: &HeaderValue) -> bool {
    value.as_bytes().eq_ignore_ascii_case(b"keep-alive")
}

fn hand_over(
    mut response: Response,
    exchange: &Arc<Exchange>,
    wants_keep_alive: bool,
    long_head: Option<Place>,
) -> http::Response<Download> {
    exchange.is_answered.store(true, Relaxed);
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
    response.map(|body| Download {
        body,
        exchange: Arc::clone(exchange),
        failure: None,
        states_empty_length,
        _long_head: long_head,
    })
}

/// Closing a socket with unread bytes resets it, and a client that is still sending would lose the answer.
async fn linger(link: &mut Link<impl AsyncRead + AsyncWrite + Unpin>, last_words: &str) -> io::Result<()> {
    link.stream.write_all(last_words.as_bytes()).await?;
    link.stream.shutdown().await?;
    let mut discarded = vec![0; NARROW_BYTES];
    while timeout(LINGER_SILENCE, link.read(&mut discarded)).await?? > 0 {}
    Ok(())
}
