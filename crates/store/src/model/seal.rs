//! What an encrypted object or upload carries beside its fields.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// Names one key of the ring.
pub(crate) type KeyId = [u8; 8];

/// An AES-256 key, which `Debug` leaves out.
#[derive(Clone, Serialize, Deserialize)]
pub struct Secret(pub [u8; 32]);

/// How an object's data key is kept in its envelope. It is part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Wrapping {
    /// By the envelope alone.
    Envelope(Secret),
    /// Also by a key of the ring that has a name. `key_id` is as the client gave it.
    Named { key_id: String, entry: KeyId, wrapped: Bytes },
    /// Also by a key that only the key service gets out of `lock`.
    Service { key_id: String, lock: Bytes, wrapped: Bytes },
    /// Also by a key that the client brings.
    Customer { wrapped: Bytes },
}

/// Which key protects an object, in S3's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection<'a> {
    /// SSE-S3.
    Managed,
    /// SSE-KMS, with the key's id.
    Kms(&'a str),
    /// SSE-C.
    Customer,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Seal {
    /// The fields that rows and descriptors leave blank, and the data key, under a key of the ring.
    pub envelope: Bytes,
    /// Set once the envelope is opened, when those fields are filled in too. A process without keys never does that.
    #[serde(skip)]
    pub wrapping: Option<Wrapping>,
    /// The data key, once a customer's key has given it.
    #[serde(skip)]
    pub unlocked: Option<Secret>,
}

impl Seal {
    pub fn of(envelope: Bytes) -> Box<Self> {
        Box::new(Self { envelope, ..Self::default() })
    }

    pub fn protection(&self) -> Option<Protection<'_>> {
        self.wrapping.as_ref().map(Wrapping::protection)
    }
}

impl Wrapping {
    pub fn protection(&self) -> Protection<'_> {
        match self {
            Self::Envelope(_) => Protection::Managed,
            Self::Named { key_id, .. } | Self::Service { key_id, .. } => Protection::Kms(key_id),
            Self::Customer { .. } => Protection::Customer,
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret(..)")
    }
}
