//! Adding, changing and removing users, and suspending accounts.

use std::collections::BTreeMap;

use apus_auth::{Key, User};
use apus_iam::{Action, Policy, Purpose};
use apus_store::users::{Entry, Profile};
use apus_store::{AccountName, Timestamp};
use serde_json::json;

use super::refusal::{Refusal, Result};
use super::rights::authorize;
use super::roster::{Roster, UserRecord};
use super::{Directory, TEXT_BYTES_MAX, given_or_random};
use crate::requester::Requester;

const GROUPS_MAX: usize = 32;
const POLICIES_MAX: usize = 20;
const POLICIES_BYTES_MAX: usize = 2 * apus_iam::POLICY_BYTES_MAX;
const TAGS_MAX: usize = 50;

#[derive(Clone)]
pub enum UserChange {
    /// Its own key, which is random unless it is given.
    Key(Option<Key>),
    Groups(Vec<String>),
    Disabled(bool),
    /// A policy's name, and its text or its removal.
    Policy(String, Option<String>),
    /// Tags to set, and those to remove.
    Tags(BTreeMap<String, Option<String>>),
}

impl Directory {
    /// Those of one account, as `ACCOUNT:USER` has it, or else all. They are in order of name.
    pub async fn users(&self, caller: &Requester, account: Option<&str>) -> Result<Vec<UserRecord>> {
        let start = account.map(|account| format!("{account}:")).unwrap_or_default();
        authorize(&self.auth, caller, Action::ListUsers, &start, &[])?;
        let roster = self.current().await?;
        let users = roster.users.range(start.clone()..).take_while(|(name, _)| name.starts_with(&start));
        Ok(users.map(|(_, record)| record.clone()).collect())
    }

    /// `action` says which of its parts the caller is shown.
    pub async fn user(&self, caller: &Requester, action: Action, name: &str) -> Result<UserRecord> {
        authorize(&self.auth, caller, action, name, &[])?;
        self.current().await?.user(name).cloned()
    }

    pub async fn add_user(
        &self,
        caller: &Requester,
        (name, key): (&str, Option<Key>),
        (groups, mut profile): (Vec<String>, Profile),
    ) -> Result<UserRecord> {
        let (user, now) = (User { name: name.into(), key: given_or_random(key)?, groups }, self.store.now());
        authorize(&self.auth, caller, Action::CreateUser, name, &[&user])?;
        if name.trim() != name {
            return Err(Refusal::Invalid("a user's name has no space at an end".into()));
        }
        profile.created = self.store.is_upgraded().then_some(now);
        let record = self.checked(UserRecord { user, key_set: Some(now), profile })?;
        self.edit(|roster| {
            if roster.users.contains_key(name) {
                managed(roster, name)?;
                return Err(Refusal::Exists(format!(
                    "the user {name} exists; rotate its key, or remove it first"
                )));
            }
            // A user who was taken out of the settings may have left keys behind.
            let orphans = roster.keys_of(name).map(|id| Entry::Key(id.clone(), None));
            Ok(((orphans.chain([record.entry()]).collect(), false), ()))
        })
        .await?;
        caller.note_more("granted", || json!({"groups": record.user.groups}));
        tracing::info!(user = ?name, groups = ?record.user.groups, by = ?caller.name(), "a user is added");
        Ok(record)
    }

    pub async fn change_user(
        &self,
        caller: &Requester,
        name: &str,
        change: UserChange,
    ) -> Result<UserRecord> {
        let (action, what) = match &change {
            UserChange::Key(_) => (Action::CreateAccessKey, "key is rotated"),
            UserChange::Groups(_) => (Action::UpdateUser, "groups are set"),
            UserChange::Disabled(true) => (Action::UpdateUser, "sign-in is disabled"),
            UserChange::Disabled(false) => (Action::UpdateUser, "sign-in is enabled"),
            UserChange::Policy(_, Some(_)) => (Action::PutUserPolicy, "policy is set"),
            UserChange::Policy(_, None) => (Action::DeleteUserPolicy, "policy is removed"),
            UserChange::Tags(tags) if tags.values().any(Option::is_none) => {
                (Action::UntagUser, "tags are removed")
            }
            UserChange::Tags(_) => (Action::TagUser, "tags are set"),
        };
        let record = self.edit(|roster| {
            let old = roster.users.get(name);
            let regrouped = match (&change, old) {
                (UserChange::Groups(groups), Some(old)) => {
                    Some(User { groups: groups.clone(), ..old.user.clone() })
                }
                _ => None,
            };
            authorize(
                &self.auth,
                caller,
                action,
                name,
                &Vec::from_iter(old.map(|old| &old.user).into_iter().chain(&regrouped)),
            )?;
            let record =
                self.checked(change.clone().apply(managed(roster, name)?.clone(), self.store.now())?)?;
            Ok(((vec![record.entry()], true), record))
        });
        let record = record.await?;
        caller.note_more("granted", || match change {
            UserChange::Groups(groups) => json!({"groups": groups}),
            UserChange::Disabled(is_disabled) => json!({"disabled": is_disabled}),
            UserChange::Policy(name, text) => json!({"name": name, "policy": text}),
            UserChange::Key(_) | UserChange::Tags(_) => json!(null),
        });
        tracing::info!(user = ?name, by = ?caller.name(), "a user's {what}");
        Ok(record)
    }

