use std::fmt;
use std::str::FromStr;

use apus_blobs::rows::ContentId;
use apus_volume::Pointer;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{AccountName, ContainerName, Lock, Metadata, ObjectName, Protection, S3_ACL, Seal, UploadId};
use crate::{Error, Result, Timestamp};

apus_volume::id_type!(
    /// An MD5 digest.
    Etag, 16
);

/// The key in a version's system metadata that makes it its name's null version.
pub(crate) const NULL_MARK: &str = "null-version";
/// The key that says, in ticks, when an object's S3 ACL was saved. The service writes and reads it too.
const ACL_SAVED: &str = "s3-acl@saved";

/// An object, or one version of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Object {
    /// When its bytes were written. It grows with each write to a name, and is a version's id.
    pub created: Timestamp,
    /// When its attributes last changed.
    pub modified: Timestamp,
    /// Whether it is kept as a version. If not, it is the name's null version.
    pub versioned: bool,
    /// Of the stored bytes: for a manifest, of the manifest itself.
    pub size: u64,
    /// Of the stored bytes, likewise.
    pub etag: Etag,
    pub(crate) content: ContentId,
    pub(crate) body: Body,
    pub kind: Kind,
    pub attributes: Attributes,
    /// Set if it is a copy that shares bytes: the content that they were uploaded as. Its own is then empty.
    #[serde(default)]
    pub(crate) origin: Option<ContentId>,
    #[serde(default)]
    pub(crate) lock: Lock,
    /// Set if it is encrypted.
    #[serde(default)]
    pub(crate) seal: Option<Box<Seal>>,
    /// The row as it was read, for compare-and-swap.
    #[serde(skip)]
    pub(crate) stored: Bytes,
    #[serde(skip)]
    pub(crate) key: Bytes,
}

/// Where an object's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Body {
    /// A delete marker has none, and nor has an archive's marker that was made on a full disk.
    None,
    /// In one record. Only a current row that isn't a version holds a pointer, so a record's
    /// descriptor always leads to the one row that points at it.
    Record(Pointer),
    /// In the chunk rows of its content id.
    Chunks,
}

/// What the stored bytes mean. It never changes after the write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Plain,
    /// The bytes list the segments of a static large object.
    Manifest(Whole),
    Symlink(Box<Symlink>),
    /// Only ever a version, never the current object.
    DeleteMarker,
    /// It was uploaded in parts, and reads like a plain object. Its size is that of the whole, and its
    /// ETag is a large object's: the MD5 of its parts' ETags in hexadecimal.
    Multipart(Assembly),
}

/// The completed upload that an object came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assembly {
    pub upload: UploadId,
    pub parts: u16,
    /// The MD5 of the parts' ETags as bytes, which S3 shows.
    pub etag: Etag,
}

/// The size and ETag of what a manifest or a static symlink stands for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Whole {
    pub size: u64,
    pub etag: Etag,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symlink {
    /// `None` for the link's own account.
    pub account: Option<AccountName>,
    pub container: ContainerName,
    pub object: ObjectName,
    /// What the target of a static link must be.
    pub pinned: Option<Whole>,
    /// The large object's own ETag, if the target of a static link is a manifest.
    pub manifest_etag: Option<Etag>,
}

/// What can change without writing the bytes again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes {
    pub content_type: String,
    /// The Unix time, in seconds, from which the object counts as gone. A version of it stays.
    pub expires: Option<u64>,
    /// Standard headers that are served back, such as `content-encoding`, by their full names.
    pub headers: Metadata,
    /// The client's own, named without a prefix such as `x-object-meta-` or `x-amz-meta-`.
    pub user: Metadata,
    /// What features keep, such as tags. Clients never reach these by name.
    pub system: Metadata,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VersionId {
    /// The last object that was written while versioning wasn't enabled.
    Null,
    At(Timestamp),
}

impl Attributes {
    /// An ACL without a date counts from its object's time, which tells a user from a removed namesake. So it needs
    /// one before it goes to a later object.
    pub(crate) fn with_acl_dated(mut self, written: Timestamp) -> Self {
        if self.system.get(S3_ACL).is_some() && self.system.get(ACL_SAVED).is_none() {
            self.system.set(ACL_SAVED, written.ticks().to_string());
        }
        self
    }
}

impl Object {
    /// For a copy that stands for it under another name.
    pub(crate) fn lasting_attributes(&self) -> Attributes {
        self.attributes.clone().with_acl_dated(self.created)
    }

    pub fn version_id(&self) -> VersionId {
        if self.versioned { VersionId::At(self.created) } else { VersionId::Null }
    }

    /// Whether S3 calls it `null`: it was written while versioning wasn't enabled, and no other has been since.
    #[doc(hidden)]
    pub fn is_null_version(&self) -> bool {
        !self.versioned
            || self.attributes.system.get(NULL_MARK).is_some_and(|mark| *mark == self.created.to_string())
    }

    /// An old null version answers to its timestamp too.
    #[doc(hidden)]
    pub fn has_id(&self, id: VersionId) -> bool {
        self.version_id() == id || (id == VersionId::Null && self.is_null_version())
    }

    /// The mark holds the version's own id, so it means nothing in a copy of these attributes.
    pub(crate) fn marked_null(mut self, is_null: bool) -> Self {
        match is_null {
            true => self.attributes.system.set(NULL_MARK, self.created.to_string()),
            false => drop(self.attributes.system.remove(NULL_MARK)),
        }
        self
    }

    #[doc(hidden)]
    pub fn lock(&self) -> Lock {
        self.lock
    }

    /// `None` if it is stored in clear.
    #[doc(hidden)]
    pub fn protection(&self) -> Option<Protection<'_>> {
        self.seal.as_ref()?.protection()
    }

    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.attributes.expires.is_some_and(|seconds| seconds <= now.seconds())
    }

    /// The size that a listing shows.
    pub fn listed_size(&self) -> u64 {
        match &self.kind {
            Kind::Manifest(whole) => whole.size,
            Kind::Plain | Kind::Symlink(_) | Kind::DeleteMarker | Kind::Multipart(_) => self.size,
        }
    }

    /// The size and ETag of the large object, for a manifest, and otherwise of the stored bytes.
    pub fn whole(&self) -> Whole {
        match &self.kind {
            Kind::Manifest(whole) => whole.clone(),
            _ => Whole { size: self.size, etag: self.etag },
        }
    }

    /// Its ETag as S3 shows it, without the quotes.
    #[doc(hidden)]
    pub fn s3_etag(&self) -> String {
        match &self.kind {
            Kind::Multipart(assembly) => format!("{}-{}", assembly.etag, assembly.parts),
            Kind::Manifest(whole) => format!("{}-N", whole.etag),
            _ => self.etag.to_string(),
        }
    }

    /// Its version's id as S3 shows it.
    #[doc(hidden)]
    pub fn s3_version(&self) -> String {
        let own = if self.is_null_version() { VersionId::Null } else { self.version_id() };
        self.foreign_id().map_or_else(|| own.to_string(), String::from)
    }

    /// Whether both came from the same upload, whatever became of their attributes since.
    pub fn is_same_content(&self, other: &Self) -> bool {
        self.content == other.content
    }
}

impl fmt::Display for VersionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => formatter.write_str("null"),
            Self::At(timestamp) => timestamp.fmt(formatter),
        }
    }
}

impl FromStr for VersionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "null" { Ok(Self::Null) } else { text.parse().map(Self::At) }
    }
}
