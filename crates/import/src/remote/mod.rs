//! A Swift-API service as the import sees it.

mod service;

use std::time::Duration;

pub use apus_client::{Answer, Content, Headers};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::service::{Service, Side, Source};

const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'/');
const PAUSES: [Duration; 4] =
    [Duration::from_millis(100), Duration::from_millis(500), Duration::from_secs(2), Duration::from_secs(5)];

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the {side} answered {status}{}{said}", if said.is_empty() { "" } else { ": " })]
    Status { side: &'static str, status: u16, said: String },
    #[error(transparent)]
    Client(#[from] apus_client::Error),
    #[error(transparent)]
    S3(#[from] apus_client::s3::Error),
    #[error("{0}")]
    Other(String),
}

impl Failure {
    async fn of(side: &'static str, mut answer: Answer) -> Self {
        Self::Status { side, status: answer.status, said: answer.excerpt().await }
    }

    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Status { status, .. } => Some(*status),
            Self::S3(error) => error.status(),
            Self::Client(_) | Self::Other(_) => None,
        }
    }

    /// S3's code for it, or empty text.
    pub fn code(&self) -> &str {
        if let Self::S3(error) = self { error.code() } else { "" }
    }

    /// A 401 has renewed the token, and a 422 means that bytes were damaged on the way.
    fn may_pass(&self) -> bool {
        matches!(
            self,
            Self::Client(apus_client::Error::Link { .. })
                | Self::Status { status: 401 | 408 | 422 | 429 | 498..=504, .. }
        ) || matches!(self, Self::S3(error) if error.is_transient() || error.code() == "BadDigest")
    }
}

/// Repeats `attempt`, after growing pauses, while its failure is of a kind that passes.
pub async fn patiently<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    insistently(attempt).await
}

/// [`patiently`], for a call of the S3 client too.
pub async fn insistently<T, E: Into<Failure>, F: Future<Output = Result<T, E>>>(
    attempt: impl Fn() -> F,
) -> Result<T> {
    for pause in PAUSES {
        match attempt().await.map_err(Into::into) {
            Err(failure) if failure.may_pass() => tokio::time::sleep(pause).await,
            outcome => return outcome,
        }
    }
    attempt().await.map_err(Into::into)
}

/// Turns a 404 into `None`.
pub fn if_found<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(failure) if failure.status() == Some(404) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// A name as it stands in a path or a query.
pub fn quote(name: &str) -> String {
    utf8_percent_encode(name, RESERVED).to_string()
}
