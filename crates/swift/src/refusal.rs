//! Answers other than success, and how each kind of error becomes one.

use std::borrow::Cow;
use std::io;

use apus_auth::Denial;
use apus_gateway::resolve::Unresolved;
use apus_gateway::{ObjectPath, Response, Restricted};
use http::header::{ALLOW, CONTENT_LOCATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use hyper::ext::ReasonPhrase;

use crate::{header, reply};

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

/// Why a request was not carried out.
#[derive(Clone, Debug)]
pub struct Refusal(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    status: StatusCode,
    message: Option<Cow<'static, str>>,
    headers: HeaderMap,
    /// What the operator needs to know, and the client must not.
    fault: Option<String>,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Details {
            status,
            message: Some(message.into()),
            headers: HeaderMap::new(),
            fault: None,
        }))
    }

    pub fn bad_request(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn precondition_failed(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(StatusCode::PRECONDITION_FAILED, message)
    }

    pub fn conflict(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub fn not_found() -> Self {
        StatusCode::NOT_FOUND.into()
    }

    pub fn too_large() -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "Your request is too large.")
    }

    pub fn not_allowed(allowed: &str) -> Self {
        Self::from(StatusCode::METHOD_NOT_ALLOWED).with_header(ALLOW, header::value(allowed))
    }

    /// The answer about an account that is deleted and not yet reaped.
    pub fn account_deleted(status: StatusCode) -> Self {
        Self::new(status, "Recently deleted").with_header(reply::ACCOUNT_STATUS, header::value("Deleted"))
    }

    pub fn wrong_etag() -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "The Etag header is not the MD5 of the body.")
    }

    /// Says how far a link led.
    pub fn at(self, path: &ObjectPath) -> Self {
        self.with_header(CONTENT_LOCATION, header::value(reply::url_of(path)))
    }

    pub fn with_header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.0.headers.insert(name, value);
        self
    }

    pub fn with_headers(mut self, headers: HeaderMap) -> Self {
        self.0.headers.extend(headers);
        self
    }

    pub fn status(&self) -> StatusCode {
        self.0.status
    }

    pub fn message(&self) -> Option<&str> {
        self.0.message.as_deref()
    }

    /// Logs the fault behind the refusal, if the client isn't told it.
    pub fn log(&self, subject: impl std::fmt::Display) {
        match &self.0.fault {
            Some(fault) if self.status().is_server_error() => tracing::error!("{subject}: {fault}"),
            Some(fault) => tracing::warn!("{subject}: {fault}"),
            None => {}
        }
    }

    pub fn into_response(self) -> Response {
        let Details { status, message, headers, .. } = *self.0;
        // A message may quote the client, so it is never sent as HTML.
        let mut response = match message {
            Some(message) => reply::text(status, reply::PLAIN, message.into_owned()),
            None => reply::status(status),
        };
        response.headers_mut().extend(headers);
        if status.canonical_reason().is_none() {
            response.extensions_mut().insert(ReasonPhrase::from_static(reply::reason(status).as_bytes()));
        }
        response
    }
}

impl From<StatusCode> for Refusal {
    fn from(status: StatusCode) -> Self {
        Self(Box::new(Details { status, message: None, headers: HeaderMap::new(), fault: None }))
    }
}

impl From<apus_store::Error> for Refusal {
    fn from(error: apus_store::Error) -> Self {
        use apus_store::{Error, LockRefusal};

        if let Some(refusal) = LockRefusal::of(&error) {
            let status = match refusal {
                LockRefusal::Locked | LockRefusal::Frozen => StatusCode::FORBIDDEN,
                LockRefusal::NotEnabled | LockRefusal::NotLockable => StatusCode::BAD_REQUEST,
                LockRefusal::NeedsVersioning | LockRefusal::Permanent | LockRefusal::InAccount => {
                    StatusCode::CONFLICT
                }
            };
            return Self::new(status, refusal.text());
        }

        let (status, message) = match error {
            Error::NoSuchAccount
            | Error::NoSuchContainer
            | Error::NoSuchObject
            | Error::NoSuchVersion
            | Error::NoSuchUpload
            | Error::NoSuchPart { .. } => {
                return Self::not_found();
            }
            Error::AccountDeleted => return Self::account_deleted(StatusCode::FORBIDDEN),
            Error::ContainerNotEmpty => return StatusCode::CONFLICT.into(),
            Error::PolicyConflict => return Self::new(StatusCode::CONFLICT, error.to_string()),
            Error::ConditionFailed => return StatusCode::PRECONDITION_FAILED.into(),
            Error::TooLarge { .. } => return Self::too_large(),
            Error::WrongLength => return Self::bad_request(error.to_string()),
            // This text is fixed, so it can go under the type that Swift gives it.
            Error::Invalid(message) => {
                return Self::bad_request(message)
                    .with_header(CONTENT_TYPE, HeaderValue::from_static(reply::HTML));
            }
            Error::Full => (StatusCode::INSUFFICIENT_STORAGE, "The disks are full."),
            Error::Unavailable(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, "Storage is unavailable. Try again later.")
            }
            Error::UnknownOutcome(_) => (
                StatusCode::SERVICE_UNAVAILABLE,
                "Storage did not confirm the change, which may have happened.",
            ),
            Error::Damaged { .. } | Error::Unusable(_) => {
                (StatusCode::INTERNAL_SERVER_ERROR, "Stored data can't be read. The server's log says why.")
            }
        };
        let mut refusal = Self::new(status, message);
        refusal.0.fault = Some(error.to_string());
        refusal
    }
}

