//! The one object model that both APIs use. These types are also the catalog's rows, so the order
//! of their fields and variants is part of the stored format.

mod account;
mod container;
mod metadata;
mod names;
mod object;
mod rules;

pub use self::account::{Account, Properties, Usage};
pub(crate) use self::container::ContainerId;
pub use self::container::{Container, Versioning};
pub use self::metadata::Metadata;
pub use self::names::{AccountName, ContainerName, ObjectName};
pub use self::object::{Assembly, Attributes, Etag, Kind, Object, Symlink, VersionId, Whole};
pub(crate) use self::object::{Body, ContentId};
pub use self::rules::{Archive, Quota, QuotaScope, Rules};
