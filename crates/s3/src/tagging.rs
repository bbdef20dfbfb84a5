//! `?tagging` and `x-amz-tagging`.

use std::collections::BTreeMap;

use apus_gateway::{Body, Response};
use apus_store::{Metadata, TAG_PREFIX};
use http::{HeaderName, StatusCode};

use crate::access::Right;
use crate::call::Call;
use crate::error::{Code, MALFORMED_XML, Result, code};
use crate::payload::Payload;
use crate::xml::Element;
use crate::{bucket, limits, object, reply};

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

    fn show(&self) -> Response {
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

pub async fn get_of_bucket(call: &Call<'_>) -> Result<Response> {
    let tags = Tags::stored(&call.admit(Right::INSPECT).await?.container.properties.system);
    if tags.0.is_empty() {
        Err(code(404, "NoSuchTagSet", "The bucket has no tags.").into())
    } else {
        Ok(tags.show())
    }
}

/// Without a body, this removes the tags.
pub async fn set_on_bucket(call: &Call<'_>, body: Option<Body>) -> Result<Response> {
    let container = call.admit(Right::CONFIGURE).await?.container;
    let mut tags = Tags::default();
    if let Some(body) = body {
        let document = Payload::new(call, body)?.into_xml("Tagging", limits::DOCUMENT_BYTES).await?;
        tags = Tags::of_bucket(document.child("TagSet").ok_or(MALFORMED_XML)?)?;
    }
    bucket::update(call, &container, |system, _| tags.store(system)).await?;
    Ok(reply::no_content())
}

pub async fn get_of_object(call: &Call<'_>) -> Result<Response> {
    let (bucket, object) = object::admit(call, Right::READ).await?;
    let mut response = Tags::stored(&object.attributes.system).show();
    reply::show_version(reply::VERSION_ID, &bucket.container, &object, response.headers_mut());
    Ok(response)
}

/// Without a body, this removes the tags.
pub async fn set_on_object(call: &Call<'_>, body: Option<Body>) -> Result<Response> {
    let bucket = call.admit(Right::TAG).await?;
    if call.version()?.is_some_and(|id| bucket.is_history(id, call.store().now())) {
        call.check_history(Right::TAG, &bucket, None)?;
    }
    let (tags, status) = match body {
        Some(body) => {
            let document = Payload::new(call, body)?.into_bytes(limits::DOCUMENT_BYTES).await?;
            (Tags::of_object(&document)?, StatusCode::OK)
        }
        None => (Tags::default(), StatusCode::NO_CONTENT),
    };
    let mut response = object::update(call, &bucket.container, |_| true, |system| tags.store(system)).await?;
    *response.status_mut() = status;
    Ok(response)
}
