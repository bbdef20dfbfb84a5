//! Putting the fields of rows in envelopes, and getting them out.

use apus_blobs::rows::{PutRow, Row, parse};
use apus_catalog::Transaction;
use bytes::Bytes;
use serde::Serialize;

use super::Keyring;
use crate::model::{Seal, Wrapping};
use crate::rows::{self, BLANK_ETAG, PartList, SealedFields, SealedRow};
use crate::{Account, Container, Error, Etag, Kind, Metadata, Object, Part, Properties, Result, Upload};

/// In the system metadata of an account or a container: the envelope of its own metadata and its sync key.
const ENVELOPE: &str = "must:sealed";
const SYNC_KEY: &str = "sync-key";
/// The context of that envelope. The contexts of others have their ids or keys.
const PROPERTIES: &[u8] = b"properties";

/// What may have come from the catalog with envelopes.
pub(crate) trait Sealed {
    /// Fills in what they hold. It can be repeated.
    fn unseal(&mut self, keyring: &Keyring) -> Result<()>;
}

fn encoder(value: &impl Serialize) -> impl FnOnce(Vec<u8>) -> Vec<u8> {
    move |envelope| postcard::to_extend(value, envelope).expect("rows hold only what postcard can encode")
}

/// Binds an envelope to the bytes that it has the key of, and to their length.
fn context(kind: u8, id: [u8; 16], size: u64) -> [u8; 25] {
    let mut context = [kind; 25];
    context[1..17].copy_from_slice(&id);
    context[17..].copy_from_slice(&size.to_be_bytes());
    context
}

pub(crate) fn has_clear_secrets(properties: &Properties) -> bool {
    !properties.user.is_empty() || properties.system.get(SYNC_KEY).is_some()
}

impl Keyring {
    /// Opens the envelopes of what was read, unless this process serves no client.
    pub async fn open(&self, value: &mut impl Sealed) -> Result<()> {
        if self.is_blind() || value.unseal(self).is_ok() {
            return Ok(());
        }
        // Another process may have just added the key.
        Box::pin(self.refresh()).await?;
        value.unseal(self)
    }

    /// Gives an object the envelope for its present fields.
    pub fn seal_object(&self, object: &mut Object, wrapping: Wrapping) -> Result<()> {
        let fields = SealedFields::of(&wrapping, (object.etag, &object.kind), &object.attributes);
        let envelope = self.seal(&context(b'o', object.content.0, object.size), encoder(&fields))?;
        object.seal = Some(Box::new(Seal { envelope, wrapping: Some(wrapping), unlocked: None }));
        Ok(())
    }

    /// After its attributes have changed. Without the keys, only those that are in clear can have.
    pub fn reseal_object(&self, object: &mut Object) -> Result<()> {
        match object.seal.as_ref().map(|seal| seal.wrapping.clone()) {
            Some(Some(wrapping)) => self.seal_object(object, wrapping),
            Some(None) if object.attributes != object.attributes.blanked() => Err(needs_keys()),
            Some(None) | None => Ok(()),
        }
    }

    pub fn seal_upload(&self, upload: &mut Upload, wrapping: Wrapping) -> Result<()> {
        let fields = SealedFields::of(&wrapping, (BLANK_ETAG, &Kind::Plain), &upload.attributes);
        let envelope = self.seal(&context(b'u', upload.id.0, 0), encoder(&fields))?;
        upload.seal = Some(Box::new(Seal { envelope, wrapping: Some(wrapping), unlocked: None }));
        Ok(())
    }

    pub fn seal_part(&self, part: &mut Part) -> Result<()> {
        let context = context(b'p', part.content.0, part.size);
        part.envelope = Some(self.seal(&context, encoder(&(part.etag, &part.checksum)))?);
        Ok(())
    }

    /// The content of an encrypted object that has these parts.
    pub fn seal_list(&self, parts: &[Part]) -> Result<Bytes> {
        let list = PartList::encode(parts);
        let etags = self.seal(&list, |mut envelope| {
            envelope.extend(parts.iter().flat_map(|part| part.etag.0));
            envelope
        })?;
        Ok([list, etags].concat().into())
    }

    /// The list in such a content, verified, and its parts' ETags.
    pub async fn open_list(&self, object: &Object, data: Bytes) -> Result<(PartList, Vec<Etag>)> {
        let list = PartList::of(object, data.clone());
        let etags = self.open_any(&list.0, &data[list.0.len()..]).await?;
        Ok((list, etags.as_chunks().0.iter().copied().map(Etag).collect()))
    }

    async fn open_any(&self, context: &[u8], envelope: &[u8]) -> Result<Vec<u8>> {
        if let Ok(text) = self.open_envelope(context, envelope) {
            return Ok(text);
        }
        self.refresh().await?;
        self.open_envelope(context, envelope)
    }

    /// As they are to be stored. `None` if that is as they are.
    fn sealed_properties(&self, properties: &Properties) -> Result<Option<Properties>> {
        if !has_clear_secrets(properties) {
            return Ok(None);
        }
        if properties.system.get(ENVELOPE).is_some() {
            return Err(needs_keys());
        }
        if !self.is_on() || self.is_blind() {
            return Ok(None);
        }
        let mut system = properties.system.clone();
        let secrets = (&properties.user, system.remove(SYNC_KEY));
        system.set(ENVELOPE, self.seal(PROPERTIES, encoder(&secrets))?);
        Ok(Some(Properties { user: Metadata::default(), system }))
    }

