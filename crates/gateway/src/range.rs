//! The `Range` header, and `multipart/byteranges` answers.

use std::ops::Range;

use bytes::Bytes;
use http::HeaderValue;

// Swift's limits, which keep a short request from asking for the same bytes many times.
const MAX_RANGES: usize = 50;
const MAX_OVERLAPS: usize = 2;
const MAX_UNORDERED_RANGES: usize = 7;

/// The ranges that a client asked for, before the object's length is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ByteRanges(Vec<Wanted>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Wanted {
    Between { first: u64, last: u64 },
    Suffix { length: u64 },
}

/// Which bytes to send.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    Whole,
    One(Range<u64>),
    Many(Vec<Range<u64>>),
    Unsatisfiable,
}

impl ByteRanges {
    /// `None` for a malformed header, which HTTP says to ignore.
    pub fn parse(header: &[u8]) -> Option<Self> {
        let (unit, list) = str::from_utf8(header).ok()?.split_once('=')?;
        if !unit.trim().eq_ignore_ascii_case("bytes") {
            return None;
        }
        list.split(',').map(Wanted::parse).collect::<Option<_>>().map(Self)
    }

    pub fn select(&self, length: u64) -> Selection {
        let mut ranges: Vec<_> = self.0.iter().filter_map(|wanted| wanted.within(length)).collect();
        match ranges.len() {
            0 => Selection::Unsatisfiable,
            _ if length == 0 => Selection::Whole,
            1 => Selection::One(ranges.remove(0)),
            _ if is_excessive(&ranges) => Selection::Unsatisfiable,
            _ => Selection::Many(ranges),
        }
    }
}

impl Wanted {
    fn parse(text: &str) -> Option<Self> {
        // A position too large to count is still past the end of any object.
        let number = |digits: &str| {
            let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
            is_number.then(|| digits.parse().unwrap_or(u64::MAX))
        };
        let (first, last) = text.split_once('-')?;
        match (first.trim(), last.trim()) {
            ("", length) => Some(Self::Suffix { length: number(length)? }),
            (first, "") => Some(Self::Between { first: number(first)?, last: u64::MAX }),
            (first, last) => {
                let (first, last) = (number(first)?, number(last)?);
                (first <= last).then_some(Self::Between { first, last })
            }
        }
    }

    fn within(self, total: u64) -> Option<Range<u64>> {
        match self {
            Self::Between { first, last } => (first < total).then(|| first..last.min(total - 1) + 1),
            Self::Suffix { length } => (length > 0).then(|| total.saturating_sub(length)..total),
        }
    }
}

fn is_excessive(ranges: &[Range<u64>]) -> bool {
    let overlaps = |(index, range): (usize, &Range<u64>)| {
        ranges[..index].iter().filter(|other| range.start < other.end && other.start < range.end).count()
    };
    ranges.len() > MAX_RANGES
        || ranges.iter().enumerate().map(overlaps).sum::<usize>() > MAX_OVERLAPS
        || ranges.len() > MAX_UNORDERED_RANGES && !ranges.is_sorted_by_key(|range| range.start)
}

/// The `Content-Range` of a non-empty range, or with `None` that of a 416 answer.
pub fn content_range(range: Option<&Range<u64>>, total: u64) -> HeaderValue {
    let text = match range {
        Some(range) => format!("bytes {}-{}/{total}", range.start, range.end - 1),
        None => format!("bytes */{total}"),
    };
    HeaderValue::try_from(text).expect("the text is printable ASCII")
}

/// The framing of a `multipart/byteranges` body: each part's head and then its bytes, and last the tail.
pub struct Multipart {
    pub content_type: HeaderValue,
    pub parts: Vec<(Bytes, Range<u64>)>,
    pub tail: Bytes,
}

impl Multipart {
    pub fn new(ranges: Vec<Range<u64>>, part_type: &[u8], total: u64) -> Self {
        let boundary = format!("{:032x}", fastrand::u128(..));
        let part = |(index, range): (usize, Range<u64>)| {
            let opening = format!("{}--{boundary}\r\nContent-Type: ", if index == 0 { "" } else { "\r\n" });
            let position = content_range(Some(&range), total);
            let head =
                [opening.as_bytes(), part_type, b"\r\nContent-Range: ", position.as_bytes(), b"\r\n\r\n"];
            (head.concat().into(), range)
        };
        Self {
            content_type: HeaderValue::try_from(format!("multipart/byteranges;boundary={boundary}"))
                .expect("the text is printable ASCII"),
            parts: ranges.into_iter().enumerate().map(part).collect(),
            tail: format!("\r\n--{boundary}--").into(),
        }
    }

    pub fn length(&self) -> u64 {
        let parts = self.parts.iter().map(|(head, range)| head.len() as u64 + (range.end - range.start));
        parts.sum::<u64>() + self.tail.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::{ByteRanges, Selection};

    fn select(header: &str, length: u64) -> Selection {
        ByteRanges::parse(header.as_bytes()).map_or(Selection::Whole, |ranges| ranges.select(length))
    }

    #[test]
    fn ranges_are_clipped_to_the_object() {
        for (header, length, expected) in [
            ("bytes=0-0", 10, Selection::One(0..1)),
            ("BYTES = 2 - 99999999999999999999999", 10, Selection::One(2..10)),
            ("bytes=7-", 10, Selection::One(7..10)),
            ("bytes=-3", 10, Selection::One(7..10)),
            ("bytes=-30", 10, Selection::One(0..10)),
            ("bytes=10-,1-2", 10, Selection::One(1..3)),
            ("bytes=5-6,-1,0-1", 10, Selection::Many(vec![5..7, 9..10, 0..2])),
            ("bytes=10-", 10, Selection::Unsatisfiable),
            ("bytes=-0", 10, Selection::Unsatisfiable),
            ("bytes=0-", 0, Selection::Unsatisfiable),
            ("bytes=-1", 0, Selection::Whole),
        ] {
            assert_eq!(select(header, length), expected, "{header}");
        }
    }

    #[test]
    fn a_malformed_range_is_ignored() {
        for header in
            ["", "bytes=", "bytes=-", "bytes=3-2", "bytes=--1", "bytes=1", "bytes=0-1,", "lines=0-1"]
        {
            assert_eq!(select(header, 10), Selection::Whole, "{header}");
        }
    }

    #[test]
    fn too_many_overlapping_or_shuffled_ranges_are_refused() {
        let is_served = |starts: &[u64], width: u64| {
            let list: Vec<_> = starts.iter().map(|start| format!("{start}-{}", start + width - 1)).collect();
            select(&format!("bytes={}", list.join(",")), 1000) != Selection::Unsatisfiable
        };
        assert!(is_served(&Vec::from_iter(0..50), 1));
        assert!(!is_served(&Vec::from_iter(0..51), 1));
        assert!(is_served(&[0, 1, 2], 2));
        assert!(!is_served(&[0, 1, 2, 3], 2));
        assert!(!is_served(&[0, 0, 0], 1000));
        assert!(is_served(&[6, 5, 4, 3, 2, 1, 0], 1));
        assert!(!is_served(&[7, 6, 5, 4, 3, 2, 1, 0], 1));
    }
}
