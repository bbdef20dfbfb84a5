//! Keeping expiry, lifecycle rules and the reaper off the accounts that are read-only.
//!
//! Read-only mode is a setting of whoever serves clients, and upkeep runs on storage nodes. So a proxy
//! posts its setting in the catalog, as a *hold*. A hold outlasts its proxy, so that a restart deletes
//! nothing, and goes once another proxy has seen it stand still. The hold that salvage leaves covers every
//! account, and only an operator lifts it.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use apus_blobs::Context;
use apus_blobs::rows::{Pages, ProcessId, PutRow};
use apus_catalog::Transaction;
use bytes::Bytes;
use tokio_util::sync::CancellationToken;

use crate::rows::keys;
use crate::{AccountName, Result};

const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
/// Counted in readings, so that an outage of the catalog lifts no hold.
const READINGS_UNTIL_LAPSE: u32 = 10;
/// The first byte of a hold's entries. The entry that is renewed has none.
const ALL: u8 = b'*';
const EXCEPT: u8 = b'-';
const NAMED: u8 = b'+';

/// The accounts from which nothing may be deleted.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct ReadOnlyAccounts {
    pub all: bool,
    /// Exceptions from `all`.
    pub except: Vec<String>,
    pub named: Vec<String>,
}

/// This process's own setting, and every hold.
pub(crate) struct ReadOnlyScope {
    read_only: Vec<ReadOnlyAccounts>,
    pub awaits_review: bool,
}

/// The entries of one hold, and their rows.
type Hold = BTreeMap<Bytes, Bytes>;

impl ReadOnlyAccounts {
    fn is_empty(&self) -> bool {
        !self.all && self.named.is_empty()
    }

    /// A hold that is only partly written then errs towards keeping objects.
    fn entries(&self) -> Vec<Bytes> {
        let names = |kind: u8, names: &[String]| {
            let possible = names.iter().filter(|name| AccountName::new(name).is_ok());
            possible.map(|name| Bytes::from([&[kind], name.as_bytes()].concat())).collect::<Vec<_>>()
        };
        let all = self.all.then_some(Bytes::from_static(&[ALL]));
        all.into_iter().chain(names(NAMED, &self.named)).chain(names(EXCEPT, &self.except)).collect()
    }

    fn of_hold(hold: &Hold) -> Self {
        let names = |kind: u8| {
            let names = hold.keys().filter_map(|entry| entry.strip_prefix(&[kind]));
            names.map(|name| String::from_utf8_lossy(name).into_owned()).collect()
        };
        Self { all: hold.contains_key(&[ALL][..]), except: names(EXCEPT), named: names(NAMED) }
    }
}

impl ReadOnlyScope {
    pub fn covers(&self, account: &str) -> bool {
        let is_in = |names: &[String]| names.iter().any(|name| name == account);
        self.awaits_review
            || self
                .read_only
                .iter()
                .any(|accounts| is_in(&accounts.named) || (accounts.all && !is_in(&accounts.except)))
    }

    pub fn covers_all(&self) -> bool {
        self.awaits_review || self.read_only.iter().any(|accounts| accounts.all && accounts.except.is_empty())
    }

    pub fn has_read_only(&self) -> bool {
        !self.read_only.iter().all(ReadOnlyAccounts::is_empty)
    }
}

pub(crate) struct ReadOnlyHolds {
    context: Arc<Context>,
    own: OnceLock<ReadOnlyAccounts>,
}

impl ReadOnlyHolds {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, own: OnceLock::new() }
    }

    pub fn set_own(&self, accounts: ReadOnlyAccounts) {
        self.own.get_or_init(|| accounts);
    }

    /// Posts this process's hold, and renews it until `stop`.
    pub async fn post(self: &Arc<Self>, stop: CancellationToken) -> Result<()> {
        if !self.context.is_lone() {
            self.renew_hold(&Hold::new()).await?;
            tokio::spawn(keep_holding(Arc::downgrade(self), stop));
        }
        Ok(())
    }

    /// Ask after reading what is to be deleted, and before each batch of it.
    pub async fn scope(&self) -> Result<ReadOnlyScope> {
        let holds = if self.context.is_lone() { BTreeMap::new() } else { self.holds().await? };
        let own = self.own.get().cloned();
        let read_only = holds.values().map(ReadOnlyAccounts::of_hold).chain(own).collect();
        Ok(ReadOnlyScope { read_only, awaits_review: self.awaits_review().await? })
    }

    pub async fn awaits_review(&self) -> Result<bool> {
        Ok(crate::rows::get_raw(self.context.catalog(), keys::destruction_hold()).await?.is_some())
    }

    async fn holds(&self) -> Result<BTreeMap<ProcessId, Hold>> {
        let mut holds = BTreeMap::<_, Hold>::new();
        for (key, stored) in Pages::new(self.context.catalog(), keys::read_only_holds()).all().await? {
            let (holder, entry) = keys::read_only_place(&key)?;
            holds.entry(holder).or_default().insert(entry, stored);
        }
        Ok(holds)
    }

    /// `posted` is what the catalog has of it.
    async fn renew_hold(&self, posted: &Hold) -> Result<()> {
        let Some(accounts) = self.own.get().filter(|accounts| !accounts.is_empty()) else {
            return Ok(());
        };
        let lacking = accounts.entries().into_iter().filter(|entry| !posted.contains_key(entry));
        for entries in [Bytes::new()].into_iter().chain(lacking).collect::<Vec<_>>().chunks(Pages::ROWS) {
            let mut transaction = Transaction::freeing_space();
            for entry in entries {
                transaction.put_row(keys::read_only(self.context.process, entry), &self.context.notice());
            }
            self.context.commit(transaction).await?;
        }
        Ok(())
    }

    /// `still` has each hold's last renewal, and for how many readings that has stood.
    async fn tend_holds(&self, still: &mut BTreeMap<ProcessId, (Option<Bytes>, u32)>) -> Result<()> {
        let mut holds = self.holds().await?;
        self.renew_hold(&holds.remove(&self.context.process).unwrap_or_default()).await?;
        still.retain(|holder, _| holds.contains_key(holder));
        for (holder, hold) in holds {
            let renewal = hold.get(&[][..]).cloned();
            let (last, readings) = still.entry(holder).or_default();
            *readings = if *last == renewal { *readings + 1 } else { 0 };
            last.clone_from(&renewal);
            if *readings < READINGS_UNTIL_LAPSE {
                continue;
            }
            // The exceptions go first, and the renewal last.
            let mut transaction = Transaction::default();
            transaction.check(keys::read_only(holder, &[]), renewal);
            hold.keys()
                .rev()
                .take(Pages::ROWS)
                .for_each(|entry| transaction.delete(keys::read_only(holder, entry)));
            if self.context.commit(transaction).await? && hold.len() <= Pages::ROWS {
                tracing::info!("a proxy that was read-only is gone, and no longer holds back expiry");
            }
        }
        Ok(())
    }
}

async fn keep_holding(holds: Weak<ReadOnlyHolds>, stop: CancellationToken) {
    let mut still = BTreeMap::new();
    loop {
        tokio::time::sleep(RENEWAL_INTERVAL).await;
        let Some(holds) = holds.upgrade().filter(|_| !stop.is_cancelled()) else {
            return;
        };
        if let Err(error) = holds.tend_holds(&mut still).await {
            tracing::debug!(%error, "the holds of read-only proxies may be out of date");
        }
    }
}
