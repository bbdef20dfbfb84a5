//! Who is asking.

use std::sync::Arc;

use apus_auth::rights::Credentials;
use apus_auth::{Identity, ResellerRole};
use apus_store::AccountName;

use crate::path::ContainerPath;

#[derive(Clone, Debug, Default)]
pub enum Caller {
    /// No credentials were offered, or they have not been looked at yet.
    #[default]
    Anonymous,
    /// The credentials are wrong or expired.
    Rejected,
    Known(Arc<Identity>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Swift,
    S3,
}

/// How far a signature reaches through manifests and links: as far as the key that made it.
#[derive(Clone, Debug)]
pub enum Scope {
    Account(AccountName),
    Container(ContainerPath),
}

/// A caller, with all else of its request that bears on its rights.
#[derive(Clone, Debug)]
pub struct Requester {
    pub caller: Caller,
    pub protocol: Protocol,
    pub referrer: Option<Arc<str>>,
    /// Set once a temporary URL or a form has proved its signature. It then counts in place of the caller.
    pub signed: Option<Scope>,
    /// Lets it reach objects that have expired and are not yet removed.
    pub opens_expired: bool,
}

impl Requester {
    pub fn new(caller: Caller, protocol: Protocol, referrer: Option<&str>) -> Self {
        Self { caller, protocol, referrer: referrer.map(Arc::from), signed: None, opens_expired: false }
    }

    /// Who signed in, even if a signature counts in its place.
    pub fn identity(&self) -> Option<&Identity> {
        if let Caller::Known(identity) = &self.caller { Some(identity) } else { None }
    }

    pub fn is_reseller_admin(&self) -> bool {
        matches!(self.credentials(), Credentials::Known(caller) if caller.reseller == ResellerRole::Admin)
    }

    pub(crate) fn credentials(&self) -> Credentials<'_> {
        match (&self.signed, &self.caller) {
            (Some(Scope::Account(account)), _) => Credentials::Signed { account, container: None },
            (Some(Scope::Container(path)), _) => {
                Credentials::Signed { account: &path.account, container: Some(&path.container) }
            }
            (None, Caller::Anonymous) => Credentials::Anonymous,
            (None, Caller::Rejected) => Credentials::Rejected,
            (None, Caller::Known(identity)) => Credentials::Known(identity),
        }
    }
}
