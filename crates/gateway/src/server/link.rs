//! A client's stream, together with the TCP socket beneath it.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use socket2::SockRef;
use tokio::io::{AsyncRead, Interest, ReadBuf, Ready};
use tokio::net::TcpStream;

use super::pace::now;

/// How much the kernel may hold that it has not sent yet. Left alone it takes megabytes, and asks for more only
/// when a third of them are gone, so that a slow reader would seem to have stopped.
pub(super) const UNSENT_BYTES_SLOW: u32 = 16 * 1024;
/// A short queue costs a wake-up for every packet or two, so a client that proves fast gets a longer one.
const UNSENT_BYTES_FAST: u32 = 1 << 20;
const FAST_BYTES_PER_SECOND: u64 = 1 << 20;

type Read<S> = fn(Pin<&mut S>, &mut Context<'_>, &mut ReadBuf<'_>) -> Poll<io::Result<()>>;

#[doc(hidden)]
pub struct Link<S> {
    pub(super) stream: S,
    tcp: fn(&S) -> Option<&TcpStream>,
    read: Read<S>,
    is_fast: bool,
    /// When the measuring of its speed began, and how much had been sent by then.
    mark: (Duration, u64),
}

impl<S> Link<S> {
    pub(super) fn new(stream: S, tcp: fn(&S) -> Option<&TcpStream>, read: Read<S>) -> Self {
        Self { stream, tcp, read, is_fast: false, mark: Default::default() }
    }

    /// What the kernel has reported of the socket, which includes a close behind bytes that are still unread.
    pub(super) fn readiness(&self) -> Ready {
        let ready = (self.tcp)(&self.stream)
            .and_then(|tcp| tcp.ready(Interest::READABLE | Interest::WRITABLE).now_or_never());
        ready.and_then(Result::ok).unwrap_or(Ready::EMPTY)
    }

    pub(super) fn is_fast(&self) -> bool {
        self.is_fast
    }

    /// For when the kernel takes no more, after `sent_bytes` in all.
    pub(super) fn measure_speed(&mut self, sent_bytes: u64) {
        if self.is_fast {
            return;
        }
        let (now, (since, sent_before)) = (now(), self.mark);
        if now - since > Duration::from_secs(1) {
            self.mark = (now, sent_bytes);
        } else if sent_bytes - sent_before >= FAST_BYTES_PER_SECOND {
            self.set_fast(true);
        }
    }

    pub(super) fn set_fast(&mut self, is_fast: bool) {
        if std::mem::replace(&mut self.is_fast, is_fast) != is_fast
            && let Some(tcp) = (self.tcp)(&self.stream)
        {
            // If the socket has failed, the next write says so.
            let limit = if is_fast { UNSENT_BYTES_FAST } else { UNSENT_BYTES_SLOW };
            let _ = SockRef::from(tcp).set_tcp_notsent_lowat(limit);
        }
    }
}

impl<S: Unpin> AsyncRead for Link<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        (self.read)(Pin::new(&mut self.stream), context, buffer)
    }
}
