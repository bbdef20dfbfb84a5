//! The keys of objects' bytes: making one as a write asks, and getting one back.

use apus_blobs::rows::ContentId;
use apus_catalog::Level;

use super::wish::{Wish, key_name};
use super::{BucketEncryption, Encryption, EncryptionRefusal, Keyring, PieceKey};
use crate::model::{Protection, Seal, Secret, Wrapping};
use crate::rows::keys;
use crate::{Container, Error, Etag, Object, Result, Upload, UploadId};

const SAVES_MAX: usize = 8;

/// The key for one body. It can't be cloned, since a second body would repeat its nonces.
pub struct DataKey {
    secret: Secret,
    pub(crate) wrapping: Wrapping,
    /// Set if the body is a part of this upload.
    pub(crate) upload: Option<UploadId>,
}

impl DataKey {
    pub(crate) fn for_content(&self, content: ContentId) -> PieceKey {
        match self.upload {
            Some(_) => PieceKey::of_part(&self.secret, content),
            None => PieceKey::of_whole(&self.secret),
        }
    }

    /// The ETag of bytes with this MD5. Under a customer's key it tells nothing of them.
    pub(crate) fn etag(&self, md5: Etag) -> Etag {
        if matches!(self.wrapping, Wrapping::Customer { .. }) { self.secret.disguise(md5) } else { md5 }
    }

    /// Whether `source` is protected as was asked, so that its copy can keep its bytes.
    pub(crate) fn is_as_of(key: Option<&Self>, source: &Object) -> bool {
        let wanted = key.map(|key| key.wrapping.protection());
        wanted == source.protection() && wanted != Some(Protection::Customer)
    }
}

impl Keyring {
    /// `None` if the bytes are to be stored in clear.
    pub async fn data_key(&self, container: &Container, wish: &Encryption) -> Result<Option<Box<DataKey>>> {
        // A bucket can have a default only where there is a ring.
        if wish.0.is_none() && !self.is_on() {
            return Ok(None);
        }
        let bucket = BucketEncryption::of(&container.properties.system);
        if wish.0.is_none() && !matches!(bucket.default, Some(Some(_))) && self.can_seal_records() {
            let secret = Secret(self.context.entropy.bytes());
            return Ok(Some(Box::new(DataKey {
                wrapping: Wrapping::Envelope(secret.clone()),
                secret,
                upload: None,
            })));
        }
        Box::pin(self.special_data_key(container, wish, bucket)).await
    }

    async fn special_data_key(
        &self,
        container: &Container,
        wish: &Encryption,
        bucket: BucketEncryption,
    ) -> Result<Option<Box<DataKey>>> {
        self.prepare_for_records().await?;
        let (secret, entropy, default) =
            (Secret(self.context.entropy.bytes()), &self.context.entropy, bucket.as_wish());
        let wrapping = match wish.0.as_deref().or(default.0.as_deref()).unwrap_or(&Wish::Managed) {
            Wish::Part(upload, wrapping, customer_key) => {
                let unlocked = unlock(wrapping.as_ref(), customer_key.as_ref())?;
                let Some(wrapping) = wrapping.clone() else { return Ok(None) };
                let secret = self.unwrap(&wrapping, unlocked.as_ref()).await?;
                return Ok(Some(Box::new(DataKey { secret, wrapping, upload: Some(*upload) })));
            }
            Wish::Customer(_) if bucket.refuses_customer_keys => {
                return Err(EncryptionRefusal::CustomerKeysRefused.into());
            }
            Wish::Customer(key) => {
                self.context.require_level(Level::TWO).await?;
                Wrapping::Customer { wrapped: key.wrap(&secret.0, entropy) }
            }
            _ if !self.is_on() => return Err(EncryptionRefusal::NoRoot.into()),
            Wish::Managed => Wrapping::Envelope(secret.clone()),
            Wish::Kms(key_id) => self.wrap_by_kms(container, key_id, &secret).await?,
        };
        Ok(Some(Box::new(DataKey { secret, wrapping, upload: None })))
    }

    /// Sees to it that salvage could open an envelope that is sealed from now on.
    pub async fn prepare_for_records(&self) -> Result<()> {
        // A rotation just after a save hides that the earlier keys are on the disks, and calls for another.
        for _ in 0..SAVES_MAX {
            if !self.is_on() || self.can_seal_records() {
                return Ok(());
            }
            self.roots()?;
            self.save().await?;
        }
        Err(Error::Unavailable("the key ring isn't on the data disks yet; try again".into()))
    }

