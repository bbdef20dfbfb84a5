use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::AsyncBufReadExt;

use super::Headers;
use super::connection::{Connection, Idle, in_time, malformed, read_line};
use super::error::{Error, Result};

const HEAD_BYTES_MAX: u64 = 256 << 10;
const EXCERPT_BYTES: usize = 300;

#[derive(Clone, Copy, PartialEq)]
enum Framing {
    Length(u64),
    /// What is left of the current chunk.
    Chunked(u64),
    UntilClose,
}

/// A response whose body is still to be read. Once it has been, the connection is used again.
pub struct Answer {
    pub status: u16,
    pub headers: Headers,
    framing: Framing,
    pub(super) keeps_alive: bool,
    /// In a lock only so that a reference to an answer can be held across an await.
    connection: Mutex<Option<Connection>>,
    idle: Arc<Idle>,
    peer: &'static str,
}

impl Answer {
    pub(super) async fn begin(
        mut connection: Connection,
        idle: Arc<Idle>,
        peer: &'static str,
        is_head: bool,
    ) -> io::Result<Self> {
        let mut budget = HEAD_BYTES_MAX;
        loop {
            let first = read_line(&mut connection, &mut budget).await?;
            let status = first.strip_prefix(b"HTTP/1.").and_then(|rest| str::from_utf8(rest.get(2..5)?).ok());
            let status: u16 = status.and_then(|digits| digits.parse().ok()).ok_or_else(malformed)?;
            let mut headers = Headers::default();
            loop {
                let line = read_line(&mut connection, &mut budget).await?;
                if line.is_empty() {
                    break;
                }
                let colon = line.iter().position(|&byte| byte == b':').ok_or_else(malformed)?;
                let name = str::from_utf8(&line[..colon]).map_err(|_| malformed())?;
                headers.0.insert(name.to_ascii_lowercase(), line[colon + 1..].trim_ascii().to_vec());
            }
            let says = |name, word| headers.text(name).is_some_and(|value| value.eq_ignore_ascii_case(word));
            let framing = match headers.text("content-length") {
                _ if status < 200 => continue,
                _ if is_head || status == 204 || status == 304 => Framing::Length(0),
                _ if says("transfer-encoding", "chunked") => Framing::Chunked(0),
                Some(length) => Framing::Length(length.parse().map_err(|_| malformed())?),
                None => Framing::UntilClose,
            };
            let keeps_alive = first.starts_with(b"HTTP/1.1") && !says("connection", "close");
            let connection = Mutex::new(Some(connection));
            return Ok(Self { status, headers, framing, keeps_alive, connection, idle, peer });
        }
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Of what is left of the body, if that is known.
    pub fn length(&self) -> Option<u64> {
        if let Framing::Length(length) = self.framing { Some(length) } else { None }
    }

    /// The whole body, which must fit `limit_bytes`.
    pub async fn bytes(&mut self, limit_bytes: usize) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while self.read(&mut body).await? {
            if body.len() > limit_bytes {
                return Err(Error::TooLarge { peer: self.peer, limit_bytes });
            }
        }
        Ok(body)
    }

    /// The start of the body as one line, for a message. It is empty for a page of HTML.
    pub async fn excerpt(&mut self) -> String {
        let mut body = Vec::new();
        while body.len() < EXCERPT_BYTES && matches!(self.read(&mut body).await, Ok(true)) {}
        body.truncate(if body.starts_with(b"<") { 0 } else { EXCERPT_BYTES });
        String::from_utf8_lossy(&body).replace(char::is_control, " ").trim().to_owned()
    }

    /// Appends more of the body, or says that it has ended.
    pub async fn read(&mut self, body: &mut Vec<u8>) -> Result<bool> {
        self.read_piece(body).await.map_err(|cause| Error::Link { peer: self.peer, cause })
    }

    async fn read_piece(&mut self, body: &mut Vec<u8>) -> io::Result<bool> {
        let Some(connection) = self.connection.get_mut() else { return Ok(false) };
        let mut budget = HEAD_BYTES_MAX;
        if self.framing == Framing::Chunked(0) {
            let line = [&read_line(connection, &mut budget).await?[..], b"\r\n"].concat();
            self.framing = match httparse::parse_chunk_size(&line) {
                Ok(httparse::Status::Complete((_, 0))) => {
                    while !read_line(connection, &mut budget).await?.is_empty() {}
                    Framing::Length(0)
                }
                Ok(httparse::Status::Complete((_, size))) => Framing::Chunked(size),
                _ => return Err(malformed()),
            };
        }
        let mut unbounded = u64::MAX;
        let left = match &mut self.framing {
            Framing::Length(0) => return Ok(false),
            Framing::Length(left) | Framing::Chunked(left) => left,
            Framing::UntilClose => &mut unbounded,
        };
        let available = in_time(connection.fill_buf()).await?;
        let count = available.len().min(usize::try_from(*left).unwrap_or(usize::MAX));
        body.extend(&available[..count]);
        connection.consume(count);
        *left -= count as u64;
        match self.framing {
            Framing::UntilClose => return Ok(count > 0),
            _ if count == 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            Framing::Chunked(0) => _ = read_line(connection, &mut budget).await?,
            _ => {}
        }
        Ok(true)
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        if self.keeps_alive
            && self.framing == Framing::Length(0)
            && let Some(connection) = self.connection.get_mut().take()
        {
            self.idle.keep(connection);
        }
    }
}
