//! Whose signature this is.

use std::sync::Arc;

use apus_auth::rights::NoSession;
use apus_auth::{Auth, Identity, Key, Keystone, Proof, Unavailable};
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
    /// A session's.
    pub token: Option<&'a [u8]>,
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
        let (client, now_seconds) = (context.client.ip(), context.arrival.as_secs());
        let member = match (self.auth.member(claim.access_key, now_seconds), claim.token) {
            (None, Some(token)) => {
                let session =
                    Some(self.auth.session(token, now_seconds)?).filter(|it| it.name() == claim.access_key);
                Some(session.ok_or(NoSession::Invalid)?)
            }
            (member, _) => member,
        };
        let is_held_back = self.auth.allow_attempt(client, claim.access_key, context.arrival).is_err();
        let slow_down = || code(503, "SlowDown", "Too many signatures were wrong. Try again shortly.");
        if let Some(member) = member.filter(|member| !is_held_back || member.outlasts_throttle(client)) {
            let signer = self.signer(claim, &member.secret, &member.shown);
            if signer.is_some() {
                member.note_signer(client);
            } else if is_held_back {
                return Err(slow_down().into());
            }
            return Ok(signer);
        }
        match self.auth.keystone() {
            _ if is_held_back => Err(slow_down().into()),
            Some(keystone) => Box::pin(self.ask(keystone, claim)).await.map_err(|cause| {
                UNAVAILABLE.saying("The identity service is unavailable. Try again later.").caused_by(cause)
            }),
            // Whether a user exists is not given away.
            None if claim.access_key.contains(':') => Ok(None),
            None => {
                let message =
                    "This access key is unknown, disabled or expired. A user's own is ACCOUNT:USER.";
                Err(code(403, "InvalidAccessKeyId", message).with("AWSAccessKeyId", claim.access_key))
            }
        }
    }

    async fn ask(&self, keystone: &Keystone, claim: Claim<'_>) -> Result<Option<Signer>, Unavailable> {
        if let Some((secret, identity)) = keystone.ec2_credential(claim.access_key).await? {
            return Ok(self.signer(claim, &secret, &identity));
        }
        let identity = keystone.ec2_signer(claim.access_key, claim.text, claim.signature).await?;
        Ok(identity.map(|identity| Signer { identity, key: None }))
    }

    fn signer(&self, claim: Claim<'_>, secret: &Key, identity: &Arc<Identity>) -> Option<Signer> {
        let key = match claim.credential {
            Some(credential) => Some(self.check_v4(secret, credential, claim)?),
            None => is_v2_signature(secret, claim).then_some(None)?,
        };
        Some(Signer { identity: Arc::clone(identity), key })
    }

    /// The answer to a wrong signature, which counts against its sender.
    pub fn refuse(&self, claim: Claim<'_>, context: &Context) -> Error {
        self.auth.note_failure(context.client.ip(), claim.access_key, Proof::Signature, context.arrival);
        claim.mismatch()
    }

    fn check_v4(
        &self,
        secret: &Key,
        credential: Credential<'_>,
        claim: Claim<'_>,
    ) -> Option<Arc<SigningKey>> {
        // Both secrets are the server's own, so this comparison's time tells a client nothing.
        let cached = self.derived.get(credential.whole).filter(|key| key.secret.reveal() == secret.reveal());
        let is_new = cached.is_none();
        let key = cached.unwrap_or_else(|| Arc::new(SigningKey::derive(secret.clone(), credential.scope)));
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
