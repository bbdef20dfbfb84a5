//! Which requests are for this crate, and who answers each.

use apus_gateway::{Api, Caller, Context, Request, Response};
use apus_store::Problem;
use futures_util::future::Either;
use http::header::{ACCEPT, AUTHORIZATION, HOST};
use http::{Method, StatusCode};

use crate::api::{self, Refusal};
use crate::shared::Shared;
use crate::traffic::Protocol;
use crate::{Front, ROOT, console, metrics};

impl<A: Api> Api for Front<A> {
    /// That is left to the inner pipeline, whose middleware comes first.
    async fn authenticate(&self, _: &mut Request, _: &Context) -> Result<Caller, Box<Response>> {
        Ok(Caller::Anonymous)
    }

    fn respond(&self, request: Request, context: Context) -> impl Future<Output = Response> + Send {
        if self.is_own(&request) {
            Either::Left(Box::pin(self.answer(request, context)))
        } else {
            Either::Right(self.pass(request, context))
        }
    }
}

impl<A: Api> Front<A> {
    fn is_own(&self, request: &Request) -> bool {
        let path = request.uri().path();
        (path.starts_with(ROOT) || (path == "/" && self.admin.node.console.enabled && is_browsing(request)))
            && !self.names_container(request)
    }

    fn names_container(&self, request: &Request) -> bool {
        let host = request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        let host = host.split(':').next().unwrap_or_default().to_ascii_lowercase();
        let is_under =
            |domain: &String| host.ends_with(&format!(".{}", domain.trim_matches('.').to_lowercase()));
        self.admin.node.storage_domains.iter().any(is_under) || apus_gateway::web::bucket_in(&host).is_some()
    }

    async fn answer(&self, request: Request, context: Context) -> Response {
        let route = request.uri().path().strip_prefix(ROOT).unwrap_or_default().to_owned();
        let has_console = self.admin.node.console.enabled;
        let mut response = match route.as_str() {
            _ if request.method() == Method::OPTIONS => console::preflight(&request),
            "swift" if has_console => console::relay(self, request, context).await,
            "s3" if has_console => console::relay_to_s3(self, request, context).await,
            "attributes" if has_console => console::attributes(self, request, context).await,
            "download" if has_console => console::download(self, request, context).await,
            _ => self.answer_observed(&route, request, context).await,
        };
        console::finish(&mut response, has_console);
        response
    }

    async fn answer_observed(&self, route: &str, mut request: Request, mut context: Context) -> Response {
        let admin = &*self.admin;
        let visit = admin.observer.begin(&mut request, &context);
        let outcome = match route {
            "live" => Ok(api::text(StatusCode::OK, "live\n")),
            "ready" => Ok(readiness(admin, |_| true).await),
            // A store that takes no writes still serves reads and deletes.
            "serving" => Ok(readiness(admin, |problem| problem.kind == "catalog").await),
            "metrics" => metrics::answer(self, request, &mut context).await,
            _ => match route.strip_prefix("v1/") {
                Some(route) => api::answer(self, route, request, &mut context).await,
                None if admin.node.console.enabled => console::page(self, request, &mut context).await,
                None => Err(Refusal::no_route()),
            },
        };
        let response = outcome.unwrap_or_else(Refusal::into_response);
        match visit {
            Some(mut visit) => {
                visit.caller = context.caller;
                visit.end(Protocol::Admin, response)
            }
            None => response,
        }
    }
}

/// A browser that asks for the root, which means something else to a client of S3.
fn is_browsing(request: &Request) -> bool {
    request.method() == Method::GET
        && request.uri().query().is_none()
        && !request.headers().contains_key(AUTHORIZATION)
        && request.headers().get(ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"))
}

/// Anyone may ask, so it gives no cause that could name a host or a path.
async fn readiness(admin: &Shared, counts: fn(&&Problem) -> bool) -> Response {
    match admin.node.store.readiness().await.problems.iter().find(counts) {
        Some(problem) => {
            api::text(StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {}\n", problem.summary))
        }
        None => api::text(StatusCode::OK, "ready\n"),
    }
}
