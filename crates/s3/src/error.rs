//! S3's errors, and how each other kind of error becomes one. Clients match some messages word for word.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io;

use apus_auth::rights::NoSession;
use apus_gateway::resolve::Unresolved;
use apus_gateway::{Response, Restricted, TransactionId};
use apus_service::memory::Short;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use crate::reply;
use crate::xml::Writer;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A kind of error, with its usual message.
#[derive(Clone, Copy, Debug)]
pub struct Code {
    status: u16,
    name: &'static str,
    message: &'static str,
}

pub const fn code(status: u16, name: &'static str, message: &'static str) -> Code {
    Code { status, name, message }
}

pub const ACCESS_DENIED: Code = code(403, "AccessDenied", "Access Denied.");
pub const BAD_DIGEST: Code =
    code(400, "BadDigest", "The Content-MD5 you specified did not match what we received.");
pub const ENTITY_TOO_LARGE: Code = code(400, "EntityTooLarge", "The upload is larger than is allowed.");
pub const ENTITY_TOO_SMALL: Code = code(400, "EntityTooSmall", "The upload is smaller than is allowed.");
pub const INCOMPLETE_BODY: Code = code(400, "IncompleteBody", "The request body terminated unexpectedly");
pub const INVALID_ARGUMENT: Code = code(400, "InvalidArgument", "Invalid Argument.");
pub const INVALID_BUCKET_NAME: Code = code(400, "InvalidBucketName", "No bucket can have this name.");
pub const INVALID_PART: Code = code(
    400,
    "InvalidPart",
    "One or more of the specified parts could not be found.  The part may not have been uploaded, or the \
     specified entity tag may not match the part's entity tag.",
);
pub const INVALID_RANGE: Code = code(416, "InvalidRange", "The requested range is not satisfiable");
pub const INVALID_REQUEST: Code = code(400, "InvalidRequest", "Invalid Request.");
pub const INVALID_URI: Code = code(400, "InvalidURI", "The path must start with a slash.");
pub const KEY_TOO_LONG: Code = code(400, "KeyTooLongError", "A key may have 1,024 bytes.");
pub const MALFORMED_TRAILER: Code = code(
    400,
    "MalformedTrailerError",
    "The request contained trailing data that was not well-formed or did not conform to our published schema.",
);
pub const MALFORMED_XML: Code = code(
    400,
    "MalformedXML",
    "The XML you provided was not well-formed or did not validate against our published schema",
);
pub const METHOD_NOT_ALLOWED: Code = code(405, "MethodNotAllowed", "This resource doesn't take that method.");
pub const MISSING_LENGTH: Code =
    code(411, "MissingContentLength", "You must provide the Content-Length HTTP header.");
pub const NO_SUCH_BUCKET: Code = code(404, "NoSuchBucket", "The specified bucket does not exist.");
pub const NO_SUCH_KEY: Code = code(404, "NoSuchKey", "The specified key does not exist.");
pub const NO_SUCH_UPLOAD: Code =
    code(404, "NoSuchUpload", "The upload does not exist, or was completed or aborted.");
pub const NO_SUCH_VERSION: Code = code(404, "NoSuchVersion", "The object has no version with this id.");
pub const NOT_IMPLEMENTED: Code = code(501, "NotImplemented", "The requested resource is not implemented");
/// s3fs knows by the word `pre-conditions` that a file changed while it was being read.
pub const PRECONDITION_FAILED: Code =
    code(412, "PreconditionFailed", "At least one of the pre-conditions you specified did not hold");
pub const UNAVAILABLE: Code = code(503, "ServiceUnavailable", "Storage is unavailable. Try again later.");

/// Why a request was not carried out.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    code: Code,
    message: Cow<'static, str>,
    fields: Vec<(&'static str, String)>,
    headers: HeaderMap,
    /// What the operator needs to know, and the client must not.
    fault: Option<String>,
}

pub fn invalid_argument(name: &str, value: impl Display, message: impl Into<Cow<'static, str>>) -> Error {
    INVALID_ARGUMENT.saying(message).with("ArgumentName", name).with("ArgumentValue", value)
}

impl Code {
    pub fn saying(self, message: impl Into<Cow<'static, str>>) -> Error {
        let (fields, headers) = Default::default();
        Error(Box::new(Details { code: self, message: message.into(), fields, headers, fault: None }))
    }

    pub fn with(self, field: &'static str, value: impl Display) -> Error {
        Error::from(self).with(field, value)
    }
}

