use std::sync::Arc;

use apus_gateway::{Context, Response};
use apus_service::{Operation, Permit, Requester, Service};
use apus_store::VersionId;
use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::{HeaderMap, Method, StatusCode, Uri};
use parking_lot::RwLock;
use serde_json::{Map, Value};

use crate::domain_remap;
use crate::header::Headers;
use crate::path::Place;
use crate::query::Query;
use crate::refusal::{Refusal, Result};
use crate::settings::Settings;

/// What every call shares.
pub struct Shared {
    pub settings: Settings,
    pub service: Service,
    /// Sections of `/info` from beyond this API.
    pub advertised: RwLock<Map<String, Value>>,
}

/// The extension of a request that comes from the WSGI host. No client can cause one.
#[derive(Clone, Debug)]
pub enum FromFilter {
    Request,
    /// Only asks whether the caller may, if the container had this ACL.
    Question {
        acl: Option<String>,
    },
}

/// One client request without its body, and the rights with which it acts. Work that outlives the handler,
/// such as a streamed answer, takes a clone.
#[derive(Clone)]
pub struct Call {
    pub shared: Arc<Shared>,
    pub method: Method,
    /// As the client sent it, before any domain was remapped.
    pub uri: Uri,
    pub query: Query,
    pub headers: HeaderMap,
    /// Its caller has moved to `requester`.
    pub context: Context,
    pub requester: Requester,
    pub filter: Option<Box<FromFilter>>,
}

impl Shared {
    /// The path that the request's host stands for, if it lies under a storage domain.
    pub fn domain_root(&self, headers: &HeaderMap) -> Result<Option<String>> {
        if self.settings.storage_domains.is_empty() {
            return Ok(None);
        }
        let host = headers.text(HOST).unwrap_or_default();
        domain_remap::root(host, &self.settings.storage_domains, self.service.auth().resellers())
    }
}

impl Call {
    pub fn service(&self) -> &Service {
        &self.shared.service
    }

    pub fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    /// Looks a place up, and authorizes the call there.
    pub fn admit(&self, operation: Operation, place: Place<'_>) -> impl Future<Output = Result<Permit>> {
        self.admit_version(operation, place, None)
    }

    pub async fn admit_version(
        &self,
        operation: Operation,
        place: Place<'_>,
        version: Option<VersionId>,
    ) -> Result<Permit> {
        let found = self.service().find(place).await?;
        Ok(self.service().authorize((&self.requester, self), operation, (place, version), found).await?)
    }

    /// The answer for a refusal, which is logged if the fault is the server's.
    pub fn refuse(&self, refusal: Refusal) -> Response {
        refusal.log(format_args!("{} {} {}", self.context.transaction, self.method, self.uri.path()));
        refusal.into_response()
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
