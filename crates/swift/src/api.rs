//! From a request to its handler.
//!
//! Reading an object is the one path that is not boxed, so the future that every request carries stays small.

use std::sync::Arc;

use apus_auth::Auth;
use apus_gateway::{Api, Body, Caller, Context, Request, Response, Restrictions};
use apus_store::Store;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::header::{ALLOW, HOST, ORIGIN, WWW_AUTHENTICATE};
use http::{HeaderMap, Method, StatusCode};
use parking_lot::RwLock;
use serde_json::{Map, Value};

use crate::access::{cors, form_post, keystone, sign_in, temp_url};
use crate::call::Call;
use crate::filters::{self, FromFilter};
use crate::header::{self, Headers};
use crate::path::{self, Target};
use crate::query::Query;
use crate::refusal::{Refusal, Result};
use crate::{Settings, account, bulk, container, copy, domain_remap, info, limits, object, reply, web};

/// The Swift API on a store. Clones share everything.
#[derive(Clone)]
pub struct Swift(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub settings: Settings,
    pub auth: Arc<Auth>,
    pub store: Store,
    pub restrictions: Arc<Restrictions>,
    /// Sections of `/info` from beyond this API.
    pub advertised: RwLock<Map<String, Value>>,
}

impl Swift {
    pub fn new(settings: Settings, auth: Arc<Auth>, store: Store) -> Self {
        let restrictions =
            Arc::new(Restrictions::new(settings.read_only.clone(), settings.rate_limits.clone()));
        let advertised = auth.keystone().map(|_| ("keystoneauth".to_owned(), Map::new().into()));
        let advertised = RwLock::new(advertised.into_iter().collect());
        Self(Arc::new(Shared { settings, auth, store, restrictions, advertised }))
    }

    /// Read-only mode and the rate limits, for another API on the same store to obey too.
    pub fn restrictions(&self) -> Arc<Restrictions> {
        Arc::clone(&self.0.restrictions)
    }

    /// The path that the request's host stands for, if it lies under a storage domain.
    pub(crate) fn domain_root(&self, headers: &HeaderMap) -> Result<Option<String>> {
        let Shared { settings, auth, .. } = &*self.0;
        if settings.storage_domains.is_empty() {
            return Ok(None);
        }
        domain_remap::root(
            headers.text(HOST).unwrap_or_default(),
            &settings.storage_domains,
            auth.resellers(),
        )
    }

    /// Adds a section to `/info`.
    pub fn advertise(&self, name: &str, section: Value) {
        self.0.advertised.write().insert(name.to_owned(), section);
    }
}

impl Api for Swift {
    async fn authenticate(&self, request: &mut Request, context: &Context) -> Result<Caller, Box<Response>> {
        let auth = &self.0.auth;
        if let Some(service) = auth.keystone()
            && let Some(token) =
                sign_in::token(request.headers()).filter(|it| !auth.recognises(it.as_bytes()))
        {
            return Box::pin(keystone::identify(self, service, token.clone(), request)).await;
        }
        Ok(sign_in::identify(auth, request.headers(), context))
    }

    fn respond(&self, request: Request, context: Context) -> impl Future<Output = Response> + Send {
        let (mut head, body) = request.into_parts();
        let mut call = Call {
            swift: self.clone(),
            method: head.method,
            uri: head.uri,
            query: Query::default(),
            headers: head.headers,
            context,
            signed: None,
            filter: head.extensions.remove().map(Box::new),
        };
        async move {
            let target = match route(&mut call) {
                Ok(Route::Storage(target)) => target,
                Ok(Route::Answered(response)) => return response,
                Err(refusal) => return refusal.into_response(),
            };
            let mut response = if call.headers.contains_key(ORIGIN) && call.method != Method::OPTIONS {
                Box::pin(cors::serve(&mut call, &target, body)).await
            } else {
                serve(&mut call, &target, body).await.unwrap_or_else(|refusal| call.refuse(refusal))
            };
            if response.status() == StatusCode::UNAUTHORIZED {
                response.headers_mut().insert(WWW_AUTHENTICATE, sign_in::challenge(target.place().account));
            }
            response
        }
    }
}

impl Call {
    /// The answer for a refusal, which is logged if the fault is the server's.
    pub fn refuse(&self, refusal: Refusal) -> Response {
        refusal.log(format_args!("{} {} {}", self.context.transaction, self.method, self.uri.path()));
        refusal.into_response()
    }
}

enum Route {
    Storage(Target),
    Answered(Response),
}

