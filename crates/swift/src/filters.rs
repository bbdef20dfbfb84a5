//! What WSGI filters get beyond a client: system metadata, and answers to "may the caller do this?".

use apus_auth::{Access, Acls, Denial, Grant};
use apus_gateway::{Intent, Request, Response};
use apus_store::Metadata;
use http::header::{HOST, REFERER};
use http::{HeaderMap, Method, StatusCode};

use crate::access::acl;
use crate::call::Call;
use crate::header::{self, Headers};
use crate::path::{self, Target};
use crate::refusal::Result;
use crate::{Swift, metadata, reply};

pub const ACCOUNT_SYSMETA: &str = "x-account-sysmeta-";
pub const CONTAINER_SYSMETA: &str = "x-container-sysmeta-";
pub const OBJECT_SYSMETA: &str = "x-object-sysmeta-";
/// Unlike the others, it is replaced by a POST.
pub const TRANSIENT_SYSMETA: &str = "x-object-transient-sysmeta-";

/// The extension of a request that comes from the WSGI host. No client can cause one.
#[derive(Clone, Debug)]
pub enum FromFilter {
    Request,
    /// Only asks whether the caller may, if the container had this ACL.
    Question {
        acl: Option<String>,
    },
}

impl Swift {
    /// The one spelling of a request's path: decoded, from `/v1`, and with any storage domain resolved.
    /// `None` if the API will refuse the path.
    pub fn canonical_path(&self, request: &Request) -> Option<String> {
        let root = self.domain_root(request.headers()).ok()?.unwrap_or_default();
        let path = root + &path::decode(request.uri().path().as_bytes()).ok()?;
        let Ok(target) = Target::parse(&path) else { return Some(path) };
        let place = target.place();
        let names = [Some(&**place.account), place.container.map(|it| &**it), place.object.map(|it| &**it)];
        Some(names.into_iter().flatten().fold("/v1".to_owned(), |path, name| path + "/" + name))
    }

    /// Moves an account and a container from the host's name into the path, as Swift does before its filters.
    pub fn spell_out_domain(&self, request: &mut Request) {
        let Ok(Some(root)) = self.domain_root(request.headers()) else { return };
        let target = path::quote(&root) + request.uri().path_and_query().map_or("", |sent| sent.as_str());
        let labels = root.matches('/').count() - 1;
        let host = request.headers().text(HOST).and_then(|host| host.splitn(labels + 1, '.').last());
        if let (Ok(uri), Some(host)) = (target.parse(), host.map(header::value)) {
            *request.uri_mut() = uri;
            request.headers_mut().insert(HOST, host);
        }
    }
}

pub async fn answer_question(call: &Call, target: &Target, stated: Option<&str>) -> Result<Response> {
    let place = target.place();
    let intent = match call.method {
        Method::OPTIONS => return Ok(reply::status(StatusCode::NO_CONTENT)),
        Method::GET | Method::HEAD => Intent::Read,
        Method::POST => Intent::Update,
        _ => Intent::Write,
    };
    let found = call.store().lookup(place.account, None, None).await?;
    let access = Access { account: place.account, level: place.level(), action: intent.action() };
    let acls =
        || Acls { read: stated, write: stated, referrer: call.headers.text(REFERER), ..acl::stored(&found) };
    let decision = call.swift.0.auth.resellers().decide(call.context.identity(), access, acls);
    let mut response = reply::status(match decision {
        Ok(_) => StatusCode::NO_CONTENT,
        Err(Denial::Anonymous) => StatusCode::UNAUTHORIZED,
        Err(Denial::Forbidden) => StatusCode::FORBIDDEN,
    });
    if decision == Ok(Grant::Owner) {
        response.headers_mut().insert("x-apus-owner", header::value("true"));
    }
    Ok(response)
}

/// Keeps a filter's headers that start with `prefix`, under their whole names.
pub fn take_sysmeta(call: &Call, prefix: &str, headers: &HeaderMap, system: &mut Metadata) {
    if call.filter.is_some() {
        for (name, value) in headers.iter().filter(|(name, _)| name.as_str().starts_with(prefix)) {
            system.set(name.as_str(), value.as_bytes().to_vec());
        }
    }
}

pub fn show_sysmeta(call: &Call, system: &Metadata, headers: &mut HeaderMap) {
    if call.filter.is_some() {
        let prefixes = [ACCOUNT_SYSMETA, CONTAINER_SYSMETA, OBJECT_SYSMETA, TRANSIENT_SYSMETA];
        let is_sysmeta = |name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix));
        metadata::show("", system.iter().filter(|(name, _)| is_sysmeta(name)), headers);
    }
}
