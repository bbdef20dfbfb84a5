//! Keeps `Auth`'s table of users in step with the catalog, so that no request reads a user from there.

use std::collections::HashSet;

use apus_auth::{Key, User};
use apus_store::{Error, Result, StoredUser, UsersRevision};

use crate::Node;

#[derive(Default)]
pub(crate) struct Roster {
    /// Held through a refresh, so that an older table never replaces a newer one.
    revision: tokio::sync::Mutex<UsersRevision>,
}

impl Roster {
    pub async fn refresh(&self, node: &Node) -> Result<()> {
        let mut loaded = self.revision.lock().await;
        let revision = node.store.users_revision().await?;
        if revision != *loaded {
            let mut users = node.configured_users.clone();
            users.extend(managed_users(node).await?.iter().map(as_user));
            node.auth.replace_users(&users).map_err(|error| Error::Unusable(error.to_string()))?;
            *loaded = revision;
        }
        Ok(())
    }
}

/// The catalog's users, less any that a user of the settings hides.
pub(crate) async fn managed_users(node: &Node) -> Result<Vec<StoredUser>> {
    let configured: HashSet<_> = node.configured_users.iter().map(|user| &user.name).collect();
    let mut users = node.store.users().await?;
    users.retain(|user| !configured.contains(&user.name));
    Ok(users)
}

pub(crate) fn as_user(stored: &StoredUser) -> User {
    User { name: stored.name.clone(), key: Key::new(&stored.key), groups: stored.groups.clone() }
}
