//! Where a connection is in its current request and response, as told by their bodies.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body as _, Frame, SizeHint};
use hyper::body::Incoming;

use crate::Body;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Every answer has been sent, and the next request's head is awaited.
    Idle,
    Answering,
    /// hyper has the whole answer, and may not have sent it all.
    Flushing,
}

#[derive(Default)]
pub(super) struct Exchange {
    phase: AtomicU8,
    /// A request's body was dropped before its end, so the client may still be sending.
    pub body_abandoned: AtomicBool,
    /// A crowded server has found the connection idle, and no request has come since.
    pub was_found_idle: AtomicBool,
    /// The next head to be written has header names to unescape.
    pub head_is_escaped: AtomicBool,
}

impl Exchange {
    pub fn phase(&self) -> Phase {
        [Phase::Idle, Phase::Answering, Phase::Flushing][usize::from(self.phase.load(Relaxed))]
    }

    pub fn enter(&self, phase: Phase) {
        self.phase.store(phase as u8, Relaxed);
    }
}

/// A request's body as it comes from the client.
pub(crate) struct Upload {
    incoming: Incoming,
    exchange: Arc<Exchange>,
    has_ended: bool,
}

impl Upload {
    pub(super) fn body(incoming: Incoming, exchange: &Arc<Exchange>) -> Body {
        if incoming.is_end_stream() {
            return Body::empty();
        }
        Body::from_client(Self { incoming, exchange: Arc::clone(exchange), has_ended: false })
    }

    pub fn remaining(&self) -> Option<u64> {
        self.incoming.size_hint().exact()
    }

    pub fn poll_chunk(&mut self, context: &mut Context<'_>) -> Poll<Option<io::Result<Bytes>>> {
        // With a known length the end is known too, without another trip through hyper's channel.
        while !self.has_ended && !self.incoming.is_end_stream() {
            match ready!(Pin::new(&mut self.incoming).poll_frame(context)) {
                Some(Ok(frame)) => {
                    if let Ok(chunk) = frame.into_data() {
                        return Poll::Ready(Some(Ok(chunk)));
                    }
                }
                Some(Err(error)) => {
                    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
                    let kind = cause.map_or(io::ErrorKind::UnexpectedEof, io::Error::kind);
                    return Poll::Ready(Some(Err(io::Error::new(kind, error))));
                }
                None => self.has_ended = true,
            }
        }
        Poll::Ready(None)
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if !self.has_ended && !self.incoming.is_end_stream() {
            self.exchange.body_abandoned.store(true, Relaxed);
        }
    }
}

/// A response's body, which hyper drops once it has taken all of it.
pub(super) struct Download {
    pub body: Body,
    pub exchange: Arc<Exchange>,
    pub failure: Option<io::Error>,
    /// Swift's clients expect `Content-Length: 0` on a 204, which hyper drops if it knows of no body.
    pub states_empty_length: bool,
}

impl http_body::Body for Download {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if let Some(error) = self.failure.take() {
            return Poll::Ready(Some(Err(error)));
        }
        match ready!(Pin::new(&mut self.body).poll_frame(context)) {
            // hyper discards what it has buffered when a body fails. Pausing first lets it send that, so
            // the client sees a truncated answer, not a connection that closed without one.
            Some(Err(error)) => {
                self.failure = Some(error);
                context.waker().wake_by_ref();
                Poll::Pending
            }
            frame => Poll::Ready(frame),
        }
    }

    fn is_end_stream(&self) -> bool {
        !self.states_empty_length && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.exchange.enter(Phase::Flushing);
    }
}
