//! The headers of server-side encryption.

use apus_gateway::header::{self, Headers};
use apus_store::{Encryption, Protection, Secret};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue};
use md5::{Digest, Md5};

use crate::call::Call;
use crate::error::{INVALID_ARGUMENT, INVALID_REQUEST, Result, invalid_argument};

pub const HEADER: &str = "x-amz-server-side-encryption";
pub const KEY_ID: &str = "x-amz-server-side-encryption-aws-kms-key-id";
pub const BUCKET_KEY: &str = "x-amz-server-side-encryption-bucket-key-enabled";
/// The headers of a customer's key: its algorithm, the key, and the key's MD5.
pub const OWN_KEY: [&str; 3] = [
    "x-amz-server-side-encryption-customer-algorithm",
    "x-amz-server-side-encryption-customer-key",
    "x-amz-server-side-encryption-customer-key-md5",
];
pub const SOURCE_KEY: [&str; 3] = [
    "x-amz-copy-source-server-side-encryption-customer-algorithm",
    "x-amz-copy-source-server-side-encryption-customer-key",
    "x-amz-copy-source-server-side-encryption-customer-key-md5",
];
pub const AES: &str = "AES256";
pub const KMS: &str = "aws:kms";

/// What an answer repeats of its request: the MD5 of the customer's key.
pub struct Echo(Option<HeaderValue>);

/// One pass over a request's few names costs less than looking for each of these.
fn has_any(headers: &HeaderMap) -> bool {
    headers.keys().any(|name| name.as_str().starts_with(HEADER))
}

/// What the call asks for its new object.
pub fn requested(call: &Call<'_>) -> Result<Encryption> {
    if !has_any(&call.headers) {
        return Ok(Encryption::default());
    }
    let text = |name| call.headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or("?"));
    Ok(match (text(HEADER), text(KEY_ID), customer_key(call, OWN_KEY)?) {
        (None, None, None) => Encryption::default(),
        (None, None, Some(key)) => Encryption::customer(key),
        (_, _, Some(_)) => {
            return Err(INVALID_ARGUMENT.saying("A customer's key goes with no other kind of encryption."));
        }
        (Some(AES), None, _) => Encryption::managed(),
        (Some(KMS), key_id, _) => Encryption::kms(key_id.unwrap_or_default()),
        (None | Some(AES), Some(key_id), _) => {
            return Err(invalid_argument(KEY_ID, key_id, format!("A KMS key goes with {HEADER}: {KMS}.")));
        }
        (Some(other), ..) => {
            return Err(invalid_argument(HEADER, other, format!("Encryption is {AES} or {KMS}.")));
        }
    })
}

/// The customer's key with which the call reads its own object.
pub fn for_reading(call: &Call<'_>) -> Result<Option<Secret>> {
    if !has_any(&call.headers) {
        return Ok(None);
    }
    // The first release passed over them, and a store without a root key still does.
    if [HEADER, KEY_ID].iter().any(|name| call.headers.contains_key(*name)) && call.service().is_encrypted() {
        return Err(INVALID_ARGUMENT.saying(format!("{HEADER} is for writing; leave it out of a read.")));
    }
    customer_key(call, OWN_KEY)
}

/// No error repeats the key.
pub fn customer_key(call: &Call<'_>, names: [&str; 3]) -> Result<Option<Secret>> {
    let refused =
        |name: &str, message: &'static str| INVALID_ARGUMENT.saying(message).with("ArgumentName", name);
    let [algorithm, key, md5] = names.map(|name| call.headers.get(name));
    if algorithm.or(key).or(md5).is_none() {
        return Ok(None);
    }
    if !call.context.secure && !call.context.client.ip().to_canonical().is_loopback() {
        return Err(INVALID_REQUEST.saying("A customer's key is taken only over TLS."));
    }
    if algorithm.is_none_or(|algorithm| algorithm != AES) {
        return Err(refused(names[0], "A customer's key needs its algorithm, which is AES256."));
    }
    let decoded = |value: Option<&HeaderValue>| STANDARD.decode(value?).ok();
    let key: [u8; 32] = decoded(key)
        .and_then(|key| key.try_into().ok())
        .ok_or_else(|| refused(names[1], "A customer's key is 32 bytes, in base64."))?;
    match decoded(md5).is_some_and(|md5| md5 == Md5::digest(key)[..]) {
        true => Ok(Some(Secret(key))),
        false => Err(refused(names[2], "A customer's key needs its MD5, in base64, and this is not it.")),
    }
}

impl Echo {
    pub fn of(call: &Call<'_>) -> Self {
        Self(has_any(&call.headers).then(|| call.headers.text(OWN_KEY[2]).map(header::value)).flatten())
    }

    pub fn show(&self, protection: Option<Protection<'_>>, headers: &mut HeaderMap) {
        let (name, aes) = const { (HeaderName::from_static(HEADER), HeaderValue::from_static(AES)) };
        match protection {
            None => {}
            Some(Protection::Managed) => drop(headers.insert(name, aes)),
            Some(Protection::Kms(key_id)) => {
                headers.insert(name, HeaderValue::from_static(KMS));
                headers.insert(KEY_ID, header::value(key_id));
            }
            Some(Protection::Customer) => {
                headers.insert(OWN_KEY[0], aes);
                headers.extend(self.0.clone().map(|md5| (HeaderName::from_static(OWN_KEY[2]), md5)));
            }
        }
    }
}

/// Says how the call's object is encrypted.
pub fn show(call: &Call<'_>, protection: Option<Protection<'_>>, headers: &mut HeaderMap) {
    let is_customers = protection == Some(Protection::Customer);
    if is_customers { Echo::of(call) } else { Echo(None) }.show(protection, headers);
}
