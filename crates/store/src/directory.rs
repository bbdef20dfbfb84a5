//! The users and keys that are managed while the store runs. The store gives their fields no meaning.
//!
//! Every change rewrites one revision, on condition that it is the one that the writer has read. So changes take
//! turns, and a journal of the last ones lets each process read only what changed.

use apus_blobs::rows::{PutRow, Row};
use apus_catalog::{Direction, Level, Range, Transaction};
use bytes::Bytes;

use crate::keyring::Keyring;
use crate::model::{AccessKey, Profile, Secret};
use crate::rows::{
    self, DirectoryJournal, SealedRow, SigningSecretRow, UserMark, UserRow, UsersRevisionRow, keys,
};
use crate::{Result, Store, StoredUser, Timestamp};

const PAGE_ROWS: usize = 1000;
const JOURNAL_KEYS_MAX: usize = 64;

/// Differs after any change to the users. The default is that of a store that never had one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UsersRevision(Option<Bytes>);

/// One row of the directory by its name, or the lack of it.
#[derive(Clone)]
pub enum Entry {
    User(String, Option<(StoredUser, Profile)>),
    Key(String, Option<AccessKey>),
    /// When a user of this name was last removed.
    Removed(String, Option<Timestamp>),
    /// Since when this account is suspended.
    Suspended(String, Option<Timestamp>),
    /// When the token of this name, whose holder has signed out, would have expired.
    Ended(String, Option<Timestamp>),
    /// What signs tokens, once that isn't [`Store::token_secret`].
    SigningSecret(Option<Secret>),
}

/// What has changed. The entries are at least as new as the revision.
pub struct News {
    pub revision: UsersRevision,
    /// Whether the entries are all that there are.
    pub is_whole: bool,
    pub entries: Vec<Entry>,
}

impl Entry {
    async fn decode(keyring: &Keyring, key: &[u8], stored: Option<&[u8]>) -> Result<Self> {
        let (kind, name) = keys::directory_name(key)?;
        let time = || Result::<_>::Ok(stored.map(rows::decode).transpose()?.map(|UserMark(time)| time));
        Ok(match kind {
            keys::USER => Self::User(
                name,
                keyring.read_secret(key, stored).await?.map(|UserRow(user, profile)| (user, profile)),
            ),
            keys::ACCESS_KEY => Self::Key(name, keyring.read_secret(key, stored).await?),
            keys::SIGNING => Self::SigningSecret(
                keyring.read_secret(key, stored).await?.map(|SigningSecretRow(secret)| secret),
            ),
            keys::REMOVED => Self::Removed(name, time()?),
            keys::ENDED => Self::Ended(name, time()?),
            _ => Self::Suspended(name, time()?),
        })
    }

    fn write(self, keyring: &Keyring, transaction: &mut Transaction) -> Result<Bytes> {
        fn put(
            sealer: Option<&Keyring>,
            transaction: &mut Transaction,
            key: Bytes,
            row: Option<impl Row>,
        ) -> Result<Bytes> {
            match (row, sealer) {
                (Some(row), Some(keyring)) => keyring.put_secret(transaction, key.clone(), &row)?,
                (Some(row), None) => transaction.put_row(key.clone(), &row),
                (None, _) => transaction.delete(key.clone()),
            }
            Ok(key)
        }
        let sealer = Some(keyring);
        match self {
            Self::User(name, user) => put(
                sealer,
                transaction,
                keys::directory(keys::USER, &name),
                user.map(|(user, profile)| UserRow(user, profile)),
            ),
            Self::Key(id, key) => put(sealer, transaction, keys::directory(keys::ACCESS_KEY, &id), key),
            Self::SigningSecret(secret) => {
                put(sealer, transaction, keys::SIGNING.into(), secret.map(SigningSecretRow))
            }
            Self::Removed(name, time) => {
                put(None, transaction, keys::directory(keys::REMOVED, &name), time.map(UserMark))
            }
            Self::Ended(name, time) => {
                put(None, transaction, keys::directory(keys::ENDED, &name), time.map(UserMark))
            }
            Self::Suspended(name, time) => {
                put(None, transaction, keys::directory(keys::SUSPENDED, &name), time.map(UserMark))
            }
        }
    }
}

impl Store {
    pub async fn users_revision(&self) -> Result<UsersRevision> {
        Ok(UsersRevision(rows::get_raw(self.catalog(), keys::users_revision()).await?))
    }

    /// In order of name, and at least as new as a revision that was read before.
    pub async fn users(&self) -> Result<Vec<StoredUser>> {
        let user = |entry| if let Entry::User(_, Some((user, _))) = entry { Some(user) } else { None };
        Ok(self.directory_entries(keys::USER).await?.into_iter().filter_map(user).collect())
    }

    /// Replaces a user, or the lack of one, with what `change` makes of it. `change` runs again if
    /// another writer comes first; if it fails, nothing is written.
    pub async fn change_user<E: From<crate::Error>>(
        &self,
        name: &str,
        mut change: impl FnMut(Option<StoredUser>) -> Result<Option<StoredUser>, E>,
    ) -> Result<Option<StoredUser>, E> {
        let mut attempts = self.0.conflicts.attempts();
        loop {
            let revision = self.users_revision().await?;
            let key = keys::directory(keys::USER, name);
            let stored = rows::get_raw(self.catalog(), key.clone()).await?;
            let old = self.keyring().read_secret(&key, stored.as_deref()).await?;
            let (old, profile) = old.map(|UserRow(user, profile)| (user, profile)).unzip();
            let user = change(old)?;
            let existed = profile.is_some();
            let mut entries =
                vec![Entry::User(name.into(), user.clone().zip(Some(profile.unwrap_or_default())))];
            entries.extend(self.removal_of(name).filter(|_| existed && user.is_none()));
            if self.edit_directory(&revision, entries, existed).await? {
                return Ok(user);
            }
            attempts.after_conflict(&keys::users_revision()).await?;
        }
    }
}