impl Error {
    pub fn with(mut self, field: &'static str, value: impl Display) -> Self {
        self.0.fields.push((field, value.to_string()));
        self
    }

    pub fn with_header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.0.headers.insert(name, value);
        self
    }

    pub fn caused_by(mut self, fault: impl Display) -> Self {
        self.0.fault = Some(fault.to_string());
        self
    }

    pub fn is(&self, code: Code) -> bool {
        self.0.code.name == code.name
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.0.fields.iter().find(|(own, _)| *own == name).map(|(_, value)| value.as_str())
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.0.code.status).unwrap_or(StatusCode::BAD_REQUEST)
    }

    /// Logs the fault behind the error, if it is the server's.
    pub fn log(&self, subject: impl Display) {
        if let Some(fault) = &self.0.fault {
            tracing::error!("{subject}: {fault}");
        }
    }

    pub fn write(&self, xml: &mut Writer) {
        xml.text("Code", self.0.code.name);
        xml.text("Message", &self.0.message);
    }

    pub fn to_document(&self, transaction: &TransactionId) -> Vec<u8> {
        Writer::bare("Error", |xml| {
            self.write(xml);
            self.0.fields.iter().for_each(|(name, value)| xml.text(name, value));
            xml.text("RequestId", transaction);
        })
    }

    pub fn into_response(self, transaction: &TransactionId, is_head: bool) -> Response {
        let document = if is_head { Vec::new() } else { self.to_document(transaction) };
        self.answer_with(document)
    }

    /// The answer to a website's visitor.
    pub fn into_page(self, transaction: &TransactionId, is_head: bool) -> Response {
        let mut page = Vec::from(if is_head { "" } else { "<!DOCTYPE html>\n" });
        if !is_head {
            Writer::append(&mut page, "html", |html| {
                ["title", "h1"].iter().for_each(|name| html.text(name, self.status()));
                html.text("p", &self);
                html.text("p", format_args!("RequestId: {transaction}"));
            });
        }
        let name = HeaderValue::from_static(self.0.code.name);
        let mut response = self.answer_with(page);
        response.headers_mut().insert(CONTENT_TYPE, reply::HTML);
        response.headers_mut().insert("x-amz-error-code", name);
        response
    }

    fn answer_with(self, document: Vec<u8>) -> Response {
        let length = document.len();
        let mut response = reply::xml(document);
        *response.status_mut() = self.status();
        response.headers_mut().extend(self.0.headers);
        response.headers_mut().insert(CONTENT_LENGTH, length.into());
        response
    }
}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        code.saying(code.message)
    }
}

impl From<apus_store::Error> for Error {
    fn from(error: apus_store::Error) -> Self {
        use apus_store::{EncryptionRefusal, Error as Store, KeptId, LockRefusal};
        if let Some(refusal) = EncryptionRefusal::of(&error) {
            let code = match refusal {
                EncryptionRefusal::NoRoot => NOT_IMPLEMENTED,
                EncryptionRefusal::NoSuchKey | EncryptionRefusal::KeyWithdrawn => {
                    code(400, "KMS.NotFoundException", "")
                }
                EncryptionRefusal::CustomerKeysRefused => ACCESS_DENIED,
                EncryptionRefusal::WrongCustomerKey => INVALID_ARGUMENT,
                EncryptionRefusal::NeedsCustomerKey | EncryptionRefusal::NeedlessCustomerKey => {
                    INVALID_REQUEST
                }
            };
            return code.saying(refusal.text());
        }
        if let Some(refusal) = LockRefusal::of(&error) {
            let code = match refusal {
                LockRefusal::Locked | LockRefusal::Frozen => ACCESS_DENIED,
                LockRefusal::NotEnabled | LockRefusal::NotLockable => INVALID_REQUEST,
                LockRefusal::NeedsVersioning | LockRefusal::Permanent | LockRefusal::InAccount => {
                    code(409, "InvalidBucketState", "")
                }
            };
            return code.saying(refusal.text());
        }
        let code = match error {
            Store::NoSuchAccount | Store::NoSuchContainer => NO_SUCH_BUCKET,
            Store::AccountDeleted => code(403, "AccountProblem", "The account was deleted."),
            Store::ContainerNotEmpty => code(409, "BucketNotEmpty", "The bucket has objects or versions."),
            Store::NoSuchObject => NO_SUCH_KEY,
            Store::NoSuchVersion => NO_SUCH_VERSION,
            Store::NoSuchUpload => NO_SUCH_UPLOAD,
            Store::NoSuchPart { number } => return INVALID_PART.with("PartNumber", number),
            Store::ConditionFailed => PRECONDITION_FAILED,
            Store::TooLarge { limit_bytes } => return ENTITY_TOO_LARGE.with("MaxSizeAllowed", limit_bytes),
            Store::WrongLength => INCOMPLETE_BODY,
            Store::Invalid(KeptId::TAKEN) => code(409, "VersionConflict", KeptId::TAKEN),
            Store::Invalid(KeptId::NEEDS_VERSIONING) => {
                code(409, "InvalidBucketState", KeptId::NEEDS_VERSIONING)
            }
            Store::PolicyConflict | Store::Invalid(_) => return INVALID_ARGUMENT.saying(error.to_string()),
            Store::Full => code(507, "InsufficientStorage", "The disks are full."),
            Store::Unavailable(_) => UNAVAILABLE,
            Store::UnknownOutcome(_) => Code {
                message: "Storage did not confirm the change, which may have happened.",
                ..UNAVAILABLE
            },
            Store::Damaged { .. } | Store::Unusable(_) => {
                code(500, "InternalError", "Stored data can't be read. The server's log says why.")
            }
        };
        if code.status >= 500 { Self::from(code).caused_by(error) } else { code.into() }
    }
}

