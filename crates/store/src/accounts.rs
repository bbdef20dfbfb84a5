//! Making, changing, counting and deleting accounts.

use apus_blobs::rows::PutRow;
use apus_catalog::{Direction, Transaction};
use bytes::Bytes;

use crate::rows::{self, keys};
use crate::{Account, AccountName, Error, PolicyId, Properties, Result, Store, Timestamp, Usage};

impl Store {
    /// Changes an account's properties, making the account if need be, and says whether it did so.
    /// `change` runs again if another writer comes first; if it fails, nothing is written.
    pub async fn put_account<E: From<Error>>(
        &self,
        name: &AccountName,
        change: impl FnMut(&mut Properties) -> Result<(), E>,
    ) -> Result<bool, E> {
        self.put_account_at(name, None, change).await
    }

    /// As [`Store::put_account`], with the time at which another store made the account.
    pub async fn put_account_at<E: From<Error>>(
        &self,
        name: &AccountName,
        time: Option<Timestamp>,
        mut change: impl FnMut(&mut Properties) -> Result<(), E>,
    ) -> Result<bool, E> {
        let key = keys::account(name);
        let mut attempts = self.0.conflicts.attempts();
        loop {
            let stored = rows::get_raw(self.catalog(), key.clone()).await?;
            let mut account = self.living_account(stored.as_ref())?;
            self.keyring().open(&mut account).await?;
            change(&mut account.properties)?;
            account.created = time.unwrap_or(account.created).min(account.created);
            let created = stored.is_none();
            // A change may close an ACL or replace a key, which has to work on a full disk.
            let mut transaction = Transaction { frees_space: !created, ..Transaction::default() };
            transaction.check(key.clone(), stored);
            self.keyring().put_account(&mut transaction, key.clone(), &account)?;
            if self.commit(transaction).await? {
                return Ok(created);
            }
            attempts.after_conflict(&key).await?;
        }
    }

    /// Hides an account at once, and leaves its contents to the reaper.
    pub async fn delete_account(&self, name: &AccountName) -> Result<()> {
        let key = keys::account(name);
        let mut attempts = self.0.conflicts.attempts();
        loop {
            let stored = rows::get_raw(self.catalog(), key.clone()).await?.ok_or(Error::NoSuchAccount)?;
            let account = Account { deleted: Some(self.now()), ..self.living_account(Some(&stored))? };
            let mut transaction = Transaction::freeing_space();
            self.require_no_lock_in(name, &mut transaction).await?;
            transaction.check(key.clone(), Some(stored));
            transaction.put_row(key.clone(), &account);
            transaction.put_row(keys::reaping(name), name);
            if self.commit(transaction).await? {
                return Ok(());
            }
            attempts.after_conflict(&key).await?;
        }
    }

    /// The accounts whose names follow `marker`, with those that are deleted and not yet reaped.
    pub async fn list_accounts(&self, marker: &str, limit: usize) -> Result<Vec<(AccountName, Account)>> {
        let page = self.catalog().scan(keys::accounts_after(marker), Direction::Forward, limit).await?;
        let decode = |(key, stored): &(Bytes, Bytes)| {
            Ok((AccountName::new(keys::name_in(key, 1)?)?, rows::decode(stored)?))
        };
        let mut accounts: Vec<(_, Account)> = page.iter().map(decode).collect::<Result<_>>()?;
        for (_, account) in &mut accounts {
            self.keyring().open(account).await?;
        }
        Ok(accounts)
    }

    /// The account's usage under each policy. Sum them for the total.
    pub async fn account_usage(&self, name: &AccountName) -> Result<Vec<(PolicyId, Usage)>> {
        Ok(self.account_usage_and_parts(name).await?.0)
    }

    /// With how many of all its bytes are the parts of unfinished uploads.
    #[doc(hidden)]
    pub async fn account_usage_and_parts(&self, name: &AccountName) -> Result<(Vec<(PolicyId, Usage)>, u64)> {
        let ids = Vec::from_iter(self.policies().iter().map(|policy| policy.id));
        let counters = Vec::from_iter(
            ids.iter().map(|&id| vec![keys::account_usage(name, id), keys::account_parts(name, id)]),
        );
        let (usages, parts): (Vec<_>, Vec<_>) = self.usages(counters.into_iter()).await?.into_iter().unzip();
        Ok((ids.into_iter().zip(usages).collect(), parts.into_iter().sum()))
    }

    /// The account in `stored`, or a new one if there is none.
    pub(crate) fn living_account(&self, stored: Option<&Bytes>) -> Result<Account> {
        let account = match stored {
            Some(stored) => rows::decode(stored)?,
            None => Account { deleted: None, created: self.now(), properties: Properties::default() },
        };
        if account.deleted.is_some() { Err(Error::AccountDeleted) } else { Ok(account) }
    }
}