    /// The ring's names come before the key service's.
    async fn wrap_by_kms(&self, container: &Container, key_id: &str, secret: &Secret) -> Result<Wrapping> {
        let (roots, entropy) = (self.roots()?, &self.context.entropy);
        let is_default =
            key_id.is_empty() || key_id.trim_start_matches("alias/") == Encryption::DEFAULT_KEY_ID;
        let key_id = if key_id.is_empty() { Encryption::DEFAULT_KEY_ID } else { key_id }.to_owned();
        let name =
            if is_default { None } else { Some(key_name(&key_id).ok_or(EncryptionRefusal::NoSuchKey)?) };
        let row_key = keys::service_key(container.id, name.unwrap_or_default());
        let in_ring =
            || self.known().filter(|known| known.entry.name.as_deref() == name && known.is_saved()).last();
        let mut of_service = None;
        if in_ring().is_none() {
            of_service = self.service_keys.recall(&row_key);
            if of_service.is_none() {
                self.save().await?;
            }
        }
        if let Some(known) = in_ring() {
            let (entry, wrapped) = (known.entry.id, known.entry.secret.wrap(&secret.0, entropy));
            return Ok(Wrapping::Named { key_id, entry, wrapped });
        }
        let (key, lock) = match (of_service, name.filter(|_| roots.service.is_some())) {
            (Some(found), _) => found,
            (None, Some(name)) => self.service_keys.for_bucket((&self.context, roots), row_key, name).await?,
            (None, None) => return Err(EncryptionRefusal::NoSuchKey.into()),
        };
        Ok(Wrapping::Service { key_id, lock, wrapped: key.wrap(&secret.0, entropy) })
    }

    /// The data key of an object whose envelope is open.
    pub async fn data_key_of(&self, seal: &Seal) -> Result<Secret> {
        let shut = || Error::Unavailable("the object is encrypted, and this process has no key".into());
        self.unwrap(seal.wrapping.as_ref().ok_or_else(shut)?, seal.unlocked.as_ref()).await
    }

    async fn unwrap(&self, wrapping: &Wrapping, unlocked: Option<&Secret>) -> Result<Secret> {
        let (key, wrapped) = match wrapping {
            Wrapping::Envelope(secret) => return Ok(secret.clone()),
            Wrapping::Customer { .. } => {
                return Ok(unlocked.ok_or(EncryptionRefusal::NeedsCustomerKey)?.clone());
            }
            Wrapping::Named { entry, wrapped, .. } => {
                let find = || self.known().find(|known| known.entry.id == *entry);
                if find().is_none() {
                    self.refresh().await?;
                }
                let lacking =
                    || Error::Unusable("an object is encrypted with a key that the ring lacks".into());
                (find().ok_or_else(lacking)?.entry.secret.clone(), wrapped)
            }
            Wrapping::Service { key_id, lock, wrapped } => {
                let name = key_name(key_id).ok_or_else(Self::tampered)?;
                let key = self.service_keys.unwrap(self.roots()?, name, lock).await?;
                (key.ok_or(EncryptionRefusal::KeyWithdrawn)?, wrapped)
            }
        };
        key.unwrap_secret(wrapped).ok_or_else(Self::tampered)
    }
}

/// The data key, if a customer's key wraps it. A key is refused where it isn't that one.
fn unlock(wrapping: Option<&Wrapping>, customer_key: Option<&Secret>) -> Result<Option<Secret>> {
    Err(match (wrapping, customer_key) {
        (Some(Wrapping::Customer { wrapped }), Some(key)) => match key.unwrap_secret(wrapped) {
            Some(secret) => return Ok(Some(secret)),
            None => EncryptionRefusal::WrongCustomerKey,
        },
        (Some(Wrapping::Customer { .. }), None) => EncryptionRefusal::NeedsCustomerKey,
        (_, Some(_)) => EncryptionRefusal::NeedlessCustomerKey,
        (_, None) => return Ok(None),
    }
    .into())
}

#[doc(hidden)]
impl Object {
    /// Lets it be read with the key that a client has brought. It fails unless that, or the lack of one, is right.
    pub fn unlock(&mut self, customer_key: Option<&Secret>) -> Result<()> {
        let unlocked = unlock(self.seal.as_ref().and_then(|seal| seal.wrapping.as_ref()), customer_key)?;
        if let Some(seal) = &mut self.seal {
            seal.unlocked = unlocked;
        }
        Ok(())
    }

    /// Fails unless this is the key that [`Object::unlock`] takes.
    pub fn check_key(&self, customer_key: &Secret) -> Result<()> {
        unlock(self.seal.as_ref().and_then(|seal| seal.wrapping.as_ref()), Some(customer_key)).map(drop)
    }
}

#[doc(hidden)]
impl Upload {
    /// Fails unless this key, or the lack of one, is what it was begun with.
    pub fn check_key(&self, customer_key: Option<&Secret>) -> Result<()> {
        unlock(self.seal.as_ref().and_then(|seal| seal.wrapping.as_ref()), customer_key).map(drop)
    }
}