impl From<Restricted> for Error {
    fn from(restricted: Restricted) -> Self {
        match restricted {
            Restricted::ReadOnly => METHOD_NOT_ALLOWED.saying("Writes are disabled for this account."),
            Restricted::Blocked => code(403, "AllAccessDisabled", "The account is blocked.").into(),
            Restricted::RateLimited => {
                code(503, "SlowDown", "The account is past its rate limit. Send fewer requests.").into()
            }
            Restricted::Quota | Restricted::PolicyQuota => ENTITY_TOO_LARGE.saying("Upload exceeds quota."),
            Restricted::Store(error) => error.into(),
        }
    }
}

impl From<apus_service::Error> for Error {
    fn from(error: apus_service::Error) -> Self {
        use apus_service::Error as Service;
        match error {
            Service::Denied(_) => ACCESS_DENIED.into(),
            Service::Restricted(restricted) => restricted.into(),
            Service::Unresolved { reason, .. } => reason.into(),
            Service::NoArchive | Service::Stale => INVALID_REQUEST.saying(error.to_string()),
            Service::WrongDigest { expected } => BAD_DIGEST.with("ExpectedDigest", expected),
            Service::PublicBlocked => ACCESS_DENIED.saying(error.to_string()),
            Service::AclsDisabled => code(400, "AccessControlListNotSupported", "").saying(error.to_string()),
            Service::AclsInUse => {
                code(400, "InvalidBucketAclWithObjectOwnership", "").saying(error.to_string())
            }
            Service::Policy(_) => code(400, "MalformedPolicy", "").saying(error.to_string()),
            Service::Store(error) => error.into(),
        }
    }
}

impl From<Short> for Error {
    fn from(short: Short) -> Self {
        io::Error::from(short).into()
    }
}

impl From<Unresolved> for Error {
    fn from(unresolved: Unresolved) -> Self {
        match unresolved {
            Unresolved::Denied(_) => ACCESS_DENIED.into(),
            Unresolved::Missing => NO_SUCH_KEY.into(),
            Unresolved::Store(error) => error.into(),
            broken => code(409, "BrokenReference", "")
                .saying(format!("This link or large object of Swift's can't be followed: {broken}")),
        }
    }
}

/// For errors in reading a body. A stream that wraps an error of this API in one gets that error back.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(|error| match error.kind() {
            io::ErrorKind::TimedOut => code(400, "RequestTimeout", "The request's body stalled.").into(),
            io::ErrorKind::OutOfMemory => code(503, "SlowDown", "").saying(error.to_string()),
            io::ErrorKind::InvalidData => INVALID_REQUEST.saying(format!("The body is malformed: {error}.")),
            _ => INCOMPLETE_BODY.into(),
        })
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.0.code.name, self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<NoSession> for Error {
    fn from(cause: NoSession) -> Self {
        let kind = match cause {
            NoSession::Invalid => code(403, "InvalidToken", ""),
            NoSession::Expired => code(400, "ExpiredToken", ""),
            NoSession::Foreign | NoSession::Denied => ACCESS_DENIED,
            NoSession::TooLarge => code(400, "PackedPolicyTooLarge", ""),
        };
        kind.saying(cause.to_string())
    }
}
