//! Which requests are S3's, and their way to a handler.

use std::sync::{Arc, OnceLock};

use apus_auth::Auth;
use apus_gateway::header::Headers;
use apus_gateway::{Api, Caller, Context, Relayed, Request, Response, Restrictions, web};
use apus_service::{Office, Protocol, Service};
use apus_store::{PARTS_MAX, Store};
use futures_util::FutureExt;
use futures_util::future::Either;
use http::header::{HOST, ORIGIN, REFERER};
use http::{Method, Uri};
use quick_cache::sync::Cache;
use serde_json::{Value, json};

use crate::address::{self, Address};
use crate::call::{Call, Shared};
use crate::error::{Error, Result};
use crate::query::Query;
use crate::settings::Settings;
use crate::signature::{self, Keys, Proof};
use crate::{blank, cross_origin, iam, limits, reply, route};

/// The largest takes about half a MiB.
const CACHED_LIFECYCLES: usize = 256;

/// What this API shares with the rest of the server.
pub struct Foundation {
    pub auth: Arc<Auth>,
    pub store: Store,
    pub restrictions: Arc<Restrictions>,
    /// The largest object or part that one request may store.
    pub upload_bytes_max: u64,
}

/// The S3 API on a store. Clones share everything.
#[derive(Clone)]
pub struct S3(pub(crate) Arc<Shared>);

/// S3 and another API on one port.
#[derive(Clone)]
pub struct Beside<A> {
    s3: S3,
    other: A,
    recognises: fn(&A, &Request) -> bool,
}

/// What checking a signature has read of a request. It travels in the request's extensions.
#[derive(Clone)]
struct Envelope {
    address: Address,
    query: Query,
    proof: Proof,
    /// For IAM and STS, whose query includes their form.
    is_for_iam: bool,
}

impl S3 {
    pub fn new(settings: Settings, foundation: Foundation) -> Self {
        let Foundation { auth, store, restrictions, upload_bytes_max } = foundation;
        let keys = Keys::new(Arc::clone(&auth));
        let service = Service::new(store, auth, restrictions, upload_bytes_max);
        Self(Arc::new(Shared { settings, service, keys, lifecycles: Cache::new(CACHED_LIFECYCLES) }))
    }

    /// S3 gets what is signed in its way or sent to one of its domains or websites. Of the rest it gets what names
    /// a bucket, unless the other API `recognises` it.
    pub fn beside<A: Api>(self, other: A, recognises: fn(&A, &Request) -> bool) -> Beside<A> {
        Beside { s3: self, other, recognises }
    }

    #[doc(hidden)]
    pub fn attach(&self, office: Arc<Office>) {
        self.0.service.attach(office);
    }

    /// The `s3api` section of Swift's `/info`.
    pub fn capabilities() -> Value {
        json!({
            "allow_multipart_uploads": true,
            "apus_keeps_versions": true,
            "max_bucket_listing": limits::LISTING_ENTRIES,
            "max_multi_delete_objects": limits::DELETIONS,
            "max_parts_listing": limits::LISTING_ENTRIES,
            "max_upload_part_num": PARTS_MAX,
            "min_segment_size": limits::PART_BYTES_MIN,
            "s3_acl": true,
        })
    }

    fn open(&self, request: &Request) -> Result<Envelope> {
        let address = match website_bucket(request) {
            Some(bucket) => Address::on_website(request, bucket)?,
            None if relayed(request).is_some() => Address::in_path(request)?,
            None => Address::of(request, &self.0.settings.domains)?,
        };
        let query = Query::parse(request.uri().query().unwrap_or_default());
        Ok(Envelope { address, query, proof: Proof::None, is_for_iam: false })
    }

    /// Their signatures cover the body, so it is read first.
    async fn open_form(
        &self,
        request: &mut Request,
        envelope: &mut Envelope,
        context: &Context,
    ) -> Result<Caller> {
        let form = iam::read_form(std::mem::take(request.body_mut())).await?;
        let caller = signature::verify_form(&self.0.keys, request, (&envelope.query, &form), context).await?;
        let fields = [request.uri().query().unwrap_or_default(), &String::from_utf8_lossy(&form)].join("&");
        (envelope.query, envelope.is_for_iam) = (Query::parse(&fields), true);
        Ok(caller)
    }

    async fn authenticate(&self, request: &mut Request, context: &Context) -> Result<Caller> {
        let mut envelope = self.open(request)?;
        let mut caller = Caller::Anonymous;
        if envelope.address.bucket.is_none() && iam::is_wanted(request) {
            caller = Box::pin(self.open_form(request, &mut envelope, context)).await?;
        } else if let Some(Relayed(known)) = relayed(request).filter(|_| !signature::is_offered(request)) {
            (caller, envelope.proof) = (known.clone(), Proof::Simple);
        // A preflight carries the signature of the request that is to follow.
        } else if request.method() != Method::OPTIONS && !envelope.address.is_website {
            let Envelope { address, query, .. } = &envelope;
            (caller, envelope.proof) =
                signature::verify(&self.0.keys, request, address, query, context).await?;
        }
        request.extensions_mut().insert(envelope);
        Ok(caller)
    }

