//! What a subscriber is told of a change. These types are stored as they are.

use serde::{Deserialize, Serialize};

use super::ObjectName;
use crate::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EventKind {
    Put,
    Form,
    Copy,
    Completion,
    Delete,
    Marker,
    /// By lifecycle rules or by the object's own expiry, as the next is too.
    Expiry,
    ExpiryMarker,
    Transition,
    Tagging,
    Untagging,
    Acl,
    Lock,
    Metadata,
    /// No change: the name is to be looked at, since its events are missing.
    Resync,
    /// No change: the version is to be sent, whatever is known of it.
    Mend,
}

/// A set of the kinds that have names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventKinds(u32);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub kind: EventKind,
    pub name: ObjectName,
    /// That of the object or version.
    pub created: Timestamp,
    /// From when on the name has been as the change left it, by which two sites settle whose write is the later.
    /// An expiry has the time of the metadata that it acted on.
    pub time: Timestamp,
    /// Replication and sync have none, as they send what they find.
    pub notice: Option<Notice>,
}

/// All that a notification says, since the object may be gone by the time that it is sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub rule: String,
    /// It grows with each event of the name.
    pub sequence: Timestamp,
    /// These two are in S3's spelling.
    pub version: Option<String>,
    pub etag: String,
    pub size: u64,
    pub actor: Actor,
}

/// Who asked for a change. It is empty for the store's own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    pub user: String,
    pub client: String,
}

/// What led to the changes that are made through one handle on a container.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cause {
    #[default]
    Request,
    Form,
    Copy,
    Lifecycle,
    /// Another site's container sync.
    Sync,
}

impl EventKind {
    /// The time of the latest bytes that this removal ends at another site. That site may have lifted an expiry, so
    /// one ends only what is older than the bytes that were `created`.
    pub fn ends_all_up_to(self, created: Timestamp, time: Timestamp) -> Timestamp {
        if self == Self::Expiry { Timestamp::from_ticks(created.ticks().saturating_sub(1)) } else { time }
    }

    const NAMES: [(Self, &str); 14] = [
        (Self::Put, "s3:ObjectCreated:Put"),
        (Self::Form, "s3:ObjectCreated:Post"),
        (Self::Copy, "s3:ObjectCreated:Copy"),
        (Self::Completion, "s3:ObjectCreated:CompleteMultipartUpload"),
        (Self::Delete, "s3:ObjectRemoved:Delete"),
        (Self::Marker, "s3:ObjectRemoved:DeleteMarkerCreated"),
        (Self::Expiry, "s3:LifecycleExpiration:Delete"),
        (Self::ExpiryMarker, "s3:LifecycleExpiration:DeleteMarkerCreated"),
        (Self::Transition, "s3:LifecycleTransition"),
        (Self::Tagging, "s3:ObjectTagging:Put"),
        (Self::Untagging, "s3:ObjectTagging:Delete"),
        (Self::Acl, "s3:ObjectAcl:Put"),
        (Self::Lock, "s3:ObjectRetention:Put"),
        (Self::Metadata, "s3:ObjectMetadata:Put"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(kind, _)| *kind == self).map_or("", |(_, name)| name)
    }

    /// Whether it destroys an object or a version.
    pub fn is_removal(self) -> bool {
        matches!(self, Self::Delete | Self::Expiry)
    }

    pub fn is_marker(self) -> bool {
        matches!(self, Self::Marker | Self::ExpiryMarker)
    }
}

impl EventKinds {
    /// The kinds that a name such as `s3:ObjectCreated:Put` or `s3:ObjectCreated:*` stands for, if any.
    pub fn named(pattern: &str) -> Option<Self> {
        let family = pattern.strip_suffix('*').filter(|family| family.ends_with(':'));
        let fits = |name: &str| family.map_or(name == pattern, |family| name.starts_with(family));
        let named = EventKind::NAMES.iter().filter(|(_, name)| fits(name));
        named.map(|&(kind, _)| Self(1 << kind as u32)).reduce(Self::with)
    }

    pub fn with(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }

    pub fn has(self, kind: EventKind) -> bool {
        self.0 & (1 << kind as u32) != 0
    }
}