fn route(call: &mut Call) -> Result<Route> {
    let sent = call.uri.path_and_query().map_or("", |sent| sent.as_str());
    if sent.len() > limits::REQUEST_LINE {
        return Err(StatusCode::URI_TOO_LONG.into());
    }
    if let Some(query) = call.uri.query() {
        call.query = Query::parse(query)?;
    }
    let mut path = path::decode(call.uri.path().as_bytes())?;
    if path == "/healthcheck" {
        return Ok(Route::Answered(reply::content(StatusCode::OK, "text/plain", "OK")));
    }
    let settings = call.settings();
    if let Some(root) = call.swift.domain_root(&call.headers)? {
        path = (root + &path).into();
    }
    Ok(match &*path {
        "/info" => Route::Answered(info::answer(call)?),
        "/crossdomain.xml" if call.is_read() => Route::Answered(info::cross_domain_policy(settings)),
        path => match path.strip_prefix("/auth/") {
            Some(rest) => Route::Answered(sign_in::sign_in(call, rest)?),
            None => Route::Storage(Target::parse(path)?),
        },
    })
}

/// Features that a request asks for by its query take it over from here.
pub(crate) async fn serve(call: &mut Call, target: &Target, body: Body) -> Result<Response> {
    if let Some(FromFilter::Question { acl }) = call.filter.as_deref() {
        return Box::pin(filters::answer_question(call, target, acl.as_deref())).await;
    }
    if call.method == Method::OPTIONS {
        return Box::pin(cors::options(call, target)).await;
    }
    if !call.query.is_empty() {
        if let Some(operation) = bulk::Operation::requested(call)? {
            return Ok(Box::pin(operation.run(call, target, body)).await);
        }
        if temp_url::is_offered(&call.query) {
            return Box::pin(temp_url::serve(call, target, body)).await;
        }
    }
    if call.is_read() && web::is_wanted(call) {
        return Box::pin(web::serve(call, target)).await;
    }
    match target {
        Target::Object(path) if call.is_read() => object::get(call, path).await,
        _ => dispatch(call, target, body).await,
    }
}

/// The handler for a method and a target.
pub(crate) fn dispatch<'a>(
    call: &'a Call,
    target: &'a Target,
    body: Body,
) -> BoxFuture<'a, Result<Response>> {
    if call.method == Method::POST
        && let Some(boundary) = form_post::boundary(call)
    {
        return form_post::receive(call, target, boundary, body).boxed();
    }
    match (target, call.method.as_str()) {
        (Target::Object(path), "GET" | "HEAD") => object::get(call, path).boxed(),
        (Target::Object(path), "PUT")
            if call.headers.get(copy::FROM).is_some_and(|from| !from.is_empty()) =>
        {
            copy::pull(call, path, body).boxed()
        }
        (Target::Object(path), "COPY") => copy::push(call, path).boxed(),
        (Target::Object(path), "PUT") => object::put(call, path, body).boxed(),
        (Target::Object(path), "POST") => object::post(call, path).boxed(),
        (Target::Object(path), "DELETE") => object::delete_requested(call, path).boxed(),
        (Target::Container(path), "GET" | "HEAD") => container::get(call, path).boxed(),
        (Target::Container(path), "PUT") => container::put(call, path).boxed(),
        (Target::Container(path), "POST") => container::post(call, path).boxed(),
        (Target::Container(path), "DELETE") => container::delete(call, path).map(no_content).boxed(),
        (Target::Account(name), "GET" | "HEAD") => account::get(call, name).boxed(),
        (Target::Account(name), "PUT" | "POST") => account::put_or_post(call, name).boxed(),
        (Target::Account(name), "DELETE") => account::delete(call, name).boxed(),
        _ => std::future::ready(Err(not_allowed(allowed_methods(target)))).boxed(),
    }
}

fn no_content(outcome: Result<()>) -> Result<Response> {
    outcome.map(|()| reply::status(StatusCode::NO_CONTENT))
}

pub(crate) fn allowed_methods(target: &Target) -> &'static str {
    match target {
        Target::Object(_) => "OPTIONS, GET, HEAD, PUT, POST, DELETE, COPY",
        Target::Account(_) | Target::Container(_) => "OPTIONS, GET, HEAD, PUT, POST, DELETE",
    }
}

pub(crate) fn not_allowed(allowed: &str) -> Refusal {
    Refusal::from(StatusCode::METHOD_NOT_ALLOWED).with_header(ALLOW, header::value(allowed))
}
