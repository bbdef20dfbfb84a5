//! A streaming reader of `multipart/form-data`. Browsers post forms before anything has proved who they are,
//! so it never holds more than one chunk of the body and one part's head.

use std::io;

use apus_service::memory::Loan;
use bytes::{Buf, Bytes, BytesMut};
use futures_util::StreamExt;
use memchr::memmem;

use crate::Body;

const MAX_HEAD_BYTES: usize = 8192;
const MAX_PART_HEADERS: usize = 16;
/// No API keeps more of a form's fields than this.
const MAX_KEPT_BYTES: usize = 64 << 10;

pub struct Form {
    body: Body,
    buffer: BytesMut,
    /// A line break, two hyphens and the boundary.
    delimiter: Vec<u8>,
    has_begun: bool,
    /// For all the fields so far, which the reader keeps.
    loan: Loan,
    text_bytes: usize,
}

/// The head of one field or file.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct FormPart {
    pub name: String,
    pub filename: Option<String>,
    pub content_type: Option<String>,
    pub content_encoding: Option<String>,
}

impl Form {
    /// The boundary, if this is the content type of a form.
    pub fn boundary(content_type: &[u8]) -> Option<String> {
        let (kind, _) = content_type.split_at_checked("multipart/form-data".len())?;
        if !kind.eq_ignore_ascii_case(b"multipart/form-data") {
            return None;
        }
        parameter(str::from_utf8(content_type).ok()?, "boundary")
    }

    pub fn new(body: Body, boundary: &str) -> Self {
        Self {
            body,
            buffer: "\r\n".into(),
            delimiter: format!("\r\n--{boundary}").into(),
            has_begun: false,
            loan: Loan::default(),
            text_bytes: 0,
        }
    }

    /// Skips to the next part. A malformed form fails with `InvalidData`.
    pub async fn next_part(&mut self) -> io::Result<Option<FormPart>> {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.skip_blank_lines().await?;
        }
        while self.next_chunk().await?.is_some() {}
        let start = self.delimiter.len();
        loop {
            let rest = &self.buffer[start..];
            if rest.starts_with(b"--") {
                return Ok(None);
            }
            if let Some(head) = rest.strip_prefix(b"\r\n") {
                let mut headers = [httparse::EMPTY_HEADER; MAX_PART_HEADERS];
                let parsed = httparse::parse_headers(head, &mut headers)
                    .map_err(|_| invalid("invalid part header"))?;
                if let httparse::Status::Complete((length, headers)) = parsed {
                    let part = FormPart::new(headers)?;
                    self.buffer.advance(start + 2 + length);
                    return Ok(Some(part));
                }
            }
            if rest.len() > MAX_HEAD_BYTES {
                return Err(invalid("part header too long"));
            }
            self.fill().await?;
        }
    }

    /// The next bytes of the current part. A form that ends inside the part is an error.
    pub async fn next_chunk(&mut self) -> io::Result<Option<Bytes>> {
        loop {
            let found = memmem::find(&self.buffer, &self.delimiter);
            // Without a whole delimiter, the last bytes may be the start of one.
            let length = found.unwrap_or(self.buffer.len().saturating_sub(self.delimiter.len() - 1));
            if length > 0 {
                return Ok(Some(self.buffer.split_to(length).freeze()));
            }
            if found.is_some() {
                return Ok(None);
            }
            self.fill().await?;
        }
    }

    /// The current part as text.
    pub async fn text(&mut self, limit_bytes: usize) -> io::Result<String> {
        let mut text = Vec::new();
        while let Some(chunk) = self.next_chunk().await? {
            if text.len() + chunk.len() > limit_bytes {
                return Err(invalid(&format!("a field is longer than {limit_bytes} bytes")));
            }
            self.text_bytes += chunk.len();
            self.loan.cover(self.text_bytes.min(MAX_KEPT_BYTES)).await?;
            text.extend_from_slice(&chunk);
        }
        String::from_utf8(text).map_err(|_| invalid("a field is not UTF-8"))
    }

    async fn skip_blank_lines(&mut self) -> io::Result<()> {
        for _ in 0..MAX_HEAD_BYTES / 2 {
            while self.buffer.len() < self.delimiter.len() {
                if !self.try_fill().await? {
                    return Err(invalid("invalid starting boundary"));
                }
            }
            if self.buffer.starts_with(&self.delimiter) {
                return Ok(());
            }
            if !self.buffer.starts_with(b"\r\n\r\n") {
                break;
            }
            self.buffer.advance(2);
        }
        Err(invalid("invalid starting boundary"))
    }

    async fn fill(&mut self) -> io::Result<()> {
        if self.try_fill().await? { Ok(()) } else { Err(invalid("the form ends before its last boundary")) }
    }

    async fn try_fill(&mut self) -> io::Result<bool> {
        // A client that stalls here keeps only what is unread, and not the room that its last chunk took.
        self.buffer = BytesMut::from(&self.buffer[..]);
        let chunk = self.body.next().await.transpose()?;
        Ok(chunk.map(|chunk| self.buffer.extend_from_slice(&chunk)).is_some())
    }
}

