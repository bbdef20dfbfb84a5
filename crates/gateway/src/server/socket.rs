//! The client's stream as hyper sees it.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

use super::buffers::{Buffers, NARROW_BYTES};
use super::escape;
use super::link::Link;
use crate::exchange::{Exchange, Phase};

/// How every answer begins, a `100 Continue` included.
const ANSWER_START: &[u8] = b"HTTP/1.";
const CONTINUE: &[u8] = b"HTTP/1.1 100 Continue\r\n\r\n";

/// Reports progress, keeps buffers within their budgets, and lets the connection step in where hyper refuses a
/// head.
pub(super) struct Socket<'a, S> {
    link: Link<S>,
    /// Bytes to read before the stream's own.
    pub replay: Bytes,
    /// hyper tried to answer a malformed head by itself, and that answer was dropped.
    pub withheld_refusal: bool,
    /// The stream keeps a copy of what it is given, as TLS does.
    copies_output: bool,
    /// The rest of a rewritten head, to write before anything else.
    unsent: Bytes,
    /// How much of [`ANSWER_START`] has gone ahead of its answer.
    sent_ahead: usize,
    checks_since_input_closed: u32,
    buffers: Buffers<'a>,
    exchange: &'a Exchange,
}

impl<'a, S: AsyncRead + AsyncWrite + Unpin> Socket<'a, S> {
    pub fn new(link: Link<S>, copies_output: bool, buffers: Buffers<'a>, exchange: &'a Exchange) -> Self {
        Self {
            link,
            replay: Bytes::new(),
            withheld_refusal: false,
            copies_output,
            unsent: Bytes::new(),
            sent_ahead: 0,
            checks_since_input_closed: 0,
            buffers,
            exchange,
        }
    }

    /// Gives back what earlier requests needed, once hyper has been dropped and has left `unparsed`.
    pub fn rest(&mut self, unparsed: &[u8]) {
        if unparsed.is_empty() && self.replay.is_empty() {
            self.buffers.give_back();
            self.link.set_fast(false);
            self.note_shares();
        } else {
            // A head came with the request before it. Reading it again counts its bytes.
            self.replay = [unparsed, &self.replay].concat().into();
        }
    }

    pub fn into_link(self) -> Link<S> {
        self.link
    }

    fn note_shares(&self) {
        self.exchange.has_large_head.store(self.buffers.has_large_head(), Relaxed);
        self.exchange.has_share.store(self.buffers.has_share() || self.link.is_fast(), Relaxed);
    }

    fn poll_receive(&mut self, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let allowance = match self.exchange.phase() {
            Phase::Idle => {
                ready!(self.buffers.poll_head_allowance(context, self.exchange.head_bytes.load(Relaxed)))
            }
            Phase::Answering | Phase::Flushing => self.buffers.body_allowance(),
        };
        self.note_shares();
        if !self.replay.is_empty() {
            buffer.put_slice(&self.replay.split_to(self.replay.len().min(buffer.remaining()).min(allowance)));
            return Poll::Ready(Ok(()));
        }
        let mut limited = (&mut self.link).take(allowance as u64);
        ready!(Pin::new(&mut limited).poll_read(context, buffer))?;
        if limited.limit() == 0 && self.exchange.phase() != Phase::Idle {
            self.buffers.try_to_widen();
            self.note_shares();
        }
        Poll::Ready(Ok(()))
    }

    fn poll_send(&mut self, context: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        let written = self.poll_send_within_budget(context, slices)?;
        match written {
            Poll::Ready(bytes) => self.exchange.output.add(bytes),
            Poll::Pending => self.note_output_blocked(),
        }
        written.map(Ok)
    }