    /// Its keys and policies go with it, unless it `must_be_bare`. The account and its objects stay.
    pub async fn remove_user(&self, caller: &Requester, name: &str, must_be_bare: bool) -> Result<()> {
        let ids = self.edit(|roster| {
            authorize(
                &self.auth,
                caller,
                Action::DeleteUser,
                name,
                &Vec::from_iter(roster.users.get(name).map(|it| &it.user)),
            )?;
            let (record, ids) = (managed(roster, name)?, Vec::from_iter(roster.keys_of(name).cloned()));
            if must_be_bare && !(ids.is_empty() && record.profile.policies.is_empty()) {
                return Err(Refusal::Conflict(format!("{name} has keys or policies; delete those first")));
            }
            let keys = ids.iter().map(|id| Entry::Key(id.clone(), None));
            let entries = keys.chain([Entry::User(name.into(), None)]).chain(self.store.removal_of(name));
            Ok(((entries.collect(), true), ids))
        });
        self.forget_uses(ids.await?).await;
        tracing::info!(user = ?name, by = ?caller.name(), "a user is removed");
        Ok(())
    }

    /// Nobody but a reseller admin reaches a suspended account, and its users sign in nowhere.
    pub async fn suspend(&self, caller: &Requester, account: &AccountName, is_suspended: bool) -> Result<()> {
        let is_allowed = caller.is_reseller_admin();
        let action = if is_suspended { "apus:SuspendAccount" } else { "apus:ResumeAccount" };
        caller.note(|| json!({"action": action, "account": &**account, "allowed": is_allowed}));
        if !is_allowed {
            return Err(Refusal::Denied("suspending an account takes the group .reseller_admin".into()));
        }
        self.edit(|roster| {
            let since = is_suspended
                .then(|| roster.suspended.get(&**account).copied().unwrap_or_else(|| self.store.now()));
            Ok(((vec![Entry::Suspended(account.to_string(), since)], true), ()))
        })
        .await?;
        tracing::info!(account = ?&**account, is_suspended, by = ?caller.name(), "an account's suspension is set");
        Ok(())
    }

    /// A user that couldn't sign in is never stored.
    fn checked(&self, record: UserRecord) -> Result<UserRecord> {
        let UserRecord { user, profile: Profile { policies, tags, .. }, .. } = &record;
        let texts = user.groups.iter().chain(policies.keys()).chain([&user.name]).map(String::len);
        if user.groups.len() > GROUPS_MAX
            || texts.chain([user.key.reveal().len()]).max() > Some(TEXT_BYTES_MAX)
        {
            return Err(Refusal::Invalid(format!(
                "a user has at most {GROUPS_MAX} groups, and a name, key or group at most {TEXT_BYTES_MAX} bytes"
            )));
        }
        if policies.len() > POLICIES_MAX
            || policies.values().map(String::len).sum::<usize>() > POLICIES_BYTES_MAX
        {
            return Err(Refusal::TooMany(format!(
                "a user has at most {POLICIES_MAX} policies, of {POLICIES_BYTES_MAX} bytes in all"
            )));
        }
        if tags.len() > TAGS_MAX || tags.iter().any(|(key, value)| key.len() > 128 || value.len() > 256) {
            return Err(Refusal::TooMany(format!(
                "a user has at most {TAGS_MAX} tags, with keys of 128 bytes and values of 256"
            )));
        }
        self.auth.identity_of(user).map_err(|cause| Refusal::Invalid(cause.to_string()))?;
        Ok(record)
    }
}

impl UserChange {
    fn apply(self, mut record: UserRecord, now: Timestamp) -> Result<UserRecord> {
        let Profile { is_disabled, policies, tags, .. } = &mut record.profile;
        match self {
            Self::Key(key) => (record.user.key, record.key_set) = (given_or_random(key)?, Some(now)),
            Self::Groups(groups) => record.user.groups = groups,
            Self::Disabled(wanted) => *is_disabled = wanted,
            Self::Policy(name, _) if name.is_empty() || name.contains(char::is_control) => {
                return Err(Refusal::Invalid("a policy needs a name".into()));
            }
            Self::Policy(name, Some(text)) => {
                Policy::parse(text.as_bytes(), Purpose::Caller)?;
                policies.insert(name, text.trim_start_matches('\u{feff}').into());
            }
            Self::Policy(name, None) => {
                policies
                    .remove(&name)
                    .ok_or_else(|| Refusal::Missing(format!("the user has no policy {name:?}")))?;
            }
            Self::Tags(changes) => {
                tags.retain(|key, _| !changes.contains_key(key));
                tags.extend(changes.into_iter().filter_map(|(key, value)| Some((key, value?))));
            }
        }
        Ok(record)
    }
}

fn managed<'a>(roster: &'a Roster, name: &str) -> Result<&'a UserRecord> {
    Some(roster.user(name)?).filter(|record| record.key_set.is_some()).ok_or_else(|| {
        let way_out = "change it there, or in the data folder's first-user file, and restart";
        Refusal::Conflict(format!("{name} comes from the settings; {way_out}"))
    })
}
