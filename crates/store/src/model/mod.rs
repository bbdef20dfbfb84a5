//! The one object model that both APIs use. Rows hold some of these types as they are, so the order of their
//! fields and variants is part of the stored format.

mod account;
mod container;
mod event;
mod kept_id;
mod lifecycle;
mod lock;
mod metadata;
mod names;
mod object;
mod replica;
mod rules;
mod seal;
mod subscription;
mod upload;
mod user;

pub use self::account::{Account, Properties, Usage};
pub(crate) use self::container::ContainerId;
pub use self::container::{Container, Versioning};
pub use self::event::{Actor, Cause, Event, EventKind, EventKinds, Notice};
pub use self::kept_id::KeptId;
pub(crate) use self::kept_id::MARK as KEPT_ID_MARK;
pub(crate) use self::lifecycle::days_after;
pub use self::lifecycle::{Expiration, Filter, Lifecycle, OldVersions, Rule, TAG_PREFIX};
pub use self::lifecycle::{Transition, TransitionTime};
pub use self::lock::{
    ContainerLock, Governance, Lock, LockRefusal, Period, Retention, RetentionMode, S3_ACL, SEGMENT_PREFIX,
};
pub(crate) use self::lock::{is_harmless_change, is_lockable};
pub use self::metadata::Metadata;
pub(crate) use self::names::full_name;
pub use self::names::{AccountName, ContainerName, ObjectName};
pub use self::object::{Assembly, Attributes, Etag, Kind, Object, Symlink, VersionId, Whole};
pub(crate) use self::object::{Body, NULL_MARK};
pub use self::replica::{Receipt, RemoteCopy};
pub use self::rules::{Archive, NullWrites, Quota, QuotaScope, Rules};
pub(crate) use self::seal::{KeyId, Seal, Wrapping};
pub use self::seal::{Protection, Secret};
pub use self::subscription::{
    EventRule, FeedTarget, ReplicaBucket, Replication, ReplicationRule, Subscriber, Subscription,
    SubscriptionId, Subscriptions, SyncTarget, TargetKind,
};
pub use self::upload::{PARTS_MAX, Part, Upload, UploadId};
pub use self::user::{AccessKey, Profile, StoredUser};
