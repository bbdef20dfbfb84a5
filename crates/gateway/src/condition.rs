//! Conditional reads: `If-Match`, `If-None-Match`, `If-Modified-Since`, `If-Unmodified-Since`, `If-Range`.

use http::header::{IF_MATCH, IF_MODIFIED_SINCE, IF_NONE_MATCH, IF_RANGE, IF_UNMODIFIED_SINCE};
use http::{HeaderMap, HeaderValue};

/// The conditions of one request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditions<'a> {
    pub if_match: Option<&'a HeaderValue>,
    pub if_none_match: Option<&'a HeaderValue>,
    pub if_modified_since: Option<&'a HeaderValue>,
    pub if_unmodified_since: Option<&'a HeaderValue>,
    pub if_range: Option<&'a HeaderValue>,
}

/// What conditions are compared with.
#[derive(Clone, Copy, Debug)]
pub struct Validators<'a> {
    /// With or without quotes.
    pub etag: &'a [u8],
    /// `Last-Modified`, in Unix seconds.
    pub modified_seconds: u64,
}

/// How conditions combine when a request has several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precedence {
    /// Each counts: `If-None-Match`, `If-Match`, `If-Modified-Since`, then `If-Unmodified-Since`.
    Swift,
    /// RFC 9110 and S3: failures come first, and a date is ignored beside the matching ETag condition.
    Standard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Proceed,
    NotModified,
    Failed,
}

impl<'a> Conditions<'a> {
    pub fn of(headers: &'a HeaderMap) -> Self {
        let mut conditions = Self::default();
        // A request has few headers, so one pass is cheaper than five look-ups.
        for (name, value) in headers.iter().filter(|(_, value)| !value.is_empty()) {
            match *name {
                IF_MATCH => conditions.if_match = Some(value),
                IF_NONE_MATCH => conditions.if_none_match = Some(value),
                IF_MODIFIED_SINCE => conditions.if_modified_since = Some(value),
                IF_UNMODIFIED_SINCE => conditions.if_unmodified_since = Some(value),
                IF_RANGE => conditions.if_range = Some(value),
                _ => {}
            }
        }
        conditions
    }

    pub fn judge(&self, object: Validators<'_>, precedence: Precedence) -> Verdict {
        let is_newer = |date| Some(object.modified_seconds > seconds(date?)?);
        let tag_differs = self.if_match.map(|tags| !lists(tags, object.etag));
        let tag_is_known = self.if_none_match.map(|tags| {
            lists(tags, object.etag)
                || (precedence == Precedence::Standard && lists_weakly(tags, object.etag))
        });
        let changed_since = is_newer(self.if_unmodified_since);
        let unchanged_since = is_newer(self.if_modified_since).map(|newer| !newer);
        let rows: &[_] = match precedence {
            Precedence::Swift => &[
                (tag_is_known, Verdict::NotModified),
                (tag_differs, Verdict::Failed),
                (unchanged_since, Verdict::NotModified),
                (changed_since, Verdict::Failed),
            ],
            Precedence::Standard => &[
                (tag_differs.or(changed_since), Verdict::Failed),
                (tag_is_known.or(unchanged_since), Verdict::NotModified),
            ],
        };
        rows.iter().find(|(holds, _)| *holds == Some(true)).map_or(Verdict::Proceed, |(_, verdict)| *verdict)
    }

    /// Whether `Range` applies. If the client's part is of another version, it needs the whole object.
    pub fn allow_range(&self, object: Validators<'_>) -> bool {
        self.if_range.is_none_or(|value| match seconds(value) {
            Some(date) => date == object.modified_seconds,
            None => unquote_etag(value.as_bytes()) == unquote_etag(object.etag),
        })
    }

    /// Whether `If-Match: *` demands that the object exists.
    pub fn need_existence(&self) -> bool {
        self.if_match.is_some_and(|tags| lists(tags, b"*"))
    }
}

pub fn unquote_etag(etag: &[u8]) -> &[u8] {
    etag.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(etag)
}

fn lists(tags: &HeaderValue, etag: &[u8]) -> bool {
    let mut tags = tags.as_bytes().split(|&byte| byte == b',').map(|tag| unquote_etag(tag.trim_ascii()));
    tags.any(|tag| tag == b"*" || tag == unquote_etag(etag))
}

/// A proxy that compresses an object makes its tag weak, and browsers send that back.
fn lists_weakly(tags: &HeaderValue, etag: &[u8]) -> bool {
    let tags = tags.as_bytes().split(|&byte| byte == b',');
    tags.filter_map(|tag| tag.trim_ascii().strip_prefix(b"W/"))
        .any(|tag| unquote_etag(tag) == unquote_etag(etag))
}

/// `None` for a malformed date, which HTTP says to ignore.
fn seconds(date: &HeaderValue) -> Option<u64> {
    crate::header::parse_date(date.to_str().ok()?)
}

#[cfg(test)]
mod tests {
    use http::HeaderMap;

    use super::Verdict::{Failed, NotModified, Proceed};
    use super::{Conditions, Precedence, Validators};

    const OBJECT: Validators<'_> = Validators { etag: b"abc", modified_seconds: 784_111_777 };
    const THEN: &str = "Sun, 06 Nov 1994 08:49:37 GMT";
    const BEFORE: &str = "Sun Nov  6 08:49:36 1994";

    fn headers(pairs: &[(&str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn conditions_combine_as_each_api_says() {
        for (pairs, swift, standard) in [
            (&[][..], Proceed, Proceed),
            (&[("if-match", "x, \"abc\"")], Proceed, Proceed),
            (&[("if-match", "*")], Proceed, Proceed),
            (&[("if-match", "x")], Failed, Failed),
            (&[("if-none-match", "abc")], NotModified, NotModified),
            (&[("if-none-match", "*")], NotModified, NotModified),
            (&[("if-none-match", "x")], Proceed, Proceed),
            (&[("if-none-match", "x, W/\"abc\"")], Proceed, NotModified),
            (&[("if-match", "W/\"abc\"")], Failed, Failed),
            (&[("if-modified-since", THEN)], NotModified, NotModified),
            (&[("if-modified-since", BEFORE)], Proceed, Proceed),
            (&[("if-unmodified-since", THEN)], Proceed, Proceed),
            (&[("if-unmodified-since", BEFORE)], Failed, Failed),
            (&[("if-unmodified-since", "yesterday")], Proceed, Proceed),
            (&[("if-match", "x"), ("if-none-match", "abc")], NotModified, Failed),
            (&[("if-match", "abc"), ("if-unmodified-since", BEFORE)], Failed, Proceed),
            (&[("if-none-match", "x"), ("if-modified-since", THEN)], NotModified, Proceed),
        ] {
            let headers = headers(pairs);
            let judge = |precedence| Conditions::of(&headers).judge(OBJECT, precedence);
            assert_eq!(
                (judge(Precedence::Swift), judge(Precedence::Standard)),
                (swift, standard),
                "{pairs:?}"
            );
        }
    }

    #[test]
    fn a_range_applies_only_to_the_version_that_the_client_has() {
        for (value, applies) in
            [("\"abc\"", true), (THEN, true), ("W/\"abc\"", false), ("x", false), (BEFORE, false)]
        {
            assert_eq!(
                Conditions::of(&headers(&[("if-range", value)])).allow_range(OBJECT),
                applies,
                "{value}"
            );
        }
    }
}
