//! Reading and writing header values.

use std::fmt::Display;
use std::io::Write;
use std::time::{Duration, UNIX_EPOCH};

use apus_store::{Etag, Timestamp};
use http::header::AsHeaderName;
use http::{HeaderMap, HeaderName, HeaderValue};
use httpdate::HttpDate;
use jiff::fmt::rfc2822::DateTimeParser;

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

/// A date in one of HTTP's forms, or in the looser one of mail, which many clients write, in Unix seconds.
pub fn parse_date(text: &str) -> Option<u64> {
    const MAIL: DateTimeParser = DateTimeParser::new().relaxed_weekday(true);
    match httpdate::parse_http_date(text) {
        Ok(time) => Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs()),
        Err(_) => MAIL.parse_timestamp(text).ok()?.as_second().try_into().ok(),
    }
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

#[cfg(test)]
mod tests {
    use super::parse_date;

    #[test]
    fn a_date_reads_the_same_however_clients_write_it() {
        for text in [
            "Tue, 09 Aug 2022 01:01:01 GMT",
            "Tuesday, 09-Aug-22 01:01:01 GMT",
            "Tue Aug  9 01:01:01 2022",
            "Tue, 9 Aug 2022 01:01:01 GMT",
            "Tue, 09 Aug 2022 01:01:01 UTC",
            "Tue, 09 Aug 2022 01:01:01 -0000",
            "Tue, 09 Aug 2022 02:01:01 +0100",
            "Mon, 08 Aug 2022 18:01:01 PDT",
            "Fri, 09 Aug 2022 01:01:01 GMT",
            "9 aug 2022 01:01:01 +0000",
        ] {
            assert_eq!(parse_date(text), Some(1_660_006_861), "{text}");
        }
        for text in ["", "yesterday", "Tue, 32 Aug 2022 01:01:01 GMT", "Tue, 07 Jul 1950 21:53:04 GMT"] {
            assert_eq!(parse_date(text), None, "{text}");
        }
    }
}
