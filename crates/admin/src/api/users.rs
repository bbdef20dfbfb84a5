use std::time::UNIX_EPOCH;

use apus_auth::Key;
use apus_store::StoredUser;
use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::{Refusal, Result};
use crate::Node;
use crate::roster::{as_user, managed_users};
use crate::shared::{Shared, random_secret};

const TEXT_BYTES_MAX: usize = 200;
const GROUPS_MAX: usize = 32;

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
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UserSource {
    Settings,
    Catalog,
}

pub(super) async fn list(node: &Node) -> Result<Vec<UserSummary>> {
    let configured = node.configured_users.iter().map(|user| (user.clone(), UserSource::Settings, None));
    let managed = managed_users(node).await?;
    let managed = managed.iter().map(|user| (as_user(user), UserSource::Catalog, Some(user.key_set)));
    let mut summaries = Vec::new();
    for (user, source, key_set) in configured.chain(managed) {
        let account = node.auth.identity_of(&user).map_err(Refusal::internal)?.home;
        let key_set = key_set
            .map(|time| humantime::format_rfc3339_seconds(UNIX_EPOCH + time.since_epoch()).to_string());
        summaries.push(UserSummary { name: user.name, account, groups: user.groups, source, key_set });
    }
    summaries.sort_by(|first, second| first.name.cmp(&second.name));
    Ok(summaries)
}

pub(super) async fn add(admin: &Shared, actor: &str, new: NewUser) -> Result<Credentials> {
    let NewUser { name, groups, key } = new;
    if name.trim() != name {
        return Err(Refusal::bad_request("a user's name has no space at an end"));
    }
    let user = StoredUser { name, key: key_or_random(key)?, groups, key_set: admin.node.store.now() };
    let credentials = checked(&admin.node, &user)?;
    change(admin, &user.name, |existing| match existing {
        None => Ok(Some(user.clone())),
        Some(_) => Err(Refusal::new(
            StatusCode::CONFLICT,
            format!("the user {} exists; rotate its key, or remove it first", user.name),
        )),
    })
    .await?;
    tracing::info!(user = ?user.name, groups = ?user.groups, by = ?actor, "a user is added");
    Ok(credentials)
}

pub(super) async fn rotate(admin: &Shared, actor: &str, name: &str, new: NewKey) -> Result<Credentials> {
    let (key, key_set) = (key_or_random(new.key)?, admin.node.store.now());
    let rotated = change(admin, name, |existing| {
        let user = StoredUser { key: key.clone(), key_set, ..existing.ok_or_else(|| no_user(name))? };
        checked(&admin.node, &user).map(|_| Some(user))
    });
    let user = rotated.await?.ok_or_else(|| no_user(name))?;
    tracing::info!(user = ?name, by = ?actor, "a user's key is rotated");
    checked(&admin.node, &user)
}

pub(super) async fn remove(admin: &Shared, actor: &str, name: &str) -> Result<()> {
    change(admin, name, |existing| existing.map(|_| None).ok_or_else(|| no_user(name))).await?;
    tracing::info!(user = ?name, by = ?actor, "a user is removed");
    Ok(())
}

/// This proxy has the change when it answers. The others follow at their next look.
async fn change(
    admin: &Shared,
    name: &str,
    change: impl FnMut(Option<StoredUser>) -> Result<Option<StoredUser>>,
) -> Result<Option<StoredUser>> {
    let node = &admin.node;
    if node.configured_users.iter().any(|user| user.name == name) {
        let way_out = "change it there, or in the data folder's first-user file, and restart";
        return Err(Refusal::new(StatusCode::CONFLICT, format!("{name} comes from the settings; {way_out}")));
    }
    let user = node.store.change_user(name, change).await?;
    // The change is made, and failing now would lose the only copy of a new key. The next look catches up.
    let _ = admin.roster.refresh(node).await;
    Ok(user)
}

/// One user that `Auth` refuses would keep every proxy from loading any, so none is ever stored.
fn checked(node: &Node, user: &StoredUser) -> Result<Credentials> {
    let mut texts = [&user.name, &user.key].into_iter().chain(&user.groups);
    if user.groups.len() > GROUPS_MAX || texts.any(|text| text.len() > TEXT_BYTES_MAX) {
        return Err(Refusal::bad_request(format!(
            "a user has at most {GROUPS_MAX} groups, and a name, key or group at most {TEXT_BYTES_MAX} bytes"
        )));
    }
    let user = as_user(user);
    let identity = node.auth.identity_of(&user).map_err(Refusal::bad_request)?;
    Ok(Credentials { name: user.name, account: identity.home, key: user.key })
}

fn key_or_random(key: Option<Key>) -> Result<String> {
    key.map_or_else(|| random_secret().map_err(Refusal::internal), |key| Ok(key.reveal().to_owned()))
}

fn no_user(name: &str) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, format!("there is no user {name:?}; `apus user list` shows them"))
}
