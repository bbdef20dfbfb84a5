//! The tokens whose holders have signed out. Each is remembered until it would have expired anyway.

use std::collections::{BTreeMap, HashSet};

use apus_store::Timestamp;
use apus_store::users::Entry;

use super::refusal::{Refusal, Result};

/// For each user or access key, so that nobody can fill the directory.
const TOKENS_MAX: usize = 500;
/// An edit of more rows would overflow the directory's journal, and have every proxy read all users again.
const DROPPED_AT_ONCE: usize = 16;

/// Each token's expiry, by `HASH/HOLDER`.
#[derive(Default)]
pub(super) struct EndedTokens(BTreeMap<String, Timestamp>);

impl EndedTokens {
    pub fn set(&mut self, name: String, expiry: Option<Timestamp>) {
        match expiry {
            Some(expiry) => self.0.insert(name, expiry),
            None => self.0.remove(&name),
        };
    }

    pub fn hashes(&self) -> HashSet<blake3::Hash> {
        self.0.keys().filter_map(|name| blake3::Hash::from_hex(name.split_once('/')?.0).ok()).collect()
    }

    /// The entries that end a token, and drop some that have expired.
    pub fn adding(
        &self,
        holder: &str,
        (token, expiry): (&[u8], Timestamp),
        now: Timestamp,
    ) -> Result<Vec<Entry>> {
        let is_holders = |name: &str| name.split_once('/').is_some_and(|(_, its)| its == holder);
        let (expired, current): (Vec<_>, Vec<_>) = self.0.iter().partition(|(_, expiry)| **expiry <= now);
        if current.iter().filter(|(name, _)| is_holders(name)).count() >= TOKENS_MAX {
            return Err(Refusal::TooMany(format!(
                "{holder} has ended {TOKENS_MAX} tokens that have yet to expire; a new key ends this one too"
            )));
        }
        let dropped =
            expired.into_iter().take(DROPPED_AT_ONCE).map(|(name, _)| Entry::Ended(name.clone(), None));
        Ok(dropped.chain([Entry::Ended(format!("{}/{holder}", blake3::hash(token)), Some(expiry))]).collect())
    }
}