    fn poll_send_within_budget(
        &mut self,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.copies_output {
            let is_much = slices.iter().map(|slice| slice.len()).sum::<usize>() > NARROW_BYTES;
            if is_much {
                self.buffers.try_to_widen();
                self.note_shares();
            }
            if !self.buffers.is_wide() {
                ready!(Pin::new(&mut self.link.stream).poll_flush(context))?;
                if let Some(first) = slices.iter().find(|slice| is_much && !slice.is_empty()) {
                    let piece = &first[..first.len().min(NARROW_BYTES)];
                    return Pin::new(&mut self.link.stream).poll_write(context, piece);
                }
            }
        }
        Pin::new(&mut self.link.stream).poll_write_vectored(context, slices)
    }

    fn note_output_blocked(&mut self) {
        self.exchange.output.is_blocked.store(true, Relaxed);
        self.link.measure_speed(self.exchange.output.bytes.load(Relaxed));
        self.note_shares();
    }

    fn poll_send_unsent(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() {
            let unsent = self.unsent.clone();
            match ready!(self.poll_send(context, &[IoSlice::new(&unsent)]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written if written == unsent.len() => self.unsent = Bytes::new(),
                written => self.unsent.advance(written),
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Fails if the client has gone.
    ///
    /// One that has gone looks like one that has only finished sending and awaits its answer, until something is
    /// sent to it: then it resets the connection. So the answer's first bytes go ahead, one at a time and ever
    /// more rarely. Once the answer has begun, its own bytes do the same.
    fn check_client(&mut self) -> io::Result<()> {
        let readiness = self.link.readiness();
        if readiness.is_write_closed() {
            return Err(io::ErrorKind::ConnectionReset.into());
        }
        if readiness.is_read_closed() && self.exchange.awaits_answer() && self.unsent.is_empty() {
            self.checks_since_input_closed += 1;
            if self.checks_since_input_closed.is_power_of_two() && self.sent_ahead < ANSWER_START.len() {
                self.unsent = Bytes::from_static(&ANSWER_START[self.sent_ahead..=self.sent_ahead]);
                self.sent_ahead += 1;
            }
        }
        Ok(())
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for Socket<'_, S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (exchange, filled) = (self.exchange, buffer.filled().len());
        if self.poll_receive(context, buffer)?.is_ready() {
            exchange.note_received(buffer.filled().len() - filled);
            Poll::Ready(Ok(()))
        } else if exchange.body_timed_out.load(Relaxed) {
            Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
        } else {
            exchange.input.is_blocked.store(true, Relaxed);
            Poll::Pending
        }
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
        let owes_continue = self.exchange.owes_continue.load(Relaxed);
        if (self.exchange.head_is_escaped.load(Relaxed) || self.sent_ahead > 0 || owes_continue)
            && let Some(head) = slices.first()
        {
            self.unsent = match self.exchange.head_is_escaped.swap(false, Relaxed) {
                true => escape::unescape_response(head).into(),
                false => Bytes::copy_from_slice(head),
            };
            if owes_continue {
                self.exchange.owes_continue.store(false, Relaxed);
                self.unsent = [CONTINUE, &self.unsent].concat().into();
            }
            let sent_ahead = std::mem::take(&mut self.sent_ahead);
            assert!(
                self.unsent.starts_with(&ANSWER_START[..sent_ahead]),
                "an answer begins with its version"
            );
            self.unsent.advance(sent_ahead);
            return Poll::Ready(Ok(head.len()));
        }
        self.poll_send(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// hyper flushes the stream whenever it is polled, but only when its own buffers are empty.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.exchange.wants_client_checked.load(Relaxed) {
            self.exchange.wants_client_checked.store(false, Relaxed);
            self.check_client()?;
        }
        ready!(self.poll_send_unsent(context))?;
        if Pin::new(&mut self.link.stream).poll_flush(context)?.is_pending() {
            self.note_output_blocked();
            return Poll::Pending;
        }
        self.exchange.note_flushed(context);
        Poll::Ready(Ok(()))
    }

    /// The connection closes the stream itself, after hyper is done with it.
    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
