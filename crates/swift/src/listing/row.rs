//! What a listing says of each container or object.

use std::borrow::Cow;
use std::fmt::Display;
use std::time::UNIX_EPOCH;

use apus_gateway::resolve::link_target;
use apus_service::Service;
use apus_store::{Container, Kind, Object, Timestamp, Usage};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::path;

/// Its fields are its JSON.
pub trait Row: Serialize {
    /// The XML elements of the listing, and of one row.
    const ROOT: &str;
    const ELEMENT: &str;
    /// Swift lays the two kinds of listing out differently, and some clients read them by line.
    const IS_ACCOUNT: bool;
    fn xml_fields(&self) -> [(&'static str, &dyn Display); 5];
}

#[derive(Serialize)]
pub struct ContainerRow<'a> {
    pub name: &'a str,
    pub count: u64,
    pub bytes: u64,
    pub last_modified: String,
    pub storage_policy: &'a str,
}

impl<'a> ContainerRow<'a> {
    pub fn new(service: &'a Service, name: &'a str, container: &Container, usage: Usage) -> Self {
        Self {
            name,
            count: usage.objects,
            bytes: usage.bytes,
            last_modified: iso_time(container.modified),
            storage_policy: service.policy(container.policy).map_or("", |policy| &policy.name),
        }
    }
}

impl Row for ContainerRow<'_> {
    const ROOT: &'static str = "account";
    const ELEMENT: &'static str = "container";
    const IS_ACCOUNT: bool = true;

    fn xml_fields(&self) -> [(&'static str, &dyn Display); 5] {
        [
            ("name", &self.name),
            ("count", &self.count),
            ("bytes", &self.bytes),
            ("last_modified", &self.last_modified),
            ("storage_policy", &self.storage_policy),
        ]
    }
}

#[derive(Serialize)]
pub struct ObjectRow<'a> {
    pub bytes: u64,
    pub hash: String,
    pub name: &'a str,
    pub content_type: Cow<'a, str>,
    pub last_modified: String,
    /// What features add, in JSON only.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl<'a> ObjectRow<'a> {
    pub fn new(container: &Container, name: &'a str, object: &'a Object) -> Self {
        let mut extra = Map::new();
        let mut large_etag = is_static(object).then(|| object.whole().etag);
        if let Kind::Symlink(link) = &object.kind {
            extra.insert("symlink_path".into(), path::url_of(&link_target(&container.account, link)).into());
            if let Some(pinned) = &link.pinned {
                extra.insert("symlink_etag".into(), pinned.etag.to_string().into());
                extra.insert("symlink_bytes".into(), pinned.size.into());
            }
            large_etag = link.manifest_etag;
        }
        extra.extend(large_etag.map(|etag| ("slo_etag".into(), format!("\"{etag}\"").into())));
        Self {
            bytes: object.listed_size(),
            hash: object.etag.to_string(),
            name,
            content_type: listed_type(&object.attributes.content_type),
            last_modified: iso_time(object.modified),
            extra,
        }
    }

    /// The row of a current object. Swift shows one that is a version as a link to that.
    pub fn current(container: &Container, name: &'a str, object: &'a Object) -> Self {
        let mut row = Self::new(container, name, object);
        if object.versioned {
            let url = path::url(&container.account, &container.name, name);
            row.extra.insert("symlink_path".into(), format!("{url}?version-id={}", object.created).into());
            row.extra.insert("version_symlink".into(), true.into());
        }
        row
    }
}

impl Row for ObjectRow<'_> {
    const ROOT: &'static str = "container";
    const ELEMENT: &'static str = "object";
    const IS_ACCOUNT: bool = false;

    fn xml_fields(&self) -> [(&'static str, &dyn Display); 5] {
        [
            ("name", &self.name),
            ("hash", &self.hash),
            ("bytes", &self.bytes),
            ("content_type", &self.content_type),
            ("last_modified", &self.last_modified),
        ]
    }
}

/// Whether it shows as a static large object, as S3's multipart objects do.
pub fn is_static(object: &Object) -> bool {
    matches!(object.kind, Kind::Manifest(_) | Kind::Multipart(_))
}

/// Swift lists a type without the spaces around its parameters.
fn listed_type(stored: &str) -> Cow<'_, str> {
    if !stored.contains(';') {
        return stored.into();
    }
    // Every second piece lies within quotes.
    let tighten = |(index, piece): (usize, &str)| match index % 2 {
        0 => Vec::from_iter(piece.split(';').map(str::trim)).join(";"),
        _ => piece.to_owned(),
    };
    Vec::from_iter(stored.split('"').enumerate().map(tighten)).join("\"").into()
}

/// UTC with microseconds and no zone, such as `2030-01-02T03:04:05.678900`.
pub fn iso_time(time: Timestamp) -> String {
    let mut text = humantime::format_rfc3339_micros(UNIX_EPOCH + time.since_epoch()).to_string();
    text.pop();
    text
}
