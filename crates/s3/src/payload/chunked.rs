//! The `aws-chunked` encoding. Data is passed on as it arrives, so a chunk's size costs no memory; a wrong
//! signature ends the stream before anything is published.

use std::sync::Arc;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use crate::checksum::Algorithm;
use crate::error::{Error, INCOMPLETE_BODY, MALFORMED_TRAILER, Result, code};
use crate::signature::Chain;

const LINE_BYTES_MAX: usize = 1024;
/// For all that follows the last chunk.
const TAIL_BYTES_MAX: usize = 8192;
/// For every signed chunk but the last, so that signatures stay a small part of the work.
const SIGNED_CHUNK_BYTES_MIN: u64 = 8192;

pub struct Decoder {
    input: Bytes,
    line: Vec<u8>,
    state: State,
    announced_bytes: u64,
    /// The sum of the sizes of the chunks that have begun.
    begun_bytes: u64,
    signing: Option<Signing>,
    trailer: Option<(Algorithm, Option<String>)>,
    tail_bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Size,
    Data { left: u64 },
    DataEnd,
    Trailers,
    Ended,
}

pub struct Signing {
    chain: Arc<Chain>,
    previous: String,
    current: String,
    hasher: Sha256,
    chunks: u64,
    last_chunk_bytes: u64,
    covers_trailer: bool,
    trailer_signature: Option<String>,
}

pub fn wrong_length(provided_bytes: u64, expected_bytes: u64) -> Error {
    INCOMPLETE_BODY
        .saying("You did not provide the number of bytes specified by the Content-Length HTTP header")
        .with("NumberBytesExpected", expected_bytes)
        .with("NumberBytesProvided", provided_bytes)
}

impl Decoder {
    pub fn new(announced_bytes: u64, signing: Option<Signing>, trailer: Option<Algorithm>) -> Self {
        let (input, line, trailer) = (Bytes::new(), Vec::new(), trailer.map(|algorithm| (algorithm, None)));
        Self {
            input,
            line,
            state: State::Size,
            announced_bytes,
            begun_bytes: 0,
            signing,
            trailer,
            tail_bytes: 0,
        }
    }

    /// Call it once [`Self::next`] has run dry.
    pub fn feed(&mut self, frame: Bytes) {
        self.input = frame;
    }

    /// The next data, or `None` if that takes more input.
    pub fn next(&mut self) -> Result<Option<Bytes>> {
        while !self.input.is_empty() {
            if let State::Data { left } = self.state {
                let data = self.input.split_to(left.min(self.input.len() as u64) as usize);
                let left = left - data.len() as u64;
                self.state = if left == 0 { State::DataEnd } else { State::Data { left } };
                if let Some(signing) = &mut self.signing {
                    signing.hasher.update(&data);
                }
                return Ok(Some(data));
            }
            let end = self.input.iter().position(|&byte| byte == b'\n').map_or(self.input.len(), |at| at + 1);
            let piece = self.input.split_to(end);
            self.tail_bytes += if matches!(self.state, State::Trailers | State::Ended) { end } else { 0 };
            if self.line.len() + end > LINE_BYTES_MAX || self.tail_bytes > TAIL_BYTES_MAX {
                return Err(INCOMPLETE_BODY.into());
            }
            if self.state != State::Ended {
                self.line.extend_from_slice(&piece);
            }
            if self.line.ends_with(b"\r\n") {
                let line = String::from_utf8(std::mem::take(&mut self.line)).map_err(|_| INCOMPLETE_BODY)?;
                self.state = self.take_line(&line[..line.len() - 2])?;
            }
        }
        Ok(None)
    }

    fn take_line(&mut self, line: &str) -> Result<State> {
        match self.state {
            State::Size => self.begin_chunk(line),
            State::DataEnd if line.is_empty() => self.end_chunk().map(|()| State::Size),
            State::Trailers if line.is_empty() => Ok(State::Ended),
            State::Trailers => self.take_trailer(line).map(|()| State::Trailers),
            _ => Err(INCOMPLETE_BODY.into()),
        }
    }

    fn begin_chunk(&mut self, line: &str) -> Result<State> {
        let (digits, parameters) = line.split_once(';').unwrap_or((line, ""));
        let size = u64::from_str_radix(digits.trim_matches(' '), 16).map_err(|_| INCOMPLETE_BODY)?;
        if let Some(signing) = &mut self.signing {
            signing.begin_chunk(size, parameters)?;
        }
        self.begun_bytes = self.begun_bytes.saturating_add(size);
        if self.begun_bytes > self.announced_bytes {
            return Err(wrong_length(self.begun_bytes, self.announced_bytes));
        }
        if size == 0 { self.end_chunk().map(|()| State::Trailers) } else { Ok(State::Data { left: size }) }
    }

