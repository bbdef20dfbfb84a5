//! Listing a bucket's versions and delete markers.

use std::time::SystemTime;

use percent_encoding::percent_decode_str;

use super::{At, Client, Node, Result};
use crate::{Content, Headers};

const EXACT_TIMES: &str = "x-amz-apus-exact-times";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub key: String,
    pub id: String,
    pub is_latest: bool,
    pub is_marker: bool,
    pub modified: SystemTime,
    /// Apus's own time, as [`super::keep_version`] takes it. Other stores give none.
    pub timestamp: Option<String>,
    /// Whether Apus says that it came by [`super::keep_version`].
    pub is_kept: bool,
    /// Without quotes.
    pub etag: String,
    pub size: u64,
}

/// Where a listing goes on. The default is its start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    pub key: String,
    pub version: String,
}

#[derive(Clone, Debug)]
pub struct Page {
    /// By key, and the newest first.
    pub versions: Vec<Version>,
    pub next: Option<Cursor>,
    /// Whether the store is an Apus that heeds [`super::keep_version`].
    pub keeps_versions: bool,
}

impl Client {
    /// At most `limit` of the versions whose keys start with `prefix`. Stores give up to a thousand.
    pub async fn versions(
        &self,
        (bucket, prefix): (&str, &str),
        from: &Cursor,
        limit: usize,
    ) -> Result<Page> {
        let (limit, mut headers) = (limit.to_string(), Headers::default());
        let mut query =
            vec![("prefix", prefix), ("key-marker", &from.key), ("version-id-marker", &from.version)];
        query.retain(|(_, value)| !value.is_empty());
        // XML can't carry every character of a key.
        query.extend([("versions", ""), ("encoding-type", "url"), ("max-keys", &limit)]);
        headers.set(EXACT_TIMES, true);
        let mut answer = self.send("GET", (At::bucket(bucket), &query), headers, Content::None).await?;
        let root = self.document(&mut answer).await?;
        let page = read_page(&root, answer.headers.text(EXACT_TIMES).is_some());
        // A store that ignores `?versions` answers with a listing of objects.
        page.filter(|page| page.next.as_ref() != Some(from) && root.first("Contents").is_none())
            .ok_or(self.malformed("a listing of versions"))
    }

    /// The current objects as null versions, for a store that can't list versions.
    pub async fn objects(&self, bucket: &str, from: &Cursor) -> Result<Page> {
        let query = [("encoding-type", "url"), ("marker", &from.key)];
        let page = read_page(&self.get_document(At::bucket(bucket), &query).await?, false);
        page.filter(|page| page.next.as_ref() != Some(from)).ok_or(self.malformed("a listing of objects"))
    }
}

fn read_page(root: &Node, keeps_versions: bool) -> Option<Page> {
    let key = |text: &str| match root.text_of("EncodingType") {
        Some("url") => Some(percent_decode_str(&text.replace('+', " ")).decode_utf8().ok()?.into_owned()),
        _ => Some(text.to_owned()),
    };
    let version = |node: &Node| {
        Some(Version {
            key: key(node.text_of("Key")?)?,
            id: node.text_of("VersionId").filter(|id| !id.is_empty()).unwrap_or("null").to_owned(),
            is_latest: node.text_of("IsLatest") == Some("true") || node.name == "Contents",
            is_kept: node.text_of("IsKept") == Some("true"),
            is_marker: node.name == "DeleteMarker",
            modified: humantime::parse_rfc3339_weak(node.text_of("LastModified")?).ok()?,
            timestamp: node.text_of("Timestamp").map(String::from),
            etag: node.text_of("ETag").unwrap_or_default().trim_matches('"').to_owned(),
            size: node.text_of("Size").map_or(Some(0), |size| size.parse().ok())?,
        })
    };
    let next = match root.text_of("IsTruncated")? {
        "true" => Some(Cursor {
            key: key(root
                .text_of("NextKeyMarker")
                .or_else(|| root.named("Contents").last()?.text_of("Key"))?)?,
            version: root.text_of("NextVersionIdMarker").unwrap_or_default().to_owned(),
        }),
        _ => None,
    };
    let entries =
        root.children.iter().filter(|node| matches!(&*node.name, "Version" | "DeleteMarker" | "Contents"));
    let mut versions: Vec<_> = entries.map(version).collect::<Option<_>>()?;
    // Some stores list a page's delete markers apart.
    versions.sort_by(|one, other| one.key.cmp(&other.key));
    Some(Page { versions, next, keeps_versions })
}
