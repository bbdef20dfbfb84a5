//! The mark of a version that replication brought here, and the receipt for one that it took away.

use apus_blobs::rows::ContentId;
use serde::{Deserialize, Serialize};

use super::{Attributes, Object};
use crate::Timestamp;

/// Its key in a version's system metadata. The value starts with the version's own time, so it means nothing in a
/// copy, and goes on with the time at which its attributes were set at the other site.
pub(super) const REPLICA_MARK: &str = "replica";

/// What became of one version on its way to one bucket.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub(crate) content: ContentId,
    pub(crate) created: Timestamp,
    /// The state of the attributes that was sent.
    pub(crate) modified: Timestamp,
    /// `None` if the version has never arrived.
    pub copy: Option<RemoteCopy>,
    /// Whether that state was refused for good.
    pub is_failed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteCopy {
    /// The version's id there.
    pub id: String,
    /// Of what a store of another kind can't change without a new version.
    pub digest: [u8; 8],
}

impl Receipt {
    pub fn new(version: &Object, copy: Option<RemoteCopy>, is_failed: bool) -> Self {
        let Object { content, created, modified, .. } = *version;
        Self { content, created, modified, copy, is_failed }
    }

    /// Makes the version count as unsent again.
    pub fn void(version: &Object) -> Self {
        Self { modified: Timestamp::default(), ..Self::new(version, None, false) }
    }

    pub fn is_of(&self, version: &Object) -> bool {
        self.content == version.content
    }

    /// Whether the version hasn't changed since.
    pub fn is_current_for(&self, version: &Object) -> bool {
        self.modified >= version.modified
    }
}

impl Attributes {
    /// For a version that was `created` at another site, and got these attributes there at `stamp`.
    #[doc(hidden)]
    pub fn mark_as_replica(&mut self, created: Timestamp, stamp: Timestamp) {
        self.system.set(REPLICA_MARK, format!("{created} {}", stamp.max(created)));
    }
}

#[doc(hidden)]
impl Object {
    fn replica_stamp(&self) -> Option<Timestamp> {
        let (created, stamp) = self.attributes.system.text(REPLICA_MARK)?.split_once(' ')?;
        stamp.parse().ok().filter(|_| created.parse().ok() == Some(self.created))
    }

    pub fn is_replica(&self) -> bool {
        self.replica_stamp().is_some()
    }

    /// Whether it is a replica that nobody has changed here, so that there is nothing to send back.
    pub fn is_untouched_replica(&self) -> bool {
        self.replica_stamp().is_some_and(|stamp| self.modified <= stamp)
    }

    /// When its attributes were set, here or at another site. Of two sites' attributes, the later win.
    pub fn stamp(&self) -> Timestamp {
        self.replica_stamp().map_or(self.modified, |stamp| stamp.max(self.modified))
    }
}
