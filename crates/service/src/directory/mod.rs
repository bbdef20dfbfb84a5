//! Users, their keys and policies, and suspended accounts: for the admin API and for IAM alike.
//!
//! Each process keeps all of it in memory and in step with the catalog, so that no request reads a user from there.

mod ended;
mod keys;
mod refusal;
mod rights;
mod roster;
mod users;

use std::sync::Arc;

use apus_auth::{Auth, Key, User};
use apus_store::users::Entry;
use apus_store::{Store, Timestamp};
use tokio::sync::{Mutex, MutexGuard};

pub use self::keys::{KeySummary, NewKey};
pub use self::refusal::{Refusal, Result};
pub use self::roster::UserRecord;
use self::roster::{Alias, Roster};
pub use self::users::UserChange;
use crate::requester::Requester;

const TEXT_BYTES_MAX: usize = 200;
/// Changes from all processes take turns.
const ATTEMPTS_MAX: usize = 100;

pub struct Directory {
    store: Store,
    auth: Arc<Auth>,
    /// Held through a refresh, so that an older table never replaces a newer one.
    roster: Mutex<Roster>,
}

/// The entries to write, and whether they take access away.
type Edit = (Vec<Entry>, bool);

impl Directory {
    /// `auth` has the users of the settings already, and gets the others at each [`Directory::refresh`].
    pub fn new(store: Store, auth: Arc<Auth>, configured: &[User]) -> Self {
        Self { store, auth, roster: Mutex::new(Roster::new(configured)) }
    }

    /// Lets a user of the settings sign in as `name` too, which hides any access key of that id. It comes before
    /// the first [`Directory::refresh`].
    pub fn with_alias(mut self, name: &str, user: &str) -> Self {
        let roster = self.roster.get_mut();
        roster.alias = Some(Alias { name: name.into(), user: user.into() });
        self.auth.change_members(Some(&[]), roster.members_of(user, &self.auth));
        self
    }

    pub async fn refresh(&self) -> apus_store::Result<()> {
        self.current().await.map(drop)
    }

    /// Ends the caller's own token on every proxy.
    pub async fn end_token(&self, caller: &Requester, token: &[u8], expiry: Timestamp) -> Result<()> {
        let key = caller.delegation.as_ref().and_then(|delegation| delegation.key.as_ref());
        let holder = key.map_or(caller.name(), |key| &key.id);
        let now = self.store.trusted_time().earliest;
        self.edit(|roster| Ok(((roster.ended.adding(holder, (token, expiry), now)?, true), ()))).await
    }

    async fn current(&self) -> apus_store::Result<MutexGuard<'_, Roster>> {
        let mut roster = self.roster.lock().await;
        self.catch_up(&mut roster).await?;
        Ok(roster)
    }

    async fn catch_up(&self, roster: &mut Roster) -> apus_store::Result<()> {
        if let Some(news) = self.store.directory_since(&roster.revision).await? {
            roster.take_in(news, &self.auth);
        }
        Ok(())
    }

    /// Writes what `plan` makes of the present state. This process has the change when it answers, and the others
    /// at their next look.
    async fn edit<T>(&self, plan: impl Fn(&Roster) -> Result<(Edit, T)>) -> Result<T> {
        let mut roster = self.roster.lock().await;
        for _ in 0..ATTEMPTS_MAX {
            self.catch_up(&mut roster).await?;
            let ((entries, withdraws), outcome) = plan(&roster)?;
            if self.store.edit_directory(&roster.revision, entries, withdraws).await? {
                // The change is made, and failing now would lose the only copy of a new key.
                let _ = self.catch_up(&mut roster).await;
                return Ok(outcome);
            }
        }
        Err(apus_store::Error::Unavailable("too many users are being changed at once; try again".into())
            .into())
    }
}

fn given_or_random(key: Option<Key>) -> Result<Key> {
    let mut bytes = [0; 20];
    getrandom::fill(&mut bytes).map_err(|cause| apus_store::Error::Unavailable(cause.to_string()))?;
    Ok(key.unwrap_or_else(|| Key::new(hex::encode(bytes))))
}
