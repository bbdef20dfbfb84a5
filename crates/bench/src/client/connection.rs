use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use apus_client::sigv4::Signer;
use apus_client::{Site, Stream};
use tokio::io::ReadBuf;
use tokio::time::{Instant, Sleep};

use super::Body;
use super::response::Response;

thread_local! {
    /// Bytes are used up within the poll that reads them, so all of a thread's connections share one buffer.
    static READ_BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; 256 << 10]);
}

/// Why a request doesn't count as a success.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("status {0}")]
    Status(u16),
    #[error("can't connect: {0}")]
    Connect(io::Error),
    #[error("connection lost: {0}")]
    Lost(io::Error),
    #[error("connection closed before the answer was whole")]
    Closed,
    #[error("timed out")]
    TimedOut,
    #[error("the answer isn't valid HTTP")]
    Malformed,
    #[error("the body has the wrong length")]
    WrongLength,
    #[error("the body isn't what was last written")]
    WrongBody,
}

/// One user's connection to a site, opened again whenever it is gone.
pub struct Client {
    pub site: Arc<Site>,
    /// The next request's line and headers.
    head: Vec<u8>,
    pub response: Response,
    pub first_byte_at: Option<Instant>,
    stream: Option<Stream>,
    patience: Duration,
    stall: Pin<Box<Sleep>>,
}

impl Client {
    /// A request fails once no byte has moved for `patience`.
    pub fn new(site: Arc<Site>, patience: Duration) -> Self {
        let stall = Box::pin(tokio::time::sleep(patience));
        let (head, response) = (Vec::new(), Response::default());
        Self { site, head, response, first_byte_at: None, stream: None, patience, stall }
    }

    /// Starts a request. The parts of `target` are already percent-encoded.
    pub fn begin(&mut self, method: &str, target: &[&[u8]]) {
        self.begin_for_host(method, target, None);
    }

    /// As [`begin`](Self::begin), with a `Host` that need not be the site's.
    pub fn begin_for_host(&mut self, method: &str, target: &[&[u8]], host: Option<&str>) {
        self.head.clear();
        self.head.extend_from_slice(method.as_bytes());
        self.head.push(b' ');
        target.iter().for_each(|part| self.head.extend_from_slice(part));
        self.head.extend_from_slice(b" HTTP/1.1\r\nHost: ");
        self.head.extend_from_slice(host.unwrap_or(self.site.url.authority()).as_bytes());
        self.head.extend_from_slice(b"\r\n");
    }

    /// The value goes as it is: pass foreign text through [`header_value`](apus_client::header_value) first.
    pub fn header(&mut self, name: &str, value: impl std::fmt::Display) {
        write_header(&mut self.head, name, value);
    }

    pub fn sign(&mut self, signer: &Signer, method: &str, path: &[&[u8]]) {
        let host = self.site.url.authority();
        signer.sign(method, host, path, |name, value| write_header(&mut self.head, name, value));
    }

    pub fn disconnect(&mut self) {
        self.stream = None;
    }

    /// Ends the head, sends it and `body`, and reads the answer. Only a 2xx status is a success.
    pub async fn send(&mut self, body: Body<'_>, mut sink: impl FnMut(&[u8])) -> Result<(), Failure> {
        self.head.extend_from_slice(b"\r\n");
        self.response.reset(self.head.starts_with(b"HEAD "));
        self.first_byte_at = None;
        let mut stream = match self.stream.take().and_then(still_open) {
            Some(stream) => stream,
            None => tokio::time::timeout(self.patience, self.site.connect())
                .await
                .unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
                .map_err(Failure::Connect)?,
        };

        let mut upload = Upload { body, sent: 0, state: UploadState::Writing };
        let mut last_progress = None;
        poll_fn(|context| {
            // A server may refuse a request before it has read it all, so reading never waits for writing.
            if upload.state == UploadState::Writing
                && let Poll::Ready(result) = upload.poll(&self.head, &mut stream, context)
            {
                upload.state = if result.is_ok() { UploadState::Sent } else { UploadState::Broken };
            }
            if let Poll::Ready(result) = self.poll_response(&mut stream, &mut sink, context) {
                return Poll::Ready(result);
            }
            let progress = (upload.sent, self.response.body_bytes);
            if last_progress.replace(progress) != Some(progress) {
                self.stall.as_mut().reset(Instant::now() + self.patience);
            }
            self.stall.as_mut().poll(context).map(|()| Err(Failure::TimedOut))
        })
        .await?;

        if self.response.keep_alive && upload.state == UploadState::Sent {
            self.stream = Some(stream);
        }
        if self.response.succeeded() { Ok(()) } else { Err(Failure::Status(self.response.status)) }
    }

    fn poll_response(
        &mut self,
        stream: &mut Stream,
        sink: &mut impl FnMut(&[u8]),
        context: &mut Context<'_>,
    ) -> Poll<Result<(), Failure>> {
        READ_BUFFER.with_borrow_mut(|buffer| {
            loop {
                let mut buffer = ReadBuf::new(buffer);
                let read = ready!(stream.as_mut().poll_read(context, &mut buffer));
                // Many servers close TLS without announcing it, which rustls reports as an error.
                if let Some(error) = read.err().filter(|error| error.kind() != io::ErrorKind::UnexpectedEof) {
                    return Poll::Ready(Err(Failure::Lost(error)));
                }
                if buffer.filled().is_empty() {
                    return Poll::Ready(self.response.ends_at_close().then_some(()).ok_or(Failure::Closed));
                }
                self.first_byte_at.get_or_insert_with(Instant::now);
                if self.response.feed(buffer.filled(), sink)? {
                    return Poll::Ready(Ok(()));
                }
            }
        })
    }
}

fn write_header(head: &mut Vec<u8>, name: &str, value: impl std::fmt::Display) {
    use io::Write;
    // Writing to a vector can't fail.
    let _ = write!(head, "{name}: {value}\r\n");
}

/// Drops a connection that the server closed while it was idle. For an open one this makes no system call.
fn still_open(mut stream: Stream) -> Option<Stream> {
    let mut context = Context::from_waker(Waker::noop());
    let idle = stream.as_mut().poll_read(&mut context, &mut ReadBuf::new(&mut [0])).is_pending();
    idle.then_some(stream)
}

#[derive(PartialEq)]
enum UploadState {
    Writing,
    Sent,
    Broken,
}

struct Upload<'a> {
    body: Body<'a>,
    /// Bytes of head and body together.
    sent: u64,
    state: UploadState,
}

impl Upload<'_> {
    fn poll(&mut self, head: &[u8], stream: &mut Stream, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let head_length = head.len() as u64;
        while self.sent < head_length + self.body.length() {
            let position = self.sent.saturating_sub(head_length);
            let head = &head[self.sent.min(head_length) as usize..];
            let written = self.body.with_piece(position, usize::MAX, |piece| match piece {
                [] => stream.as_mut().poll_write(context, head),
                _ => stream.as_mut().poll_write_vectored(context, &[head, piece].map(IoSlice::new)),
            });
            match ready!(written)? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.sent += written as u64,
            }
        }
        stream.as_mut().poll_flush(context)
    }
}
