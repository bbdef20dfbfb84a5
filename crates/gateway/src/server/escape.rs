//! Header names with bytes beyond ASCII, which Swift allows in metadata and hyper can't represent.
//!
//! Inside Apus each such byte is `^` and two hex digits. A head is escaped only after hyper has refused it,
//! and unescaped only if the response has such a name, so other requests never come here.
//!
//! S3's metadata takes the same way out. Its clients show the names in the case that they arrive in, so
//! these can't have the title case that Swift's clients need.

use http::HeaderMap;

const MARK: u8 = b'^';
const S3_METADATA: &str = "x-amz-meta-";

/// A header name in the form that it has inside Apus.
pub fn escaped_name(name: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(name.len());
    for &byte in name {
        if byte.is_ascii() {
            escaped.push(byte);
        } else {
            escaped.push(MARK);
            escaped.extend(hex::encode([byte]).bytes());
        }
    }
    escaped
}

/// A header name as the client sent it.
#[doc(hidden)]
pub fn unescaped_name(name: &str) -> Vec<u8> {
    unescape_name(name.as_bytes()).collect()
}

/// The length of a header name as the client sent it.
pub fn unescaped_name_length(name: &str) -> usize {
    unescape_name(name.as_bytes()).count()
}

/// Where the head at the start of `bytes` ends, if all of it is there.
pub(super) fn head_length(bytes: &[u8]) -> Option<usize> {
    let mut length = 0;
    let mut has_begun = false;
    for line in lines(bytes) {
        length += line.len();
        match line {
            b"\r\n" | b"\n" if has_begun => return Some(length),
            b"\r\n" | b"\n" => {}
            _ => has_begun = true,
        }
    }
    None
}

pub(super) fn escape_request(head: &[u8]) -> Vec<u8> {
    let mut lines = lines(head.trim_ascii_start());
    let mut escaped = lines.next().unwrap_or_default().to_vec();
    for (name, rest) in lines.map(split_name) {
        escaped.extend(escaped_name(name));
        escaped.extend(rest);
    }
    escaped
}

pub(super) fn has_escaped_name(headers: &HeaderMap) -> bool {
    let has_mark = |name: &str| name.bytes().fold(false, |found, byte| found | (byte == MARK));
    headers.keys().any(|name| has_mark(name.as_str()) || name.as_str().starts_with(S3_METADATA))
}

pub(super) fn unescape_response(head: &[u8]) -> Vec<u8> {
    lines(head)
        .map(split_name)
        .flat_map(|(name, rest)| {
            let start = name.get(..S3_METADATA.len());
            let is_lowered = start.is_some_and(|start| start.eq_ignore_ascii_case(S3_METADATA.as_bytes()));
            let name = unescape_name(name)
                .map(move |byte| if is_lowered { byte.to_ascii_lowercase() } else { byte });
            name.chain(rest.iter().copied())
        })
        .collect()
}

/// Only bytes beyond ASCII come back, so no name can turn into a line break or into another header's name.
fn unescape_name(mut name: &[u8]) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let (&first, rest) = name.split_first()?;
        let mut byte = [0];
        let is_escape = first == MARK
            && rest.get(..2).is_some_and(|digits| hex::decode_to_slice(digits, &mut byte).is_ok())
            && !byte.is_ascii();
        name = if is_escape { &rest[2..] } else { rest };
        Some(if is_escape { byte[0] } else { first })
    })
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

fn split_name(line: &[u8]) -> (&[u8], &[u8]) {
    line.split_at(line.iter().position(|&byte| byte == b':').unwrap_or(0))
}
