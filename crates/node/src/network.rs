use std::io;

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for T {}

/// How a process reaches storage nodes. A simulation supplies its own, and so runs the real protocol.
#[async_trait]
pub trait Network: Send + Sync + 'static {
    async fn connect(&self, address: &str) -> io::Result<Box<dyn Stream>>;
}

/// A host's name is looked up again for each connection.
pub struct Tcp;

#[async_trait]
impl Network for Tcp {
    async fn connect(&self, address: &str) -> io::Result<Box<dyn Stream>> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Box::new(stream))
    }
}
