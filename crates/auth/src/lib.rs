//! Who is asking, and what they may do.
//!
//! [`Auth`] signs users in and turns their tokens into an [`Identity`]. [`Resellers::decide`] weighs an
//! identity against an account's and a container's access lists. Only [`Keystone`] does I/O.

mod access;
mod account_acl;
mod account_rules;
mod auth;
mod container_acl;
mod decision;
mod delegation;
mod error;
mod identity;
mod key;
mod keystone;
mod member;
mod memo;
mod oidc;
mod operation;
mod path_pattern;
mod prefix;
mod principal;
mod reseller;
mod s3_acl;
mod session;
mod settings;
mod throttle;
mod token;
mod user;

pub use access::{Access, Acls, Action, Denial, Grant, Level};
pub use account_acl::{AccountAcl, AccountAclError};
pub use auth::Auth;
pub use container_acl::{AclKind, ContainerAclError, clean_container_acl};
pub use error::SettingsError;
pub use identity::{Identity, ResellerRole};
pub use key::Key;
pub use keystone::{Keystone, KeystoneReseller, KeystoneSettings, Unavailable};
pub use path_pattern::PathPattern;
pub use principal::{Domain, Entity, Principal};
pub use reseller::{Reseller, Resellers};
pub use settings::Settings;
pub use throttle::{Proof, Throttled};
pub use token::{Session, SignInError};
pub use user::User;

/// For the object service. It is no part of the supported API.
#[doc(hidden)]
pub mod rights {
    pub use crate::decision::{
        Credentials, Facts, Grants, Names, PublicBlock, Rule, Standing, Verdict, admits_strangers,
    };
    pub use crate::delegation::{Delegation, KeyUse, NamedPolicy, Scope, SessionFacts, joined};
    pub use crate::key::random_id;
    pub use crate::member::Member;
    pub use crate::oidc::{Journey, Provider, ProviderSettings, Providers, Refused, WebIdentity};
    pub use crate::operation::{Intent, Needs, Operation, S3Grant};
    pub use crate::s3_acl::{Grantee, Permission, S3Acl};
    pub use crate::session::{NoSession, Resolved, Temporary, Wanted};
}
