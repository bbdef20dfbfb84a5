//! One request, from its arrival until the last byte of its answer.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use apus_gateway::{Body, Caller, Context, Request, Response};
use futures_util::TryStreamExt;
use http::{Method, StatusCode};

use super::{Protocol, Traffic};
use crate::access_log::{AccessLog, Arrival, Entry};

/// An upload up to this size counts by its stated length, and a longer one as its bytes arrive.
const SMALL_BODY_BYTES: u64 = 256 << 10;
/// The status that Swift and nginx log for it.
const CLIENT_LEFT: u16 = 499;

pub(crate) struct Observer {
    pub traffic: Option<Traffic>,
    pub log: Option<AccessLog>,
}

/// A visit that has no answer yet. If it is dropped so, its client has left or has had to make way.
pub(crate) struct Unanswered<'a> {
    observer: &'a Arc<Observer>,
    visit: Option<Visit>,
    /// Only an answer tells for certain.
    likely_protocol: Protocol,
    pub caller: Caller,
}

struct Visit {
    started: Instant,
    method: Method,
    received: Received,
    arrival: Option<Arrival>,
}

enum Received {
    Stated(u64),
    Counted(Arc<AtomicU64>),
}

/// A visit whose answer is on its way.
struct Answered {
    visit: Visit,
    protocol: Protocol,
    caller: Caller,
    status: StatusCode,
    sent_bytes: u64,
}

/// Logs a streamed answer when it is dropped, whether it was sent whole or not.
struct Streaming(Arc<Observer>, Answered);

impl Observer {
    pub fn begin(self: &Arc<Self>, request: &mut Request, context: &Context) -> Option<Unanswered<'_>> {
        if self.traffic.is_none() && self.log.is_none() {
            return None;
        }
        let received = match request.body().remaining() {
            Some(length @ ..=SMALL_BODY_BYTES) => Received::Stated(length),
            length => {
                let count = Arc::new(AtomicU64::new(0));
                let (observer, counted) = (Arc::clone(self), Arc::clone(&count));
                let chunks = std::mem::take(request.body_mut()).inspect_ok(move |chunk| {
                    counted.fetch_add(chunk.len() as u64, Relaxed);
                    if let Some(traffic) = &observer.traffic {
                        traffic.received_bytes.add(chunk.len() as u64);
                    }
                });
                *request.body_mut() = Body::from_stream(chunks, length);
                Received::Counted(count)
            }
        };
        let arrival = self.log.as_ref().map(|_| Arrival::of(request, context));
        let visit = Visit { started: Instant::now(), method: request.method().clone(), received, arrival };
        let likely_protocol = Protocol::likely_for(request);
        Some(Unanswered { observer: self, visit: Some(visit), likely_protocol, caller: Caller::Anonymous })
    }
}

impl Unanswered<'_> {
    pub fn end(mut self, protocol: Protocol, response: Response) -> Response {
        self.end_once(protocol, response)
    }

    fn end_once(&mut self, protocol: Protocol, response: Response) -> Response {
        match self.visit.take() {
            Some(visit) => visit.end(self.observer, protocol, std::mem::take(&mut self.caller), response),
            None => response,
        }
    }
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if self.visit.is_some() {
            let mut response = Response::default();
            *response.status_mut() = StatusCode::from_u16(CLIENT_LEFT).unwrap_or_default();
            self.end_once(self.likely_protocol, response);
        }
    }
}

impl Visit {
    fn end(
        self,
        observer: &Arc<Observer>,
        protocol: Protocol,
        caller: Caller,
        response: Response,
    ) -> Response {
        let (status, body, now) = (response.status(), response.body(), Instant::now());
        let is_whole = body.is_in_memory();
        let sent_bytes =
            if is_whole && self.method != Method::HEAD { body.remaining().unwrap_or(0) } else { 0 };
        if let Some(traffic) = &observer.traffic {
            traffic.count(protocol, &self.method, status, now - self.started);
            if protocol != Protocol::Admin {
                traffic.sent_bytes.add(sent_bytes);
                if let Received::Stated(length @ 1..) = self.received {
                    traffic.received_bytes.add(length);
                }
            }
        }
        let answered = Answered { visit: self, protocol, caller, status, sent_bytes };
        if is_whole {
            answered.log(observer, now);
            return response;
        }
        let mut streaming = Streaming(Arc::clone(observer), answered);
        response.map(|body| {
            let length = body.remaining();
            Body::from_stream(body.inspect_ok(move |chunk| streaming.count(chunk.len() as u64)), length)
        })
    }
}

impl Answered {
    fn log(&self, observer: &Observer, now: Instant) {
        let (Some(log), Some(arrival)) = (&observer.log, &self.visit.arrival) else { return };
        log.append(&Entry {
            arrival,
            user: match &self.caller {
                // A slash marks a caller whose rights are bounded.
                Caller::Known(identity) => Some(identity.name.trim_end_matches('/')),
                Caller::Anonymous | Caller::Rejected => None,
            },
            api: self.protocol.name(),
            method: self.visit.method.as_str(),
            status: self.status,
            received_bytes: match &self.visit.received {
                Received::Stated(length) => *length,
                Received::Counted(count) => count.load(Relaxed),
            },
            sent_bytes: self.sent_bytes,
            duration: now - self.visit.started,
        });
    }
}

impl Streaming {
    fn count(&mut self, bytes: u64) {
        self.1.sent_bytes += bytes;
        if let Some(traffic) = &self.0.traffic {
            traffic.sent_bytes.add(bytes);
        }
    }
}

impl Drop for Streaming {
    fn drop(&mut self) {
        self.1.log(&self.0, Instant::now());
    }
}
