use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use apus_service::memory::{self, Loan, Uncollected};
use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
use http_body::{Frame, SizeHint};

use crate::exchange::Upload;

/// The body of a request or a response: a stream of bytes that may know its length.
///
/// A request's body fails with `TimedOut` if the client stalls, and with another error if it is cut off or
/// malformed. An error in a response's body closes the connection, so the client sees that it is incomplete.
#[derive(Default)]
pub struct Body(Source);

#[derive(Default)]
enum Source {
    #[default]
    Empty,
    Whole(Bytes),
    Client(Upload),
    Stream {
        chunks: BoxStream<'static, io::Result<Bytes>>,
        remaining: Option<u64>,
    },
}

impl Body {
    pub fn empty() -> Self {
        Self(Source::Empty)
    }

    /// Without a `length`, a response is sent in chunked encoding.
    pub fn from_stream(
        chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
        length: Option<u64>,
    ) -> Self {
        Self(Source::Stream { chunks: chunks.boxed(), remaining: length })
    }

    pub(crate) fn from_client(upload: Upload) -> Self {
        Self(Source::Client(upload))
    }

    /// How many bytes are still to come, if that is known.
    pub fn remaining(&self) -> Option<u64> {
        match &self.0 {
            Source::Empty => Some(0),
            Source::Whole(bytes) => Some(bytes.len() as u64),
            Source::Client(upload) => upload.remaining(),
            Source::Stream { remaining, .. } => *remaining,
        }
    }

    /// Whether all its bytes are at hand, as opposed to streamed.
    pub fn is_in_memory(&self) -> bool {
        matches!(self.0, Source::Empty | Source::Whole(_))
    }

    /// Reads the whole body, failing with `FileTooLarge` as soon as it is known to pass `limit_bytes`.
    /// If the server stays short of memory for it, it fails with `OutOfMemory`.
    pub async fn read_to_end(self, limit_bytes: usize) -> io::Result<Bytes> {
        let (whole, loan) = self.read_to_parse(limit_bytes, 1).await?;
        Ok(loan.backing(whole))
    }

    /// As [`Body::read_to_end`], with a loan of `factor` times its length for what is made of it.
    #[doc(hidden)]
    pub async fn read_to_parse(self, limit_bytes: usize, factor: usize) -> io::Result<(Vec<u8>, Loan)> {
        let length = self.remaining();
        memory::collect(self, (length, limit_bytes), factor).await.map_err(|reason| match reason {
            Uncollected::TooLong => io::ErrorKind::FileTooLarge.into(),
            Uncollected::Short(short) => short.into(),
            Uncollected::Body(error) => error,
        })
    }
}

impl<T: Into<Bytes>> From<T> for Body {
    fn from(bytes: T) -> Self {
        let bytes = bytes.into();
        Self(if bytes.is_empty() { Source::Empty } else { Source::Whole(bytes) })
    }
}

impl Stream for Body {
    type Item = io::Result<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        match &mut self.0 {
            Source::Empty => Poll::Ready(None),
            Source::Whole(bytes) => {
                let bytes = std::mem::take(bytes);
                self.0 = Source::Empty;
                Poll::Ready(Some(Ok(bytes)))
            }
            Source::Client(upload) => upload.poll_chunk(context),
            Source::Stream { chunks, remaining } => {
                let chunk = ready!(chunks.poll_next_unpin(context));
                match (&chunk, remaining) {
                    (Some(Ok(bytes)), Some(remaining)) => {
                        *remaining = remaining.saturating_sub(bytes.len() as u64)
                    }
                    (None, _) => self.0 = Source::Empty,
                    _ => {}
                }
                Poll::Ready(chunk)
            }
        }
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.poll_next(context).map_ok(Frame::data)
    }

    fn is_end_stream(&self) -> bool {
        matches!(self.0, Source::Empty)
    }

    fn size_hint(&self) -> SizeHint {
        self.remaining().map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}
