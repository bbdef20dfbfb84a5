//! The tags of buckets and objects, between headers or XML and their stored form.

use std::collections::BTreeMap;

use apus_gateway::Response;
use apus_store::{Metadata, TAG_PREFIX};
use http::HeaderName;

use crate::document::Element;
use crate::error::{Code, MALFORMED_XML, Result, code};
use crate::reply;

pub const HEADER: HeaderName = HeaderName::from_static("x-amz-tagging");
const INVALID: Code =
    code(400, "InvalidTag", "A tag has a key of its own, of 1 to 128 characters, and a value of up to 256.");
const OBJECT_TAGS_MAX: usize = 10;
const BUCKET_TAGS_MAX: usize = 50;

#[derive(Default)]
pub struct Tags(BTreeMap<String, String>);

impl Tags {
    pub fn from_header(value: &[u8]) -> Result<Self> {
        Self::new(form_urlencoded::parse(value).into_owned().map(Ok), OBJECT_TAGS_MAX)
    }

    pub fn of_object(document: &[u8]) -> Result<Self> {
        Self::from_set(
            Element::parse(document, "Tagging")?.child("TagSet").ok_or(MALFORMED_XML)?,
            OBJECT_TAGS_MAX,
        )
    }

    pub fn of_bucket(set: &Element) -> Result<Self> {
        Self::from_set(set, BUCKET_TAGS_MAX)
    }

    fn from_set(set: &Element, count_max: usize) -> Result<Self> {
        let pair = |tag: &Element| {
            let key = tag.text_of("Key").ok_or(MALFORMED_XML)?;
            Ok((key.to_owned(), tag.text_of("Value").unwrap_or_default().to_owned()))
        };
        Self::new(set.all("Tag").map(pair), count_max)
    }

    fn new(pairs: impl Iterator<Item = Result<(String, String)>>, count_max: usize) -> Result<Self> {
        let mut tags = BTreeMap::new();
        for pair in pairs {
            let (key, value) = pair?;
            let is_valid = (1..=128).contains(&key.chars().count()) && value.chars().count() <= 256;
            if !is_valid || tags.insert(key, value).is_some() {
                return Err(INVALID.into());
            }
            if tags.len() > count_max {
                return Err(INVALID.saying(format!("There can be {count_max} tags at most.")));
            }
        }
        Ok(Self(tags))
    }

    pub fn stored(system: &Metadata) -> Self {
        let tags = system.iter().filter_map(|(name, value)| {
            Some((name.strip_prefix(TAG_PREFIX)?.to_owned(), String::from_utf8_lossy(value).into_owned()))
        });
        Self(tags.collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn count(system: &Metadata) -> usize {
        system.iter().filter(|(name, _)| name.starts_with(TAG_PREFIX)).count()
    }

    /// Replaces whatever tags there are.
    pub fn store(&self, system: &mut Metadata) {
        for key in Self::stored(system).0.keys() {
            system.remove(&format!("{TAG_PREFIX}{key}"));
        }
        for (key, value) in &self.0 {
            system.set(format!("{TAG_PREFIX}{key}"), value.clone());
        }
    }

    pub fn show(&self) -> Response {
        reply::document("Tagging", |xml| {
            xml.element("TagSet", |xml| {
                for (key, value) in &self.0 {
                    xml.element("Tag", |xml| {
                        xml.text("Key", key);
                        xml.text("Value", value);
                    });
                }
            });
        })
    }
}