    async fn refuse(&self, error: Error, request: &mut Request, context: &Context) -> Box<Response> {
        let stranger = self.0.service.requester(Caller::Anonymous, context.origin(Protocol::S3, None));
        stranger.note_sign_in(error.field("AWSAccessKeyId"), Some(&error));
        stranger.conclude(error.status().as_u16());
        let is_for_iam =
            iam::is_wanted(request) && self.open(request).is_ok_and(|it| it.address.bucket.is_none());
        let outcome = if is_for_iam { Ok(iam::refusal(&error, &context.transaction)) } else { Err(error) };
        let mut response = Box::new(finish(outcome, request.method(), request.uri(), context));
        if request.headers().contains_key(ORIGIN)
            && let Ok(Envelope { address, query, .. }) = self.open(request)
        {
            cross_origin::decorate_refusal(&self.0, (&address, &query), request, response.headers_mut())
                .await;
        }
        response
    }

    async fn respond(&self, request: Request, envelope: Option<Envelope>, mut context: Context) -> Response {
        let Envelope { address, query, proof, is_for_iam } =
            match envelope.map_or_else(|| self.open(&request), Ok) {
                Ok(envelope) => envelope,
                Err(error) => return finish(Err(error), request.method(), request.uri(), &context),
            };
        let (head, body) = request.into_parts();
        let (method, uri, mut headers) = (head.method, head.uri, head.headers);
        blank::remove(&mut headers);
        // A site shows the same to everyone, whomever middleware has named.
        let caller = if address.is_website { Caller::Anonymous } else { std::mem::take(&mut context.caller) };
        let requester = self.0.service.requester(caller, context.origin(Protocol::S3, headers.text(REFERER)));
        let form_caller = OnceLock::new();
        let call = Call {
            shared: &self.0,
            method,
            uri,
            headers,
            address,
            query,
            proof,
            context,
            requester,
            form_caller,
        };
        let handler =
            if is_for_iam { Ok(iam::answer(&call).map(Ok).boxed()) } else { route::handler(&call, body) };
        let outcome = match handler {
            Ok(handler) => handler.await,
            Err(error) => Err(error),
        };
        let mut response = finish(outcome, &call.method, &call.uri, &call.context);
        call.requester.conclude(response.status().as_u16());
        if call.headers.contains_key(ORIGIN) && call.method != Method::OPTIONS {
            Box::pin(cross_origin::decorate(&call, response.headers_mut())).await;
        }
        response
    }
}

fn relayed(request: &Request) -> Option<&Relayed> {
    request.extensions().get()
}

/// A signed request is never a visitor's, so a bucket can have any name in the host.
fn website_bucket(request: &Request) -> Option<&str> {
    web::bucket_in(request.headers().text(HOST)?).filter(|_| !signature::is_offered(request))
}

fn finish(outcome: Result<Response>, method: &Method, uri: &Uri, context: &Context) -> Response {
    let mut response = outcome.unwrap_or_else(|error| {
        error.log(format_args!("{} {method} {}", context.transaction, uri.path()));
        error.into_response(&context.transaction, method == Method::HEAD)
    });
    for name in [reply::REQUEST_ID, reply::HOST_ID] {
        response.headers_mut().insert(name, context.transaction.header_value().clone());
    }
    response
}

impl<A> Beside<A> {
    pub fn other(&self) -> &A {
        &self.other
    }

    pub fn is_for_s3(&self, request: &Request) -> bool {
        signature::is_offered(request)
            || relayed(request).is_some()
            || address::is_in_domain(request, &self.s3.0.settings.domains)
            || website_bucket(request).is_some()
            || (!(self.recognises)(&self.other, request)
                && (address::names_a_bucket(request) || iam::is_wanted(request)))
    }
}

impl<A: Api> Api for Beside<A> {
    async fn authenticate(&self, request: &mut Request, context: &Context) -> Result<Caller, Box<Response>> {
        if !self.is_for_s3(request) {
            return self.other.authenticate(request, context).await;
        }
        match self.s3.authenticate(request, context).await {
            Ok(caller) => Ok(caller),
            Err(error) => Err(Box::pin(self.s3.refuse(error, request, context)).await),
        }
    }

    fn respond(&self, mut request: Request, context: Context) -> impl Future<Output = Response> + Send {
        // There is no envelope if middleware has named the caller.
        let envelope = request.extensions_mut().remove::<Envelope>();
        if envelope.is_some() || self.is_for_s3(&request) {
            Either::Left(self.s3.respond(request, envelope, context))
        } else {
            Either::Right(self.other.respond(request, context))
        }
    }
}
