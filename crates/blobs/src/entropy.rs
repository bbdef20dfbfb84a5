use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Error, Result};

/// The source of ids and secrets: a keyed hash of a counter, which a seed can replay.
pub struct Entropy {
    key: [u8; 32],
    draws: AtomicU64,
}

impl Entropy {
    #[expect(clippy::disallowed_methods, reason = "this is the one place that asks for randomness")]
    pub fn from_system() -> Result<Self> {
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(|error| Error::Unusable(format!("no random numbers: {error}")))?;
        Ok(Self { key, draws: AtomicU64::new(0) })
    }

    /// For simulations. No two processes of a cluster, or runs of one, may share a seed.
    pub fn from_seed(seed: u64) -> Self {
        Self { key: blake3::hash(&seed.to_le_bytes()).into(), draws: AtomicU64::new(0) }
    }

    pub fn bytes<const N: usize>(&self) -> [u8; N] {
        const { assert!(N <= blake3::OUT_LEN) };
        let draw = self.draws.fetch_add(1, Ordering::Relaxed);
        let hash = blake3::keyed_hash(&self.key, &draw.to_le_bytes());
        std::array::from_fn(|index| hash.as_bytes()[index])
    }
}
