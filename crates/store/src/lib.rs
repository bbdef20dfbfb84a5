//! Accounts, containers, objects and versions, on a catalog and `blobs`. It knows no HTTP.
//!
//! A request starts with [`Store::lookup`]. A download goes on with [`Store::read`]; an upload with
//! [`Store::stage`], which takes in the bytes, and [`Store::publish`], the moment the object exists.

mod accounts;
mod containers;
mod directory;
mod disks;
mod encryption;
mod erasure;
mod first_user;
mod hasher;
mod health;
mod keyring;
mod lifecycle;
mod listing;
mod lock_containers;
mod lookup;
mod model;
mod multipart;
mod name_locks;
mod objects;
mod outbox;
mod owners;
mod policies;
mod policy_moves;
mod public_names;
mod quota;
mod read_only;
mod readiness;
mod recovery;
mod rows;
mod snapshots;
mod store;
mod traffic;
mod trusted_clock;
mod upgrade;
mod upkeep;

pub use apus_blobs::rows::{DamagedObject, FailureDomain, FailureDomain as Place, Policy, PolicyId};
pub use apus_blobs::{
    Activity, Clock, Counter, DiskState, DiskStatus, Download, Entropy, Environment, Error, FoundDisk,
    Length, ListedDisk, ManualClock, Membership, NodeRole, PolicySettings, Reach, Result, Settings, Status,
    SystemClock, Timestamp, listed_disks,
};

#[doc(hidden)]
pub use apus_blobs::{
    ErasureChange, ErasureRefusal, PolicySpace, PolicyStatus, erasure::CodingActivity, rows::Erasure,
};

pub use crate::containers::{ContainerTimes, ContainerWritten};
pub use crate::directory::UsersRevision;
#[doc(hidden)]
pub use crate::encryption::{ClearData, EncryptionStatus};
#[doc(hidden)]
pub use crate::first_user::FirstUserNote;
#[doc(hidden)]
pub use crate::health::Health;
#[doc(hidden)]
pub use crate::keyring::{
    BucketEncryption, DataKey, Encryption, EncryptionRefusal, KeyService, Root, Roots, is_key_name,
};
#[doc(hidden)]
pub use crate::listing::Pages;
pub use crate::listing::{Entry, Folders, ListedVersion, Query};
pub use crate::lookup::Found;
pub use crate::model::{
    Account, AccountName, Assembly, Attributes, Container, ContainerName, Etag, Expiration, Filter, Kind,
    Lifecycle, Metadata, Object, ObjectName, OldVersions, PARTS_MAX, Part, Properties, Rule, StoredUser,
    Symlink, TAG_PREFIX, Upload, UploadId, Usage, VersionId, Versioning, Whole,
};
#[doc(hidden)]
pub use crate::model::{
    Archive, ContainerLock, Governance, Lock, LockRefusal, NullWrites, Period, Quota, QuotaScope, Retention,
    RetentionMode, Rules, S3_ACL, SEGMENT_PREFIX,
};
#[doc(hidden)]
pub use crate::model::{KeptId, Protection, Secret, Transition, TransitionTime};
pub use crate::multipart::PartChoice;
pub use crate::objects::{Condition, Deleted, NewObject, Promotion, Published, Staged};
#[doc(hidden)]
pub use crate::read_only::ReadOnlyAccounts;
#[doc(hidden)]
pub use crate::readiness::{Problem, Readiness};
#[doc(hidden)]
pub use crate::recovery::{CheckReport, HeldExpiry, HoldReview, Precautions, salvage_with_backup};
pub use crate::recovery::{CopyPlace, Findings, Order, SalvageOptions, Salvaged, salvage};
#[doc(hidden)]
pub use crate::rows::BINDING_PREFIX;
pub use crate::store::Store;
#[doc(hidden)]
pub use crate::trusted_clock::TrustedTime;
#[doc(hidden)]
pub use crate::upgrade::{Level, Process, Upgrade};
pub use crate::upkeep::Job;
#[doc(hidden)]
pub use apus_catalog::{CopyState, LogCopy, LogStatus};

/// For the object service and for what delivers events. It is no part of the supported API.
#[doc(hidden)]
pub mod feed {
    pub use crate::model::{
        Actor, Cause, Event, EventKind, EventKinds, EventRule, FeedTarget, Notice, Receipt, RemoteCopy,
        ReplicaBucket, Replication, ReplicationRule, Subscriber, Subscription, SubscriptionId, Subscriptions,
        SyncTarget, TargetKind,
    };
    pub use crate::outbox::{
        LastError, Outbox, OutboxState, Queued, ReplicationStatus, Settlement, TargetStatus, Unsent,
    };
    pub use crate::rows::feed::Failures;
}

/// For the object service. It is no part of the supported API.
#[doc(hidden)]
pub mod users {
    pub use crate::directory::{Entry, News};
    pub use crate::model::{AccessKey, Profile};
    pub use crate::traffic::Traffic;
}
