//! Who is asking, and what they may do.
//!
//! [`Auth`] signs users in and turns their tokens into an [`Identity`]. [`Resellers::decide`] weighs an
//! identity against an account's and a container's access lists. Only [`Keystone`] does I/O.

mod access;
mod account_acl;
mod container_acl;
mod identity;
mod keystone;
mod path_pattern;
mod reseller;
mod settings;
mod throttle;
mod token;
mod user;

pub use access::{Access, Acls, Action, Denial, Grant, Level};
pub use account_acl::{AccountAcl, AccountAclError};
pub use container_acl::{AclKind, ContainerAclError, clean_container_acl};
pub use identity::{Identity, ResellerRole};
pub use keystone::{Domain, Entity, Keystone, KeystoneReseller, KeystoneSettings, Principal, Unavailable};
pub use path_pattern::PathPattern;
pub use reseller::{Reseller, Resellers};
pub use settings::{Settings, SettingsError};
pub use throttle::{Proof, Throttled};
pub use token::{Auth, Session, SignInError};
pub use user::{Key, User};