#[doc(hidden)]
impl Store {
    /// Notes that a user is removed, if the store's level has a place for that.
    pub fn removal_of(&self, name: &str) -> Option<Entry> {
        (self.level() > Level::ONE).then(|| Entry::Removed(name.into(), Some(self.now())))
    }

    /// Replaces the secret that signs tokens and sessions, which ends them all.
    pub async fn rotate_signing_secret(&self) -> Result<()> {
        self.replace_signing_secret(true).await
    }

    /// Unless `is_forced`, one that has always been encrypted stays.
    pub(crate) async fn replace_signing_secret(&self, is_forced: bool) -> Result<()> {
        let mut attempts = self.0.conflicts.attempts();
        loop {
            let revision = self.users_revision().await?;
            let stored = rows::get_raw(self.catalog(), keys::SIGNING.into()).await?;
            let entry = Entry::SigningSecret(Some(Secret(self.context().entropy.bytes())));
            if (!is_forced && stored.as_deref().is_some_and(SealedRow::is))
                || self.edit_directory(&revision, vec![entry], true).await?
            {
                return Ok(());
            }
            attempts.after_conflict(&keys::users_revision()).await?;
        }
    }

    /// `None` if nothing has changed.
    pub async fn directory_since(&self, known: &UsersRevision) -> Result<Option<News>> {
        let revision = self.users_revision().await?;
        if revision == *known {
            return Ok(None);
        }
        let journal = self.directory_journal(&revision).await?;
        let Some(start) = journal.iter().position(|(before, _)| Some(before) == known.0.as_ref()) else {
            let mut entries = Vec::new();
            for kind in keys::DIRECTORY {
                entries.extend(self.directory_entries(kind).await?);
            }
            return Ok(Some(News { revision, is_whole: true, entries }));
        };
        let changed = Vec::from_iter(journal.into_iter().skip(start).map(|(_, key)| key));
        let stored = self.catalog().get(&changed).await?;
        let mut entries = Vec::new();
        for (key, stored) in changed.iter().zip(stored) {
            entries.push(Entry::decode(self.keyring(), key, stored.as_deref()).await?);
        }
        Ok(Some(News { revision, is_whole: false, entries }))
    }

    /// Says whether the directory was still at `revision`. What `withdraws` access works on a full disk.
    pub async fn edit_directory(
        &self,
        revision: &UsersRevision,
        entries: Vec<Entry>,
        withdraws: bool,
    ) -> Result<bool> {
        let mut transaction = Transaction { frees_space: withdraws, ..Transaction::default() };
        transaction.check(keys::users_revision(), revision.0.clone());
        let changed = entries
            .into_iter()
            .map(|entry| entry.write(self.keyring(), &mut transaction))
            .collect::<Result<Vec<_>>>()?;
        let leads_to = transaction
            .put_and_keep(keys::users_revision(), &UsersRevisionRow(self.context().entropy.bytes()));
        if self.level() > Level::ONE {
            let mut changes = self.directory_journal(revision).await?;
            changes.extend(changed.into_iter().map(|key| (revision.0.clone().unwrap_or_default(), key)));
            // A change is kept whole or not at all.
            while changes.len() > JOURNAL_KEYS_MAX {
                let oldest = changes[0].0.clone();
                changes.retain(|(before, _)| *before != oldest);
            }
            transaction.put_row(keys::directory_journal(), &DirectoryJournal { leads_to, changes });
        }
        self.commit(transaction).await
    }

    /// For each of these keys, when it was last noted as used.
    pub async fn key_uses(&self, ids: &[&str]) -> Result<Vec<Option<Timestamp>>> {
        let stored = self.catalog().get(&Vec::from_iter(ids.iter().map(|id| keys::key_use(id)))).await?;
        stored
            .iter()
            .map(|row| Ok(row.as_deref().map(rows::decode).transpose()?.map(|UserMark(time)| time)))
            .collect()
    }

    /// Without a time, a key's note is removed.
    pub async fn note_key_uses(&self, uses: &[(String, Option<Timestamp>)]) -> Result<()> {
        let mut transaction = Transaction::default();
        for (id, time) in uses {
            match time {
                Some(time) => transaction.put_row(keys::key_use(id), &UserMark(*time)),
                None => transaction.delete(keys::key_use(id)),
            }
        }
        self.commit(transaction).await.map(drop)
    }

    /// It is empty unless it ends at `revision`, which the first release's changes and salvage can bring about.
    async fn directory_journal(&self, revision: &UsersRevision) -> Result<Vec<(Bytes, Bytes)>> {
        let journal: Option<DirectoryJournal> = rows::get(self.catalog(), keys::directory_journal()).await?;
        Ok(journal
            .filter(|it| Some(&it.leads_to) == revision.0.as_ref())
            .map(|it| it.changes)
            .unwrap_or_default())
    }

    async fn directory_entries(&self, kind: &[u8]) -> Result<Vec<Entry>> {
        let (mut entries, mut range) = (Vec::new(), Range::prefix(kind));
        loop {
            let page = self.catalog().scan(range.clone(), Direction::Forward, PAGE_ROWS).await?;
            for (key, stored) in &page {
                entries.push(Entry::decode(self.keyring(), key, Some(stored)).await?);
            }
            match page.get(PAGE_ROWS - 1) {
                Some((last, _)) => range = range.after(last),
                None => return Ok(entries),
            }
        }
    }
}
