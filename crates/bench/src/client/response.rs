use std::mem::{self, MaybeUninit};

use super::Failure;

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 256;
const EXCERPT_BYTES: usize = 300;

#[derive(Clone, Copy, Default, PartialEq)]
enum Awaiting {
    #[default]
    Head,
    Bytes(u64),
    Close,
    ChunkSize,
    ChunkBytes(u64),
    ChunkEnd,
    Trailer,
    Nothing,
}

/// A response, parsed from whatever pieces arrive. Its buffers serve one response after another.
#[derive(Default)]
pub struct Response {
    pub status: u16,
    pub body_bytes: u64,
    pub(super) keep_alive: bool,
    awaiting: Awaiting,
    answers_head: bool,
    head: Vec<u8>,
    partial: Vec<u8>,
    excerpt: Vec<u8>,
}

impl Response {
    pub(super) fn reset(&mut self, answers_head: bool) {
        (self.status, self.body_bytes, self.keep_alive) = (0, 0, false);
        (self.awaiting, self.answers_head) = (Awaiting::Head, answers_head);
        self.head.clear();
        self.partial.clear();
        self.excerpt.clear();
    }

    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Names and values, as they were sent.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.head.split(|byte| *byte == b'\n').skip(1).filter_map(|line| {
            let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
            Some((str::from_utf8(name).ok()?, value[1..].trim_ascii()))
        })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers().find(|header| header.0.eq_ignore_ascii_case(name))?.1).ok()
    }

    pub fn transaction_id(&self) -> Option<&str> {
        ["x-trans-id", "x-amz-request-id", "x-request-id"].into_iter().find_map(|name| self.header(name))
    }

    /// The start of a refusal's body, on one line.
    pub fn excerpt(&self) -> String {
        String::from_utf8_lossy(&self.excerpt).replace(char::is_control, " ").trim().to_owned()
    }

    /// Takes the next bytes, and passes on the body of a success. True once the response is whole.
    pub(super) fn feed(&mut self, mut input: &[u8], sink: &mut impl FnMut(&[u8])) -> Result<bool, Failure> {
        while !input.is_empty() {
            let used = match self.awaiting {
                Awaiting::Head => self.take_head(input)?,
                Awaiting::Close => self.take_body(input, u64::MAX, sink),
                Awaiting::Bytes(left) | Awaiting::ChunkBytes(left) => {
                    let used = self.take_body(input, left, sink);
                    self.awaiting = match (self.awaiting, left - used as u64) {
                        (Awaiting::Bytes(_), 0) => Awaiting::Nothing,
                        (Awaiting::Bytes(_), left) => Awaiting::Bytes(left),
                        (_, 0) => Awaiting::ChunkEnd,
                        (_, left) => Awaiting::ChunkBytes(left),
                    };
                    used
                }
                Awaiting::ChunkSize | Awaiting::ChunkEnd | Awaiting::Trailer => self.take_line(input)?,
                Awaiting::Nothing => return Err(Failure::Malformed),
            };
            input = &input[used..];
        }
        Ok(self.awaiting == Awaiting::Nothing)
    }

    /// Whether the end of the connection is also the proper end of this response.
    pub(super) fn ends_at_close(&self) -> bool {
        self.awaiting == Awaiting::Close
    }

    fn take_body(&mut self, input: &[u8], left: u64, sink: &mut impl FnMut(&[u8])) -> usize {
        let bytes = &input[..left.min(input.len() as u64) as usize];
        self.body_bytes += bytes.len() as u64;
        if self.succeeded() {
            sink(bytes);
        } else {
            self.excerpt.extend(bytes.iter().take(EXCERPT_BYTES - self.excerpt.len()));
        }
        bytes.len()
    }

    fn take_head(&mut self, input: &[u8]) -> Result<usize, Failure> {
        let earlier = self.partial.len();
        let mut partial = mem::take(&mut self.partial);
        if earlier > 0 {
            partial.extend_from_slice(input);
        }
        let used = match self.parse_head(if earlier > 0 { &partial } else { input })? {
            Some(length) => {
                partial.clear();
                length - earlier
            }
            None if earlier + input.len() > MAX_HEAD_BYTES => return Err(Failure::Malformed),
            None => {
                if earlier == 0 {
                    partial.extend_from_slice(input);
                }
                input.len()
            }
        };
        self.partial = partial;
        Ok(used)
    }

    fn parse_head(&mut self, bytes: &[u8]) -> Result<Option<usize>, Failure> {
        let mut headers = [const { MaybeUninit::uninit() }; MAX_HEADERS];
        let mut parsed = httparse::Response::new(&mut []);
        let progress = httparse::ParserConfig::default().parse_response_with_uninit_headers(
            &mut parsed,
            bytes,
            &mut headers,
        );
        let httparse::Status::Complete(length) = progress.map_err(|_| Failure::Malformed)? else {
            return Ok(None);
        };
        self.status = parsed.code.unwrap_or_default();
        self.keep_alive = parsed.version == Some(1);
        self.head.clear();
        self.head.extend_from_slice(&bytes[..length]);

        let mut framing = Awaiting::Close;
        for httparse::Header { name, value } in parsed.headers.iter() {
            let lists = |word: &[u8]| {
                value.split(|byte| *byte == b',').any(|item| item.trim_ascii().eq_ignore_ascii_case(word))
            };
            if name.eq_ignore_ascii_case("content-length") && framing == Awaiting::Close {
                let length = str::from_utf8(value).ok().and_then(|text| text.parse().ok());
                framing = Awaiting::Bytes(length.ok_or(Failure::Malformed)?);
            } else if name.eq_ignore_ascii_case("transfer-encoding") && lists(b"chunked") {
                framing = Awaiting::ChunkSize;
            } else if name.eq_ignore_ascii_case("connection") {
                self.keep_alive = (self.keep_alive || lists(b"keep-alive")) && !lists(b"close");
            }
        }
        self.awaiting = match self.status {
            100..200 => Awaiting::Head,
            204 | 304 => Awaiting::Nothing,
            _ if self.answers_head || framing == Awaiting::Bytes(0) => Awaiting::Nothing,
            _ => framing,
        };
        self.keep_alive &= self.awaiting != Awaiting::Close;
        Ok(Some(length))
    }

    fn take_line(&mut self, input: &[u8]) -> Result<usize, Failure> {
        let end = input.iter().position(|byte| *byte == b'\n');
        let used = end.map_or(input.len(), |end| end + 1);
        self.partial.extend_from_slice(&input[..used]);
        if self.partial.len() > MAX_HEAD_BYTES {
            return Err(Failure::Malformed);
        }
        if end.is_some() {
            self.awaiting = match (self.awaiting, self.partial.trim_ascii().is_empty()) {
                (Awaiting::ChunkEnd, true) => Awaiting::ChunkSize,
                (Awaiting::Trailer, true) => Awaiting::Nothing,
                (Awaiting::Trailer, false) => Awaiting::Trailer,
                (Awaiting::ChunkSize, false) => match httparse::parse_chunk_size(&self.partial) {
                    Ok(httparse::Status::Complete((_, 0))) => Awaiting::Trailer,
                    Ok(httparse::Status::Complete((_, size))) => Awaiting::ChunkBytes(size),
                    _ => return Err(Failure::Malformed),
                },
                _ => return Err(Failure::Malformed),
            };
            self.partial.clear();
        }
        Ok(used)
    }
}

