//! Slows the guessing of keys, for each pair of a client's address and a user's name.
//!
//! Each failure puts its pair in debt for a share of a minute, and a pair that owes a whole minute waits.

use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const WINDOW_MICROSECONDS: u64 = 60_000_000;
const SLOTS: usize = 16_384;
/// A client with a signing bug fails many requests at once, and should see why.
const SIGNATURES_PER_KEY: u64 = 10;

/// How a client tried to prove that it has a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    Key,
    Signature,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("too many failed sign-ins; try again in {retry_after_seconds} s")]
pub struct Throttled {
    pub retry_after_seconds: u64,
}

pub(crate) struct Throttle {
    cost_microseconds: u64,
    /// When each pair's debt ends. Names that don't exist have a table of their own: they are answered
    /// like any other, and yet a flood of them can't lock a user out.
    debts: [Box<[AtomicU64]>; 2],
    /// The wrong key that each pair last tried. A stale client repeats one, and learns nothing by it.
    last_wrong: Box<[AtomicU64]>,
    /// No pair waits past this, so that most checks end here.
    last_release: AtomicU64,
    hasher: RandomState,
    failures: AtomicU64,
}

impl Throttle {
    /// With 0, nobody waits.
    pub fn new(failures_per_minute: u32) -> Self {
        Self {
            cost_microseconds: WINDOW_MICROSECONDS.checked_div(failures_per_minute.into()).unwrap_or(0),
            debts: [(); 2].map(|()| (0..SLOTS).map(|_| AtomicU64::new(0)).collect()),
            last_wrong: (0..SLOTS).map(|_| AtomicU64::new(0)).collect(),
            last_release: AtomicU64::new(0),
            hasher: RandomState::new(),
            failures: AtomicU64::new(0),
        }
    }

    pub fn check(
        &self,
        client: IpAddr,
        name: &str,
        exists: impl FnOnce() -> bool,
        now: Duration,
    ) -> Result<(), Throttled> {
        let now = now.as_micros() as u64;
        if self.last_release.load(Relaxed) <= now {
            return Ok(());
        }
        match self.release(self.debt(client, name, exists()).load(Relaxed)).saturating_sub(now) {
            0 => Ok(()),
            wait => Err(Throttled { retry_after_seconds: wait.div_ceil(1_000_000) }),
        }
    }

    pub fn note_failure(&self, client: IpAddr, name: &str, exists: bool, proof: Proof, now: Duration) {
        self.failures.fetch_add(1, Relaxed);
        let cost = self.cost_microseconds / if proof == Proof::Key { 1 } else { SIGNATURES_PER_KEY };
        let debt = self.debt(client, name, exists);
        debt.fetch_max(now.as_micros() as u64, Relaxed);
        let end = debt.fetch_add(cost, Relaxed) + cost;
        self.last_release.fetch_max(self.release(end), Relaxed);
    }

    pub fn note_wrong_key(&self, client: IpAddr, (name, key): (&str, &[u8]), exists: bool, now: Duration) {
        let attempt = self.hasher.hash_one((network_of(client), name, key));
        if self.last_wrong[self.slot(client, name)].swap(attempt, Relaxed) == attempt {
            self.failures.fetch_add(1, Relaxed);
        } else {
            self.note_failure(client, name, exists, Proof::Key, now);
        }
    }

    pub fn failures(&self) -> u64 {
        self.failures.load(Relaxed)
    }

    fn release(&self, debt_end: u64) -> u64 {
        debt_end.saturating_sub(WINDOW_MICROSECONDS - self.cost_microseconds)
    }

    fn debt(&self, client: IpAddr, name: &str, exists: bool) -> &AtomicU64 {
        &self.debts[usize::from(exists)][self.slot(client, name)]
    }

    fn slot(&self, client: IpAddr, name: &str) -> usize {
        self.hasher.hash_one((network_of(client), name)) as usize % SLOTS
    }
}

/// One IPv6 client commonly has a whole /64.
pub(crate) fn network_of(client: IpAddr) -> u128 {
    match client.to_canonical() {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits() >> 64 << 64,
    }
}

#[cfg(test)]
mod tests {
    use std::net::IpAddr;
    use std::time::Duration;

    use super::{Proof, Throttle, Throttled};

    const NOW: Duration = Duration::from_secs(1_700_000_000);

    fn address(text: &str) -> IpAddr {
        text.parse().unwrap()
    }

    fn failures_allowed(throttle: &Throttle, proof: Proof, now: Duration) -> usize {
        let client = address("2001:db8::1");
        let attempts = (0..1000).take_while(|_| throttle.check(client, "a:b", || true, now).is_ok());
        attempts.map(|_| throttle.note_failure(client, "a:b", true, proof, now)).count()
    }

    #[test]
    fn a_burst_is_followed_by_the_steady_rate() {
        let throttle = Throttle::new(20);
        assert_eq!(failures_allowed(&throttle, Proof::Key, NOW), 20);
        let neighbour = throttle.check(address("2001:db8::2"), "a:b", || true, NOW);
        assert_eq!(neighbour, Err(Throttled { retry_after_seconds: 3 }));
        assert_eq!(failures_allowed(&throttle, Proof::Key, NOW + Duration::from_secs(6)), 2);
        assert_eq!(failures_allowed(&throttle, Proof::Key, NOW + Duration::from_hours(1)), 20);
        assert_eq!(failures_allowed(&Throttle::new(20), Proof::Signature, NOW), 191);
        assert_eq!(failures_allowed(&Throttle::new(0), Proof::Key, NOW), 1000);
    }

    #[test]
    fn names_that_do_not_exist_lock_no_user_out() {
        let throttle = Throttle::new(1);
        for number in 0..100_000 {
            throttle.note_failure(address("2001:db8::1"), &number.to_string(), false, Proof::Key, NOW);
        }
        assert_eq!(failures_allowed(&throttle, Proof::Key, NOW), 1);
    }
}
