use apus_gateway::Context;
use apus_store::Store;
use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::{HeaderMap, Method, StatusCode, Uri};

use crate::access::Scope;
use crate::header::Headers;
use crate::query::Query;
use crate::refusal::{Refusal, Result};
use crate::{FromFilter, Settings, Swift};

/// One client request without its body, and the rights with which it acts. Work that outlives the handler,
/// such as a streamed answer, takes a clone.
#[derive(Clone)]
pub struct Call {
    pub swift: Swift,
    pub method: Method,
    /// As the client sent it, before any domain was remapped.
    pub uri: Uri,
    pub query: Query,
    pub headers: HeaderMap,
    pub context: Context,
    /// Set once a temporary URL or a form has proved its signature. It then counts in place of the caller.
    pub signed: Option<Scope>,
    pub filter: Option<Box<FromFilter>>,
}

impl Call {
    pub fn store(&self) -> &Store {
        &self.swift.0.store
    }

    pub fn settings(&self) -> &Settings {
        &self.swift.0.settings
    }

    pub fn is_read(&self) -> bool {
        matches!(self.method, Method::GET | Method::HEAD)
    }

    /// The scheme and host by which the client reached the server.
    pub fn origin(&self) -> String {
        let scheme = if self.context.secure { "https" } else { "http" };
        match self.headers.text(HOST).filter(|host| !host.is_empty()) {
            Some(host) => format!("{scheme}://{host}"),
            None => format!("{scheme}://{}", self.context.server),
        }
    }

    /// Refuses an upload that gives no length and is not chunked.
    pub fn check_framing(&self) -> Result<()> {
        if self.headers.contains_key(CONTENT_LENGTH) {
            return Ok(());
        }
        let mut codings = self.headers.get_all(TRANSFER_ENCODING).into_iter();
        match (codings.next(), codings.next()) {
            (None, _) => Err(Refusal::new(StatusCode::LENGTH_REQUIRED, "Missing Content-Length header.")),
            (Some(coding), None) if coding.as_bytes().eq_ignore_ascii_case(b"chunked") => Ok(()),
            _ => Err(Refusal::new(
                StatusCode::NOT_IMPLEMENTED,
                "The only supported Transfer-Encoding is chunked.",
            )),
        }
    }
}
