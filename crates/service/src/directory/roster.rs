//! The directory as this process has read it, and the members that follow from it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use apus_auth::rights::{Delegation, KeyUse, Member, Scope};
use apus_auth::{Auth, Key, ResellerRole, User};
use apus_iam::{Policy, Purpose};
use apus_store::users::{AccessKey, Entry, News, Profile};
use apus_store::{StoredUser, Timestamp, UsersRevision};

use super::ended::EndedTokens;
use super::refusal::{Refusal, Result};

#[derive(Clone)]
pub struct UserRecord {
    pub user: User,
    /// `None` for a user of the settings.
    pub key_set: Option<Timestamp>,
    pub profile: Profile,
}

pub(super) struct KeyRecord {
    pub key: AccessKey,
    pub used: Arc<KeyUse>,
    /// The last use that this process has written to the catalog, in Unix seconds.
    pub noted_seconds: u64,
}

#[derive(Default)]
pub(super) struct Roster {
    pub revision: UsersRevision,
    pub users: BTreeMap<String, UserRecord>,
    pub keys: HashMap<String, KeyRecord>,
    /// Each key's user and id.
    owned: BTreeSet<(String, String)>,
    removed: HashMap<String, Timestamp>,
    pub suspended: BTreeMap<String, Timestamp>,
    pub ended: EndedTokens,
    pub alias: Option<Alias>,
}

/// A second name by which a user of the settings signs in with its own key.
pub(super) struct Alias {
    pub name: String,
    pub user: String,
}

impl UserRecord {
    pub(super) fn entry(&self) -> Entry {
        let User { name, key, groups } = self.user.clone();
        let key_set = self.key_set.unwrap_or_default();
        Entry::User(
            name.clone(),
            Some((StoredUser { name, key: key.reveal().into(), groups, key_set }, self.profile.clone())),
        )
    }
}

impl Roster {
    pub fn new(configured: &[User]) -> Self {
        let record =
            |user: &User| UserRecord { user: user.clone(), key_set: None, profile: Profile::default() };
        Self {
            users: configured.iter().map(|user| (user.name.clone(), record(user))).collect(),
            ..Self::default()
        }
    }

    pub fn user(&self, name: &str) -> Result<&UserRecord> {
        let missing = || Refusal::Missing(format!("there is no user {name:?}; `apus user list` shows them"));
        self.users.get(name).ok_or_else(missing)
    }

    pub fn key(&self, id: &str) -> Result<&KeyRecord> {
        let missing =
            || Refusal::Missing(format!("there is no access key {id:?}; `apus key list` shows them"));
        self.keys.get(id).ok_or_else(missing)
    }

    pub fn is_alias(&self, id: &str) -> bool {
        self.alias.as_ref().is_some_and(|alias| alias.name == id)
    }

    pub fn keys_of<'a>(&'a self, user: &'a str) -> impl Iterator<Item = &'a String> {
        self.owned
            .range((user.to_owned(), String::new())..)
            .take_while(move |(owner, _)| owner == user)
            .map(|(_, id)| id)
    }

