//! What a path names. Names are opaque: only the first three slashes mean anything.

use std::borrow::Cow;

use apus_auth::Level;
use apus_store::{AccountName, ContainerName, ObjectName};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

use crate::refusal::{Refusal, Result};

/// What is percent-encoded in a name.
pub const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'_').remove(b'.').remove(b'-').remove(b'~');

#[derive(Clone, Debug)]
pub enum Target {
    Account(AccountName),
    Container(ContainerPath),
    Object(ObjectPath),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerPath {
    pub account: AccountName,
    pub container: ContainerName,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectPath {
    pub account: AccountName,
    pub container: ContainerName,
    pub object: ObjectName,
}

/// Any of the three, borrowed.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    pub account: &'a AccountName,
    pub container: Option<&'a ContainerName>,
    pub object: Option<&'a ObjectName>,
}

impl Target {
    /// Reads a decoded `/v1/account[/container[/object]]`.
    pub fn parse(path: &str) -> Result<Self> {
        let mut pieces = path.strip_prefix('/').ok_or_else(Refusal::not_found)?.splitn(3, '/');
        match [(); 3].map(|()| pieces.next().unwrap_or_default()) {
            ["", ..] => Err(Refusal::not_found()),
            [_, "", ""] => Err(Refusal::precondition_failed("Bad URL")),
            [_, "", _] => Err(Refusal::not_found()),
            ["v1" | "v1.0", account, rest] => Self::within(AccountName::new(account)?, rest),
            _ => Err(Refusal::bad_request("The path must start with /v1/.")),
        }
    }

    /// Reads a decoded `[container[/object]]`.
    pub fn within(account: AccountName, path: &str) -> Result<Self> {
        Ok(match path.split_once('/').unwrap_or((path, "")) {
            ("", "") => Self::Account(account),
            ("", _) => return Err(Refusal::not_found()),
            (container, "") => {
                Self::Container(ContainerPath { account, container: ContainerName::new(container)? })
            }
            (container, object) => Self::Object(ObjectPath {
                account,
                container: ContainerName::new(container)?,
                object: ObjectName::new(object)?,
            }),
        })
    }

    pub fn place(&self) -> Place<'_> {
        match self {
            Self::Account(account) => Place::account(account),
            Self::Container(path) => path.place(),
            Self::Object(path) => path.place(),
        }
    }
}

impl ContainerPath {
    pub fn place(&self) -> Place<'_> {
        Place { account: &self.account, container: Some(&self.container), object: None }
    }

    pub fn object(&self, name: &str) -> Result<ObjectPath> {
        Ok(ObjectPath {
            account: self.account.clone(),
            container: self.container.clone(),
            object: ObjectName::new(name)?,
        })
    }
}

impl ObjectPath {
    pub fn place(&self) -> Place<'_> {
        Place { account: &self.account, container: Some(&self.container), object: Some(&self.object) }
    }

    pub fn parent(&self) -> ContainerPath {
        ContainerPath { account: self.account.clone(), container: self.container.clone() }
    }
}

impl<'a> Place<'a> {
    pub fn account(account: &'a AccountName) -> Self {
        Self { account, container: None, object: None }
    }

    pub fn level(self) -> Level {
        match (self.container, self.object) {
            (None, _) => Level::Account,
            (_, None) => Level::Container,
            _ => Level::Object,
        }
    }

    /// The container that this is or lies in, and the object's name or nothing.
    pub fn in_container(self) -> Option<(ContainerPath, &'a str)> {
        let container = ContainerPath { account: self.account.clone(), container: self.container?.clone() };
        Some((container, self.object.map_or("", |name| name)))
    }
}

/// Percent-decodes a path or a name.
pub fn decode(encoded: &[u8]) -> Result<Cow<'_, str>> {
    percent_decode(encoded).decode_utf8().ok().filter(|text| !text.contains('\0')).ok_or_else(not_a_name)
}

/// Checks a name that is not percent-encoded.
pub fn as_name(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(not_a_name)
}

fn not_a_name() -> Refusal {
    Refusal::precondition_failed("Invalid UTF8 or contains NULL")
}

pub fn quote(name: impl AsRef<[u8]>) -> String {
    percent_encode(name.as_ref(), RESERVED).to_string()
}

/// Refuses to create something whose name is longer than `limit_bytes`.
pub fn check_length(kind: &str, name: &str, limit_bytes: usize) -> Result<()> {
    if name.len() > limit_bytes {
        return Err(Refusal::bad_request(format!(
            "{kind} name length of {} longer than {limit_bytes}",
            name.len()
        )));
    }
    Ok(())
}
