//! What a path names. Names are opaque: only the first three slashes mean anything.

use std::borrow::Cow;

pub use apus_gateway::{ContainerPath, ObjectPath, Place};
use apus_store::{AccountName, ContainerName, ObjectName};
use http::{HeaderMap, HeaderValue};
use percent_encoding::percent_decode;

use crate::refusal::{Refusal, Result};

pub use crate::reply::{RESERVED, quote, url, url_of};

#[derive(Clone, Debug)]
pub enum Target {
    Account(AccountName),
    Container(ContainerPath),
    Object(ObjectPath),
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

    /// The methods that it takes, as `Allow` lists them.
    pub fn methods(&self) -> &'static str {
        match self {
            Self::Object(_) => "OPTIONS, GET, HEAD, PUT, POST, DELETE, COPY",
            Self::Account(_) | Self::Container(_) => "OPTIONS, GET, HEAD, PUT, POST, DELETE",
        }
    }

    pub fn place(&self) -> Place<'_> {
        match self {
            Self::Account(account) => Place::account(account),
            Self::Container(path) => path.place(),
            Self::Object(path) => path.place(),
        }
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

/// Reads a percent-encoded `container/object`, with or without a leading slash.
pub fn from_header(account: &AccountName, headers: &HeaderMap, name: &str) -> Result<ObjectPath> {
    let text = decode(headers.get(name).map_or(&[], HeaderValue::as_bytes))?;
    match Target::within(account.clone(), text.strip_prefix('/').unwrap_or(&text)) {
        Ok(Target::Object(path)) => Ok(path),
        _ => Err(malformed_header(name)),
    }
}

pub fn malformed_header(name: &str) -> Refusal {
    Refusal::precondition_failed(format!("{name} header must be of the form <container name>/<object name>"))
}

/// The percent-encoded account that a header names, if there is that header.
pub fn account_from_header(headers: &HeaderMap, name: &str) -> Result<Option<AccountName>> {
    let Some(value) = headers.get(name) else { return Ok(None) };
    let text = decode(value.as_bytes())?;
    check_single("Account", &text)?;
    Ok(Some(AccountName::new(&text)?))
}

/// Refuses what can't be the name of one account or container.
pub fn check_single(kind: &str, name: &str) -> Result<()> {
    let fault = match name {
        "" => "be empty",
        _ if name.contains('/') => "contain slashes",
        _ => return Ok(()),
    };
    Err(Refusal::precondition_failed(format!("{kind} name cannot {fault}")))
}
