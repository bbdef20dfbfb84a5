use std::ops::Range;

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
        for (name, value) in form_urlencoded::parse(encoded.as_bytes()) {
            let (start, middle) = (text.len(), text.len() + name.len());
            text.push_str(&name);
            text.push_str(&value);
            pairs.push((start..middle, middle..text.len()));
        }
        let pair = |(name, value): &(Range<usize>, Range<usize>)| (&text[name.clone()], &text[value.clone()]);
        pairs.sort_unstable_by(|one, other| pair(one).cmp(&pair(other)));
        Self { text, pairs }
    }

    /// In order of name and then value, as signatures have them.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs.iter().map(|(name, value)| (&self.text[name.clone()], &self.text[value.clone()]))
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value)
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
