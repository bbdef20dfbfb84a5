//! A version as its rule's creator reads it, and how a copy compares with that.

use std::collections::BTreeMap;
use std::ops::Range;

use apus_client::s3::Tags;
use apus_service::feed::portable_attributes;
use apus_service::{Opened, Operation, Requester, Service, View};
use apus_store::{Attributes, Etag, Found, Kind, Lock, Metadata, Object, ObjectName, TAG_PREFIX};

use crate::outcome::{Difference, Failure, Result};
use crate::source::{Source, unreadable};

/// The most that S3 takes in one request.
const WHOLE_BYTES_MAX: u64 = 5 << 30;
const PART_BYTES_MIN: u64 = 256 << 20;
/// A store refuses an expiry that has passed by its own clock.
const EXPIRY_MARGIN_SECONDS: u64 = 60;

pub(super) struct Outgoing<'a> {
    pub name: &'a ObjectName,
    pub version: Object,
    /// A link or a manifest goes as the bytes that it stands for, as S3 shows it. A delete marker has none.
    pub opened: Option<Opened>,
    pub attributes: Attributes,
    /// Without a retention that has ended.
    pub lock: Lock,
    pub storage_class: Option<&'a str>,
}

/// What is compared of a copy.
#[derive(Default)]
pub(super) struct Likeness {
    pub is_marker: bool,
    pub is_current: bool,
    pub size: u64,
    pub etag: String,
    pub content_type: String,
    pub user: Metadata,
    pub tags: Tags,
    pub lock: Lock,
}

impl<'a> Outgoing<'a> {
    pub async fn open(
        source: &Source,
        (creator, found): (&Requester, &Found),
        (name, listed): (&'a ObjectName, &Object),
    ) -> Result<Self> {
        let service = &source.service;
        let mut permit =
            source.admit_reading(creator, (name, Some(listed.version_id())), found.clone()).await?;
        let read = permit.object().or(permit.marker()).filter(|it| it.is_same_content(listed));
        let version = read.ok_or(Failure::Gone)?.clone();
        let (mut opened, mut attributes, mut lock) = (None, Attributes::default(), version.lock());
        if version.kind != Kind::DeleteMarker {
            if service.visible_lock((creator, &()), &permit) != lock
                || (!tags_of(&version.attributes).is_empty()
                    && service.unless_denied((creator, &()), &permit, Operation::GetObjectTagging).is_err())
            {
                return Err(unreadable());
            }
            let shown = opened.insert(service.open(creator, &mut permit, View::RESOLVED).await?);
            attributes = portable_attributes(&version.attributes, &shown.object.attributes);
        }
        let now = service.now();
        // Only the current row has the expiry.
        let current = found.object.as_ref().filter(|current| current.is_same_content(&version));
        if current.is_some_and(|current| current.modified != version.modified) {
            return Err(Failure::Retry("it changed while it was being read".into()));
        }
        let expires = current.and_then(|current| current.attributes.expires);
        attributes.expires = expires.map(|seconds| seconds.max(now.seconds() + EXPIRY_MARGIN_SECONDS));
        lock.retention = lock.retention.filter(|it| it.until_millis / 1000 > now.seconds());
        Ok(Self { name, version, opened, attributes, lock, storage_class: None })
    }

    /// The MD5 of all its bytes, if that is known.
    pub fn md5(&self) -> Option<Etag> {
        self.opened.as_ref().filter(|it| !it.is_joined() && it.object.kind == Kind::Plain).map(|it| it.etag)
    }

    /// None if it goes in one request. The same parts give the same ETag in any store.
    pub async fn parts(&self, service: &Service) -> Result<Vec<(Range<u64>, Option<Etag>)>> {
        let Some(opened) = &self.opened else { return Ok(Vec::new()) };
        if !opened.is_joined() && matches!(opened.object.kind, Kind::Multipart(_)) {
            let parts = service.numbered_parts(opened).await?;
            return Ok(parts.into_iter().map(|(_, range, etag)| (range, Some(etag))).collect());
        }
        let (size, step) =
            (opened.size, PART_BYTES_MIN.max(opened.size.div_ceil(apus_store::PARTS_MAX.into())));
        let count = if size > WHOLE_BYTES_MAX { size.div_ceil(step) } else { 0 };
        Ok((0..count).map(|index| (index * step..size.min((index + 1) * step), None)).collect())
    }

    /// Of what S3 can't change in a version.
    pub fn digest(&self) -> [u8; 8] {
        let Attributes { content_type, headers, user, .. } = &self.attributes;
        let mut hasher = blake3::Hasher::new_derive_key("Apus replication, a digest of metadata");
        for (name, value) in headers.iter().chain(user.iter()) {
            hasher.update(name.as_bytes()).update(b"\0").update(value).update(b"\0");
        }
        let hash = hasher.update(content_type.as_bytes()).finalize();
        std::array::from_fn(|index| hash.as_bytes()[index])
    }
}

impl Likeness {
    /// A copy may be locked for longer, as by its bucket's default.
    pub fn difference_from(&self, outgoing: &Outgoing<'_>, is_current: bool) -> Option<Difference> {
        let Some(opened) = &outgoing.opened else { return (!self.is_marker).then_some(Difference::Bytes) };
        let has_etag =
            opened.is_joined() || opened.size > WHOLE_BYTES_MAX || self.etag == opened.object.s3_etag();
        if self.is_marker || self.size != opened.size || !has_etag {
            return Some(Difference::Bytes);
        }
        // Stores drop the blanks round a value, and some drop an empty one.
        let items = |user: &Metadata| {
            let trimmed = user.iter().map(|(name, value)| (name.to_owned(), value.trim_ascii().to_vec()));
            BTreeMap::from_iter(trimmed.filter(|(_, value)| !value.is_empty()))
        };
        let Outgoing { attributes, lock, .. } = outgoing;
        let until = |lock: &Lock| lock.retention.map(|it| it.until_millis / 1000);
        let is_alike = (attributes.content_type.is_empty() || self.content_type == attributes.content_type)
            && items(&self.user) == items(&attributes.user)
            && self.tags == tags_of(attributes)
            && until(&self.lock) >= until(lock)
            && (lock.legal_hold != Some(true) || self.lock.legal_hold == Some(true));
        match is_alike {
            true => (is_current && !self.is_current).then_some(Difference::NotCurrent),
            false => Some(Difference::Attributes),
        }
    }
}

pub(super) fn tags_of(attributes: &Attributes) -> Tags {
    let tag = |(key, value): (&str, &bytes::Bytes)| {
        Some((key.strip_prefix(TAG_PREFIX)?.to_owned(), String::from_utf8_lossy(value).into_owned()))
    };
    attributes.system.iter().filter_map(tag).collect()
}
