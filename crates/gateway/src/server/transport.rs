use std::io;

use futures_util::TryFutureExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::link::Link;

/// What lies between TCP and HTTP: nothing, or TLS.
pub trait Transport: Send + Sync + 'static {
    type Stream: AsyncRead + AsyncWrite + Send + Unpin;
    const SECURE: bool;

    fn open(&self, stream: TcpStream) -> impl Future<Output = io::Result<Self::Stream>> + Send;

    /// Opens a stream through which the server can still see the socket.
    #[doc(hidden)]
    fn link(
        &self,
        stream: TcpStream,
    ) -> impl Future<Output = io::Result<Link<impl AsyncRead + AsyncWrite + Send + Unpin>>> + Send {
        self.open(stream).map_ok(|stream| Link::new(stream, |_| None, AsyncRead::poll_read))
    }
}

/// HTTP without TLS.
pub struct Plain;

impl Transport for Plain {
    type Stream = TcpStream;
    const SECURE: bool = false;

    async fn open(&self, stream: TcpStream) -> io::Result<TcpStream> {
        Ok(stream)
    }

    async fn link(&self, stream: TcpStream) -> io::Result<Link<impl AsyncRead + AsyncWrite + Send + Unpin>> {
        Ok(Link::new(stream, |stream| Some(stream), AsyncRead::poll_read))
    }
}
