//! Copying an object, or a range of one into a part.

use std::ops::Range;

use apus_gateway::header::{self, Headers};
use apus_gateway::{Precedence, Response, Verdict};
use apus_service::{Digest, Opened, Operation, Upload, VersionPromise};
use apus_store::{Attributes, Metadata, Object, Timestamp, Versioning};
use http::{HeaderMap, HeaderName, HeaderValue};

use super::attributes::{CHECKSUM, REDIRECT, REDIRECT_HEADER, checksum_of, etag, new_attributes};
use super::open::{Reading, absence};
use super::precondition::{Precondition, prefixed_conditions, unmet};
use super::put::{assign, destination};
use crate::address::{bucket_name, decode, key_name};
use crate::bucket::schedule::Schedule;
use crate::call::Call;
use crate::checksum::{Algorithm, Hasher};
use crate::encryption::{self, Echo};
use crate::error::{INVALID_RANGE, INVALID_REQUEST, Result, invalid_argument};
use crate::query::Query;
use crate::tags::Tags;
use crate::xml::Writer;
use crate::{keep_alive, reply, time};

pub const COPY_SOURCE: HeaderName = HeaderName::from_static("x-amz-copy-source");
const SOURCE_RANGE: &str = "x-amz-copy-source-range";
/// Each gives a copy onto itself a purpose, even if the object has that value already.
const CHANGES: [&str; 6] = [
    "x-amz-checksum-algorithm",
    "x-amz-storage-class",
    REDIRECT_HEADER,
    encryption::HEADER,
    encryption::OWN_KEY[0],
    encryption::SOURCE_KEY[0],
];

/// The object that `x-amz-copy-source` names, which the caller may read.
pub struct Source {
    pub opened: Opened,
    /// All of its bytes, or those of `x-amz-copy-source-range`.
    pub range: Range<u64>,
    /// What the answer says of it.
    pub headers: HeaderMap,
    /// Whether it is the current object of the call's own key.
    is_destination: bool,
}

/// The checksum of a copy, if it is to have one.
pub struct Recomputed {
    /// What the request asks for, which is of all the bytes at once.
    requested: Option<Algorithm>,
    hasher: Option<Hasher>,
}

impl Recomputed {
    pub fn new(requested: Option<Algorithm>) -> Self {
        Self { requested, hasher: requested.map(Algorithm::hasher) }
    }

    /// Unless another is requested, a copy has a checksum of its source's kind.
    fn of_copy(requested: Option<Algorithm>, source: &Object) -> Self {
        Self { requested, ..Self::new(requested.or(checksum_of(source).map(|checksum| checksum.algorithm))) }
    }
}

impl Digest for Recomputed {
    fn update(&mut self, bytes: &[u8]) {
        self.hasher.iter_mut().for_each(|hasher| hasher.update(bytes));
    }

    fn record(&mut self, attributes: &mut Attributes) {
        if let Some(hasher) = self.hasher.take() {
            attributes.system.set(CHECKSUM, hasher.finish().to_string());
        }
    }

    fn inherit(&self, source: &Object, attributes: &mut Attributes) -> bool {
        let Some(checksum) = checksum_of(source) else { return self.requested.is_none() };
        attributes.system.set(CHECKSUM, checksum.to_string());
        self.requested.is_none_or(|requested| requested == checksum.algorithm && checksum.parts.is_none())
    }
}

pub async fn copy(call: &Call<'_>) -> Result<Response> {
    if let Some(range) = call.headers.text(SOURCE_RANGE) {
        return Err(invalid_argument(SOURCE_RANGE, range, "Only a part can be copied from a range."));
    }
    let replaces_metadata = replaces(&call.headers, "x-amz-metadata-directive")?;
    let replaces_tags = replaces(&call.headers, "x-amz-tagging-directive")?;
    let (precondition, algorithm) = (Precondition::of(&call.headers)?, Algorithm::requested(&call.headers)?);
    let mut destination = destination(call).await?;
    let (encryption, echo) = (encryption::requested(call)?, Echo::of(call));
    let source = Source::open(call, !replaces_tags).await?;
    let names_a_change = CHANGES.iter().any(|name| call.headers.contains_key(*name));
    if source.is_destination && !replaces_metadata && !names_a_change {
        let message = "A copy onto itself must change something; set x-amz-metadata-directive to REPLACE.";
        return Err(INVALID_REQUEST.saying(message));
    }

    let (requested, original) = (new_attributes(&call.headers, call.service().now())?, &source.opened.object);
    // Through a symlink they are the link's own, as GetObjectTagging shows them.
    let named = &source.opened.named().attributes;
    let tags = Tags::stored(if replaces_tags { &requested.system } else { &named.system });
    let (expires, redirect) = (requested.expires, requested.system.get(REDIRECT).cloned());
    let base = if replaces_metadata { requested } else { original.attributes.clone() };
    let mut attributes =
        Attributes { system: Metadata::default(), expires: expires.or(base.expires), ..base };
    tags.store(&mut attributes.system);
    if let Some(redirect) = redirect {
        attributes.system.set(REDIRECT, redirect);
    }
    precondition.check(destination.present(call.service().now()))?;
    assign(call, &destination, &mut attributes).await?;
    let mut digest = Recomputed::of_copy(algorithm, original);

    let (versioning, promise) = (destination.container().versioning, destination.offer_promise());
    let (service, mut early_headers) = (call.service().clone(), source.headers.clone());
    let (schedule, key) = (Schedule::of(call, destination.container()).await?, call.key()?.clone());
    let work = async move {
        let mut upload = Upload { encryption, ..Upload::default() };
        upload.new.attributes = attributes;
        let holds = |current: Option<&_>| precondition.holds(current);
        let wanted = (upload, precondition.is_set().then_some(&holds as _));
        let copied = service.copy((&source.opened, source.range), destination, wanted, Some(&mut digest));
        let object = copied.await.map_err(|error| precondition.explain(error))?;
        let mut response = copy_result("CopyObjectResult", object.created, &etag(&object), |xml| {
            checksum_of(&object).iter().for_each(|checksum| checksum.write_with_type(xml));
        });
        echo.show(object.protection(), response.headers_mut());
        reply::show_new_version(&object, response.headers_mut());
        schedule.show_expiry(&key, &object, response.headers_mut());
        response.headers_mut().extend(source.headers);
        Ok(response)
    };
    let early_headers = || {
        early_headers.extend(early_version(versioning, promise, call.service().now())?);
        Some(early_headers)
    };
    keep_alive::answer(call.context.transaction.clone(), work, early_headers).await
}

