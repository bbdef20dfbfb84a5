//! What a write or a bucket asks of encryption, and why that may be refused.

use crate::model::{Secret, Wrapping};
use crate::{Error, Metadata, Upload, UploadId};

const KEY_NAME_BYTES_MAX: usize = 64;
const KEY_ID_BYTES_MAX: usize = 256;

/// How a new object or part is to be encrypted. By default that is as its bucket or the store says.
#[derive(Clone, Debug, Default)]
pub struct Encryption(pub(super) Option<Box<Wish>>);

#[derive(Clone, Debug)]
pub(super) enum Wish {
    Managed,
    Kms(String),
    Customer(Secret),
    /// As its upload is, with the key that the client has brought for that.
    Part(UploadId, Option<Wrapping>, Option<Secret>),
}

impl Encryption {
    /// The KMS key id for a request that names none. Any store that has a ring knows it.
    pub const DEFAULT_KEY_ID: &str = "aws/s3";

    /// SSE-S3.
    pub fn managed() -> Self {
        Self(Some(Box::new(Wish::Managed)))
    }

    /// SSE-KMS, with a key's name or an ARN that ends in it.
    pub fn kms(key_id: &str) -> Self {
        Self(Some(Box::new(Wish::Kms(key_id.into()))))
    }

    /// SSE-C.
    pub fn customer(key: Secret) -> Self {
        Self(Some(Box::new(Wish::Customer(key))))
    }

    pub fn of_part(upload: &Upload, customer_key: Option<Secret>) -> Self {
        let wrapping = upload.seal.as_ref().and_then(|seal| seal.wrapping.clone());
        Self(Some(Box::new(Wish::Part(upload.id, wrapping, customer_key))))
    }
}

/// A bucket's configuration, which binds every write to it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BucketEncryption {
    /// For a write that asks for nothing. With a key's id it is SSE-KMS, which may be empty, and otherwise SSE-S3.
    pub default: Option<Option<String>>,
    /// It is only shown again: a bucket always has a key of its own.
    pub has_bucket_key: bool,
    pub refuses_customer_keys: bool,
}

impl BucketEncryption {
    const DEFAULT: &str = "must:encryption";
    const BUCKET_KEY: &str = "s3-bucket-key";
    const NO_CUSTOMER_KEYS: &str = "must:no-sse-c";

    pub fn of(system: &Metadata) -> Self {
        Self {
            default: system.text(Self::DEFAULT).map(|text| text.strip_prefix("aws:kms ").map(String::from)),
            has_bucket_key: system.get(Self::BUCKET_KEY).is_some(),
            refuses_customer_keys: system.get(Self::NO_CUSTOMER_KEYS).is_some(),
        }
    }

    pub fn store(&self, system: &mut Metadata) {
        let default =
            self.default.as_ref().map(|id| id.as_ref().map_or("AES256".into(), |id| format!("aws:kms {id}")));
        let flag = |is_set: bool| is_set.then(String::new);
        for (name, value) in [
            (Self::DEFAULT, default),
            (Self::BUCKET_KEY, flag(self.has_bucket_key)),
            (Self::NO_CUSTOMER_KEYS, flag(self.refuses_customer_keys)),
        ] {
            match value {
                Some(value) => system.set(name, value),
                None => drop(system.remove(name)),
            }
        }
    }

    pub fn as_wish(&self) -> Encryption {
        match &self.default {
            None => Encryption::default(),
            Some(None) => Encryption::managed(),
            Some(Some(id)) => Encryption::kms(id),
        }
    }
}

/// It is safe in a URL's path.
pub fn is_key_name(name: &str) -> bool {
    name.len() <= KEY_NAME_BYTES_MAX
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

/// Amazon's ARNs end in `key/NAME` or `alias/NAME`, and MinIO's in `:NAME`.
pub(super) fn key_name(key_id: &str) -> Option<&str> {
    let is_arn = key_id.starts_with("arn:") || key_id.starts_with("alias/");
    let name = key_id.rsplit([':', '/']).next().filter(|_| is_arn).unwrap_or(key_id);
    let is_plain = key_id.len() <= KEY_ID_BYTES_MAX && key_id.bytes().all(|byte| byte.is_ascii_graphic());
    (is_plain && is_key_name(name)).then_some(name)
}

/// Each is an [`Error::Invalid`] with a text of its own, because that type is closed to new variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EncryptionRefusal {
    NoRoot,
    NoSuchKey,
    KeyWithdrawn,
    NeedsCustomerKey,
    WrongCustomerKey,
    NeedlessCustomerKey,
    CustomerKeysRefused,
}

impl EncryptionRefusal {
    const ALL: [Self; 7] = [
        Self::NoRoot,
        Self::NoSuchKey,
        Self::KeyWithdrawn,
        Self::NeedsCustomerKey,
        Self::WrongCustomerKey,
        Self::NeedlessCustomerKey,
        Self::CustomerKeysRefused,
    ];

    pub fn text(self) -> &'static str {
        match self {
            Self::NoRoot => {
                "This store has no root key, so it can't encrypt. Its operator makes one with `apus encryption keygen`, \
                 and sets encryption.key_file."
            }
            Self::NoSuchKey => {
                "There is no KMS key of this name. The operator adds one with `apus encryption key add`, or in Vault."
            }
            Self::KeyWithdrawn => "Vault no longer has the KMS key that this was encrypted with.",
            Self::NeedsCustomerKey => {
                "This is encrypted with a customer's key. Send that key in S3's SSE-C headers."
            }
            Self::WrongCustomerKey => "The customer's key isn't the one that this was encrypted with.",
            Self::NeedlessCustomerKey => {
                "This isn't encrypted with a customer's key. Leave the SSE-C headers out."
            }
            Self::CustomerKeysRefused => "The bucket's encryption configuration blocks SSE-C.",
        }
    }

    pub fn of(error: &Error) -> Option<Self> {
        let Error::Invalid(text) = error else { return None };
        Self::ALL.into_iter().find(|refusal| refusal.text() == *text)
    }
}

impl From<EncryptionRefusal> for Error {
    fn from(refusal: EncryptionRefusal) -> Self {
        Self::Invalid(refusal.text())
    }
}
