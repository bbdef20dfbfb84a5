use crate::Level;

/// Sorted by what the caller does next.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Nothing was changed, so the call may be made again.
    #[error("the catalog is unavailable: {0}")]
    Unavailable(String),
    /// The commit may have happened: neither retry it nor clean up after it.
    #[error("the outcome of a catalog commit is unknown: {0}")]
    UnknownOutcome(String),
    /// Nothing was changed, because the catalog's device has no room.
    #[error("the catalog's disk is full")]
    Full,
    /// The request breaks a limit, and would again.
    #[error("the catalog refused a request: {0}")]
    Refused(String),
    /// Nothing was changed, because the transaction needs this level, and the catalog has a lower one.
    #[error("this needs feature level {0}; run `apus upgrade finish`")]
    NeedsLevel(Level),
    /// The operator has to act: the files are damaged, in use, or of a newer format.
    #[error("the catalog can't be used: {0}")]
    Unusable(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
