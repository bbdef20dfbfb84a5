//! Copying an object, or a range of one into a part.

use apus_gateway::header::Headers;
use apus_gateway::{Conditions, Precedence, Response, Verdict};
use apus_store::{Attributes, Metadata, Timestamp, VersionId};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::attributes::{checksum_of, etag, new_attributes};
use super::open::Opened;
use super::put::{Destination, Precondition};
use crate::address::{bucket_name, decode, key_name};
use crate::call::{Call, version_id};
use crate::checksum::{Algorithm, Checksum};
use crate::error::{INVALID_RANGE, INVALID_REQUEST, PRECONDITION_FAILED, Result, invalid_argument};
use crate::payload::Payload;
use crate::query::Query;
use crate::tagging::Tags;
use crate::{reply, time};

pub const COPY_SOURCE: HeaderName = HeaderName::from_static("x-amz-copy-source");
const SOURCE_RANGE: &str = "x-amz-copy-source-range";

/// The object that `x-amz-copy-source` names, which the caller may read.
pub struct Source {
    opened: Opened,
    /// Whether it is the current object of the call's own key.
    is_destination: bool,
}

pub async fn copy(call: &Call<'_>) -> Result<Response> {
    if let Some(range) = call.headers.text(SOURCE_RANGE) {
        return Err(invalid_argument(SOURCE_RANGE, range, "Only a part can be copied from a range."));
    }
    let replaces_metadata = replaces(&call.headers, "x-amz-metadata-directive")?;
    let replaces_tags = replaces(&call.headers, "x-amz-tagging-directive")?;
    let (precondition, algorithm) = (Precondition::of(&call.headers)?, Algorithm::requested(&call.headers)?);
    let destination = Destination::admit(call).await?;
    let source = Source::open(call).await?;
    if source.is_destination && !replaces_metadata && algorithm.is_none() {
        let message = "This copy request is illegal because it is trying to copy an object to itself without \
                       changing the object's metadata.";
        return Err(INVALID_REQUEST.saying(message));
    }

    let (requested, original) = (new_attributes(&call.headers, call.store().now())?, source.opened.shown());
    let tags = Tags::stored(if replaces_tags { &requested.system } else { &original.attributes.system });
    let expires = requested.expires;
    let base = if replaces_metadata { requested } else { original.attributes.clone() };
    let mut attributes =
        Attributes { system: Metadata::default(), expires: expires.or(base.expires), ..base };
    tags.store(&mut attributes.system);
    destination.assign(call, &call.headers, &mut attributes).await?;

    let algorithm = algorithm.or(checksum_of(original).map(|checksum| checksum.algorithm));
    let payload = source.read(call).await?.computing(algorithm);
    let (container, object) = destination.write(call, call.key()?, attributes, payload, precondition).await?;
    let mut response = copy_result("CopyObjectResult", object.created, &etag(&object), checksum_of(&object));
    reply::show_version(reply::VERSION_ID, &container, &object, response.headers_mut());
    source.show_version(response.headers_mut());
    Ok(response)
}

pub fn copy_result(root: &str, time: Timestamp, etag: &HeaderValue, checksum: Option<Checksum>) -> Response {
    reply::document(root, |xml| {
        xml.text("LastModified", time::iso(time));
        xml.optional("ETag", etag.to_str().ok());
        if let Some(checksum) = checksum {
            checksum.write(xml);
        }
    })
}

fn replaces(headers: &HeaderMap, directive: &str) -> Result<bool> {
    match headers.text(directive) {
        None | Some("COPY") => Ok(false),
        Some("REPLACE") => Ok(true),
        Some(other) => Err(invalid_argument(directive, other, "A directive is COPY or REPLACE.")),
    }
}

impl Source {
    pub async fn open(call: &Call<'_>) -> Result<Self> {
        let text = call.headers.text(COPY_SOURCE).unwrap_or_default();
        let invalid = || {
            let message = "Write the copy source as BUCKET/KEY, with ?versionId=ID after it if need be.";
            invalid_argument(COPY_SOURCE.as_str(), text, message)
        };
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        let version: Option<VersionId> = match Vec::from_iter(Query::parse(query).iter())[..] {
            [] => None,
            [("versionId", id)] => Some(version_id(id)?),
            _ => return Err(invalid()),
        };
        let path = decode(path)?;
        let names = path.strip_prefix('/').unwrap_or(&path).split_once('/');
        let (bucket, key) =
            names.filter(|(bucket, key)| !bucket.is_empty() && !key.is_empty()).ok_or_else(invalid)?;
        let (bucket, key) = (bucket_name(bucket)?, key_name(key)?);
        let opened = Opened::new(call, (&bucket, &key), version).await?;

        let condition = |name: &str| call.headers.get(format!("{COPY_SOURCE}-if-{name}"));
        let conditions = Conditions {
            if_match: condition("match"),
            if_none_match: condition("none-match"),
            if_modified_since: condition("modified-since"),
            if_unmodified_since: condition("unmodified-since"),
            if_range: None,
        };
        if conditions.judge(opened.validators(), Precedence::Standard) != Verdict::Proceed {
            return Err(PRECONDITION_FAILED.into());
        }
        Ok(Self { opened, is_destination: (&bucket, &key, version) == (call.bucket()?, call.key()?, None) })
    }

    /// All of its bytes, or those of `x-amz-copy-source-range`.
    pub async fn read(&self, call: &Call<'_>) -> Result<Payload> {
        let mut range = 0..self.opened.size;
        if let Some(text) = call.headers.text(SOURCE_RANGE) {
            let ends = text.strip_prefix("bytes=").and_then(|ends| ends.split_once('-'));
            let ends = ends.and_then(|(first, last)| first.parse::<u64>().ok().zip(last.parse::<u64>().ok()));
            let (first, last) = ends.filter(|(first, last)| first <= last).ok_or_else(|| {
                invalid_argument(SOURCE_RANGE, text, "Write the range as bytes=FIRST-LAST.")
            })?;
            if last >= range.end {
                return Err(INVALID_RANGE.with("ActualObjectSize", range.end));
            }
            range = first..last + 1;
        }
        Ok(Payload::plain(self.opened.read(call.store(), &call.context.transaction, range).await?))
    }

    pub fn show_version(&self, headers: &mut HeaderMap) {
        let name = HeaderName::from_static("x-amz-copy-source-version-id");
        reply::show_version(name, &self.opened.bucket.container, &self.opened.stored, headers);
    }
}
