//! Metadata between headers and the store.
//!
//! Only headers that a feature knows by name are ever stored, and features keep their state apart from the
//! client's. So there are no internal headers that a client could set or see.

use apus_gateway::unescaped_name_length;
use apus_service::Permit;
use apus_store::{Metadata, Properties};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, StatusCode};

use crate::refusal::{Refusal, Result};
use crate::{header, limits};

pub const ACCOUNT_PREFIX: &str = "x-account-meta-";
pub const CONTAINER_PREFIX: &str = "x-container-meta-";
pub const OBJECT_PREFIX: &str = "x-object-meta-";

/// The metadata in which an account or a container keeps the keys of its temporary URLs.
pub const KEY_NAMES: [&str; 2] = ["temp-url-key", "temp-url-key-2"];

/// The metadata among `headers` whose names start with `prefix`. Repeated names are joined with commas.
pub fn from_headers(prefix: &str, headers: &HeaderMap) -> Result<Metadata> {
    let mut metadata = Metadata::default();
    for (name, value) in headers {
        if value.len() > limits::HEADER_VALUE {
            return Err(Refusal::bad_request(format!("Header value too long: {name}")));
        }
        if let Some(name) = name.as_str().strip_prefix(prefix) {
            let earlier = metadata.get(name).map(|earlier| [earlier, &b","[..]].concat()).unwrap_or_default();
            metadata.set(name, [&earlier, value.as_bytes()].concat());
        }
    }
    check_limits(prefix, &metadata)?;
    Ok(metadata)
}

pub fn show<'a>(prefix: &str, metadata: impl Iterator<Item = (&'a str, &'a Bytes)>, headers: &mut HeaderMap) {
    for (name, value) in metadata {
        if let Ok(name) = HeaderName::try_from([prefix, name].concat()) {
            headers.insert(name, header::value(value));
        }
    }
}

/// Shows an account's or a container's metadata. Only owners see its keys.
pub fn show_properties(prefix: &str, properties: &Properties, permit: &Permit, headers: &mut HeaderMap) {
    show(prefix, properties.user.iter().filter(|(name, _)| is_open_to(permit, name)), headers);
}

fn is_open_to(permit: &Permit, name: &str) -> bool {
    permit.is_owner() || !KEY_NAMES.contains(&name)
}

pub fn check_limits(prefix: &str, metadata: &Metadata) -> Result<()> {
    let mut total_bytes = 0;
    for (name, value) in metadata.iter() {
        let name_bytes = unescaped_name_length(name);
        total_bytes += name_bytes + value.len();
        let problem = if name.is_empty() {
            "Metadata name cannot be empty".to_owned()
        } else if name_bytes > limits::METADATA_NAME {
            format!("Metadata name too long: {prefix}{name}")
        } else if value.len() > limits::METADATA_VALUE {
            format!("Metadata value longer than {}: {prefix}{name}", limits::METADATA_VALUE)
        } else if metadata.len() > limits::METADATA_ITEMS {
            format!("Too many metadata items; max {}", limits::METADATA_ITEMS)
        } else if total_bytes > limits::METADATA_TOTAL {
            format!("Total metadata too large; max {}", limits::METADATA_TOTAL)
        } else {
            continue;
        };
        return Err(Refusal::bad_request(problem));
    }
    Ok(())
}

/// A header of an account or a container that a feature keeps under a key of its own.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub header: &'a str,
    pub key: &'a str,
}

impl Setting<'_> {
    pub fn get(self, properties: &Properties) -> Option<&str> {
        properties.system.text(self.key)
    }

    pub fn show(self, properties: &Properties, headers: &mut HeaderMap) {
        if let Some(value) = self.get(properties)
            && let Ok(name) = HeaderName::try_from(self.header)
        {
            headers.insert(name, header::value(value));
        }
    }
}

/// What a PUT or a POST changes in an account or a container. An empty value removes its name.
#[derive(Clone, Default)]
pub struct Edits {
    prefix: &'static str,
    pub user: Metadata,
    pub system: Metadata,
}

impl Edits {
    /// The edits to the client's own metadata. A guest's edits to keys are ignored.
    pub fn new(prefix: &'static str, headers: &HeaderMap, permit: &Permit) -> Result<Self> {
        let mut user = from_headers(prefix, headers)?;
        if user.iter().any(|(_, value)| str::from_utf8(value).is_err()) {
            return Err(Refusal::bad_request("Metadata must be valid UTF-8"));
        }
        let removal = removal_of(prefix);
        for name in headers.keys().filter_map(|name| name.as_str().strip_prefix(&removal)) {
            if user.get(name).is_none() {
                user.set(name, "");
            }
        }
        for name in KEY_NAMES.iter().filter(|name| !is_open_to(permit, name)) {
            if user.remove(name).is_some() && permit.is_bounded() {
                return Err(Refusal::new(
                    StatusCode::FORBIDDEN,
                    "Only an owner with all its rights sets a temporary URL's key.",
                ));
            }
        }
        Ok(Self { prefix, user, system: Metadata::default() })
    }

    /// Takes a setting from its header, through `clean`, or its removal from the matching `X-Remove-` header.
    pub fn take(
        &mut self,
        setting: Setting<'_>,
        headers: &HeaderMap,
        clean: impl FnOnce(&str) -> Result<String>,
    ) -> Result<()> {
        match headers.get(setting.header).map(|value| str::from_utf8(value.as_bytes())) {
            Some(Ok("")) => self.system.set(setting.key, ""),
            Some(Ok(text)) => self.system.set(setting.key, clean(text)?),
            Some(Err(_)) => {
                return Err(Refusal::bad_request(format!("{} must be valid UTF-8", setting.header)));
            }
            None if headers.contains_key(removal_of(setting.header)) => self.system.set(setting.key, ""),
            None => {}
        }
        Ok(())
    }

    pub fn apply(&self, properties: &mut Properties) -> Result<()> {
        for (edits, stored) in [(&self.user, &mut properties.user), (&self.system, &mut properties.system)] {
            for (name, value) in edits.iter() {
                if value.is_empty() {
                    stored.remove(name);
                } else {
                    stored.set(name, value.clone());
                }
            }
        }
        check_limits(self.prefix, &properties.user)
    }
}

fn removal_of(header: &str) -> String {
    header.replacen("x-", "x-remove-", 1)
}
