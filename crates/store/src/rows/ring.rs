//! The rows of the key ring, and of the work of encrypting what is older. These are their frozen layouts.

use apus_blobs::rows::ContentId;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::model::{KeyId, Secret};

apus_blobs::first_version_rows! {
    at TWO;
    RingRow: "the key ring's row",
    ServiceKeyRow: "the row of a bucket's KMS key",
    SigningSecretRow: "the row of the secret that signs tokens",
    ClearRow: "the row of what is stored in clear",
}

/// The ring's record on the data disks holds the same.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct RingRow {
    /// The newest last. There are several only after a salvage that found each with a key that the others lack.
    pub rings: Vec<SealedRing>,
    /// Owns the last record.
    pub record: Option<ContentId>,
    /// Whether that has these rings.
    pub is_saved: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SealedRing {
    /// Rises with each change.
    pub generation: u64,
    /// Those of its entries.
    pub ids: Vec<KeyId>,
    /// The root's name in the key service. `None` if it is a file.
    pub root_name: Option<String>,
    pub rotated: Timestamp,
    /// The key that wraps the entries, wrapped by the root.
    pub lock: Bytes,
    pub entries: Bytes,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RingEntry {
    pub id: KeyId,
    /// `None` for one that seals envelopes.
    pub name: Option<String>,
    pub secret: Secret,
}

/// A key that wraps the data keys of one bucket, wrapped by the key service.
#[derive(Serialize, Deserialize)]
pub(crate) struct ServiceKeyRow(pub Bytes);

#[derive(Serialize, Deserialize)]
pub(crate) struct SigningSecretRow(pub Secret);

/// It exists for as long as anything from before the ring may be on the data disks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ClearRow {
    pub stage: Stage,
    /// Whether the operator has asked for it to be encrypted.
    pub is_wanted: bool,
    /// The key of the container that the pass is in, and the last key that it has seen to.
    pub container: Bytes,
    pub after: Bytes,
    /// The objects and bytes that this pass has found in clear, and those of them that still are.
    pub found: [u64; 2],
    pub missed: [u64; 2],
    /// As of the last pass, less what was encrypted since. While purging, it is of volumes.
    pub left: [u64; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stage {
    /// Sealing the secrets, and counting the objects.
    #[default]
    Counting,
    Counted,
    Encrypting,
    /// Waiting for the sweeper to free what was given up until then.
    Settling(Timestamp),
    /// Rewriting the volumes that were made until then.
    Purging(Timestamp),
}

impl RingRow {
    /// Of rings that were found in different places, keeps the fewest that have every key.
    pub fn of_found(mut found: Vec<SealedRing>) -> Self {
        found.sort_by_key(|ring| (ring.generation, ring.rotated));
        let mut rings: Vec<SealedRing> = Vec::new();
        for ring in found.into_iter().rev() {
            if !ring.ids.iter().all(|id| rings.iter().any(|kept| kept.ids.contains(id))) {
                rings.insert(0, ring);
            }
        }
        Self { rings, ..Self::default() }
    }
}
