//! The ring's keys as this process has read them, and envelopes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use apus_blobs::{Blobs, Context, Uploads, Volumes};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Roots;
use super::chain::Chain;
use super::cipher::EnvelopeKey;
use super::roots::NO_ROOT;
use super::service_keys::ServiceKeys;
use crate::hasher::Hasher;
use crate::model::{KeyId, Secret};
use crate::rows::{self, RingEntry, RingRow, keys};
use crate::{Error, Result};

/// The envelopes of SSE-C in a store that has no ring. Everybody knows this key, so they hide nothing but the data
/// key, which the customer's key wraps.
const PUBLIC_ID: KeyId = [0; 8];
static PUBLIC_KEY: LazyLock<EnvelopeKey> = LazyLock::new(|| EnvelopeKey::new(PUBLIC_ID, Secret([0; 32])));

pub(crate) struct Keyring {
    pub(super) context: Arc<Context>,
    pub(super) volumes: Arc<Volumes>,
    pub(super) uploads: Arc<Uploads>,
    pub(super) hasher: Arc<Hasher>,
    pub(super) roots: OnceLock<Roots>,
    /// Set for a process that serves no client. It leaves envelopes shut, where any other fails.
    is_blind: bool,
    has_ring: AtomicBool,
    /// The oldest first.
    sealing: Chain<(KnownKey, EnvelopeKey)>,
    named: Chain<KnownKey>,
    /// The ring's row as it was last taken in. It is held meanwhile, so that no key is added twice.
    seen: tokio::sync::Mutex<Option<Bytes>>,
    /// When the root last failed to open the ring, and why.
    failure: Mutex<Option<(Instant, Error)>>,
    pub(super) service_keys: ServiceKeys,
}

pub(super) struct KnownKey {
    pub entry: RingEntry,
    /// Whether it is on the data disks. Until then no record may need it.
    is_saved: AtomicBool,
}

impl KnownKey {
    pub fn is_saved(&self) -> bool {
        self.is_saved.load(Ordering::Acquire)
    }
}

impl Keyring {
    pub fn new(blobs: &Blobs, hasher: Arc<Hasher>, is_blind: bool) -> Self {
        Self {
            context: blobs.context.clone(),
            volumes: blobs.volumes.clone(),
            uploads: blobs.uploads.clone(),
            hasher,
            roots: OnceLock::new(),
            is_blind,
            has_ring: AtomicBool::new(false),
            sealing: Chain::new(),
            named: Chain::new(),
            seen: tokio::sync::Mutex::default(),
            failure: Mutex::default(),
            service_keys: ServiceKeys::default(),
        }
    }

    pub fn is_blind(&self) -> bool {
        self.is_blind
    }

    pub fn has_roots(&self) -> bool {
        self.roots.get().is_some()
    }

    /// Whether what this process stores has to be encrypted.
    pub fn is_on(&self) -> bool {
        self.has_ring.load(Ordering::Acquire)
    }

    pub(super) fn roots(&self) -> Result<&Roots> {
        self.roots.get().ok_or_else(|| Error::Unavailable(NO_ROOT.into()))
    }

    pub(super) fn known(&self) -> impl Iterator<Item = &KnownKey> {
        self.sealing.iter().map(|(known, _)| known).chain(self.named.iter())
    }

    pub fn key_names(&self) -> Vec<String> {
        self.named.iter().filter_map(|known| known.entry.name.clone()).collect()
    }

    /// Takes in what other processes have added to the ring, and gives its row.
    pub async fn refresh(&self) -> Result<Option<RingRow>> {
        let began = Instant::now();
        let mut seen = self.seen.lock().await;
        // Those who queued behind a key service that hangs share one wait.
        if let Some((_, error)) = self.failure.lock().as_ref().filter(|(ended, _)| *ended > began) {
            return Err(error.clone());
        }
        let Some((row, stored)) =
            rows::get_with_bytes::<RingRow>(self.context.catalog(), keys::ring()).await?
        else {
            return Ok(None);
        };
        self.has_ring.store(true, Ordering::Release);
        if let Some(roots) = self.roots.get().filter(|_| seen.as_ref() != Some(&stored)) {
            let is_listed = |id: &KeyId| row.rings.iter().any(|ring| ring.ids.contains(id));
            if !row
                .rings
                .iter()
                .flat_map(|ring| &ring.ids)
                .all(|id| self.known().any(|it| it.entry.id == *id))
            {
                let note = |error: &Error| *self.failure.lock() = Some((Instant::now(), error.clone()));
                roots
                    .open(&row)
                    .await
                    .inspect_err(note)?
                    .entries
                    .into_iter()
                    .for_each(|entry| self.learn(entry));
            }
            for known in self.known().filter(|known| row.is_saved && is_listed(&known.entry.id)) {
                known.is_saved.store(true, Ordering::Release);
            }
            *seen = Some(stored);
        }
        Ok(Some(row))
    }

    fn learn(&self, entry: RingEntry) {
        if self.known().any(|known| known.entry.id == entry.id) {
            return;
        }
        let key = entry.name.is_none().then(|| EnvelopeKey::new(entry.id, entry.secret.clone()));
        let known = KnownKey { entry, is_saved: AtomicBool::new(false) };
        match key {
            Some(key) => self.sealing.push((known, key)),
            None => self.named.push(known),
        }
    }

    /// Whether envelopes are sealed with a key that is on the data disks.
    pub(super) fn can_seal_records(&self) -> bool {
        self.sealing.iter().any(|(known, _)| known.is_saved())
    }

    /// Seals what `write` appends.
    pub(super) fn seal(&self, context: &[u8], write: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Result<Bytes> {
        let key = match self.sealing.iter().max_by_key(|(known, _)| known.is_saved()) {
            Some((_, newest)) => newest,
            None if self.is_on() => return Err(Error::Unavailable(NO_ROOT.into())),
            None => &PUBLIC_KEY,
        };
        Ok(key.seal(context, &self.context.entropy, write))
    }

    pub(super) fn open_envelope(&self, context: &[u8], envelope: &[u8]) -> Result<Vec<u8>> {
        let key = match self.sealing.iter().find(|(known, _)| envelope.starts_with(&known.entry.id)) {
            Some((_, key)) => key,
            None if Self::is_public(envelope) => &PUBLIC_KEY,
            None => {
                self.roots()?;
                return Err(Error::Unusable("something is encrypted with a key that the ring lacks".into()));
            }
        };
        key.open(context, envelope).ok_or_else(Self::tampered)
    }

    /// Whether it hides nothing.
    pub fn is_public(envelope: &[u8]) -> bool {
        envelope.starts_with(&PUBLIC_ID)
    }

    #[cold]
    pub fn tampered() -> Error {
        Error::Unusable("encrypted data fails its authentication, so it was changed outside of Apus".into())
    }
}