impl From<Denial> for Refusal {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Anonymous => StatusCode::UNAUTHORIZED.into(),
            Denial::Forbidden => StatusCode::FORBIDDEN.into(),
        }
    }
}

impl From<Unresolved> for Refusal {
    fn from(reason: Unresolved) -> Self {
        match reason {
            Unresolved::Denied(denial) => denial.into(),
            Unresolved::Missing => Self::not_found(),
            Unresolved::TooManyLinks | Unresolved::TargetChanged { .. } => Self::conflict(reason.to_string()),
            // The reason names a segment, which the holder of a temporary URL has no way to learn.
            Unresolved::BrokenSegment(fault) => {
                let mut refusal = Self::from(StatusCode::CONFLICT);
                refusal.0.fault = Some(fault);
                refusal
            }
            Unresolved::Store(error) => error.into(),
        }
    }
}

impl From<apus_service::Error> for Refusal {
    fn from(error: apus_service::Error) -> Self {
        use apus_service::Error;
        match error {
            Error::Denied(denial) => denial.into(),
            Error::Restricted(restricted) => restricted.into(),
            Error::Unresolved { reason, at: Some(at) } if !matches!(reason, Unresolved::TooManyLinks) => {
                Self::from(reason).at(&at)
            }
            Error::Unresolved { reason, .. } => reason.into(),
            Error::NoArchive => Self::precondition_failed(error.to_string()),
            Error::WrongDigest { .. } => Self::wrong_etag(),
            // Swift's answer for a write that is older than what it has.
            Error::Stale => Self::new(StatusCode::ACCEPTED, error.to_string()),
            Error::PublicBlocked => Self::new(StatusCode::FORBIDDEN, error.to_string()),
            Error::AclsDisabled | Error::AclsInUse | Error::Policy(_) => Self::bad_request(error.to_string()),
            Error::Store(error) => error.into(),
        }
    }
}

impl From<apus_service::memory::Short> for Refusal {
    fn from(short: apus_service::memory::Short) -> Self {
        io::Error::from(short).into()
    }
}

impl From<Restricted> for Refusal {
    fn from(restricted: Restricted) -> Self {
        let (status, message) = match restricted {
            Restricted::ReadOnly => (StatusCode::METHOD_NOT_ALLOWED, "Writes are disabled for this account."),
            Restricted::Blocked => (reply::BLOCKED, "Your account has been blacklisted"),
            Restricted::RateLimited => (reply::RATE_LIMITED, "Slow down"),
            Restricted::Quota => (StatusCode::PAYLOAD_TOO_LARGE, "Upload exceeds quota."),
            Restricted::PolicyQuota => (StatusCode::PAYLOAD_TOO_LARGE, "Upload exceeds policy quota."),
            Restricted::Store(error) => return error.into(),
        };
        Self::new(status, message)
    }
}

/// For errors in reading a request's body. A stream that wraps a refusal in one gets that refusal back.
impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        match error.downcast::<Self>() {
            Ok(refusal) => refusal,
            Err(error) => match error.kind() {
                io::ErrorKind::TimedOut => StatusCode::REQUEST_TIMEOUT.into(),
                io::ErrorKind::FileTooLarge => Self::too_large(),
                io::ErrorKind::OutOfMemory => Self::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
                io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => {
                    Self::bad_request(error.to_string())
                }
                _ => Self::new(reply::CLIENT_DISCONNECT, "The request's body ended early."),
            },
        }
    }
}

impl From<Refusal> for io::Error {
    fn from(refusal: Refusal) -> Self {
        Self::other(refusal)
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.message().unwrap_or(reply::reason(self.status())))
    }
}

impl std::error::Error for Refusal {}
