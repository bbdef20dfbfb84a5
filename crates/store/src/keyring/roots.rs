//! The root keys that a process is given, and opening the ring with them.

use std::sync::Arc;
use std::time::Duration;

use apus_blobs::rows::parse;
use apus_catalog::{Catalog, Level};
use async_trait::async_trait;
use bytes::Bytes;

use crate::model::Secret;
use crate::rows::{self, RingEntry, RingRow, SealedRing, keys};
use crate::{Entropy, Error, Result};

/// Keeps keys by name that never leave it, as Vault's transit engine does. An outage is [`Error::Unavailable`].
#[async_trait]
pub trait KeyService: Send + Sync {
    /// A new key, and the same wrapped by the key `name`. `None` if there is no such key.
    async fn generate(&self, name: &str) -> Result<Option<(Secret, Bytes)>>;

    /// `None` if the key `name` is gone, or didn't wrap this.
    async fn unwrap(&self, name: &str, wrapped: &[u8]) -> Result<Option<Secret>>;
}

#[derive(Clone, Debug)]
pub enum Root {
    File(Secret),
    /// The name of a key in the key service.
    Service(String),
}

#[derive(Clone)]
pub struct Roots {
    pub current: Root,
    /// What the ring is still wrapped by, until it is rotated.
    pub former: Option<Root>,
    pub service: Option<Arc<dyn KeyService>>,
    /// How long a key that the service has unwrapped is used without asking again.
    pub service_memory: Duration,
}

/// A ring with the key that wraps its entries.
pub(super) struct OpenRing {
    pub sealed: SealedRing,
    pub key: Secret,
    pub entries: Vec<RingEntry>,
}

pub(super) const NO_ROOT: &str = "the store is encrypted, and this process has no root key; set encryption.key_file or \
     encryption.vault.root_key as it was set before";

impl Roots {
    /// Refuses roots, or the lack of them, that don't suit the catalog. It only reads.
    pub async fn check(roots: Option<&Self>, catalog: &dyn Catalog) -> Result<()> {
        match (roots, rows::get::<RingRow>(catalog, keys::ring()).await?) {
            (None, None) => Ok(()),
            (None, Some(_)) => Err(Error::Unusable(NO_ROOT.into())),
            (Some(roots), Some(row)) => roots.open(&row).await.map(drop),
            (Some(_), None) if catalog.level() < Level::TWO && rows::get_raw(catalog, keys::identity()).await?.is_some() => {
                Err(Error::Unusable(
                    "encryption needs feature level 2; start without the root key, run `apus upgrade finish`, and \
                     then set it again"
                        .into(),
                ))
            }
            (Some(_), None) => Ok(()),
        }
    }

    /// The row's newest ring, with the entries of all.
    pub(super) async fn open(&self, row: &RingRow) -> Result<OpenRing> {
        let (mut newest, mut entries) = (None, Vec::<RingEntry>::new());
        for ring in &row.rings {
            let key = self.unlock(ring).await?;
            let own: Vec<RingEntry> =
                key.unwrap(&ring.entries).as_deref().and_then(parse).ok_or_else(damaged)?;
            for entry in own {
                if entries.iter().all(|known| known.id != entry.id) {
                    entries.push(entry);
                }
            }
            newest = Some((ring.clone(), key));
        }
        newest.map(|(sealed, key)| OpenRing { sealed, key, entries }).ok_or_else(damaged)
    }

    async fn unlock(&self, ring: &SealedRing) -> Result<Secret> {
        for root in [&self.current].into_iter().chain(&self.former) {
            let key = match (root, &ring.root_name) {
                (Root::File(root), None) => root.unwrap_secret(&ring.lock),
                (Root::Service(name), Some(wanted)) if name == wanted => {
                    self.service()?.unwrap(name, &ring.lock).await?
                }
                _ => None,
            };
            if let Some(key) = key {
                return Ok(key);
            }
        }
        let own =
            ring.root_name.as_ref().map_or("a key file".into(), |name| format!("the key {name:?} in Vault"));
        Err(Error::Unusable(format!(
            "the root key isn't this store's, which is {own}; set that one, or to change it, give it as \
             encryption.former_key_file or encryption.vault.former_root_key and run `apus encryption rotate`"
        )))
    }

    /// A new key for the ring's entries, the same wrapped by the current root, and that root's name.
    pub(super) async fn new_lock(&self, entropy: &Entropy) -> Result<(Secret, Bytes, Option<String>)> {
        match &self.current {
            Root::File(root) => {
                let key = Secret(entropy.bytes());
                let lock = root.wrap(&key.0, entropy);
                Ok((key, lock, None))
            }
            Root::Service(name) => {
                let missing =
                    || Error::Unusable(format!("Vault has no key {name:?}; make it in its transit engine"));
                let (key, lock) = self.service()?.generate(name).await?.ok_or_else(missing)?;
                Ok((key, lock, Some(name.clone())))
            }
        }
    }

    pub(super) fn service(&self) -> Result<&dyn KeyService> {
        self.service
            .as_deref()
            .ok_or_else(|| Error::Unusable("a key is in Vault, and encryption.vault.url isn't set".into()))
    }
}

fn damaged() -> Error {
    Error::Unusable("the key ring's row is damaged; rebuild the catalog with `apus salvage --force`".into())
}