/// The header that names the version of a write that hasn't ended, if that can be known.
pub fn early_version(
    versioning: Versioning,
    promise: Option<VersionPromise>,
    now: Timestamp,
) -> Option<HeaderMap> {
    let id = match versioning {
        Versioning::Off | Versioning::Suspended => return Some(HeaderMap::new()),
        Versioning::Enabled => promise?.make(now)?,
    };
    Some(HeaderMap::from_iter([(reply::VERSION_ID, header::value(id.to_string()))]))
}

pub fn copy_result(
    root: &str,
    time: Timestamp,
    etag: &HeaderValue,
    write_checksum: impl FnOnce(&mut Writer),
) -> Response {
    reply::document(root, |xml| {
        xml.text("LastModified", time::iso(time));
        xml.optional("ETag", etag.to_str().ok());
        write_checksum(xml);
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
    pub async fn open(call: &Call<'_>, takes_tags: bool) -> Result<Self> {
        let text = call.headers.text(COPY_SOURCE).unwrap_or_default();
        let invalid = || {
            let message = "Write the copy source as BUCKET/KEY, with ?versionId=ID after it if need be.";
            invalid_argument(COPY_SOURCE.as_str(), text, message)
        };
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        let query = Query::parse(query);
        let id = match Vec::from_iter(query.iter())[..] {
            [] => None,
            [("versionId", id)] => Some(id),
            _ => return Err(invalid()),
        };
        let admit = async |path: &str| {
            let path = decode(path)?;
            let names = path.strip_prefix('/').unwrap_or(&path).split_once('/');
            let (bucket, key) =
                names.filter(|(bucket, key)| !bucket.is_empty() && !key.is_empty()).ok_or_else(invalid)?;
            let (bucket, key) = (bucket_name(bucket)?, key_name(key)?);
            let version = match id {
                Some(id) => Some(call.version_at((&bucket, &key), id).await?),
                None => None,
            };
            let expectation = HeaderName::from_static("x-amz-source-expected-bucket-owner");
            let permit =
                call.admit_at(Operation::GetObject, (&bucket, Some(&key), version), expectation).await?;
            Result::<_>::Ok((bucket, key, permit, version))
        };
        // Amazon reads a plus as a space, and s5cmd writes one so. Clients of Swift's S3 leave a real plus as it is.
        let mut admitted = admit(&path.replace('+', " ")).await;
        let is_absent = admitted
            .as_ref()
            .map_or_else(|error| error.status().is_client_error(), |it| it.2.object().is_none());
        if is_absent && path.contains('+') {
            admitted = admit(path).await;
        }
        let (bucket, key, permit, version) = admitted?;
        let Some(object) = permit.object() else {
            return Err(absence(call, &permit, &key, version).await?);
        };
        if takes_tags && Tags::count(&object.attributes.system) > 0 {
            call.service().unless_denied((&call.requester, call), &permit, Operation::GetObjectTagging)?;
        }
        let customer_key = encryption::customer_key(call, encryption::SOURCE_KEY)?;
        let reading = Reading::new(call, permit, customer_key.as_ref()).await?;

        let conditions = prefixed_conditions(&call.headers, COPY_SOURCE.as_str());
        match conditions.judge(reading.validators(), Precedence::Standard) {
            Verdict::Proceed => {}
            verdict => return Err(unmet(&conditions, verdict, "x-amz-copy-source-")),
        }
        let mut headers = HeaderMap::new();
        reading.show_version(HeaderName::from_static("x-amz-copy-source-version-id"), &mut headers);
        let is_destination = (&bucket, &key, version) == (call.bucket()?, call.key()?, None);
        Ok(Self {
            range: requested_range(call, reading.opened.size)?,
            opened: reading.opened,
            headers,
            is_destination,
        })
    }
}

fn requested_range(call: &Call<'_>, size: u64) -> Result<Range<u64>> {
    let Some(text) = call.headers.text(SOURCE_RANGE) else { return Ok(0..size) };
    let ends = text.strip_prefix("bytes=").and_then(|ends| ends.split_once('-'));
    match ends.and_then(|(first, last)| first.parse::<u64>().ok().zip(last.parse::<u64>().ok())) {
        Some((first, last)) if first <= last && last < size => Ok(first..last + 1),
        Some((first, last)) if first <= last => Err(INVALID_RANGE.with("ActualObjectSize", size)),
        _ => Err(invalid_argument(SOURCE_RANGE, text, "Write the range as bytes=FIRST-LAST.")),
    }
}
