//! Whose signature this is.

use std::sync::Arc;

use apus_auth::{Auth, Identity, Key, Proof};
use apus_gateway::Context;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use quick_cache::sync::Cache;
use sha1::Sha1;
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::v4::hex_digits;
use super::{Credential, showing};
use crate::error::{Error, Result, UNAVAILABLE, code};

const CACHED_KEYS: usize = 4096;
const CACHED_CREDENTIAL_BYTES_MAX: usize = 256;

/// A signature and what it is said to sign.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub access_key: &'a str,
    /// `None` for V2.
    pub credential: Option<Credential<'a>>,
    pub text: &'a [u8],
    pub signature: &'a str,
}

pub struct Signer {
    pub identity: Arc<Identity>,
    pub key: Option<Arc<SigningKey>>,
}

/// V4's key for one secret, day and region.
pub struct SigningKey {
    secret: Key,
    mac: Hmac<Sha256>,
}

pub struct Keys {
    auth: Arc<Auth>,
    /// By credential. An entry counts only while its secret is the user's present one.
    derived: Cache<String, Arc<SigningKey>>,
}

impl Keys {
    pub fn new(auth: Arc<Auth>) -> Self {
        Self { auth, derived: Cache::new(CACHED_KEYS) }
    }

    /// `None` if the signature is wrong, or the key unknown.
    pub async fn check(&self, claim: Claim<'_>, context: &Context) -> Result<Option<Signer>> {
        self.auth.allow_attempt(context.client.ip(), claim.access_key, context.arrival).map_err(|_| {
            Error::from(code(503, "SlowDown", "Too many signatures were wrong. Try again shortly."))
        })?;
        let credentials = match (self.auth.credentials(claim.access_key), self.auth.keystone()) {
            (Some(own), _) => Some(own),
            (None, Some(keystone)) => {
                Box::pin(keystone.ec2_credential(claim.access_key)).await.map_err(|cause| {
                    UNAVAILABLE
                        .saying("The identity service is unavailable. Try again later.")
                        .caused_by(cause)
                })?
            }
            // Whether a user exists is not given away, but a key of the wrong shape is pointed out.
            (None, None) if claim.access_key.contains(':') => None,
            (None, None) => {
                let unknown = code(403, "InvalidAccessKeyId", "An access key has the form ACCOUNT:USER.");
                return Err(unknown.with("AWSAccessKeyId", claim.access_key));
            }
        };
        Ok(credentials.and_then(|(secret, identity)| {
            let key = match claim.credential {
                Some(credential) => Some(self.check_v4(secret, credential, claim)?),
                None => is_v2_signature(&secret, claim).then_some(None)?,
            };
            Some(Signer { identity, key })
        }))
    }

    /// The answer to a wrong signature, which counts against its sender.
    pub fn refuse(&self, claim: Claim<'_>, context: &Context) -> Error {
        self.auth.note_failure(context.client.ip(), claim.access_key, Proof::Signature, context.arrival);
        claim.mismatch()
    }

    fn check_v4(&self, secret: Key, credential: Credential<'_>, claim: Claim<'_>) -> Option<Arc<SigningKey>> {
        // Both secrets are the server's own, so this comparison's time tells a client nothing.
        let cached = self.derived.get(credential.whole).filter(|key| key.secret.reveal() == secret.reveal());
        let is_new = cached.is_none();
        let key = cached.unwrap_or_else(|| Arc::new(SigningKey::derive(secret, credential.scope)));
        if !key.signs(claim.text, claim.signature) {
            return None;
        }
        if is_new && credential.whole.len() <= CACHED_CREDENTIAL_BYTES_MAX {
            self.derived.insert(credential.whole.to_owned(), Arc::clone(&key));
        }
        Some(key)
    }
}

impl SigningKey {
    fn derive(secret: Key, scope: &str) -> Self {
        let first: Hmac<Sha256> = keyed(["AWS4", secret.reveal()].concat().as_bytes());
        let mac = scope
            .split('/')
            .fold(first, |mac, piece| keyed(&mac.chain_update(piece).finalize().into_bytes()));
        Self { secret, mac }
    }

    /// Compares in constant time.
    pub fn signs(&self, text: &[u8], signature: &str) -> bool {
        // Writing digits is quicker than reading them, which takes a branch for each.
        let expected = hex_digits(self.mac.clone().chain_update(text).finalize().into_bytes().into());
        let words = |digits: &[u8; 64]| -> [u64; 8] {
            std::array::from_fn(|index| u64::from_ne_bytes(digits.as_chunks().0[index]))
        };
        <&[u8; 64]>::try_from(signature.as_bytes())
            .is_ok_and(|given| words(given)[..].ct_eq(&words(&expected)[..]).into())
    }
}

fn is_v2_signature(secret: &Key, claim: Claim<'_>) -> bool {
    let mac = keyed::<Hmac<Sha1>>(secret.reveal().as_bytes()).chain_update(claim.text);
    STANDARD.encode(mac.finalize().into_bytes()).as_bytes().ct_eq(claim.signature.as_bytes()).into()
}

fn keyed<M: KeyInit>(key: &[u8]) -> M {
    M::new_from_slice(key).expect("an HMAC takes a key of any length")
}

impl Claim<'_> {
    pub fn mismatch(&self) -> Error {
        let message = "The request signature we calculated does not match the signature you provided. \
                       Check your key and signing method.";
        let error = code(403, "SignatureDoesNotMatch", message)
            .with("AWSAccessKeyId", self.access_key)
            .with("SignatureProvided", self.signature);
        showing(error, ["StringToSign", "StringToSignBytes"], self.text)
    }
}