    pub fn put_account(&self, transaction: &mut Transaction, key: Bytes, account: &Account) -> Result<()> {
        match self.sealed_properties(&account.properties)? {
            Some(properties) => transaction.put_row(key, &Account { properties, ..*account }),
            None => transaction.put_row(key, account),
        }
        Ok(())
    }

    pub fn put_container(&self, transaction: &mut Transaction, container: &mut Container) -> Result<()> {
        let sealed = self.sealed_properties(&container.properties)?;
        let open = sealed.map(|sealed| std::mem::replace(&mut container.properties, sealed));
        container.put(transaction);
        if let Some(open) = open {
            container.properties = open;
        }
        Ok(())
    }

    /// Writes a row that is secret as a whole.
    pub fn put_secret(&self, transaction: &mut Transaction, key: Bytes, row: &impl Row) -> Result<()> {
        if self.is_on() {
            return self.put_sealed(transaction, key, row.encode().bytes());
        }
        transaction.put_row(key, row);
        Ok(())
    }

    /// The same, for a row as it was stored in clear.
    pub fn put_sealed(&self, transaction: &mut Transaction, key: Bytes, row: &[u8]) -> Result<()> {
        let envelope = self.seal(&key, |envelope| [&envelope, row].concat())?;
        transaction.put_row(key, &SealedRow(envelope));
        Ok(())
    }

    /// Reads what [`Keyring::put_secret`] wrote.
    pub async fn read_secret<R: Row>(&self, key: &[u8], stored: Option<&[u8]>) -> Result<Option<R>> {
        match stored {
            Some(stored) if SealedRow::is(stored) => {
                let SealedRow(envelope) = rows::decode(stored)?;
                rows::decode(&self.open_any(key, &envelope).await?).map(Some)
            }
            stored => stored.map(rows::decode).transpose(),
        }
    }
}

fn needs_keys() -> Error {
    Error::Unavailable("this changes what is encrypted, and this process has no key".into())
}

impl Sealed for Object {
    fn unseal(&mut self, keyring: &Keyring) -> Result<()> {
        let Some(seal) = self.seal.as_mut().filter(|seal| seal.wrapping.is_none()) else { return Ok(()) };
        let text = keyring.open_envelope(&context(b'o', self.content.0, self.size), &seal.envelope)?;
        let (wrapping, etag, kind) =
            parse::<SealedFields>(&text).ok_or_else(Keyring::tampered)?.fill(&mut self.attributes);
        (seal.wrapping, self.etag, self.kind) = (Some(wrapping), etag, kind);
        Ok(())
    }
}

impl Sealed for Upload {
    fn unseal(&mut self, keyring: &Keyring) -> Result<()> {
        let Some(seal) = self.seal.as_mut().filter(|seal| seal.wrapping.is_none()) else { return Ok(()) };
        let text = keyring.open_envelope(&context(b'u', self.id.0, 0), &seal.envelope)?;
        seal.wrapping =
            Some(parse::<SealedFields>(&text).ok_or_else(Keyring::tampered)?.fill(&mut self.attributes).0);
        Ok(())
    }
}

impl Sealed for Part {
    fn unseal(&mut self, keyring: &Keyring) -> Result<()> {
        let Some(envelope) = &self.envelope else { return Ok(()) };
        let text = keyring.open_envelope(&context(b'p', self.content.0, self.size), envelope)?;
        (self.etag, self.checksum) = parse(&text).ok_or_else(Keyring::tampered)?;
        Ok(())
    }
}

impl Sealed for Properties {
    fn unseal(&mut self, keyring: &Keyring) -> Result<()> {
        let Some(envelope) = self.system.get(ENVELOPE) else { return Ok(()) };
        let text = keyring.open_envelope(PROPERTIES, envelope)?;
        let (user, sync_key): (_, Option<Bytes>) = parse(&text).ok_or_else(Keyring::tampered)?;
        self.user = user;
        self.system.remove(ENVELOPE);
        sync_key.into_iter().for_each(|key| self.system.set(SYNC_KEY, key));
        Ok(())
    }
}

impl Sealed for Account {
    fn unseal(&mut self, keyring: &Keyring) -> Result<()> {
        self.properties.unseal(keyring)
    }
}

impl Sealed for Container {
    fn unseal(&mut self, keyring: &Keyring) -> Result<()> {
        self.properties.unseal(keyring)
    }
}

impl<T: Sealed> Sealed for Option<T> {
    fn unseal(&mut self, keyring: &Keyring) -> Result<()> {
        self.as_mut().map_or(Ok(()), |value| value.unseal(keyring))
    }
}

impl<T: Sealed> Sealed for Vec<T> {
    fn unseal(&mut self, keyring: &Keyring) -> Result<()> {
        self.iter_mut().try_for_each(|value| value.unseal(keyring))
    }
}

impl<T: Sealed> Sealed for &mut T {
    fn unseal(&mut self, keyring: &Keyring) -> Result<()> {
        T::unseal(self, keyring)
    }
}
