//! Each account's requests and traffic. They are counted in memory, and added to the catalog now and then.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use apus_meter::{Counter, Sharded};
use apus_store::users::Traffic;
use apus_store::{AccountName, Error, Store};
use parking_lot::Mutex;

const ACCOUNTS_PER_COMMIT: usize = 200;

#[derive(Default)]
pub struct Billing {
    tallies: Sharded<Mutex<HashMap<AccountName, Arc<Tally>>>>,
    /// Nobody is billed for these.
    pub denials: Counter,
}

/// What one thread has counted for one account.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    requests: AtomicU64,
    bytes_in: AtomicU64,
    bytes_out: AtomicU64,
}

impl Billing {
    pub(crate) fn count_request(&self, account: &AccountName) -> Arc<Tally> {
        let mut tallies = self.tallies.local().lock();
        let tally = tallies
            .get(account)
            .cloned()
            .unwrap_or_else(|| Arc::clone(tallies.entry(account.clone()).or_default()));
        tally.requests.fetch_add(1, Relaxed);
        tally
    }

    /// What can't be added now is kept for the next time. After an unknown outcome it is not, so nobody pays twice.
    pub async fn flush(&self, store: &Store) -> apus_store::Result<()> {
        if !store.is_upgraded() {
            return Ok(());
        }
        let mut sums = HashMap::<AccountName, Traffic>::new();
        for tallies in self.tallies.all() {
            tallies.lock().retain(|account, tally| {
                // Whoever else has it may add to it after this.
                let is_in_use = Arc::strong_count(tally) > 1;
                let [requests, bytes_in, bytes_out] = tally.each().map(|count| count.swap(0, Relaxed));
                if requests + bytes_in + bytes_out > 0 {
                    *sums.entry(account.clone()).or_default() += Traffic { requests, bytes_in, bytes_out };
                }
                is_in_use
            });
        }
        let mut outcome = Ok(());
        for page in Vec::from_iter(sums).chunks(ACCOUNTS_PER_COMMIT) {
            let added = store.add_traffic(page).await;
            if added.as_ref().is_err_and(|error| !matches!(error, Error::UnknownOutcome(_))) {
                page.iter().for_each(|(account, traffic)| self.put_back(account, traffic));
            }
            outcome = outcome.and(added);
        }
        outcome
    }

    fn put_back(&self, account: &AccountName, &Traffic { requests, bytes_in, bytes_out }: &Traffic) {
        let mut tallies = self.tallies.local().lock();
        for (count, amount) in tallies
            .entry(account.clone())
            .or_default()
            .each()
            .into_iter()
            .zip([requests, bytes_in, bytes_out])
        {
            count.fetch_add(amount, Relaxed);
        }
    }
}

impl Tally {
    pub fn count_in(&self, bytes: u64) {
        self.bytes_in.fetch_add(bytes, Relaxed);
    }

    pub fn count_out(&self, bytes: usize) {
        self.bytes_out.fetch_add(bytes as u64, Relaxed);
    }

    fn each(&self) -> [&AtomicU64; 3] {
        [&self.requests, &self.bytes_in, &self.bytes_out]
    }
}
