//! The HMAC signatures of temporary URLs and forms.

use apus_service::Scope;
use apus_store::{Found, Properties};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use hmac::{KeyInit, Mac};
use sha1::Sha1;
use sha2::{Sha256, Sha512};

use crate::metadata::KEY_NAMES;
use crate::path::ContainerPath;
use crate::settings::Digest;

pub struct Signature {
    digest: Digest,
    bytes: Vec<u8>,
}

impl Signature {
    /// Reads hex, whose length tells the digest, or `DIGEST:` and base64 in either alphabet.
    pub fn parse(text: &str, allowed: &[Digest]) -> Option<Self> {
        let (digest, bytes) = match text.split_once(':') {
            Some((name, encoded)) => {
                let standard = encoded.trim_end_matches('=').replace('-', "+").replace('_', "/");
                (serde_json::from_value(name.into()).ok()?, STANDARD_NO_PAD.decode(standard).ok()?)
            }
            None => {
                let digest = match text.len() {
                    40 => Digest::Sha1,
                    64 => Digest::Sha256,
                    128 => Digest::Sha512,
                    _ => return None,
                };
                (digest, hex::decode(text).ok()?)
            }
        };
        allowed.contains(&digest).then_some(Self { digest, bytes })
    }

    /// The scope of the key, of those `found` for `path`, that signed one of `messages`.
    pub fn scope(&self, messages: &[String], path: &ContainerPath, found: &Found) -> Option<Scope> {
        let has_key = |properties: &Properties| {
            let mut keys = KEY_NAMES.iter().filter_map(|name| properties.user.get(name));
            keys.any(|key| messages.iter().any(|message| self.signs(message, key)))
        };
        if found
            .account
            .as_ref()
            .is_some_and(|account| account.deleted.is_none() && has_key(&account.properties))
        {
            return Some(Scope::Account(path.account.clone()));
        }
        has_key(&found.container.as_ref()?.properties).then(|| Scope::Container(path.clone()))
    }

    /// Compares in constant time.
    fn signs(&self, message: &str, key: &[u8]) -> bool {
        match self.digest {
            Digest::Sha1 => self.verify::<hmac::Hmac<Sha1>>(message, key),
            Digest::Sha256 => self.verify::<hmac::Hmac<Sha256>>(message, key),
            Digest::Sha512 => self.verify::<hmac::Hmac<Sha512>>(message, key),
        }
    }

    fn verify<M: Mac + KeyInit>(&self, message: &str, key: &[u8]) -> bool {
        M::new_from_slice(key).is_ok_and(|mac| mac.chain_update(message).verify_slice(&self.bytes).is_ok())
    }
}
