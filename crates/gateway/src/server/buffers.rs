//! How much one connection may buffer.
//!
//! hyper and rustls size their buffers by what passes at once, and keep them. So what a connection reads and
//! writes at a time is limited, unless it has a share of one of the server's budgets.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::SemaphorePermit;

use super::Connections;
use super::places::Place;
use super::watch::Watch;

/// Bounds a request's head, and what a connection buffers in each direction. A body of 64 KiB fits beside its head,
/// and so is stored from where it was read.
pub(super) const WIDE_BYTES: usize = 72 * 1024;
/// What a connection moves at once without a share, and the most that a head has without one. It is just under
/// the size that hyper's buffer begins with, since hyper doubles a buffer that a read has filled.
pub(super) const NARROW_BYTES: usize = 8000;

pub(super) struct Buffers<'a> {
    connections: &'a Connections,
    watch: &'a Arc<Watch>,
    wide: Option<SemaphorePermit<'a>>,
    large_head: LargeHead<'a>,
}

enum LargeHead<'a> {
    Unneeded,
    Awaited(BoxFuture<'a, Place>),
    Allowed { _place: Place },
}

impl<'a> Buffers<'a> {
    pub fn new(connections: &'a Connections, watch: &'a Arc<Watch>) -> Self {
        Self { connections, watch, wide: None, large_head: LargeHead::Unneeded }
    }

    /// For when more than [`NARROW_BYTES`] are ready to move.
    pub fn try_to_widen(&mut self) {
        if self.wide.is_none() {
            self.wide = self.connections.wide_buffers.try_acquire().ok();
        }
    }

    pub fn is_wide(&self) -> bool {
        self.wide.is_some()
    }

    /// How many bytes of a body may be read at once.
    pub fn body_allowance(&self) -> usize {
        if self.is_wide() { WIDE_BYTES } else { NARROW_BYTES }
    }

    /// How many more bytes of a head may be read, after `read_bytes` of it.
    pub fn poll_head_allowance(&mut self, context: &mut Context<'_>, read_bytes: usize) -> Poll<usize> {
        loop {
            self.large_head = match &mut self.large_head {
                LargeHead::Allowed { .. } => return Poll::Ready(WIDE_BYTES),
                LargeHead::Awaited(place) => LargeHead::Allowed { _place: ready!(place.poll_unpin(context)) },
                LargeHead::Unneeded if read_bytes >= NARROW_BYTES => {
                    LargeHead::Awaited(self.connections.large_heads.take(Arc::clone(self.watch)).boxed())
                }
                // The body that follows a head comes with the same read.
                LargeHead::Unneeded if self.wide.is_some() => return Poll::Ready(WIDE_BYTES),
                LargeHead::Unneeded => return Poll::Ready(NARROW_BYTES - read_bytes),
            };
        }
    }

    pub fn has_large_head(&self) -> bool {
        matches!(self.large_head, LargeHead::Allowed { .. })
    }

    pub fn has_share(&self) -> bool {
        self.wide.is_some() || self.has_large_head()
    }

    /// For when the buffers themselves have been freed.
    pub fn give_back(&mut self) {
        (self.wide, self.large_head) = (None, LargeHead::Unneeded);
    }
}
