//! S3's access lists. A user's id is its name, such as `shop:ann`.

use serde::{Deserialize, Serialize};

use crate::Identity;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Permission {
    Read,
    Write,
    ReadAcp,
    WriteAcp,
    FullControl,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Grantee {
    User(String),
    Group(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct S3Acl(pub Vec<(Permission, Grantee)>);

impl Grantee {
    pub const EVERYONE: &str = "http://acs.amazonaws.com/groups/global/AllUsers";
    pub const SIGNED_IN: &str = "http://acs.amazonaws.com/groups/global/AuthenticatedUsers";
    /// It can be granted to, and has no members.
    pub const LOG_DELIVERY: &str = "http://acs.amazonaws.com/groups/s3/LogDelivery";
}

impl S3Acl {
    pub fn private(owner: &str) -> Self {
        Self(vec![(Permission::FullControl, Grantee::User(owner.to_owned()))])
    }

    pub fn decode(stored: &[u8]) -> Option<Self> {
        serde_json::from_slice(stored).ok()
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("it is plain data, written to memory")
    }

    pub fn allows(&self, caller: Option<&Identity>, wanted: Permission) -> bool {
        let mut relevant =
            self.0.iter().filter(|(given, _)| [wanted, Permission::FullControl].contains(given));
        relevant.any(|(_, grantee)| match grantee {
            Grantee::User(id) => caller.is_some_and(|caller| caller.name == *id || caller.is_in(id)),
            Grantee::Group(uri) => {
                uri == Grantee::EVERYONE || (uri == Grantee::SIGNED_IN && caller.is_some())
            }
        })
    }

    /// Whether it lets in anyone but `owner`.
    pub fn reaches_beyond(&self, owner: &str) -> bool {
        self.0.iter().any(|(_, grantee)| !matches!(grantee, Grantee::User(id) if id == owner))
    }

    /// Whether it lets in everyone, or everyone who has signed in.
    pub fn admits_strangers(&self) -> bool {
        self.0
            .iter()
            .any(|(_, grantee)| matches!(grantee, Grantee::Group(uri) if uri != Grantee::LOG_DELIVERY))
    }

    pub fn is_public(&self) -> bool {
        self.0.iter().any(|(_, grantee)| matches!(grantee, Grantee::Group(uri) if uri == Grantee::EVERYONE))
    }
}
