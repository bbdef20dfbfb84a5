//! Storage policies. They belong to the catalog: settings add and raise, and only a command lowers or retires.

mod erasure_rules;
mod register;

use std::sync::OnceLock;

use apus_catalog::Catalog;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub(crate) use self::erasure_rules::{code_by_default, erasure_rules};
pub use self::register::register;
use crate::Result;
use crate::rows::{self, Policy, keys};

pub const COPIES_BY_DEFAULT: usize = 3;
pub(crate) const COPIES_MAX: u8 = 16;

/// A policy as the operator writes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PolicySettings {
    pub name: String,
    /// Other names that it answers to. To rename a policy, list its old name here.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// Without it: 3, or on one node one for each disk up to 3. It never lowers what the catalog has.
    pub copies: Option<u8>,
    /// New containers get this policy. Without any, the first is the default.
    #[serde(default)]
    pub default: bool,
}

/// The policies that a process knows, in order of id. Changes are rare, so each list stays in memory and
/// links to the next, and readers take no lock.
pub struct Policies {
    list: Vec<Policy>,
    newer: OnceLock<Box<Policies>>,
}

impl Policies {
    pub fn new(list: Vec<Policy>) -> Self {
        Self { list, newer: OnceLock::new() }
    }

    pub fn all(&self) -> &[Policy] {
        &self.newest().list
    }

    pub fn replace(&self, list: Vec<Policy>) {
        if list != self.all() {
            self.newest().newer.get_or_init(|| Box::new(Self::new(list)));
        }
    }

    fn newest(&self) -> &Self {
        std::iter::successors(Some(self), |known| known.newer.get().map(Box::as_ref)).last().unwrap_or(self)
    }
}

impl PolicySettings {
    fn names(&self) -> impl Iterator<Item = &String> {
        [&self.name].into_iter().chain(&self.aliases)
    }
}

/// The name becomes part of header names.
pub(crate) fn is_valid_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

pub async fn registered(catalog: &dyn Catalog) -> Result<Vec<Policy>> {
    Ok(read(catalog).await?.0)
}

/// With their row, for a commit to check.
pub(crate) async fn read(catalog: &dyn Catalog) -> Result<(Vec<Policy>, Option<Bytes>)> {
    let stored = rows::get_raw(catalog, keys::policies()).await?;
    Ok((stored.as_deref().map(rows::decode).transpose()?.unwrap_or_default(), stored))
}
