use std::borrow::Cow;

use apus_blobs::rows::ContentId;
use apus_catalog::Epoch;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::keys;
use crate::model::{ContainerId, full_name};
use crate::{
    AccountName, Attributes, Container, ContainerName, DamagedObject, Etag, Kind, Object, ObjectName,
    PolicyId, Timestamp, Versioning,
};

/// What a record says of itself: enough for compaction to ask the catalog about it, and for salvage
/// to do without the catalog. It stays as written when the record moves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Descriptor<'a> {
    pub content: ContentId,
    /// Where the record's data lies in its content.
    pub offset: u64,
    /// An epoch that the catalog had reached before the record was written.
    pub epoch: Epoch,
    pub role: Role<'a>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "a descriptor lives only while it is encoded or examined")]
pub(crate) enum Role<'a> {
    /// More of the content follows, or might have.
    Chunk,
    /// The last record of an object, and for a small one the only record.
    Object(Publication<'a>),
    /// The content's publication was refused after its record was written, so salvage must skip it.
    Retraction,
    /// The last record of a snapshot of the catalog.
    Snapshot { size: u64, epoch: Epoch, taken: Timestamp },
}

/// The object that an upload was about to become. Its commit may still have failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Publication<'a> {
    pub account: AccountName,
    pub container: ContainerName,
    pub name: ObjectName,
    pub policy: PolicyId,
    pub versioning: Versioning,
    /// The object's `created` is this, or a little later if the name had a later one.
    pub written: Timestamp,
    pub size: u64,
    pub etag: Etag,
    pub kind: Cow<'a, Kind>,
    pub attributes: Cow<'a, Attributes>,
}

impl<'a> Publication<'a> {
    /// The key of the object's current row.
    pub fn object_key(&self) -> Bytes {
        keys::object(ContainerId::of_key(&keys::container(&self.account, &self.container)), &self.name)
    }

    pub fn full_name(&self) -> DamagedObject {
        full_name(&self.account, &self.container, &self.name)
    }

    /// For an object that exists, whose own descriptor was destroyed.
    pub fn of(container: &Container, name: ObjectName, object: &'a Object) -> Self {
        Self {
            account: container.account.clone(),
            container: container.name.clone(),
            name,
            policy: container.policy,
            versioning: container.versioning,
            written: object.created,
            size: object.size,
            etag: object.etag,
            kind: Cow::Borrowed(&object.kind),
            attributes: Cow::Borrowed(&object.attributes),
        }
    }
}
