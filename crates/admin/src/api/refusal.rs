use std::fmt::Display;
use std::io;

use apus_auth::SignInError;
use apus_gateway::Response;
use apus_service::directory;
use apus_store::Error;
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use serde::{Deserialize, Serialize};

pub(crate) type Result<T> = std::result::Result<T, Refusal>;

/// Why a request was not carried out.
pub(crate) struct Refusal {
    status: StatusCode,
    message: String,
    retry_after_seconds: Option<u64>,
}

/// A refusal's body.
#[derive(Serialize, Deserialize)]
pub(crate) struct Complaint {
    pub error: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string(), retry_after_seconds: None }
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause)
    }

    pub fn no_route() -> Self {
        Self::new(StatusCode::NOT_FOUND, "this node has nothing at that path for that method")
    }

    pub fn no_metrics() -> Self {
        Self::new(StatusCode::NOT_FOUND, "metrics are switched off; set metrics.enabled")
    }

    pub fn unreadable(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::FileTooLarge => Self::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("a request's body has at most {} bytes", super::BODY_BYTES_MAX),
            ),
            _ => Self::bad_request(format!("the request's body can't be read: {error}")),
        }
    }

    pub fn forbidding(self, reason: &str) -> Self {
        Self::new(StatusCode::FORBIDDEN, format!("{reason}: {}", self.message))
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn status(&self) -> StatusCode {
        self.status
    }

    pub fn into_response(self) -> Response {
        let body = serde_json::to_vec(&Complaint { error: self.message }).unwrap_or_default();
        let mut response = super::content(self.status, "application/json", body);
        if let Some(seconds) = self.retry_after_seconds {
            response.headers_mut().insert(RETRY_AFTER, seconds.into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer realm=\"Apus\""));
        }
        response
    }
}

/// Only those who have signed in reach the store from here, so they are told the cause.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::NoSuchAccount | Error::NoSuchContainer => StatusCode::NOT_FOUND,
            Error::AccountDeleted => StatusCode::GONE,
            Error::Full => StatusCode::INSUFFICIENT_STORAGE,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

impl From<directory::Refusal> for Refusal {
    fn from(refusal: directory::Refusal) -> Self {
        use directory::Refusal::{Conflict, Denied, Exists, Invalid, Missing, Policy, Store, TooMany};
        let status = match refusal {
            Denied(_) => StatusCode::FORBIDDEN,
            Missing(_) => StatusCode::NOT_FOUND,
            Exists(_) | Conflict(_) => StatusCode::CONFLICT,
            Invalid(_) | Policy(_) | TooMany(_) => StatusCode::BAD_REQUEST,
            Store(error) => return error.into(),
        };
        Self::new(status, refusal)
    }
}

impl From<apus_service::Error> for Refusal {
    fn from(error: apus_service::Error) -> Self {
        match error {
            apus_service::Error::Store(error) => error.into(),
            error => Self::new(StatusCode::FORBIDDEN, error),
        }
    }
}

impl From<SignInError> for Refusal {
    fn from(error: SignInError) -> Self {
        match error {
            SignInError::Wrong => Self::new(StatusCode::UNAUTHORIZED, error),
            SignInError::Throttled(throttled) => Self {
                retry_after_seconds: Some(throttled.retry_after_seconds),
                ..Self::new(StatusCode::TOO_MANY_REQUESTS, error)
            },
        }
    }
}
