use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use tokio::io::{AsyncWriteExt, BufReader};

use super::connection::{Connection, Idle, in_time};
use super::error::{Error, Result};
use super::{Answer, Headers};
use crate::Site;

const BUFFER_BYTES: usize = 256 << 10;
/// How long to look for a refusal once a server has stopped reading.
const LAST_WORD: Duration = Duration::from_secs(2);

pub enum Content<'a> {
    None,
    Bytes(&'a [u8]),
    /// Another server's answer, passed on as it arrives.
    Relayed(&'a mut Answer),
    /// Exactly this many bytes. If the stream fails, the server gets fewer.
    Stream(u64, BoxStream<'a, io::Result<Bytes>>),
}

/// Sends requests to one site, over connections that it uses again.
pub struct Pool {
    pub site: Arc<Site>,
    /// What messages call the server, after "the".
    peer: &'static str,
    idle: Arc<Idle>,
}

impl Pool {
    pub fn new(site: Arc<Site>, peer: &'static str) -> Self {
        Self { site, peer, idle: Arc::default() }
    }

    /// `target` is a percent-encoded path and query. Any status is an answer, a redirect too.
    ///
    /// It fails once the server has moved no byte for two minutes. For a deadline, drop the future.
    pub async fn send(
        &self,
        method: &str,
        target: &str,
        headers: &Headers,
        content: Content<'_>,
    ) -> Result<Answer> {
        let peer = self.peer;
        if target.contains(|it| it <= ' ') || !headers.are_sendable() {
            return Err(Error::Unsendable { peer });
        }
        let link = |cause| Error::Link { peer, cause };
        let mut bytes =
            format!("{method} {target} HTTP/1.1\r\nHost: {}\r\n", self.site.url.authority()).into_bytes();
        for (name, value) in &headers.0 {
            bytes.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
        let length = match &content {
            Content::None => None,
            Content::Bytes(body) => Some(body.len() as u64),
            Content::Relayed(answer) => answer.length(),
            Content::Stream(length, _) => Some(*length),
        };
        let is_chunked = length.is_none() && matches!(content, Content::Relayed(_));
        bytes.extend(length.iter().flat_map(|length| format!("Content-Length: {length}\r\n").into_bytes()));
        bytes.extend(if is_chunked { "Transfer-Encoding: chunked\r\n\r\n" } else { "\r\n" }.bytes());

        let mut connection = self.connection().await.map_err(link)?;
        let mut written = Ok(());
        match content {
            Content::None => {}
            Content::Bytes(body) => bytes.extend(body),
            Content::Stream(mut left, mut pieces) => {
                let broken = |cause| Error::Body { peer, cause };
                let misfit = || broken(io::Error::other("its length isn't the one that was announced"));
                while written.is_ok()
                    && let Some(piece) = pieces.try_next().await.map_err(broken)?
                {
                    left = left.checked_sub(piece.len() as u64).ok_or_else(misfit)?;
                    bytes.extend_from_slice(&piece);
                    // The last bytes wait until the stream has ended well.
                    if left > 0 {
                        written = in_time(connection.write_all(&bytes)).await;
                        bytes.clear();
                    }
                }
                if written.is_ok() && left > 0 {
                    return Err(misfit());
                }
            }
            Content::Relayed(answer) => {
                let mut piece = Vec::new();
                while written.is_ok() && answer.read(&mut piece).await? {
                    if is_chunked {
                        bytes.extend(format!("{:x}\r\n", piece.len()).bytes());
                        piece.extend(b"\r\n");
                    }
                    bytes.append(&mut piece);
                    written = in_time(connection.write_all(&bytes)).await;
                    bytes.clear();
                }
                bytes.extend(if is_chunked { "0\r\n\r\n" } else { "" }.bytes());
            }
        }
        if written.is_ok() {
            written =
                in_time(async { connection.write_all(&bytes).await.and(connection.flush().await) }).await;
        }
        let answer = Answer::begin(connection, self.idle.clone(), peer, method == "HEAD");
        let Err(error) = written else { return answer.await.map_err(link) };
        let refusal = tokio::time::timeout(LAST_WORD, answer).await.ok().and_then(io::Result::ok);
        let mut refusal = refusal.filter(|answer| answer.status >= 400).ok_or_else(|| link(error))?;
        refusal.keeps_alive = false;
        Ok(refusal)
    }

    async fn connection(&self) -> io::Result<Connection> {
        match self.idle.take() {
            Some(connection) => Ok(connection),
            None => Ok(BufReader::with_capacity(BUFFER_BYTES, in_time(self.site.connect()).await?)),
        }
    }
}
