//! A name and a secret that sign in: a user with its own key, or one of its access keys.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::delegation::Delegation;
use crate::throttle::network_of;
use crate::{Identity, Key};

/// A secret this long is taken to be random, and beyond guessing.
const STRONG_BYTES: usize = 32;

pub struct Member {
    /// As middleware sees it.
    pub shown: Arc<Identity>,
    pub secret: Key,
    pub(crate) name: String,
    pub(crate) delegation: Option<Arc<Delegation>>,
    /// Signs its tokens and sessions, which so end with its name or its secret.
    pub(crate) signing_key: [u8; 32],
    /// Some networks from which it has signed a request rightly.
    pub(crate) signers: [AtomicU64; 4],
}

impl Member {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_in_force(&self, now_seconds: u64) -> bool {
        self.delegation.as_ref().and_then(|it| it.expires).is_none_or(|end| now_seconds < end)
    }

    pub(crate) fn is_beyond_guessing(&self) -> bool {
        self.secret.reveal().len() >= STRONG_BYTES
    }

    /// Whether a right signature from there passes even while wrong ones are held back.
    pub fn outlasts_throttle(&self, client: IpAddr) -> bool {
        let (slot, mark) = self.signer(client);
        self.is_beyond_guessing() || slot.load(Relaxed) == mark
    }

    pub fn note_signer(&self, client: IpAddr) {
        let (slot, mark) = self.signer(client);
        if !self.outlasts_throttle(client) {
            slot.store(mark, Relaxed);
        }
    }

    fn signer(&self, client: IpAddr) -> (&AtomicU64, u64) {
        let network = network_of(client);
        let mark = !((network >> 64) as u64 | network as u64);
        (&self.signers[mark as usize % self.signers.len()], mark)
    }
}
