use apus_volume::VolumeId;

/// Sorted by what the caller does next.
// One type serves the store too, whose API gives it from parsing a `Timestamp` and from a `Download`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    // The request is at fault, and nothing changed.
    #[error("the account doesn't exist")]
    NoSuchAccount,
    #[error("the account was deleted, and its name is free again once its contents are gone")]
    AccountDeleted,
    #[error("the container doesn't exist")]
    NoSuchContainer,
    #[error("the container isn't empty")]
    ContainerNotEmpty,
    #[error("the container exists with another storage policy")]
    PolicyConflict,
    #[error("the object doesn't exist")]
    NoSuchObject,
    #[error("the version doesn't exist")]
    NoSuchVersion,
    #[error("the upload doesn't exist, or was completed or aborted")]
    NoSuchUpload,
    #[error("part {number} wasn't uploaded, or has another ETag")]
    NoSuchPart { number: u16 },
    #[error("the request's condition doesn't hold")]
    ConditionFailed,
    #[error("the body is larger than the limit of {limit_bytes} bytes")]
    TooLarge { limit_bytes: u64 },
    #[error("the body isn't as long as was announced")]
    WrongLength,
    #[error("{0}")]
    Invalid(&'static str),

    // Nothing changed, and the same request may work later.
    #[error("the disks are full")]
    Full,
    #[error("{0}")]
    Unavailable(String),

    /// The change may have happened.
    #[error("{0}")]
    UnknownOutcome(String),

    // The operator has to act.
    #[error("no copy of volume {volume} is intact at offset {offset}")]
    Damaged { volume: VolumeId, offset: u64 },
    #[error("{0}")]
    Unusable(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

const NEEDS_UPGRADE: &str =
    "this needs a higher feature level; once every process is upgraded, run `apus upgrade finish`";

impl Error {
    /// For whatever can't be stored at the store's present feature level.
    #[doc(hidden)]
    pub const NEEDS_UPGRADE: Self = Self::Invalid(NEEDS_UPGRADE);

    #[doc(hidden)]
    pub fn needs_upgrade(&self) -> bool {
        matches!(self, Self::Invalid(NEEDS_UPGRADE))
    }
}

impl From<apus_catalog::Error> for Error {
    fn from(error: apus_catalog::Error) -> Self {
        match error {
            apus_catalog::Error::Full => Self::Full,
            apus_catalog::Error::NeedsLevel(_) => Self::NEEDS_UPGRADE,
            apus_catalog::Error::Unavailable(_) => Self::Unavailable(error.to_string()),
            apus_catalog::Error::UnknownOutcome(_) => Self::UnknownOutcome(error.to_string()),
            apus_catalog::Error::Refused(_) | apus_catalog::Error::Unusable(_) => {
                Self::Unusable(error.to_string())
            }
        }
    }
}