impl FormPart {
    fn new(headers: &[httparse::Header<'_>]) -> io::Result<Self> {
        let header = |name: &str| {
            let found = headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            found
                .map(|header| str::from_utf8(header.value))
                .transpose()
                .map_err(|_| invalid("a header is not UTF-8"))
        };
        let disposition = header("content-disposition")?.unwrap_or_default();
        Ok(Self {
            name: parameter(disposition, "name").unwrap_or_default(),
            filename: parameter(disposition, "filename"),
            content_type: header("content-type")?.map(String::from),
            content_encoding: header("content-encoding")?.map(String::from),
        })
    }
}

/// A parameter of a header such as `form-data; name="a;b"`. Browsers use no backslash escapes in these.
fn parameter(header: &str, wanted: &str) -> Option<String> {
    let mut is_quoted = false;
    let pieces = header.split(|character| {
        is_quoted ^= character == '"';
        character == ';' && !is_quoted
    });
    let mut pairs = pieces.skip(1).filter_map(|piece| piece.split_once('='));
    let (_, value) = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))?;
    Some(value.trim().trim_matches('"').to_owned())
}

fn invalid(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

#[cfg(test)]
mod tests {
    use std::io;

    use bytes::Bytes;
    use futures_util::stream;

    use super::{Body, Form};

    const FORM: &str = "\r\n--b\r\nContent-Disposition: form-data; name=a\r\n\r\n\r\n\
        --b\r\ncontent-disposition: form-data; name=\"f\"; filename=\"x; name=é\"\r\n\r\n\r\n--\r\n-b\r\n\r\n--b--";

    async fn read(text: &str, chunk_bytes: usize) -> io::Result<Vec<(String, Option<String>, String)>> {
        let chunks: Vec<_> =
            text.as_bytes().chunks(chunk_bytes).map(Bytes::copy_from_slice).map(Ok).collect();
        let mut form = Form::new(Body::from_stream(stream::iter(chunks), None), "b");
        let mut parts = Vec::new();
        while let Some(part) = form.next_part().await? {
            parts.push((part.name, part.filename, form.text(100).await?));
        }
        Ok(parts)
    }

    #[tokio::test]
    async fn a_form_reads_the_same_however_it_is_cut_up() {
        let expected = [
            ("a".into(), None, String::new()),
            ("f".into(), Some("x; name=é".into()), "\r\n--\r\n-b\r\n".into()),
        ];
        for chunk_bytes in 1..=FORM.len() {
            assert_eq!(read(FORM, chunk_bytes).await.unwrap(), expected);
        }
    }

    #[tokio::test]
    async fn a_truncated_form_or_an_endless_head_is_refused() {
        for length in (0..FORM.len()).filter(|&length| FORM.is_char_boundary(length)) {
            assert!(read(&FORM[..length], 7).await.is_err(), "{length}");
        }
        let endless = format!("--b\r\nX: {}", "a".repeat(20_000));
        assert_eq!(read(&endless, 1000).await.unwrap_err().to_string(), "part header too long");
    }
}
