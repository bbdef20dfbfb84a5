//! The client's stream as hyper sees it.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::escape;
use super::exchange::{Exchange, Phase};

pub(super) const TICKS_PER_TIMEOUT: u32 = 8;

/// Times out a stalled client, and lets the connection step in where hyper refuses a head.
pub(super) struct Socket<'a, S> {
    pub stream: S,
    /// Bytes to read before the stream's own.
    pub replay: Bytes,
    /// hyper tried to answer a malformed head by itself, and that answer was dropped.
    pub withheld_refusal: bool,
    /// The rest of a rewritten head, to write before anything else.
    unsent: Bytes,
    exchange: &'a Exchange,
    ticks: &'a AtomicU32,
    /// The phase and tick in which the wait for the client began.
    waiting_since: Option<(Phase, u32)>,
}

impl<'a, S: AsyncRead + AsyncWrite + Unpin> Socket<'a, S> {
    pub fn new(stream: S, exchange: &'a Exchange, ticks: &'a AtomicU32) -> Self {
        let (replay, unsent) = Default::default();
        Self { stream, replay, withheld_refusal: false, unsent, exchange, ticks, waiting_since: None }
    }

    /// Stays pending until the client has made no progress for the time-out.
    fn wait<T>(&mut self) -> Poll<io::Result<T>> {
        let (phase, now) = (self.exchange.phase(), self.ticks.load(Relaxed));
        match self.waiting_since {
            Some((began_in, since)) if began_in == phase => {
                if now.wrapping_sub(since) > TICKS_PER_TIMEOUT {
                    return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
                }
            }
            _ => self.waiting_since = Some((phase, now)),
        }
        Poll::Pending
    }

    fn poll_send(&mut self, context: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        let Poll::Ready(written) = Pin::new(&mut self.stream).poll_write_vectored(context, slices) else {
            return self.wait();
        };
        self.waiting_since = None;
        Poll::Ready(written)
    }

    fn poll_send_unsent(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() {
            let unsent = self.unsent.clone();
            match ready!(self.poll_send(context, &[IoSlice::new(&unsent)]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.unsent.advance(written),
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for Socket<'_, S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if !self.replay.is_empty() {
            let length = self.replay.len().min(buffer.remaining());
            buffer.put_slice(&self.replay.split_to(length));
            return Poll::Ready(Ok(()));
        }
        let Poll::Ready(read) = Pin::new(&mut self.stream).poll_read(context, buffer) else {
            return self.wait();
        };
        // The whole head must arrive within one time-out, or a trickle could hold the connection for ever.
        if self.exchange.phase() != Phase::Idle {
            self.waiting_since = None;
        }
        Poll::Ready(read)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Socket<'_, S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.exchange.phase() == Phase::Idle {
            self.withheld_refusal = true;
            return Poll::Ready(Ok(slices.iter().map(|slice| slice.len()).sum()));
        }
        ready!(self.poll_send_unsent(context))?;
        // With vectored writes hyper keeps heads in a buffer of their own, and starts one only when no body
        // is queued. So the first slice after a response was handed over holds its head, and no body.
        if self.exchange.head_is_escaped.load(Relaxed)
            && let Some(head) = slices.first()
        {
            self.exchange.head_is_escaped.store(false, Relaxed);
            self.unsent = escape::unescape_response(head).into();
            return Poll::Ready(Ok(head.len()));
        }
        self.poll_send(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send_unsent(context))?;
        if Pin::new(&mut self.stream).poll_flush(context)?.is_pending() {
            return self.wait();
        }
        // hyper flushes the stream only when its own buffers are empty.
        if self.exchange.phase() == Phase::Flushing {
            self.exchange.enter(Phase::Idle);
        }
        Poll::Ready(Ok(()))
    }

    /// The connection closes the stream itself, after hyper is done with it.
    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
