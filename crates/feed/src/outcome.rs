//! What comes of sending, sorted by what happens next.

use std::fmt;

use apus_client::s3;
use apus_service::Error as Service;
use apus_store::feed::Receipt;
use apus_store::{Error as Store, KeptId};

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The events stay, for when the target or its settings have been mended.
    Retry(String),
    /// This object will never be taken as it is.
    Final(String),
    /// It has been deleted since its event, so there is nothing to do.
    Gone,
}

/// What a job got done, whether or not it then failed.
#[derive(Default)]
pub(crate) struct Progress {
    /// How many of its events, from the first on, need no more work.
    pub done: usize,
    pub receipts: Vec<Receipt>,
    /// Why something was given up.
    pub refusal: Option<String>,
}

/// How a version's copy differs from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Difference {
    Missing,
    Bytes,
    Attributes,
    NotCurrent,
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Retry(cause) | Self::Final(cause) => formatter.write_str(cause),
            Self::Gone => formatter.write_str("it was deleted meanwhile"),
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts = ["missing", "other bytes", "other metadata, tags or lock", "not the current version"];
        formatter.write_str(texts[*self as usize])
    }
}

impl From<Store> for Failure {
    fn from(error: Store) -> Self {
        match error {
            Store::NoSuchObject | Store::NoSuchVersion => Self::Gone,
            Store::Invalid(KeptId::NEEDS_VERSIONING) => Self::Retry(error.to_string()),
            Store::Invalid(_) | Store::TooLarge { .. } => Self::Final(error.to_string()),
            _ => Self::Retry(error.to_string()),
        }
    }
}

impl From<Service> for Failure {
    fn from(error: Service) -> Self {
        match error {
            Service::Store(error) => error.into(),
            Service::Unresolved { .. } => {
                Self::Final(format!("a link or a manifest can't be followed: {error}"))
            }
            _ => Self::Retry(error.to_string()),
        }
    }
}

impl From<apus_client::Error> for Failure {
    fn from(error: apus_client::Error) -> Self {
        match error {
            apus_client::Error::Body { cause, .. } => {
                cause.downcast::<Service>().map_or_else(|cause| Self::Retry(cause.to_string()), Self::from)
            }
            apus_client::Error::Unsendable { .. } => Self::Final(error.to_string()),
            _ => Self::Retry(error.to_string()),
        }
    }
}

impl From<s3::Error> for Failure {
    fn from(error: s3::Error) -> Self {
        // These are about the key or the bucket, or about one attempt, whatever their status.
        const PASSING: [&str; 6] = [
            "AuthorizationHeaderMalformed",
            "BadDigest",
            "ExpiredToken",
            "InvalidBucketState",
            "InvalidPart",
            "XMinioAdminBucketQuotaExceeded",
        ];
        let is_final = error.status().is_some_and(is_about_the_object) || error.code() == "VersionConflict";
        match error {
            s3::Error::Http(error) => error.into(),
            _ if is_final && !error.is_transient() && !PASSING.contains(&error.code()) => {
                Self::Final(error.to_string())
            }
            _ => Self::Retry(error.to_string()),
        }
    }
}

/// Whether a refusal says that the request itself won't do.
pub(crate) fn is_about_the_object(status: u16) -> bool {
    matches!(status, 400 | 411..=414 | 431 | 501)
}
