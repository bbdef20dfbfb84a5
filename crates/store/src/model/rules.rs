//! What binds one write to a container, beyond the container's own row.

use super::{Container, ObjectName, Properties};
use crate::{Result, Timestamp};

/// The service reads these from a container's and its account's settings, and the commit enforces them.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub archive: Option<Archive>,
    pub quotas: Vec<Quota>,
    /// The new version's id was promised to the client, so the write fails rather than take a later one.
    pub is_id_promised: bool,
    pub null_writes: NullWrites,
}

/// What a write does while versioning is suspended, if an old version is the name's null version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NullWrites {
    /// As in Swift: that version stays, under its timestamp alone. A delete adds no marker.
    #[default]
    Keep,
    /// As in S3: the new object, or a delete's null marker, replaces it.
    Replace,
    /// The same, for a writer that may not destroy history: only a marker is replaced.
    ReplaceMarker,
}

/// A write that would raise usage past a quota fails, whatever else commits at the same time.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    pub scope: QuotaScope,
    pub objects: Option<u64>,
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuotaScope {
    Container,
    Account,
    /// The account's containers that have this one's storage policy.
    Policy,
}

impl Quota {
    /// The texts of [`Error::Invalid`](crate::Error::Invalid) for a write that a quota refuses.
    pub const EXCEEDED: &str = "Upload exceeds quota.";
    pub const POLICY_EXCEEDED: &str = "Upload exceeds policy quota.";
}

/// Swift's older forms of versioning, which keep what a write replaces in another container.
#[derive(Clone, Debug)]
pub struct Archive {
    /// `None` if the container that is named doesn't exist.
    pub location: Option<Container>,
    /// Whether a delete leaves a marker among the copies. If not, it brings the newest copy back.
    pub keeps_history: bool,
}

impl Archive {
    /// The type by which Swift's clients know a delete marker.
    pub const MARKER_TYPE: &str = "application/x-deleted;swift_versions_deleted=1";
    /// The text of [`Error::Invalid`](crate::Error::Invalid) for a write that has nowhere to archive to.
    pub const NO_LOCATION: &str = "The container that is to keep old versions doesn't exist; create it.";

    /// The keys of the archive's name in a container's system metadata.
    pub const STACK: &str = "versions-location";
    pub const HISTORY: &str = "history-location";

    pub fn is_set_up(properties: &Properties) -> bool {
        properties.system.text(Self::STACK).or(properties.system.text(Self::HISTORY)).is_some()
    }

    /// The name in the archive of what `name` held from `time` on.
    pub fn name_of_copy(name: &str, time: Timestamp) -> Result<ObjectName> {
        ObjectName::new(&format!("{}{time}", Self::prefix(name)))
    }

    pub(crate) fn prefix(name: &str) -> String {
        format!("{:03x}{name}/", name.len())
    }
}
