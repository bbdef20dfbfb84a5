//! Reading and writing header values.

use std::fmt::Display;
use std::io::Write;
use std::time::{Duration, UNIX_EPOCH};

use apus_store::{Etag, Timestamp};
use http::header::AsHeaderName;
use http::{HeaderMap, HeaderName, HeaderValue};
use httpdate::HttpDate;

pub const TIMESTAMP: HeaderName = HeaderName::from_static("x-timestamp");

/// The last second of Swift's ten-digit timestamps.
pub const LAST_SECOND: u64 = 9_999_999_999;

pub trait Headers {
    /// The value, if there is one and it is UTF-8.
    fn text(&self, name: impl AsHeaderName) -> Option<&str>;

    fn is_true(&self, name: impl AsHeaderName) -> bool {
        self.text(name).is_some_and(is_true)
    }
}

impl Headers for HeaderMap {
    fn text(&self, name: impl AsHeaderName) -> Option<&str> {
        str::from_utf8(self.get(name)?.as_bytes()).ok()
    }
}

pub fn is_true(text: &str) -> bool {
    ["true", "1", "yes", "on", "t", "y"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Any bytes as a value. Control characters, which no header may hold, become spaces.
pub fn value(bytes: impl AsRef<[u8]>) -> HeaderValue {
    let bytes = bytes.as_ref();
    HeaderValue::from_bytes(bytes).unwrap_or_else(|_| {
        let printable = bytes.iter().map(|&byte| if byte.is_ascii_control() { b' ' } else { byte });
        HeaderValue::try_from(Vec::from_iter(printable)).expect("no control character is left")
    })
}

pub fn date(seconds: u64) -> HeaderValue {
    short(HttpDate::from(UNIX_EPOCH + Duration::from_secs(seconds.min(LAST_SECOND))))
}

/// A date in one of HTTP's forms, or with the zone that mail libraries write for UTC, in Unix seconds.
pub fn parse_date(text: &str) -> Option<u64> {
    let in_utc = [" +0000", " -0000", " UTC"].iter().find_map(|zone| text.strip_suffix(zone));
    let time = match in_utc {
        Some(start) => httpdate::parse_http_date(&format!("{start} GMT")),
        None => httpdate::parse_http_date(text),
    };
    Some(time.ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs())
}

pub fn last_modified(time: Timestamp) -> HeaderValue {
    date(time.seconds_rounded_up())
}

pub fn timestamp(time: Timestamp) -> HeaderValue {
    short(time)
}

pub fn etag(etag: Etag, is_quoted: bool) -> HeaderValue {
    let mut text = [b'"'; 34];
    hex::encode_to_slice(etag.0, &mut text[1..33]).expect("16 bytes are 32 digits");
    value(if is_quoted { &text[..] } else { &text[1..33] })
}

/// Adds an item to a comma-separated header.
pub fn add_to_list(headers: &mut HeaderMap, name: HeaderName, item: &str) {
    let list = headers.text(&name).map_or_else(|| item.to_owned(), |list| format!("{list}, {item}"));
    headers.insert(name, value(list));
}

/// Formats on the stack, since every GET has two such values.
fn short(text: impl Display) -> HeaderValue {
    let mut buffer = std::io::Cursor::new([0; 32]);
    write!(buffer, "{text}").expect("dates and timestamps have at most 29 characters");
    value(&buffer.get_ref()[..buffer.position() as usize])
}
