//! A response's body on its way to hyper.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Frame, SizeHint};

use super::buffers::NARROW_BYTES;
use super::places::Place;
use crate::Body;
use crate::exchange::{Exchange, Phase};

/// A response's body, which hyper drops once it has taken all of it.
pub(super) struct Download {
    pub body: Body,
    pub exchange: Arc<Exchange>,
    pub failure: Option<io::Error>,
    /// Swift's clients expect `Content-Length: 0` on a 204, which hyper drops if it knows of no body.
    pub states_empty_length: bool,
    /// A streamed answer may keep its request's headers.
    pub _long_head: Option<Place>,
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
        // hyper would ask for the next piece while it holds the last, and a stalled client would then hold both.
        let unflushed_bytes = self.exchange.unflushed_bytes.load(Relaxed);
        if unflushed_bytes >= NARROW_BYTES {
            self.exchange.is_held_back.store(true, Relaxed);
            return Poll::Pending;
        }
        match ready!(Pin::new(&mut self.body).poll_frame(context)) {
            // hyper discards what it has buffered when a body fails. Pausing first lets it send that, so
            // the client sees a truncated answer, not a connection that closed without one.
            Some(Err(error)) => {
                self.failure = Some(error);
                context.waker().wake_by_ref();
                Poll::Pending
            }
            Some(Ok(frame)) => {
                let bytes = frame.data_ref().map_or(0, Bytes::len);
                self.exchange.unflushed_bytes.store(unflushed_bytes + bytes, Relaxed);
                Poll::Ready(Some(Ok(frame)))
            }
            None => Poll::Ready(None),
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
