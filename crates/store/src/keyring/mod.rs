//! The keys of encryption at rest, and what is sealed with them. docs/encryption.md has the operator's side.
//!
//! A root wraps the ring. A key of the ring seals *envelopes*, which hold an object's ETag, metadata and data key, or
//! a secret of the catalog. The data key seals the object's bytes. Rows carry their envelopes as they are, so a
//! process without keys can do all that upkeep does.

mod chain;
mod cipher;
mod data_keys;
mod fields;
mod key_ring;
mod ring_row;
mod roots;
mod service_keys;
mod wish;

pub(crate) use self::cipher::PieceKey;
pub use self::data_keys::DataKey;
pub(crate) use self::fields::{Sealed, has_clear_secrets};
pub(crate) use self::key_ring::Keyring;
pub use self::roots::{KeyService, Root, Roots};
pub use self::wish::{BucketEncryption, Encryption, EncryptionRefusal, is_key_name};
