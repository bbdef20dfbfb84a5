use apus_auth::Denial;
use apus_store::{Archive, Quota};

use crate::path::ObjectPath;
use crate::resolve::Unresolved;
use crate::restrictions::Restricted;

/// Each API turns these into its own answers, in one place.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the caller has no right to it")]
    Denied(Denial),
    #[error("a restriction holds the request back: {0:?}")]
    Restricted(Restricted),
    /// A link or a large object can't be followed. For a link, `at` is how far it led.
    #[error("{reason}")]
    Unresolved { reason: Unresolved, at: Option<Box<ObjectPath>> },
    #[error("{}", Archive::NO_LOCATION)]
    NoArchive,
    #[error("the bytes don't have the MD5 that was announced")]
    WrongDigest { expected: apus_store::Etag },
    /// A write from another store has arrived before, or a later one has.
    #[error("Nothing was written: the object has a write of that time or later.")]
    Stale,
    #[error("The bucket's public access block refuses this.")]
    PublicBlocked,
    #[error("The bucket's ownership is BucketOwnerEnforced, so it takes no ACLs. Grant by its policy.")]
    AclsDisabled,
    #[error("BucketOwnerEnforced needs a private bucket. Close its ACLs first.")]
    AclsInUse,
    #[error(transparent)]
    Policy(#[from] apus_iam::Invalid),
    #[error(transparent)]
    Store(apus_store::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<apus_store::Error> for Error {
    fn from(error: apus_store::Error) -> Self {
        match error {
            apus_store::Error::Invalid(Archive::NO_LOCATION) => Self::NoArchive,
            apus_store::Error::Invalid(Quota::EXCEEDED) => Self::Restricted(Restricted::Quota),
            apus_store::Error::Invalid(Quota::POLICY_EXCEEDED) => Self::Restricted(Restricted::PolicyQuota),
            error => Self::Store(error),
        }
    }
}

impl From<Denial> for Error {
    fn from(denial: Denial) -> Self {
        Self::Denied(denial)
    }
}

impl From<Restricted> for Error {
    fn from(restricted: Restricted) -> Self {
        match restricted {
            Restricted::Store(error) => error.into(),
            restricted => Self::Restricted(restricted),
        }
    }
}

impl From<Unresolved> for Error {
    fn from(reason: Unresolved) -> Self {
        match reason {
            Unresolved::Store(error) => error.into(),
            reason => Self::Unresolved { reason, at: None },
        }
    }
}

/// Keeps the errors of a caller's own stream or closure apart from the store's, while both pass through it.
pub(crate) enum Failure<E> {
    Own(E),
    Store(apus_store::Error),
}

impl<E> From<apus_store::Error> for Failure<E> {
    fn from(error: apus_store::Error) -> Self {
        Self::Store(error)
    }
}

impl<E: From<Error>> Failure<E> {
    pub fn into_own(self) -> E {
        match self {
            Self::Own(error) => error,
            Self::Store(error) => Error::from(error).into(),
        }
    }
}
