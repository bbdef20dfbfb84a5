//! Holding back destruction after commits were lost, any of which may have lifted an expiry or a rule, or set
//! a lock.

use apus_blobs::rows::{LeaseRow, Pages, PutRow};
use apus_catalog::{Direction, Range, Row, Transaction};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use crate::rows::{self, ExpiryRow, LifecycleRow, keys};
use crate::{AccountName, Attributes, Error, Object, Result, Store};

/// Of each kind, in one call.
const ITEMS_MAX: usize = 1000;

/// What would be deleted once the hold is released.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HoldReview {
    /// In seconds of Unix time.
    pub since: u64,
    /// The soonest first.
    pub expiries: Vec<HeldExpiry>,
    /// The containers that have rules.
    pub lifecycles: Vec<String>,
    pub deleted_accounts: Vec<String>,
    /// Those with object lock, in which every version counts as locked.
    #[serde(default)]
    pub lock_containers: Vec<String>,
    /// Whether a list is as long as it may be, so that there may be more.
    pub is_cut_short: bool,
}

#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeldExpiry {
    pub object: String,
    /// In seconds of Unix time.
    pub expires: u64,
}

fn destructive() -> [Range; 4] {
    [keys::expiries_until(u64::MAX), keys::lifecycles(), keys::reapings(), keys::lock_containers()]
}

#[doc(hidden)]
impl Store {
    /// Does nothing, and says so, if the catalog has nothing that would delete.
    pub(super) async fn hold_destruction(&self) -> Result<bool> {
        let is_needed = self.first_destructive_rows(1).await?.iter().any(|rows| !rows.is_empty());
        if is_needed {
            let mut transaction = Transaction::freeing_space();
            transaction.put_row(keys::destruction_hold(), &self.context().notice());
            self.commit(transaction).await?;
        }
        Ok(is_needed)
    }

    async fn first_destructive_rows(&self, limit: usize) -> Result<[Vec<Row>; 4]> {
        let mut found: [Vec<Row>; 4] = Default::default();
        for (rows, range) in found.iter_mut().zip(destructive()) {
            *rows = self.catalog().scan(range, Direction::Forward, limit).await?;
        }
        Ok(found)
    }

    /// `None` if nothing is held.
    pub async fn review_hold(&self) -> Result<Option<HoldReview>> {
        let Some(hold) = rows::get::<LeaseRow>(self.catalog(), keys::destruction_hold()).await? else {
            return Ok(None);
        };
        let found = self.first_destructive_rows(ITEMS_MAX).await?;
        let expiry = |(key, stored): &Row| {
            let ExpiryRow { account, container, name, .. } = rows::decode(stored)?;
            let expires =
                u64::from_be_bytes(keys::last_id(key.get(..=size_of::<u64>()).unwrap_or_default())?);
            Ok(HeldExpiry { object: format!("{account}/{container}/{name}"), expires })
        };
        let lifecycle = |(_, stored): &Row| {
            rows::decode(stored).map(|row: LifecycleRow| format!("{}/{}", row.account, row.container))
        };
        let account = |(_, stored): &Row| rows::decode(stored).map(|name: AccountName| name.to_string());
        Ok(Some(HoldReview {
            since: hold.renewed.seconds(),
            expiries: found[0].iter().map(expiry).collect::<Result<_>>()?,
            lifecycles: found[1].iter().map(lifecycle).collect::<Result<_>>()?,
            deleted_accounts: found[2].iter().map(account).collect::<Result<_>>()?,
            lock_containers: found[3].iter().map(|(key, _)| keys::lock_container_name(key)).collect(),
            is_cut_short: found.iter().any(|rows| rows.len() == ITEMS_MAX),
        }))
    }

    /// Lifts some of the expiries that have passed and are held back, and says how many. Call it until none is left.
    pub async fn keep_expired(&self) -> Result<usize> {
        let (mut pages, mut kept) =
            (Pages::new(self.catalog(), keys::expiries_until(self.now().seconds())), 0);
        while kept < ITEMS_MAX
            && self.0.read_only.awaits_review().await?
            && let Some(page) = pages.next().await?
        {
            let lifts = Vec::from_iter(page.into_iter().map(|row| self.lift_expiry(row)));
            kept += try_join_all(lifts).await?.into_iter().filter(|&is_lifted| is_lifted).count();
        }
        Ok(kept)
    }

    async fn lift_expiry(&self, (_, stored): Row) -> Result<bool> {
        let ExpiryRow { account, container, name, created } = rows::decode(&stored)?;
        let Some(container) = self.lookup(&account, Some(&container), None).await?.container else {
            return Ok(false);
        };
        let lift = |object: &Object| match object.created == created && object.is_expired(self.now()) {
            true => Ok(Attributes { expires: None, ..object.attributes.clone() }),
            false => Err(Error::NoSuchObject),
        };
        match self.update_object(&container, &name, None, lift).await {
            Err(Error::NoSuchObject | Error::NoSuchContainer) => Ok(false),
            lifted => lifted.map(|_| true),
        }
    }

    /// Says whether there was a hold.
    pub async fn release_hold(&self) -> Result<bool> {
        let is_held = self.0.read_only.awaits_review().await?;
        if is_held {
            let mut transaction = Transaction::default();
            transaction.delete(keys::destruction_hold());
            self.commit(transaction).await?;
        }
        Ok(is_held)
    }
}
