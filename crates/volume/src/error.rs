use std::io;

/// Sorted by what the caller does next.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The disk is sound, but has no room for this write.
    #[error("the disk is full")]
    Full,
    /// The disk is sound, but the copy isn't on it, or is shorter than it should be.
    #[error("the copy is missing or cut short")]
    Missing,
    /// The disk failed or can't be reached: use another.
    #[error("{0}")]
    Failed(String),
    /// The operator has to act.
    #[error("{0}")]
    Unusable(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full,
            io::ErrorKind::UnexpectedEof => Self::Missing,
            _ => Self::Failed(error.to_string()),
        }
    }
}
