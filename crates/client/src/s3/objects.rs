//! Objects and their versions, tags and locks.

use std::collections::BTreeMap;
use std::fmt::Display;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{At, Client, Node, Result, encode_pairs};
use crate::{Answer, Content, Headers};

pub type Tags = BTreeMap<String, String>;

/// What a write made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Written {
    /// Without quotes. A delete marker's is empty.
    pub etag: String,
    pub version: Option<String>,
}

/// Has Apus give a PUT, an upload or a delete marker this time, as in `1700000000.12345`, and the id that S3 shows
/// if that is another. Repeating such a write changes nothing. Other stores ignore this, and make a new version.
pub fn keep_version(headers: &mut Headers, timestamp: impl Display, id: Option<&str>) {
    headers.set("x-amz-apus-timestamp", timestamp);
    id.iter().for_each(|id| headers.set("x-amz-apus-version-id", id));
}

/// Has the server refuse a streamed body unless it has this MD5.
pub fn announce_md5(headers: &mut Headers, md5: [u8; 16]) {
    headers.set("content-md5", STANDARD.encode(md5));
}

/// The value of `x-amz-tagging`.
pub fn tagging_header(tags: &Tags) -> String {
    encode_pairs(tags.iter().map(|(key, value)| (key.as_str(), value.as_str())))
}

impl Written {
    pub(super) fn of(headers: &Headers) -> Self {
        let etag = headers.text("etag").unwrap_or_default().trim_matches('"').to_owned();
        Self { etag, version: headers.text("x-amz-version-id").map(String::from) }
    }
}

impl Client {
    /// `headers` may ask for a range or set a condition.
    pub async fn get(&self, at: At<'_>, headers: Headers) -> Result<Answer> {
        self.send("GET", (at, &[]), headers, Content::None).await
    }

    /// `None` if nothing is there, or a delete marker.
    pub async fn head(&self, at: At<'_>) -> Result<Option<Headers>> {
        match self.exchange("HEAD", (at, &[]), Headers::default(), Content::None).await {
            Err(error) if matches!(error.status(), Some(404 | 405)) => Ok(None),
            headers => headers.map(Some),
        }
    }

    pub async fn put(&self, at: At<'_>, headers: Headers, content: Content<'_>) -> Result<Written> {
        Ok(Written::of(&self.exchange("PUT", (at, &[]), headers, content).await?))
    }

    /// Removes a version, or without one deletes the key as its bucket's versioning has that done.
    pub async fn delete(&self, at: At<'_>, headers: Headers) -> Result<Written> {
        Ok(Written::of(&self.exchange("DELETE", (at, &[]), headers, Content::None).await?))
    }

    pub async fn tags(&self, at: At<'_>) -> Result<Tags> {
        let root = self.get_document(at, &[("tagging", "")]).await?;
        let text = |tag: &Node, name| tag.text_of(name).unwrap_or_default().to_owned();
        let tags = root.named("TagSet").flat_map(|set| set.named("Tag"));
        Ok(tags.map(|tag| (text(tag, "Key"), text(tag, "Value"))).collect())
    }

    pub async fn put_tags(&self, at: At<'_>, tags: &Tags) -> Result<()> {
        if tags.is_empty() {
            return self.delete_setting(at, "tagging").await;
        }
        let tag = |(key, value)| Node::holding("Tag", [Node::leaf("Key", key), Node::leaf("Value", value)]);
        let root = Node::holding("Tagging", [Node::holding("TagSet", tags.iter().map(tag))]);
        self.put_setting(at, "tagging", root.to_xml().as_bytes()).await
    }

    /// Sets a mode and a date in ISO 8601, or with `None` removes the retention. [`Client::head`] reads them.
    pub async fn put_retention(
        &self,
        at: At<'_>,
        retention: Option<(&str, &str)>,
        bypasses_governance: bool,
    ) -> Result<()> {
        let fields =
            retention.map(|(mode, until)| [Node::leaf("Mode", mode), Node::leaf("RetainUntilDate", until)]);
        let (body, mut headers) =
            (Node::holding("Retention", fields.into_iter().flatten()).to_xml(), Headers::default());
        if bypasses_governance {
            headers.set("x-amz-bypass-governance-retention", true);
        }
        self.exchange("PUT", (at, &[("retention", "")]), headers, Content::Bytes(body.as_bytes()))
            .await
            .map(drop)
    }

    pub async fn put_legal_hold(&self, at: At<'_>, is_on: bool) -> Result<()> {
        let root = Node::holding("LegalHold", [Node::leaf("Status", if is_on { "ON" } else { "OFF" })]);
        self.put_setting(at, "legal-hold", root.to_xml().as_bytes()).await
    }
}
