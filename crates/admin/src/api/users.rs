//! Users, their groups and their policies.

use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;

use apus_auth::{Key, User};
use apus_iam::Action;
use apus_service::Requester;
use apus_service::directory::{UserChange, UserRecord};
use apus_store::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Refusal, Result};
use crate::shared::Shared;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewUser {
    pub name: String,
    pub groups: Vec<String>,
    /// Random unless it is given.
    pub key: Option<Key>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    /// Random unless it is given.
    pub key: Option<Key>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewGroups {
    pub groups: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewUserPolicy {
    /// Its JSON, as text.
    pub policy: String,
}

/// The one answer that holds a user's key.
#[derive(Serialize, Deserialize)]
pub struct Credentials {
    pub name: String,
    pub account: String,
    pub key: Key,
}

#[derive(Serialize, Deserialize)]
pub struct UserSummary {
    pub name: String,
    pub account: String,
    pub groups: Vec<String>,
    pub source: UserSource,
    /// In RFC 3339.
    pub key_set: Option<String>,
    #[serde(default)]
    pub disabled: bool,
    /// Their names.
    #[serde(default)]
    pub policies: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UserSource {
    Settings,
    Catalog,
}

pub(super) async fn list(
    admin: &Shared,
    caller: &Requester,
    account: Option<&str>,
) -> Result<Vec<UserSummary>> {
    admin
        .office
        .directory
        .users(caller, account)
        .await?
        .into_iter()
        .map(|record| summary(admin, record))
        .collect()
}

pub(super) async fn add(
    admin: &Shared,
    caller: &Requester,
    NewUser { name, groups, key }: NewUser,
) -> Result<Credentials> {
    credentials(
        admin,
        admin.office.directory.add_user(caller, (&name, key), (groups, Default::default())).await?.user,
    )
}

pub(super) async fn rotate(
    admin: &Shared,
    caller: &Requester,
    name: &str,
    new: NewKey,
) -> Result<Credentials> {
    credentials(admin, admin.office.directory.change_user(caller, name, UserChange::Key(new.key)).await?.user)
}

pub(super) async fn change(
    admin: &Shared,
    caller: &Requester,
    name: &str,
    change: UserChange,
) -> Result<UserSummary> {
    summary(admin, admin.office.directory.change_user(caller, name, change).await?)
}

pub(super) async fn policies(
    admin: &Shared,
    caller: &Requester,
    name: &str,
) -> Result<BTreeMap<String, String>> {
    Ok(admin.office.directory.user(caller, Action::GetUserPolicy, name).await?.profile.policies)
}

pub(super) fn rfc3339(time: Timestamp) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + time.since_epoch()).to_string()
}

fn summary(admin: &Shared, UserRecord { user, key_set, profile }: UserRecord) -> Result<UserSummary> {
    Ok(UserSummary {
        account: home(admin, &user)?,
        name: user.name,
        groups: user.groups,
        source: if key_set.is_some() { UserSource::Catalog } else { UserSource::Settings },
        key_set: key_set.map(rfc3339),
        disabled: profile.is_disabled,
        policies: profile.policies.into_keys().collect(),
    })
}

fn credentials(admin: &Shared, user: User) -> Result<Credentials> {
    Ok(Credentials { account: home(admin, &user)?, name: user.name, key: user.key })
}

fn home(admin: &Shared, user: &User) -> Result<String> {
    Ok(admin.node.auth.identity_of(user).map_err(Refusal::internal)?.home)
}
