//! Times as S3 writes them. They are rounded down, since clients take an object from the future for one that
//! is still being written, or for newer than an edit of their own.

use std::fmt::Display;
use std::time::{Duration, UNIX_EPOCH};

use apus_gateway::header;
use apus_store::Timestamp;
use http::HeaderValue;

/// For XML. It is in whole seconds, so that it equals `Last-Modified`.
pub fn iso(time: Timestamp) -> impl Display {
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_secs(time.seconds()))
}

/// For `Last-Modified`.
pub fn http(time: Timestamp) -> HeaderValue {
    header::date(time.seconds())
}

/// Reads `2006-01-02T15:04:05Z`, with or without a fraction, as Unix seconds.
pub fn parse_iso(text: &str) -> Option<u64> {
    Some(humantime::parse_rfc3339_weak(text).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs())
}

/// Reads `20060102T150405Z`.
pub fn parse_compact(text: &str) -> Option<u64> {
    let compact: &[u8; 16] = text.as_bytes().try_into().ok()?;
    let mut iso = *b"____-__-_____:__:___";
    iso.iter_mut().filter(|byte| **byte == b'_').zip(compact).for_each(|(place, byte)| *place = *byte);
    parse_iso(str::from_utf8(&iso).ok()?)
}

pub fn compact(seconds: u64) -> String {
    let time = UNIX_EPOCH + Timestamp::from_seconds(seconds).since_epoch();
    humantime::format_rfc3339_seconds(time).to_string().replace(['-', ':'], "")
}
