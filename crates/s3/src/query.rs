use std::ops::Range;

use memchr::memchr2;
use percent_encoding::percent_decode_str;

use crate::error::{Result, invalid_argument};

/// A request's decoded parameters, in one buffer: a presigned URL has six or more.
#[derive(Clone)]
pub struct Query {
    text: String,
    pairs: Vec<(Range<usize>, Range<usize>)>,
}

impl Query {
    pub fn parse(encoded: &str) -> Self {
        let mut text = String::with_capacity(encoded.len());
        let mut pairs = Vec::with_capacity(if encoded.is_empty() { 0 } else { 8 });
        for pair in encoded.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            pairs.push((decode_onto(&mut text, name), decode_onto(&mut text, value)));
        }
        let pair = |(name, value): &(Range<usize>, Range<usize>)| (&text[name.clone()], &text[value.clone()]);
        pairs.sort_unstable_by(|one, other| pair(one).cmp(&pair(other)));
        Self { text, pairs }
    }

    /// In order of name and then value, as signatures have them.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs.iter().map(|(name, value)| (&self.text[name.clone()], &self.text[value.clone()]))
    }

    /// With a repeated name's values in the order in which they were sent, unless that changes nothing.
    pub fn with_repeats_as_sent(&self) -> Option<Self> {
        let place = |(name, _): &(Range<usize>, Range<usize>)| (&self.text[name.clone()], name.start);
        (!self.pairs.is_sorted_by_key(place)).then(|| {
            let mut pairs = self.pairs.clone();
            pairs.sort_by_key(place);
            Self { text: self.text.clone(), pairs }
        })
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        let mut candidates = self.pairs.iter().filter(|(name, _)| name.len() == wanted.len());
        candidates
            .find(|(name, _)| self.text[name.clone()] == *wanted)
            .map(|(_, value)| &self.text[value.clone()])
    }

    /// The value, or empty text without one.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn count(&self, name: &str) -> Result<Option<usize>> {
        let parse = |text: &str| {
            let count = text.parse::<i32>().ok().and_then(|count| usize::try_from(count).ok());
            count.ok_or_else(|| {
                invalid_argument(name, text, format!("{name} must be an integer between 0 and {}", i32::MAX))
            })
        };
        self.get(name).map(parse).transpose()
    }
}

/// Escapes of ASCII, which every presigned URL has, need no buffer of their own.
fn decode_onto(text: &mut String, mut encoded: &str) -> Range<usize> {
    let start = text.len();
    while let Some(index) = memchr2(b'%', b'+', encoded.as_bytes()) {
        let (plain, escape) = encoded.split_at(index);
        text.push_str(plain);
        let mut byte = [0];
        let digits = escape.strip_prefix('%').and_then(|rest| rest.get(..2));
        if digits.is_some_and(|digits| hex::decode_to_slice(digits, &mut byte).is_ok()) && byte.is_ascii() {
            text.push(byte[0].into());
            encoded = &escape[3..];
        } else {
            text.push_str(&percent_decode_str(&escape.replace('+', " ")).decode_utf8_lossy());
            encoded = "";
        }
    }
    text.push_str(encoded);
    start..text.len()
}

#[cfg(test)]
mod tests {
    use super::Query;

    #[test]
    fn a_query_decodes_as_a_form_does() {
        for encoded in
            ["", "b=1&&a", "a=%2F%2b+%41=", "%C3%A9%20=x%3A%E2%98%83%2B+", "a=%&b=%4&c=%zz%41&d=%FF&e=%é"]
        {
            let mut expected = Vec::from_iter(form_urlencoded::parse(encoded.as_bytes()).into_owned());
            expected.sort();
            let query = Query::parse(encoded);
            let pairs = query.iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
            assert_eq!(Vec::from_iter(pairs), expected);
        }
    }
}
