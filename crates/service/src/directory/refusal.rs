/// Why users or keys were not shown or changed. Each message names the cause and the way out, and holds no secret.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    Missing(String),
    #[error("{0}")]
    Exists(String),
    /// The user comes from the settings, or still has what it must lose first.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooMany(String),
    #[error(transparent)]
    Policy(#[from] apus_iam::Invalid),
    #[error(transparent)]
    Store(#[from] apus_store::Error),
}

pub type Result<T> = std::result::Result<T, Refusal>;
