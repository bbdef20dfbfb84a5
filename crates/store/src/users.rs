//! The users that are managed while the store runs.

use apus_blobs::rows::PutRow;
use apus_catalog::{Direction, Range, Transaction};
use apus_volume::DiskId;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::rows::{self, UsersRevisionRow, keys};
use crate::{Result, Store, StoredUser};

const PAGE_ROWS: usize = 1000;

/// Differs after any change to the users. The default is that of a store that never had one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UsersRevision(Option<Bytes>);

/// What a lone node's file `first-user` holds, so that the user outlasts that file's disk.
#[doc(hidden)]
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FirstUserNote {
    pub disk: DiskId,
    pub line: String,
}

apus_blobs::first_version_rows! {
    FirstUserNote: "the first user's row",
}

#[doc(hidden)]
impl Store {
    pub async fn first_user(&self) -> Result<Option<FirstUserNote>> {
        if self.is_lone() { rows::get(self.catalog(), keys::first_user()).await } else { Ok(None) }
    }

    pub async fn note_first_user(&self, note: &FirstUserNote) -> Result<()> {
        if self.is_lone() && self.first_user().await?.as_ref() != Some(note) {
            let mut transaction = Transaction::freeing_space();
            transaction.put_row(keys::first_user(), note);
            self.commit(transaction).await?;
        }
        Ok(())
    }
}

impl Store {
    pub async fn users_revision(&self) -> Result<UsersRevision> {
        Ok(UsersRevision(rows::get_raw(self.catalog(), keys::users_revision()).await?))
    }

    /// In order of name, and at least as new as a revision that was read before.
    pub async fn users(&self) -> Result<Vec<StoredUser>> {
        let mut users = Vec::new();
        let mut range = Range::prefix(&keys::user(""));
        loop {
            let page = self.catalog().scan(range.clone(), Direction::Forward, PAGE_ROWS).await?;
            for (_, stored) in &page {
                users.push(rows::decode(stored)?);
            }
            match page.get(PAGE_ROWS - 1) {
                Some((last, _)) => range = range.after(last),
                None => return Ok(users),
            }
        }
    }

    /// Replaces a user, or the lack of one, with what `change` makes of it. `change` runs again if
    /// another writer comes first; if it fails, nothing is written.
    pub async fn change_user<E: From<crate::Error>>(
        &self,
        name: &str,
        mut change: impl FnMut(Option<StoredUser>) -> Result<Option<StoredUser>, E>,
    ) -> Result<Option<StoredUser>, E> {
        let key = keys::user(name);
        let mut attempts = self.0.conflicts.attempts();
        loop {
            let stored = rows::get_raw(self.catalog(), key.clone()).await?;
            let user = change(stored.as_deref().map(rows::decode).transpose()?)?;
            // Replacing a key or taking a group away has to work on a full disk.
            let mut transaction = Transaction { frees_space: stored.is_some(), ..Transaction::default() };
            transaction.check(key.clone(), stored);
            match &user {
                Some(user) => transaction.put_row(key.clone(), user),
                None => transaction.delete(key.clone()),
            }
            let revision = UsersRevisionRow(self.context().entropy.bytes());
            transaction.put_row(keys::users_revision(), &revision);
            if self.commit(transaction).await? {
                return Ok(user);
            }
            attempts.after_conflict(&key).await?;
        }
    }
}
