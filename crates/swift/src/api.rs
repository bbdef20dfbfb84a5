//! From a request to its handler.
//!
//! Reading an object is the one path that is not boxed, so the future that every request carries stays small.

use std::sync::Arc;

use apus_auth::Auth;
use apus_gateway::{Api, Body, Caller, Context, Request, Response, Restrictions};
use apus_service::{Office, Protocol, Service};
use apus_store::Store;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::header::{ORIGIN, REFERER, WWW_AUTHENTICATE};
use http::{Method, StatusCode};
use parking_lot::RwLock;
use serde_json::{Map, Value};

use crate::access::{container_sync, cors, form_post, keystone, question, sign_in, temp_url};
use crate::call::{Call, FromFilter, Shared};
use crate::header::Headers;
use crate::path::{self, Target};
use crate::query::Query;
use crate::refusal::{Refusal, Result};
use crate::settings::Settings;
use crate::{account, bulk, container, info, limits, object, reply, web};

/// The Swift API on a store. Clones share everything.
#[derive(Clone)]
pub struct Swift(pub(crate) Arc<Shared>);

impl Swift {
    pub fn new(settings: Settings, auth: Arc<Auth>, store: Store) -> Self {
        let restrictions =
            Arc::new(Restrictions::new(settings.read_only.clone(), settings.rate_limits.clone()));
        let advertised = auth.keystone().map(|_| ("keystoneauth".to_owned(), Map::new().into()));
        let advertised = RwLock::new(advertised.into_iter().collect());
        let service = Service::new(store, auth, restrictions, settings.max_file_size.as_u64());
        Self(Arc::new(Shared { settings, service, advertised }))
    }

    /// Read-only mode and the rate limits, for another API on the same store to obey too.
    pub fn restrictions(&self) -> Arc<Restrictions> {
        Arc::clone(self.0.service.restrictions())
    }

    #[doc(hidden)]
    pub fn attach(&self, office: Arc<Office>) {
        self.0.service.attach(office);
    }

    /// Adds a section to `/info`.
    pub fn advertise(&self, name: &str, section: Value) {
        self.0.advertised.write().insert(name.to_owned(), section);
    }
}

impl Api for Swift {
    async fn authenticate(&self, request: &mut Request, context: &Context) -> Result<Caller, Box<Response>> {
        let auth = self.0.service.auth();
        if let Some(service) = auth.keystone()
            && let Some(token) =
                sign_in::token(request.headers()).filter(|it| !auth.recognises(it.as_bytes()))
        {
            return Box::pin(keystone::identify(&self.0, service, token.clone(), request)).await;
        }
        Ok(sign_in::identify(auth, request.headers(), context))
    }

    fn respond(&self, request: Request, mut context: Context) -> impl Future<Output = Response> + Send {
        let (mut head, body) = request.into_parts();
        let caller = std::mem::take(&mut context.caller);
        let mut requester =
            self.0.service.requester(caller, context.origin(Protocol::Swift, head.headers.text(REFERER)));
        requester.opens_expired =
            self.0.settings.allow_open_expired && head.headers.is_true("x-open-expired");
        let mut call = Call {
            shared: Arc::clone(&self.0),
            method: head.method,
            uri: head.uri,
            query: Query::default(),
            headers: head.headers,
            context,
            requester,
            filter: head.extensions.remove().map(Box::new),
        };
        async move {
            let target = match route(&mut call) {
                Ok(Route::Storage(target)) => target,
                Ok(Route::Answered(response)) => return response,
                Err(refusal) => return refusal.into_response(),
            };
            let mut response = if call.headers.contains_key(ORIGIN) && call.method != Method::OPTIONS {
                Box::pin(serve_across_origins(&mut call, &target, body)).await
            } else {
                serve(&mut call, &target, body).await.unwrap_or_else(|refusal| call.refuse(refusal))
            };
            if response.status() == StatusCode::UNAUTHORIZED {
                response.headers_mut().insert(WWW_AUTHENTICATE, sign_in::challenge(target.place().account));
            }
            call.requester.conclude(response.status().as_u16());
            response
        }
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
    if let Some(root) = call.shared.domain_root(&call.headers)? {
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

/// Lets the request's origin read the answer, if the container allows it.
async fn serve_across_origins(call: &mut Call, target: &Target, body: Body) -> Response {
    let permission = match cors::Permission::find(call, target).await {
        Ok(permission) => permission,
        Err(refusal) => return call.refuse(refusal),
    };
    let mut response = serve(call, target, body).await.unwrap_or_else(|refusal| call.refuse(refusal));
    if let Some(permission) = permission {
        permission.show(&call.settings().cors_expose_headers, response.headers_mut());
    }
    response
}

async fn serve_temp_url(call: &mut Call, target: &Target, body: Body) -> Result<Response> {
    let expiry = temp_url::admit(call, target).await?;
    let response =
        if call.is_read() { web::serve(call, target).await } else { dispatch(call, target, body).await }?;
    let is_listing = response.extensions().get::<web::Listing>().is_some();
    temp_url::finish(call, target, (expiry, is_listing), response)
}

/// Features that a request asks for by its query take it over from here.
async fn serve(call: &mut Call, target: &Target, body: Body) -> Result<Response> {
    if let Some(FromFilter::Question { acl }) = call.filter.as_deref() {
        return Box::pin(question::answer(call, target, acl.as_deref())).await;
    }
    if call.method == Method::OPTIONS {
        return Box::pin(cors::options(call, target)).await;
    }
    if call.method != Method::GET && call.headers.contains_key(container_sync::AUTH) {
        Box::pin(container_sync::admit(call, target)).await?;
        return dispatch(call, target, body).await;
    }
    if !call.query.is_empty() {
        if let Some(operation) = bulk::Operation::requested(call)? {
            return Ok(Box::pin(operation.run(call, target, body)).await);
        }
        if temp_url::is_offered(&call.query) {
            return Box::pin(serve_temp_url(call, target, body)).await;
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
fn dispatch<'a>(call: &'a Call, target: &'a Target, body: Body) -> BoxFuture<'a, Result<Response>> {
    if call.method == Method::POST
        && let Some(boundary) = form_post::boundary(call)
    {
        return form_post::receive(call, target, boundary, body).boxed();
    }
    match (target, call.method.as_str()) {
        (Target::Object(path), "GET" | "HEAD") => object::get(call, path).boxed(),
        (Target::Object(path), "PUT") if object::is_copy(call) => object::pull(call, path, body).boxed(),
        (Target::Object(path), "COPY") => object::push(call, path).boxed(),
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
        _ => std::future::ready(Err(Refusal::not_allowed(target.methods()))).boxed(),
    }
}

fn no_content(outcome: Result<()>) -> Result<Response> {
    outcome.map(|()| reply::status(StatusCode::NO_CONTENT))
}
