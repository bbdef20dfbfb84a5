//! Where a connection is in its current request and response, as told by their bodies.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::Body as _;
use hyper::body::Incoming;

/// One direction of a connection.
#[derive(Clone, Copy, Default)]
pub(crate) struct Flow {
    pub bytes: u64,
    /// It can't go on until the client does.
    pub is_blocked: bool,
}

/// What a connection has done so far, and what it waits for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    pub requests: u64,
    /// The next request's head is awaited.
    pub is_idle: bool,
    pub input: Flow,
    pub output: Flow,
}

impl Progress {
    pub fn waits_for_client(&self) -> bool {
        self.is_idle || self.input.is_blocked || self.output.is_blocked
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Every answer has been sent, and the next request's head is awaited.
    Idle,
    Answering,
    /// hyper has the whole answer, and may not have sent it all.
    Flushing,
}

/// Only the connection's own task changes the numbers, so they need no atomic additions.
#[derive(Default)]
pub(crate) struct Exchange {
    phase: AtomicU8,
    requests: AtomicU64,
    pub input: Direction,
    pub output: Direction,
    /// How much has been read of the head that is awaited.
    pub head_bytes: AtomicUsize,
    /// The last request's body has not been read to its end.
    body_is_unread: AtomicBool,
    /// A request's body was dropped before its end, so the client may still be sending.
    pub body_abandoned: AtomicBool,
    pub body_timed_out: AtomicBool,
    /// hyper has been given the answer's head.
    pub is_answered: AtomicBool,
    /// The next head to be written has header names to unescape.
    pub head_is_escaped: AtomicBool,
    /// The next head to be written is to follow a `100 Continue`.
    pub owes_continue: AtomicBool,
    /// How much of the answer's body hyper has been given since it last sent everything.
    pub unflushed_bytes: AtomicUsize,
    /// The answer's body waits for that to be sent.
    pub is_held_back: AtomicBool,
    pub wants_client_checked: AtomicBool,
    pub has_large_head: AtomicBool,
    /// The connection has more than the least buffers.
    pub has_share: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Direction {
    pub bytes: AtomicU64,
    pub is_blocked: AtomicBool,
}

impl Direction {
    pub fn add(&self, bytes: usize) {
        self.bytes.store(self.bytes.load(Relaxed) + bytes as u64, Relaxed);
    }

    fn flow(&self) -> Flow {
        Flow { bytes: self.bytes.load(Relaxed), is_blocked: self.is_blocked.load(Relaxed) }
    }
}

impl Exchange {
    pub fn phase(&self) -> Phase {
        [Phase::Idle, Phase::Answering, Phase::Flushing][usize::from(self.phase.load(Relaxed))]
    }

    pub fn enter(&self, phase: Phase) {
        self.phase.store(phase as u8, Relaxed);
    }

    pub fn begin_request(&self) {
        self.enter(Phase::Answering);
        self.requests.store(self.requests.load(Relaxed) + 1, Relaxed);
        self.head_bytes.store(0, Relaxed);
        for flag in [&self.body_is_unread, &self.body_abandoned, &self.body_timed_out, &self.is_answered] {
            flag.store(false, Relaxed);
        }
    }

    pub fn awaits_answer(&self) -> bool {
        self.phase() == Phase::Answering && !self.is_answered.load(Relaxed)
    }

    /// Whether there are buffers to free, and hyper can be replaced without a body being taken for a request.
    pub fn can_rest(&self) -> bool {
        self.has_share.load(Relaxed)
            && self.phase() == Phase::Idle
            && self.head_bytes.load(Relaxed) == 0
            && !self.body_is_unread.load(Relaxed)
    }

    pub fn note_received(&self, bytes: usize) {
        self.input.add(bytes);
        if self.phase() == Phase::Idle {
            self.head_bytes.store(self.head_bytes.load(Relaxed) + bytes, Relaxed);
        }
    }

    pub fn note_flushed(&self, context: &Context<'_>) {
        self.unflushed_bytes.store(0, Relaxed);
        if self.is_held_back.load(Relaxed) {
            self.is_held_back.store(false, Relaxed);
            context.waker().wake_by_ref();
        }
        if self.phase() == Phase::Flushing {
            self.enter(Phase::Idle);
        }
    }

    pub fn progress(&self) -> Progress {
        Progress {
            requests: self.requests.load(Relaxed),
            is_idle: self.phase() == Phase::Idle,
            input: self.input.flow(),
            output: self.output.flow(),
        }
    }
}

/// A request's body as it comes from the client.
pub(crate) struct Upload {
    incoming: Incoming,
    exchange: Arc<Exchange>,
    request: u64,
    has_ended: bool,
}

impl Upload {
    /// `None` for a request without a body.
    pub fn begin(incoming: Incoming, exchange: &Arc<Exchange>) -> Option<Self> {
        if incoming.is_end_stream() {
            return None;
        }
        exchange.body_is_unread.store(true, Relaxed);
        Some(Self {
            incoming,
            exchange: Arc::clone(exchange),
            request: exchange.requests.load(Relaxed),
            has_ended: false,
        })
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
        if self.has_ended || self.incoming.is_end_stream() {
            // Unless a later request has begun, whose body this says nothing about.
            if self.request == self.exchange.requests.load(Relaxed) {
                self.exchange.body_is_unread.store(false, Relaxed);
            }
        } else {
            self.exchange.body_abandoned.store(true, Relaxed);
        }
    }
}