    /// Takes in what has changed, and passes it on to `auth` in one step.
    pub fn take_in(&mut self, News { revision, is_whole, entries }: News, auth: &Auth) {
        let mut former_keys = HashMap::new();
        if is_whole {
            self.users.retain(|_, user| user.key_set.is_none());
            former_keys = std::mem::take(&mut self.keys);
            (self.owned, self.removed, self.suspended, self.ended) = Default::default();
        }
        let mut touches_tokens = is_whole;
        let (mut touched, mut gone, mut touches_all) = (BTreeSet::new(), Vec::new(), is_whole);
        for entry in entries {
            match entry {
                // A user of the settings hides one of the catalog.
                Entry::User(name, _) if self.users.get(&name).is_some_and(|user| user.key_set.is_none()) => {}
                Entry::User(name, stored) => {
                    self.users.remove(&name);
                    self.users.extend(stored.map(|(StoredUser { name, key, groups, key_set }, profile)| {
                        let user = User { name: name.clone(), key: Key::new(key), groups };
                        (name, UserRecord { user, key_set: Some(key_set), profile })
                    }));
                    touched.insert(name);
                }
                Entry::Key(id, _) if self.is_alias(&id) => {}
                Entry::Key(id, key) => {
                    let former = self.keys.remove(&id).or_else(|| former_keys.remove(&id));
                    former
                        .iter()
                        .for_each(|former| _ = self.owned.remove(&(former.key.user.clone(), id.clone())));
                    if let Some(key) = key {
                        touched.insert(key.user.clone());
                        self.owned.insert((key.user.clone(), id.clone()));
                        let (used, noted_seconds) =
                            match former.filter(|former| former.key.created == key.created) {
                                Some(former) => (former.used, former.noted_seconds),
                                None => (Arc::new(KeyUse { id: id.clone(), ..KeyUse::default() }), 0),
                            };
                        self.keys.insert(id.clone(), KeyRecord { key, used, noted_seconds });
                    }
                    gone.push(id);
                }
                Entry::Removed(name, time) => {
                    self.removed.extend(time.map(|time| (name.clone(), time)));
                    touched.insert(name);
                }
                Entry::Ended(name, expiry) => {
                    self.ended.set(name, expiry);
                    touches_tokens = true;
                }
                Entry::SigningSecret(secret) => {
                    secret.iter().for_each(|secret| auth.set_signing_secret(secret.0));
                    touches_all = true;
                }
                Entry::Suspended(account, time) => {
                    self.suspended.remove(&account);
                    self.suspended.extend(time.map(|time| (account, time)));
                    touches_all = true;
                }
            }
        }
        if touches_tokens {
            auth.set_ended(self.ended.hashes());
        }
        if touches_all {
            auth.set_suspended(self.suspended.keys().cloned().collect());
            auth.change_members(
                None,
                self.users.keys().flat_map(|name| self.members_of(name, auth)).collect(),
            );
        } else {
            let members = touched.iter().flat_map(|name| self.members_of(name, auth)).collect();
            gone.extend(touched.iter().flat_map(|name| self.keys_of(name).chain([name]).cloned()));
            auth.change_members(Some(&gone), members);
        }
        self.revision = revision;
    }

    /// A user with its own key, and its access keys. What can't be read doesn't sign in.
    pub fn members_of(&self, name: &str, auth: &Auth) -> Vec<Member> {
        let Some(record) = self.users.get(name).filter(|record| !record.profile.is_disabled) else {
            return Vec::new();
        };
        let own = match self.delegation_of(record, auth) {
            Ok(own)
                if own.identity.reseller != ResellerRole::Admin
                    && self.suspended.contains_key(&own.identity.home) =>
            {
                return Vec::new();
            }
            Ok(own) => own,
            Err(cause) => {
                tracing::error!(user = ?name, %cause, "a user can't sign in");
                return Vec::new();
            }
        };
        let keys =
            self.keys_of(name).filter_map(|id| self.keys.get(id)).filter(|record| !record.key.is_disabled);
        let mut members = Vec::from_iter(keys.filter_map(|KeyRecord { key, used, .. }| {
            let scope = scope_of(key)
                .inspect_err(|cause| tracing::error!(key = ?used.id, %cause, "a key can't sign in"));
            let delegation = Delegation {
                scopes: Vec::from_iter(scope.ok()?.map(Arc::new)),
                key: Some(Arc::clone(used)),
                expires: key.expires.map(Timestamp::seconds),
                ..own.clone()
            };
            Some(auth.enrol((&used.id, Key::new(&key.secret)), key.created.ticks(), delegation))
        }));
        let alias = self.alias.iter().filter(|alias| alias.user == name).map(|alias| &*alias.name);
        members.extend(alias.chain([name]).map(|name| {
            auth.enrol((name, record.user.key.clone()), own.namesake_removed.unwrap_or(0), own.clone())
        }));
        members
    }

    fn delegation_of(
        &self,
        UserRecord { user, profile, .. }: &UserRecord,
        auth: &Auth,
    ) -> Result<Delegation> {
        let identity = auth.identity_of(user).map_err(|cause| Refusal::Invalid(cause.to_string()))?;
        let policies = profile.policies.iter();
        let policies = policies.map(|(name, text)| {
            Ok((name.clone(), Arc::new(Policy::parse(text.as_bytes(), Purpose::Caller)?)))
        });
        Ok(Delegation {
            identity: Arc::new(identity),
            policies: policies.collect::<Result<_>>()?,
            namesake_removed: self.removed.get(&user.name).map(|time| time.ticks()),
            ..Delegation::default()
        })
    }
}

/// `None` for a key that has all its user's rights.
pub(super) fn scope_of(key: &AccessKey) -> Result<Option<Scope>> {
    let policy =
        key.policy.as_ref().map(|text| Policy::parse(text.as_bytes(), Purpose::Caller)).transpose()?;
    let is_scoped = key.bucket.is_some() || key.is_read_only || policy.is_some();
    let AccessKey { bucket, prefix, is_read_only, .. } = key.clone();
    Ok(is_scoped.then_some(Scope { bucket, prefix, is_read_only, policy }))
}