    fn end_chunk(&mut self) -> Result<()> {
        if let Some(Signing { chain, previous, current, hasher, .. }) = &mut self.signing {
            chain.check_chunk(previous, std::mem::take(hasher), current)?;
            std::mem::swap(previous, current);
        }
        Ok(())
    }

    fn take_trailer(&mut self, line: &str) -> Result<()> {
        let (name, value) = line.split_once(':').ok_or(MALFORMED_TRAILER)?;
        let place = match (name.trim().to_ascii_lowercase().as_str(), &mut self.signing, &mut self.trailer) {
            ("x-amz-trailer-signature", Some(signing), _) if signing.covers_trailer => {
                &mut signing.trailer_signature
            }
            (name, _, Some((algorithm, place))) if algorithm.header() == name => place,
            _ => return Err(MALFORMED_TRAILER.into()),
        };
        *place = Some(value.trim().to_owned());
        Ok(())
    }

    /// Checks that the body was whole, and gives the value of its trailing checksum.
    pub fn finish(self) -> Result<Option<String>> {
        let signing = self.signing.filter(|signing| signing.covers_trailer);
        let lacks_signed_trailer = signing
            .as_ref()
            .is_some_and(|signing| signing.trailer_signature.is_none() || self.trailer.is_none());
        if !matches!(self.state, State::Trailers | State::Ended)
            || !self.line.is_empty()
            || lacks_signed_trailer
        {
            return Err(INCOMPLETE_BODY.into());
        }
        if self.begun_bytes != self.announced_bytes {
            return Err(wrong_length(self.begun_bytes, self.announced_bytes));
        }
        let Some((algorithm, value)) = self.trailer else { return Ok(None) };
        let value = value.ok_or(MALFORMED_TRAILER)?;
        if let Some(Signing { chain, previous, trailer_signature: Some(signature), .. }) = signing {
            chain.check_trailer(&previous, &format!("{}:{value}\n", algorithm.header()), &signature)?;
        }
        Ok(Some(value))
    }
}

impl Signing {
    pub fn new(chain: &Arc<Chain>, covers_trailer: bool) -> Self {
        Self {
            chain: Arc::clone(chain),
            previous: chain.seed.clone(),
            current: String::new(),
            hasher: Sha256::new(),
            chunks: 0,
            last_chunk_bytes: u64::MAX,
            covers_trailer,
            trailer_signature: None,
        }
    }

    fn begin_chunk(&mut self, size: u64, parameters: &str) -> Result<()> {
        self.chunks += 1;
        if size > 0 && self.last_chunk_bytes < SIGNED_CHUNK_BYTES_MIN {
            let message = "Only the last chunk is allowed to have a size less than 8192 bytes";
            let error = code(403, "InvalidChunkSizeError", message);
            return Err(error.with("Chunk", self.chunks).with("BadChunkSize", self.last_chunk_bytes));
        }
        self.last_chunk_bytes = size;
        let (name, signature) = parameters.split_once('=').ok_or(INCOMPLETE_BODY)?;
        self.current = match (name.trim(), signature.trim()) {
            ("chunk-signature", text) if text.is_empty() || text.contains(';') => {
                return Err(INCOMPLETE_BODY.into());
            }
            ("chunk-signature", text) => text.to_owned(),
            // No signature is a wrong one.
            _ => String::new(),
        };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::{Algorithm, Decoder, Result};

    const BODY: &[u8] = b"3\r\na\r\n\r\n2;x=y\r\nbc\r\n0\r\nx-amz-checksum-crc32:AAAA\n\r\n\r\n";

    fn decode(body: &[u8], frame_bytes: usize) -> Result<(Vec<u8>, Option<String>)> {
        let (mut decoder, mut data) = (Decoder::new(5, None, Some(Algorithm::Crc32)), Vec::new());
        for frame in body.chunks(frame_bytes) {
            decoder.feed(Bytes::copy_from_slice(frame));
            while let Some(piece) = decoder.next()? {
                data.extend(piece);
            }
        }
        Ok((data, decoder.finish()?))
    }

    #[test]
    fn a_body_reads_the_same_however_it_is_cut_up() {
        for frame_bytes in 1..=BODY.len() {
            assert_eq!(decode(BODY, frame_bytes).unwrap(), (b"a\r\nbc".to_vec(), Some("AAAA".to_owned())));
        }
    }

    #[test]
    fn a_body_that_is_cut_off_or_endless_is_refused() {
        for length in 0..BODY.len() - 2 {
            assert!(decode(&BODY[..length], 3).is_err(), "{length}");
        }
        assert!(decode(&[b'0'; 2000], 100).is_err());
        assert!(decode(&[BODY, &[b'\n'; 9000]].concat(), 100).is_err());
    }
}
