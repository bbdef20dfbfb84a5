//! Switching encryption at rest on, and managing its keys.

use apus_blobs::rows::PutRow;
use apus_catalog::Transaction;
use serde::{Deserialize, Serialize};

use crate::keyring::{EncryptionRefusal, Roots, is_key_name};
use crate::rows::{self, ClearRow, RingRow, Stage, keys};
use crate::{Error, Problem, Result, Store};

/// It is read without any key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EncryptionStatus {
    /// The root's name in Vault. `None` if it is a file.
    pub vault_key: Option<String>,
    /// When the root was set or last changed, in seconds of Unix time.
    pub rotated: u64,
    /// How many the ring has.
    pub keys: u64,
    /// `None` if all on the data disks is encrypted.
    pub clear: Option<ClearData>,
}

/// What is left from before the store had a root key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClearData {
    /// Whether the first count is still under way, so that there may be more.
    pub is_counting: bool,
    /// Whether it is being encrypted.
    pub is_applying: bool,
    /// Objects, versions and unfinished uploads.
    pub objects: u64,
    pub bytes: u64,
    /// The most garbage that may be in clear.
    pub garbage_bytes: u64,
}

#[doc(hidden)]
impl Store {
    /// Opens the key ring, or makes one. From then on all that this process stores is encrypted. Call it once,
    /// before upkeep starts.
    pub async fn unlock(&self, roots: Roots) -> Result<()> {
        self.keyring().unlock(roots).await?;
        // Whoever has a disk from before could sign tokens with the secret that is there.
        self.replace_signing_secret(false).await
    }

    pub fn is_encrypted(&self) -> bool {
        self.keyring().is_on()
    }

    fn require_roots(&self) -> Result<()> {
        if self.keyring().has_roots() { Ok(()) } else { Err(EncryptionRefusal::NoRoot.into()) }
    }

    /// Wraps the ring with the current root, and seals what comes from now on with a new key. No data is rewritten.
    pub async fn rotate_root(&self) -> Result<()> {
        self.require_roots()?;
        self.keyring().rotate().await
    }

    /// Adds a key for SSE-KMS to the ring, unless it has one of that name.
    pub async fn add_kms_key(&self, name: &str) -> Result<()> {
        self.require_roots()?;
        if !is_key_name(name) {
            return Err(Error::Invalid(
                "a key's name has 1 to 64 letters, digits, hyphens, dots and underscores, and starts with a letter or digit",
            ));
        }
        self.keyring().add_key(name).await
    }

    pub async fn kms_keys(&self) -> Result<Vec<String>> {
        self.require_roots()?;
        self.keyring().refresh().await.map(|_| self.keyring().key_names())
    }

    /// Has upkeep encrypt what is stored in clear, and then rewrite the volumes that held it.
    pub async fn apply_encryption(&self) -> Result<()> {
        self.require_roots()?;
        let mut attempts = self.0.conflicts.attempts();
        while let Some((row, stored)) =
            rows::get_with_bytes::<ClearRow>(self.catalog(), keys::clear()).await?
        {
            if row.is_wanted {
                break;
            }
            let mut transaction = Transaction::default();
            transaction.check(keys::clear(), Some(stored));
            transaction.put_row(keys::clear(), &ClearRow { is_wanted: true, ..row });
            if self.commit(transaction).await? {
                break;
            }
            attempts.count_conflict()?;
        }
        Ok(())
    }

    pub(crate) async fn encryption_warning(&self, status: Option<&EncryptionStatus>) -> Option<Problem> {
        let (status, keyring) = (status?, self.keyring());
        if !keyring.is_blind()
            && (!keyring.has_roots() || matches!(keyring.refresh().await, Err(Error::Unusable(_))))
        {
            let summary =
                "This process lacks the store's root key, and can't serve what is encrypted with newer keys.";
            return Some(Problem::new(
                "root_key",
                summary,
                "Give it the root key that the others have, and restart it.",
            ));
        }
        let summary = "What was stored before the store had a root key is still in clear.";
        let is_waiting = status.clear.as_ref().is_some_and(|clear| !clear.is_applying);
        is_waiting
            .then(|| Problem::new("stored_in_clear", summary, "Encrypt it with `apus encryption apply`."))
    }

    /// `None` if the store isn't encrypted. `garbage_bytes` is all that the volumes have.
    pub(crate) async fn encryption_status(&self, garbage_bytes: u64) -> Result<Option<EncryptionStatus>> {
        let row = rows::get::<RingRow>(self.catalog(), keys::ring()).await?;
        let Some(ring) = row.and_then(|mut row| row.rings.pop()) else { return Ok(None) };
        let clear = rows::get::<ClearRow>(self.catalog(), keys::clear()).await?.map(|row| {
            let ([objects, bytes], garbage_bytes) = match row.stage {
                Stage::Counting => (row.found, garbage_bytes),
                Stage::Counted | Stage::Encrypting => (row.left, garbage_bytes),
                Stage::Settling(_) | Stage::Purging(_) => ([0, 0], row.left[1]),
            };
            ClearData {
                is_counting: row.stage == Stage::Counting,
                is_applying: row.is_wanted,
                objects,
                bytes,
                garbage_bytes,
            }
        });
        Ok(Some(EncryptionStatus {
            vault_key: ring.root_name,
            rotated: ring.rotated.seconds(),
            keys: ring.ids.len() as u64,
            clear,
        }))
    }
}
