//! Accounts, containers, objects and versions, on a catalog and volumes. It knows no HTTP.
//!
//! A request starts with [`Store::lookup`]. A download goes on with [`Store::read`]; an upload with
//! [`Store::stage`], which takes in the bytes, and [`Store::publish`], the moment the object exists.

mod accounts;
mod activity;
mod berths;
mod clock;
mod cluster;
mod containers;
mod entropy;
mod error;
mod health;
mod lifecycle;
mod listing;
mod local;
mod lookup;
mod model;
mod multipart;
mod name_queue;
mod objects;
mod policy;

mod public_names;
mod quota;
mod recovery;
mod rows;
mod settings;
mod store;
mod transfer;
mod turns;
mod upgrade;
mod upkeep;
mod users;
mod volumes;

pub use crate::activity::Activity;
pub use crate::clock::{Clock, ManualClock, SystemClock, Timestamp};
pub use crate::cluster::{ListedDisk, Membership, NodeRole, Reach, listed_disks};
pub use crate::containers::{ContainerTimes, ContainerWritten};
pub use crate::entropy::Entropy;
pub use crate::error::{Error, Result};
pub use crate::health::{Health, PolicyStatus, Problem, Readiness};
pub use crate::lifecycle::{Expiration, Filter, Lifecycle, OldVersions, Rule, TAG_PREFIX};
#[doc(hidden)]
pub use crate::listing::Pages;
pub use crate::listing::{Entry, Folders, ListedVersion, Query};
pub use crate::lookup::Found;
pub use crate::model::{
    Account, AccountName, Assembly, Attributes, Container, ContainerName, Etag, Kind, Metadata, Object,
    ObjectName, Properties, Symlink, Usage, VersionId, Versioning, Whole,
};
#[doc(hidden)]
pub use crate::model::{Archive, Quota, QuotaScope, Rules};
pub use crate::multipart::{PARTS_MAX, Part, PartChoice, Upload, UploadId};
pub use crate::objects::{Condition, Deleted, NewObject, Promotion, Published};
pub use crate::policy::{Policy, PolicyId, PolicySettings};
#[doc(hidden)]
pub use crate::recovery::salvage_with_backup;
pub use crate::recovery::{CopyPlace, Findings, FoundDisk, Order, SalvageOptions, Salvaged, salvage};
pub use crate::rows::Place;
pub use crate::settings::Settings;
pub use crate::store::{Environment, Store};
pub use crate::transfer::{Download, Length, Staged};
#[doc(hidden)]
#[doc(hidden)]
pub use crate::upgrade::{Level, Process, Upgrade};
pub use crate::upkeep::ReadOnlyAccounts;
pub use crate::upkeep::{Counter, DamagedObject, DiskState, DiskStatus, Job, Status};
pub use crate::users::{StoredUser, UsersRevision};
