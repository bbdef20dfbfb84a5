//! Version 1 of each row and descriptor. Nothing here may change: a new field or variant belongs to a
//! new version.
//!
//! Fields borrow while they are encoded and move once they are decoded, so neither way copies them. The types
//! that come from outside this module are ids, or part of the released API, and so are fixed as well.

use std::borrow::Cow;

use apus_blobs::first_version_rows;
use apus_blobs::rows::ContentId;
use apus_catalog::Epoch;
use apus_volume::Pointer;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    AccountName, Attributes, ContainerName, Etag, Kind, Lifecycle, ObjectName, PolicyId, Properties,
    Timestamp, UploadId, Versioning,
};

// These have had no other version, and serve as the rows themselves.
first_version_rows! {
    AccountName: "a row that names an account",
    UsersRevisionRow: "the users' revision",
    ExpiryRow: "an expiry's row",
    Leftovers: "a row of leftover parts",
    SnapshotRow: "the latest snapshot's row",
    SnapshotPage: "a page of a snapshot",
}

#[derive(Serialize, Deserialize)]
pub struct Account<'a> {
    pub deleted: Option<Timestamp>,
    pub created: Timestamp,
    pub properties: Cow<'a, Properties>,
}

#[derive(Serialize, Deserialize)]
pub struct User<'a> {
    pub name: Cow<'a, str>,
    pub key: Cow<'a, str>,
    pub groups: Cow<'a, [String]>,
    pub key_set: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct UsersRevisionRow(pub [u8; 16]);

#[derive(Serialize, Deserialize)]
pub struct Container<'a> {
    pub created: Timestamp,
    pub policy: PolicyId,
    pub versioning: Versioning,
    pub modified: Timestamp,
    pub properties: Cow<'a, Properties>,
}

#[derive(Serialize, Deserialize)]
pub struct Object<'a> {
    pub created: Timestamp,
    pub modified: Timestamp,
    pub versioned: bool,
    pub size: u64,
    pub etag: Etag,
    pub content: ContentId,
    pub body: Body,
    pub kind: Cow<'a, Kind>,
    pub attributes: Cow<'a, Attributes>,
}

#[derive(Serialize, Deserialize)]
pub enum Body {
    None,
    Record(Pointer),
    Chunks,
}

#[derive(Serialize, Deserialize)]
pub struct ExpiryRow {
    pub account: AccountName,
    pub container: ContainerName,
    pub name: ObjectName,
    /// When the object that expires was created.
    pub created: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct Upload<'a> {
    pub id: UploadId,
    pub begun: Timestamp,
    pub last_part: Option<ContentId>,
    pub attributes: Cow<'a, Attributes>,
}

#[derive(Serialize, Deserialize)]
pub struct Part<'a> {
    pub number: u16,
    pub written: Timestamp,
    pub size: u64,
    pub etag: Etag,
    pub checksum: Cow<'a, Bytes>,
    pub content: ContentId,
}

#[derive(Serialize, Deserialize)]
pub struct Descriptor<'a> {
    pub content: ContentId,
    pub offset: u64,
    pub epoch: Epoch,
    pub role: Role<'a>,
}

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "it lives only while it is encoded or decoded")]
pub enum Role<'a> {
    Chunk,
    Object(Publication<'a>),
    Retraction,
    Snapshot { size: u64, epoch: Epoch, taken: Timestamp },
}

#[derive(Serialize, Deserialize)]
pub struct Publication<'a> {
    pub account: Cow<'a, AccountName>,
    pub container: Cow<'a, ContainerName>,
    pub name: Cow<'a, ObjectName>,
    pub policy: PolicyId,
    pub versioning: Versioning,
    pub written: Timestamp,
    pub size: u64,
    pub etag: Etag,
    pub kind: Cow<'a, Kind>,
    pub attributes: Cow<'a, Attributes>,
}

/// Says that an upload's parts are to be freed. It is written by the transaction that ends their use,
/// and removed after the last of them, so a crash in between only delays the work.
#[derive(Serialize, Deserialize)]
pub struct Leftovers {
    /// A bit for each part number that a completed object still uses.
    pub(super) kept: Vec<u8>,
    /// When their use ended, or a download last renewed it.
    pub since: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct LifecycleRow {
    pub due: Timestamp,
    pub account: AccountName,
    pub container: ContainerName,
    pub lifecycle: Lifecycle,
}

/// Owns the content of the latest snapshot.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SnapshotRow {
    pub content: ContentId,
    pub size: u64,
    pub taken: Timestamp,
}

/// A snapshot is a run of these, each encoded as a row is, after four bytes of length.
#[derive(Serialize, Deserialize)]
pub struct SnapshotPage(pub Vec<(Bytes, Bytes)>);

/// How far the parts of older uploads have been counted.
#[derive(Default, Serialize, Deserialize)]
pub struct PartsCursor {
    pub container_key: Bytes,
    /// The last that was counted in that container.
    pub upload_key: Bytes,
}
