//! Storage policies. The catalog remembers them, so settings can be reordered or drop one safely.

use std::sync::OnceLock;

use apus_catalog::{Catalog, Outcome, Transaction};
use serde::{Deserialize, Serialize};

use crate::rows::{self, keys};
use crate::turns::{ATTEMPTS_MAX, contended};
use crate::{Error, Result};

const UNNAMED: &str = "Policy-0";
const COPIES_MAX: u8 = 16;

/// A policy as the operator writes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PolicySettings {
    pub name: String,
    /// Other names that it answers to. To rename a policy, list its old name here.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// Without it: 3, or on one node one for each disk up to 3.
    pub copies: Option<u8>,
    /// New containers get this policy. Without any, the first is the default.
    #[serde(default)]
    pub default: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PolicyId(pub u8);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    pub id: PolicyId,
    pub name: String,
    pub aliases: Vec<String>,
    pub copies: u8,
    pub default: bool,
    /// The settings no longer list it: its containers work, but it isn't offered for new ones.
    pub retired: bool,
}

/// The policies that a process knows, in order of id. Changes are rare, so each list stays in memory and
/// links to the next, and readers take no lock.
pub(crate) struct Policies {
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

impl Policy {
    /// The fewest copies that a write is acknowledged with.
    pub fn copies_min(&self) -> u8 {
        self.copies.div_ceil(2)
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.aliases.iter().chain([&self.name]).any(|own| own.eq_ignore_ascii_case(name))
    }
}

impl PolicySettings {
    fn names(&self) -> impl Iterator<Item = &String> {
        [&self.name].into_iter().chain(&self.aliases)
    }
}

pub(crate) async fn registered(catalog: &dyn Catalog) -> Result<Vec<Policy>> {
    Ok(rows::get(catalog, keys::policies()).await?.unwrap_or_default())
}

/// Records `settings` in the catalog, and returns every policy that it knows, in order of id.
pub(crate) async fn register(
    catalog: &dyn Catalog,
    settings: &[PolicySettings],
    default_copies: u8,
) -> Result<Vec<Policy>> {
    let unnamed = [PolicySettings { name: UNNAMED.into(), ..PolicySettings::default() }];
    let settings = if settings.is_empty() { &unnamed } else { settings };
    validate(settings).map_err(Error::Unusable)?;
    for _ in 0..ATTEMPTS_MAX {
        let stored = rows::get_raw(catalog, keys::policies()).await?;
        let known: Vec<Policy> = stored.as_deref().map(rows::decode).transpose()?.unwrap_or_default();
        let policies = merge(known.clone(), settings, default_copies)?;
        if policies == known {
            return Ok(policies);
        }
        let mut transaction = Transaction::default();
        transaction.check(keys::policies(), stored);
        transaction.put(keys::policies(), rows::encode(&policies));
        if catalog.commit(transaction).await? == Outcome::Committed {
            return Ok(policies);
        }
    }
    Err(contended())
}

fn validate(settings: &[PolicySettings]) -> Result<(), String> {
    let names: Vec<_> = settings.iter().flat_map(PolicySettings::names).collect();
    for (index, name) in names.iter().enumerate() {
        // The name becomes part of header names.
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Err(format!("the storage policy name {name:?} may hold only letters, digits and dashes"));
        }
        if names[..index].iter().any(|earlier| earlier.eq_ignore_ascii_case(name)) {
            return Err(format!("the storage policy name {name:?} is used twice; rename one"));
        }
    }
    if let Some(policy) =
        settings.iter().find(|policy| !(1..=COPIES_MAX).contains(&policy.copies.unwrap_or(1)))
    {
        return Err(format!("the storage policy {:?} must keep from 1 to {COPIES_MAX} copies", policy.name));
    }
    if settings.iter().filter(|policy| policy.default).count() > 1 {
        return Err("more than one storage policy is marked as the default; keep one".into());
    }
    Ok(())
}

fn merge(mut policies: Vec<Policy>, settings: &[PolicySettings], default_copies: u8) -> Result<Vec<Policy>> {
    for policy in &mut policies {
        (policy.retired, policy.default) = (true, false);
    }
    let default = settings.iter().position(|policy| policy.default).unwrap_or(0);
    for (position, wanted) in settings.iter().enumerate() {
        let same = |known: &Policy| known.retired && wanted.names().any(|name| known.is_named(name));
        let index = policies.iter().position(same).unwrap_or(policies.len());
        let id =
            u8::try_from(index).map_err(|_| Error::Unusable("at most 256 storage policies fit".into()))?;
        let policy = Policy {
            id: PolicyId(id),
            name: wanted.name.clone(),
            aliases: wanted.aliases.clone(),
            copies: wanted.copies.unwrap_or(default_copies),
            default: position == default,
            retired: false,
        };
        match policies.get_mut(index) {
            Some(known) => *known = policy,
            None => policies.push(policy),
        }
    }
    Ok(policies)
}
