//! The path of a request: layers before auth, [`Api::authenticate`], layers after auth, [`Api::respond`].

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::StatusCode;
use tower::util::{BoxCloneSyncService, BoxCloneSyncServiceLayer};
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::{Body, Caller, Context, Request, Response};

/// A protocol that the server speaks.
pub trait Api: Send + Sync + 'static {
    /// Finds out who sent a request. An error is the answer, for when that can't be found out.
    fn authenticate(
        &self,
        request: &mut Request,
        context: &Context,
    ) -> impl Future<Output = Result<Caller, Box<Response>>> + Send;

    /// Authorizes the request and carries it out.
    fn respond(&self, request: Request, context: Context) -> impl Future<Output = Response> + Send;
}

/// The rest of the pipeline, as a layer sees it.
pub type Next = BoxCloneSyncService<Request, Response, Infallible>;

type BoxedLayer = BoxCloneSyncServiceLayer<Next, Request, Response, Infallible>;

/// Tower layers to run around an API. At each position, the first one added sees a request first.
#[derive(Default)]
pub struct Middleware {
    before_auth: Vec<BoxedLayer>,
    after_auth: Vec<BoxedLayer>,
}

impl Middleware {
    /// Adds a layer that sees requests as clients sent them. If it sets [`Context::caller`], that stands.
    pub fn before_auth<L>(mut self, layer: L) -> Self
    where
        L: Layer<Next> + Send + Sync + 'static,
        L::Service: Service<Request, Response = Response, Error = Infallible> + Clone + Send + Sync + 'static,
        <L::Service as Service<Request>>::Future: Send + 'static,
    {
        self.before_auth.push(BoxedLayer::new(layer));
        self
    }

    /// Adds a layer that finds the caller in the request's [`Context`]. Authorization follows it.
    pub fn after_auth<L>(mut self, layer: L) -> Self
    where
        L: Layer<Next> + Send + Sync + 'static,
        L::Service: Service<Request, Response = Response, Error = Infallible> + Clone + Send + Sync + 'static,
        <L::Service as Service<Request>>::Future: Send + 'static,
    {
        self.after_auth.push(BoxedLayer::new(layer));
        self
    }
}

/// An API inside its middleware.
pub struct Pipeline<A> {
    api: Arc<A>,
    /// `None` without middleware: requests then go straight to the API, and nothing is boxed.
    layered: Option<Next>,
}

impl<A: Api> Pipeline<A> {
    pub fn new(api: A, middleware: Middleware) -> Self {
        let api = Arc::new(api);
        let Middleware { before_auth, after_auth } = middleware;
        if before_auth.is_empty() && after_auth.is_empty() {
            return Self { api, layered: None };
        }
        let wrap =
            |layers: Vec<BoxedLayer>, inner| layers.iter().rfold(inner, |next, layer| layer.layer(next));

        let responder = Arc::clone(&api);
        let respond = stage(move |request, context| {
            let api = Arc::clone(&responder);
            Box::pin(async move {
                let caller = context.caller.clone();
                let mut response = api.respond(request, context).await;
                response.extensions_mut().insert(caller);
                response
            })
        });
        let after_auth = wrap(after_auth, respond);

        let authenticator = Arc::clone(&api);
        let authenticate = stage(move |mut request, mut context| {
            let (api, next) = (Arc::clone(&authenticator), after_auth.clone());
            Box::pin(async move {
                if matches!(context.caller, Caller::Anonymous) {
                    match api.authenticate(&mut request, &context).await {
                        Ok(caller) => context.caller = caller,
                        Err(response) => return *response,
                    }
                }
                // For a layer that answers by itself, as the WSGI host's does.
                let caller = context.caller.clone();
                let mut response = forward(next, request, context).await;
                response.extensions_mut().get_or_insert(caller);
                response
            })
        });
        Self { api, layered: Some(wrap(before_auth, authenticate)) }
    }

    pub fn api(&self) -> &A {
        &self.api
    }

    pub fn handle(&self, request: Request, context: Context) -> impl Future<Output = Response> {
        self.handle_noting(request, context, None)
    }

    /// Also notes who the caller turned out to be.
    pub async fn handle_noting(
        &self,
        mut request: Request,
        mut context: Context,
        noted: Option<&mut Caller>,
    ) -> Response {
        if let Some(next) = &self.layered {
            let mut response = forward(next.clone(), request, context).await;
            if let Some(noted) = noted {
                *noted = response.extensions_mut().remove().unwrap_or_default();
            }
            return response;
        }
        match self.api.authenticate(&mut request, &context).await {
            Ok(caller) => context.caller = caller,
            Err(response) => return *response,
        }
        if let Some(noted) = noted {
            noted.clone_from(&context.caller);
        }
        self.api.respond(request, context).await
    }
}

fn forward(next: Next, mut request: Request, context: Context) -> BoxFuture<'static, Response> {
    request.extensions_mut().insert(context);
    let call = next.oneshot(request);
    Box::pin(async move {
        let Ok(response) = call.await;
        response
    })
}

/// A service that takes the context back out of a request's extensions.
fn stage(
    run: impl Fn(Request, Context) -> BoxFuture<'static, Response> + Clone + Send + Sync + 'static,
) -> Next {
    Next::new(service_fn(move |mut request: Request| {
        let running = request.extensions_mut().remove::<Context>().map(|context| run(request, context));
        async move {
            let Some(running) = running else {
                tracing::error!("a middleware layer passed on a request without its Context extension");
                let mut response = Response::new(Body::empty());
                *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
                return Ok(response);
            };
            Ok(running.await)
        }
    }))
}