#[cfg(test)]
mod tests {
    use super::{Failure, Response};

    fn read(wire: &str, cut: usize) -> Result<(Response, bool, Vec<u8>), Failure> {
        let (mut response, mut whole, mut body) = (Response::default(), false, Vec::new());
        for piece in wire.as_bytes().chunks(cut) {
            whole = response.feed(piece, &mut |bytes| body.extend_from_slice(bytes))?;
        }
        Ok((response, whole, body))
    }

    #[test]
    fn every_framing_reads_the_same_however_it_is_cut() {
        for (wire, keep_alive) in [
            ("HTTP/1.1 200 OK\r\nX-Trans-Id: tx1\r\nContent-Length: 5\r\n\r\nhello", true),
            ("HTTP/1.0 200 OK\r\nX-Amz-Request-Id: tx1\r\ncontent-length: 5\r\n\r\nhello", false),
            (
                "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nX-Trans-Id: tx1\r\nConnection: Close\r\n\
                 Transfer-Encoding: chunked\r\n\r\n2;a=b\r\nhe\r\n3\r\nllo\r\n0\r\nLate: 1\r\n\r\n",
                false,
            ),
        ] {
            for cut in 1..=wire.len() {
                let (response, whole, body) = read(wire, cut).unwrap();
                assert_eq!((whole, &body[..], response.keep_alive), (true, &b"hello"[..], keep_alive));
                assert_eq!(response.transaction_id(), Some("tx1"));
            }
        }
    }

    #[test]
    fn a_short_body_is_not_whole() {
        let (response, whole, _) = read("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhell", 99).unwrap();
        assert!(!whole && !response.ends_at_close());
    }

    #[test]
    fn a_refusal_is_kept_from_the_sink() {
        let (response, _, body) = read("HTTP/1.1 503 No\r\nContent-Length: 5\r\n\r\nbusy\n", 99).unwrap();
        assert_eq!((response.excerpt().as_str(), body.len()), ("busy", 0));
    }

    #[test]
    fn what_is_not_http_is_refused() {
        for wire in [
            "SSH-2.0-OpenSSH\r\n",
            "HTTP/1.1 200 OK\r\nContent-Length: many\r\n\r\n",
            "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\ntoo much",
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nxyz\r\n",
            &format!("HTTP/1.1 200 OK\r\nEndless: {}", "x".repeat(100_000)),
        ] {
            assert!(matches!(read(wire, 4096), Err(Failure::Malformed)));
        }
    }
}
