use std::sync::Arc;

use apus_blobs::rows::ContentId;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Attributes, Container, Etag, Protection, Seal};
use crate::Timestamp;

apus_volume::id_type!(
    /// The time at which an upload began, so that a name's uploads sort by age, and then random bytes.
    UploadId, 16
);

/// An upload that is neither completed nor aborted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Upload {
    pub id: UploadId,
    pub begun: Timestamp,
    /// The part that was committed last. It makes the row differ after each one.
    pub(crate) last_part: Option<ContentId>,
    /// What the object will have.
    pub attributes: Attributes,
    /// Set if it is encrypted, as all its parts then are.
    #[serde(default)]
    pub(crate) seal: Option<Box<Seal>>,
    #[serde(skip)]
    pub(crate) stored: Bytes,
    #[serde(skip)]
    pub(crate) key: Bytes,
    /// As it was when the upload was read, with the rules that it was bound to.
    #[serde(skip)]
    pub(crate) container: Option<Arc<Container>>,
}

impl Upload {
    /// `None` if it is stored in clear.
    #[doc(hidden)]
    pub fn protection(&self) -> Option<Protection<'_>> {
        self.seal.as_ref()?.protection()
    }
}

/// Parts are numbered from 1 to this.
pub const PARTS_MAX: u16 = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub number: u16,
    pub written: Timestamp,
    pub size: u64,
    pub etag: Etag,
    /// The client's own checksum of the part, in a form of the caller's choosing.
    pub checksum: Bytes,
    pub(crate) content: ContentId,
    /// The ETag and the checksum, if its upload is encrypted.
    #[serde(default)]
    pub(crate) envelope: Option<Bytes>,
}
