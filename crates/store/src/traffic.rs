//! Each account's requests and traffic, by the day in UTC.

use std::ops::{AddAssign, Range};

use apus_catalog::{Level, Transaction};
use serde::{Deserialize, Serialize};

use crate::rows::keys;
use crate::{AccountName, Result, Store};

const DAY_SECONDS: u64 = 86_400;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    pub requests: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
}

impl AddAssign for Traffic {
    fn add_assign(&mut self, more: Self) {
        self.requests += more.requests;
        self.bytes_in += more.bytes_in;
        self.bytes_out += more.bytes_out;
    }
}

#[doc(hidden)]
impl Store {
    pub async fn add_traffic(&self, counted: &[(AccountName, Traffic)]) -> Result<()> {
        let (mut transaction, today) = (Transaction::default(), (self.now().seconds() / DAY_SECONDS) as u32);
        transaction.need_level(Level::TWO);
        for (account, Traffic { requests, bytes_in, bytes_out }) in counted {
            transaction.add(
                keys::account_traffic(account, today),
                [requests, bytes_in, bytes_out].map(|count| *count as i64),
            );
        }
        self.commit(transaction).await.map(drop)
    }

    /// For each of `days`, which count from 1970.
    pub async fn traffic(&self, account: &AccountName, days: Range<u32>) -> Result<Vec<Traffic>> {
        let tallies = self
            .catalog()
            .counters(&Vec::from_iter(days.map(|day| keys::account_traffic(account, day))))
            .await?;
        let counts = tallies.into_iter().map(|tally| tally.map(|count| count.max(0) as u64));
        Ok(counts.map(|[requests, bytes_in, bytes_out]| Traffic { requests, bytes_in, bytes_out }).collect())
    }

    /// Whether the store has a place for all that this version stores.
    pub fn is_upgraded(&self) -> bool {
        self.level() >= Level::TWO
    }
}
