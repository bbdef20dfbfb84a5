//! HTTP/1.1, written out here because Swift allows UTF-8 in the names of metadata, which hyper refuses.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use apus_bench::client::{Site, Stream};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::{Failure, Result};

const BUFFER_BYTES: usize = 256 << 10;
const HEAD_BYTES_MAX: u64 = 256 << 10;
/// How long a server may move no byte.
const PATIENCE: Duration = Duration::from_mins(2);
/// How long to look for a refusal once a server has stopped reading.
const LAST_WORD: Duration = Duration::from_secs(2);
const EXCERPT_BYTES: usize = 300;

/// By name, whose ASCII letters are in lower case. No name or value holds a line break.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Headers(pub BTreeMap<String, Vec<u8>>);

impl Headers {
    pub fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.0.get(name)?).ok()
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.to_owned(), value.to_string().replace(['\r', '\n'], " ").into_bytes());
    }

    /// Those that are named. A name that ends in a hyphen is a prefix.
    pub fn only(&self, names: &[&str]) -> Self {
        let fits =
            |name: &str| names.iter().any(|&it| name == it || (it.ends_with('-') && name.starts_with(it)));
        Self(
            self.0
                .iter()
                .filter(|(name, _)| fits(name))
                .map(|(name, it)| (name.clone(), it.clone()))
                .collect(),
        )
    }
}

pub enum Content<'a> {
    None,
    Bytes(&'a [u8]),
    /// Another server's answer, passed on as it arrives.
    Relayed(&'a mut Answer),
}

/// A site's idle connections.
pub struct Pool {
    pub site: Arc<Site>,
    /// `source` or `destination`, for messages.
    pub side: &'static str,
    idle: Mutex<Vec<BufReader<Stream>>>,
}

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
    keeps_alive: bool,
    /// In a lock only so that a reference to an answer can be held across an await.
    connection: Mutex<Option<BufReader<Stream>>>,
    pool: Arc<Pool>,
}

async fn in_time<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(PATIENCE, work).await?
}

fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "its answer isn't valid HTTP")
}

async fn read_line(connection: &mut BufReader<Stream>, budget: &mut u64) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    *budget -= in_time(connection.take(*budget).read_until(b'\n', &mut line)).await? as u64;
    match line.pop() {
        Some(b'\n') => {}
        _ if *budget == 0 => return Err(malformed()),
        _ => return Err(io::ErrorKind::UnexpectedEof.into()),
    }
    line.pop_if(|last| *last == b'\r');
    if line.contains(&b'\r') { Err(malformed()) } else { Ok(line) }
}

impl Pool {
    pub fn new(site: Arc<Site>, side: &'static str) -> Arc<Self> {
        Arc::new(Self { site, side, idle: Mutex::default() })
    }

    pub async fn send(
        self: &Arc<Self>,
        method: &str,
        target: &str,
        headers: &Headers,
        content: Content<'_>,
    ) -> Result<Answer> {
        let link = |error| Failure::Link(self.side, error);
        let mut bytes =
            format!("{method} {target} HTTP/1.1\r\nHost: {}\r\n", self.site.url.authority()).into_bytes();
        for (name, value) in &headers.0 {
            bytes.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
        let length = match &content {
            Content::None => None,
            Content::Bytes(body) => Some(body.len() as u64),
            Content::Relayed(answer) => answer.length(),
        };
        let is_chunked = length.is_none() && matches!(content, Content::Relayed(_));
        bytes.extend(length.iter().flat_map(|length| format!("Content-Length: {length}\r\n").into_bytes()));
        bytes.extend(if is_chunked { "Transfer-Encoding: chunked\r\n\r\n" } else { "\r\n" }.bytes());

        let mut connection = self.connection().await.map_err(link)?;
        let mut written = Ok(());
        match content {
            Content::None => {}
            Content::Bytes(body) => bytes.extend(body),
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
        let answer = Answer::begin(connection, self.clone(), method == "HEAD");
        let Err(error) = written else { return answer.await.map_err(link) };
        let refusal = tokio::time::timeout(LAST_WORD, answer).await.ok().and_then(io::Result::ok);
        let mut refusal = refusal.filter(|answer| answer.status >= 400).ok_or_else(|| link(error))?;
        refusal.keeps_alive = false;
        Ok(refusal)
    }

    async fn connection(&self) -> io::Result<BufReader<Stream>> {
        // One that has something to read, or its end, was closed by the server while it was idle.
        let open = std::iter::from_fn(|| self.idle.lock().pop())
            .find_map(|mut connection| connection.fill_buf().now_or_never().is_none().then_some(connection));
        match open {
            Some(connection) => Ok(connection),
            None => Ok(BufReader::with_capacity(BUFFER_BYTES, in_time(self.site.connect()).await?)),
        }
    }
}

impl Answer {
    async fn begin(mut connection: BufReader<Stream>, pool: Arc<Pool>, is_head: bool) -> io::Result<Self> {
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
            return Ok(Self { status, headers, framing, keeps_alive, connection, pool });
        }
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
                return Err(Failure::Other(format!(
                    "the {} sent more than {limit_bytes} bytes",
                    self.pool.side
                )));
            }
        }
        Ok(body)
    }

    pub async fn into_failure(mut self) -> Failure {
        let mut body = Vec::new();
        while body.len() < EXCERPT_BYTES && matches!(self.read(&mut body).await, Ok(true)) {}
        body.truncate(if body.starts_with(b"<") { 0 } else { EXCERPT_BYTES });
        let said = String::from_utf8_lossy(&body).replace(char::is_control, " ").trim().to_owned();
        Failure::Status { side: self.pool.side, status: self.status, said }
    }

    /// Appends more of the body, or says that it has ended.
    async fn read(&mut self, body: &mut Vec<u8>) -> Result<bool> {
        self.read_piece(body).await.map_err(|error| Failure::Link(self.pool.side, error))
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
        if self.keeps_alive && self.framing == Framing::Length(0) {
            self.pool.idle.lock().extend(self.connection.get_mut().take());
        }
    }
}
