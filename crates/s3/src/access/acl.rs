//! S3's access lists. A user's id is its name, such as `shop:ann`.

use apus_auth::Identity;
use apus_gateway::header::Headers;
use apus_store::{Container, Metadata};
use http::HeaderMap;
use serde::{Deserialize, Serialize};

use crate::error::{Code, INVALID_REQUEST, Result, code, invalid_argument};
use crate::xml::{Element, Writer};

/// The keys in a bucket's or an object's system metadata. An object has an owner only if that isn't the bucket's.
pub const OWNER: &str = "s3-owner";
const ACL: &str = "s3-acl";

const MALFORMED: Code =
    code(400, "MalformedACLError", "An ACL has at most 100 grants, each with a grantee and a permission.");
const GRANTS_MAX: usize = 100;
const ID_BYTES_MAX: usize = 256;
const EVERYONE: &str = "http://acs.amazonaws.com/groups/global/AllUsers";
const SIGNED_IN: &str = "http://acs.amazonaws.com/groups/global/AuthenticatedUsers";
/// It can be granted to, and has no members.
const LOG_DELIVERY: &str = "http://acs.amazonaws.com/groups/s3/LogDelivery";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Permission {
    Read,
    Write,
    ReadAcp,
    WriteAcp,
    FullControl,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Grantee {
    User(String),
    Group(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Acl(Vec<(Permission, Grantee)>);

/// Who made the bucket, or its account if it was made in Swift's API.
pub fn bucket_owner(container: &Container) -> &str {
    container.properties.system.text(OWNER).unwrap_or(&container.account)
}

pub fn object_owner<'a>(system: &'a Metadata, container: &'a Container) -> &'a str {
    system.text(OWNER).unwrap_or_else(|| bucket_owner(container))
}

impl Permission {
    const ALL: [Self; 5] = [Self::Read, Self::Write, Self::ReadAcp, Self::WriteAcp, Self::FullControl];

    fn name(self) -> &'static str {
        ["READ", "WRITE", "READ_ACP", "WRITE_ACP", "FULL_CONTROL"][self as usize]
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|permission| permission.name().eq_ignore_ascii_case(name))
    }
}

impl Grantee {
    fn new(kind: &str, value: &str) -> Result<Self> {
        match kind.to_ascii_lowercase().as_str() {
            "id" if (1..=ID_BYTES_MAX).contains(&value.len()) => Ok(Self::User(value.to_owned())),
            "uri" if [EVERYONE, SIGNED_IN, LOG_DELIVERY].contains(&value) => {
                Ok(Self::Group(value.to_owned()))
            }
            _ => Err(invalid_argument(
                kind,
                value,
                "A grantee is an id such as ACCOUNT:USER, or a group's URI.",
            )),
        }
    }
}

impl Acl {
    pub fn private(owner: &str) -> Self {
        Self(vec![(Permission::FullControl, Grantee::User(owner.to_owned()))])
    }

    pub fn stored(system: &Metadata) -> Option<Self> {
        serde_json::from_slice(system.get(ACL)?).ok()
    }

    pub fn store(&self, system: &mut Metadata) {
        system.set(ACL, serde_json::to_vec(self).unwrap_or_default());
    }

    /// What `x-amz-acl` or the `x-amz-grant-` headers ask for.
    pub fn requested(headers: &HeaderMap, owner: &str, bucket_owner: &str) -> Result<Option<Self>> {
        let mut grants = Vec::new();
        for (name, value) in headers {
            let Some(permission) = name.as_str().strip_prefix("x-amz-grant-") else { continue };
            let permission = Permission::named(&permission.replace('-', "_")).ok_or(MALFORMED)?;
            for grantee in String::from_utf8_lossy(value.as_bytes()).split(',') {
                let (kind, value) = grantee.split_once('=').unwrap_or(("", grantee));
                grants.push((permission, Grantee::new(kind.trim(), value.trim().trim_matches(['"', '\'']))?));
            }
        }
        match (headers.text(const { http::HeaderName::from_static("x-amz-acl") }), grants.is_empty()) {
            (None, true) => Ok(None),
            (None, false) => Self::of(grants).map(Some),
            (Some(name), true) => Self::canned(name, owner, bucket_owner).map(Some),
            (Some(_), false) => Err(INVALID_REQUEST.saying("Send either a canned ACL or grants, not both.")),
        }
    }

    fn canned(name: &str, owner: &str, bucket_owner: &str) -> Result<Self> {
        let (group, user) =
            (|uri: &str| Grantee::Group(uri.to_owned()), Grantee::User(bucket_owner.to_owned()));
        let more = match name {
            "private" => vec![],
            "public-read" => vec![(Permission::Read, group(EVERYONE))],
            "public-read-write" => {
                vec![(Permission::Read, group(EVERYONE)), (Permission::Write, group(EVERYONE))]
            }
            "authenticated-read" => vec![(Permission::Read, group(SIGNED_IN))],
            "bucket-owner-read" | "bucket-owner-full-control" if owner == bucket_owner => vec![],
            "bucket-owner-read" => vec![(Permission::Read, user)],
            "bucket-owner-full-control" => vec![(Permission::FullControl, user)],
            "log-delivery-write" => {
                vec![(Permission::Write, group(LOG_DELIVERY)), (Permission::ReadAcp, group(LOG_DELIVERY))]
            }
            _ => return Err(invalid_argument("x-amz-acl", name, "No canned ACL has this name.")),
        };
        Ok(Self([Self::private(owner).0, more].concat()))
    }

    pub fn parse(document: &[u8]) -> Result<Self> {
        let policy = Element::parse(document, "AccessControlPolicy").map_err(|_| MALFORMED)?;
        let grant = |grant: &Element| {
            let permission = grant.word("Permission").and_then(Permission::named).ok_or(MALFORMED)?;
            let mut ways = grant.child("Grantee").ok_or(MALFORMED)?.children.iter();
            let way = ways.find(|child| child.name != "DisplayName").ok_or(MALFORMED)?;
            Ok((permission, Grantee::new(&way.name, way.text.trim())?))
        };
        let list = policy.child("AccessControlList").ok_or(MALFORMED)?;
        Self::of(list.all("Grant").map(grant).collect::<Result<_>>()?)
    }

    fn of(grants: Vec<(Permission, Grantee)>) -> Result<Self> {
        if grants.len() > GRANTS_MAX { Err(MALFORMED.into()) } else { Ok(Self(grants)) }
    }

    pub fn allows(&self, caller: Option<&Identity>, wanted: Permission) -> bool {
        let mut relevant =
            self.0.iter().filter(|(given, _)| [wanted, Permission::FullControl].contains(given));
        relevant.any(|(_, grantee)| match grantee {
            Grantee::User(id) => caller.is_some_and(|caller| caller.name == *id || caller.is_in(id)),
            Grantee::Group(uri) => uri == EVERYONE || (uri == SIGNED_IN && caller.is_some()),
        })
    }

    /// Whether it lets in anyone but `owner`.
    pub fn reaches_beyond(&self, owner: &str) -> bool {
        self.0.iter().any(|(_, grantee)| !matches!(grantee, Grantee::User(id) if id == owner))
    }

    pub fn is_public(&self) -> bool {
        self.0.iter().any(|(_, grantee)| matches!(grantee, Grantee::Group(uri) if uri == EVERYONE))
    }

    pub fn write(&self, xml: &mut Writer) {
        let typed =
            |kind| format!(r#" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="{kind}""#);
        for (permission, grantee) in &self.0 {
            xml.element("Grant", |xml| {
                match grantee {
                    Grantee::User(id) => xml.element_with("Grantee", &typed("CanonicalUser"), |xml| {
                        xml.text("ID", id);
                        xml.text("DisplayName", id);
                    }),
                    Grantee::Group(uri) => {
                        xml.element_with("Grantee", &typed("Group"), |xml| xml.text("URI", uri))
                    }
                }
                xml.text("Permission", permission.name());
            });
        }
    }
}
