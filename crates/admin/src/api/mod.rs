//! The admin API, under `/_apus/v1/`, and the types of its JSON.

mod accounts;
mod billing;
mod brakes;
mod bucket_links;
mod choices;
mod disks;
mod encryption;
mod explain;
mod keys;
mod link;
mod people;
mod policies;
mod refusal;
mod session;
mod upgrade;
mod users;

use apus_gateway::{Api, Body, Context, Request, Response};
use apus_service::Requester;
use http::header::{AGE, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::accounts::{AccountPage, AccountSummary, QuotaChange};
pub use self::billing::MonthOfTraffic;
pub use self::brakes::{AcceptedTime, Released, RepairLimit};
pub use self::bucket_links::BucketLink;
pub use self::disks::Drain;
pub use self::encryption::KmsKey;
pub use self::explain::{Explanation, Question};
pub use self::keys::{AccessKeySummary, NewAccessKey};
pub use self::policies::{ContainerMove, NewPolicy, PolicyCopies, PolicyErasure};
pub(crate) use self::refusal::{Complaint, Refusal, Result};
pub(crate) use self::session::{Right, TOKEN, authorize, requester, resume, sign_out};
pub use self::session::{Session, SignIn};
pub use self::users::{Credentials, NewGroups, NewKey, NewUser, NewUserPolicy, UserSource, UserSummary};
use crate::Front;
pub use crate::checks::{CheckProgress, NewCheck};
use crate::shared::Shared;

pub(crate) const BODY_BYTES_MAX: usize = 64 << 10;

pub(crate) async fn answer(
    front: &Front<impl Api>,
    route: &str,
    mut request: Request,
    context: &mut Context,
) -> Result<Response> {
    let admin = &*front.admin;
    let segments = route.split('/').map(|segment| percent_decode_str(segment).decode_utf8().ok());
    let segments: Vec<_> = segments.collect::<Option<_>>().ok_or_else(Refusal::no_route)?;
    let segments: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
    let method = request.method().clone();
    let route = (method.as_str(), &segments[..]);

    let is_for_users = segments.first().is_some_and(|root| people::ROOTS.contains(root));
    let caller = match route {
        ("POST", ["session"]) => return json(session::sign_in(front, read(request).await?, context).await),
        ("DELETE", ["session"]) => {
            let token = request.headers_mut().remove(TOKEN).unwrap_or(HeaderValue::from_static(""));
            return json(sign_out(front, token.as_bytes(), context).await);
        }
        ("GET", ["accounts", account, "choices"]) => {
            let caller = authorize(front, &mut request, context, Right::User).await?;
            return json(choices::of(admin, &caller, account));
        }
        ("POST", ["link"]) => {
            authorize(front, &mut request, context, Right::User).await?;
            return json(link::sign(read(request).await?, context.arrival));
        }
        (method, ["accounts", account, "links", rest @ ..]) => {
            let caller = &authorize(front, &mut request, context, Right::User).await?;
            return match (method, rest) {
                ("GET", []) => json(bucket_links::list(admin, caller, account).await),
                ("POST", []) => json(bucket_links::add(admin, caller, account, read(request).await?).await),
                ("DELETE", [name]) => json(bucket_links::remove(admin, caller, account, name).await),
                _ => Err(Refusal::no_route()),
            };
        }
        _ => {
            authorize(front, &mut request, context, if is_for_users { Right::User } else { Right::Admin })
                .await?
        }
    };
    let outcome = match is_for_users {
        true => people::answer(admin, &caller, route, request).await,
        false => administer(admin, &caller, route, request).await,
    };
    caller.conclude(outcome.as_ref().map_or_else(Refusal::status, Response::status).as_u16());
    outcome
}

async fn administer(
    admin: &Shared,
    caller: &Requester,
    route: (&str, &[&str]),
    request: Request,
) -> Result<Response> {
    let (node, actor) = (&admin.node, caller.name());
    match route {
        ("GET", ["accounts"]) => {
            json(accounts::list(node, &parameter(&request, "marker").unwrap_or_default()).await)
        }
        ("GET", ["accounts", name, "traffic"]) => {
            admin.office.billing.flush(&node.store).await?;
            json(billing::month(&node.store, name, parameter(&request, "month").as_deref()).await)
        }
        ("POST", ["accounts", name, step @ ("suspend" | "resume")]) => {
            json(accounts::suspend(admin, caller, name, *step == "suspend").await)
        }
        ("POST", ["accounts", name, "quota"]) => {
            json(accounts::set_quota(node, actor, name, read(request).await?).await)
        }
        ("GET", ["policies"]) => json(Ok(node.store.status_by_policy().await?.1)),
        ("POST", ["policies"]) => json(policies::add(node, actor, read(request).await?).await),
        ("POST", ["policies", name, "copies"]) => {
            json(policies::set_copies(node, actor, name, read(request).await?).await)
        }
        ("POST", ["policies", name, "erasure"]) => {
            json(policies::set_erasure(node, actor, name, read(request).await?).await)
        }
        ("POST", ["policies", name, "containers"]) => {
            json(policies::move_container(node, actor, name, read(request).await?).await)
        }
        ("POST", ["policies", name, "retire"]) => json(policies::retire(node, actor, name).await),
        ("GET", ["health"]) => json(Ok(node.store.health().await)),
        ("GET", ["status"]) => json(disks::surveyed(&node.store.health().await)),
        ("GET", ["recent-status"]) => {
            let unfinished =
                || Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the disks are still being surveyed");
            let health = admin.status.get(&node.store).await.ok_or_else(unfinished)?;
            let mut response = json(disks::surveyed(&health))?;
            response.headers_mut().insert(AGE, admin.status.age().as_secs().into());
            Ok(response)
        }
        ("POST", ["drain"]) => json(disks::drain(node, actor, read(request).await?).await),
        ("POST", ["checks"]) => {
            let id =
                admin.checks.begin(&node.store, actor, read(request).await?).map_err(Refusal::internal)?;
            json(admin.checks.follow(&id).await.ok_or_else(no_check))
        }
        ("GET", ["checks", id]) => json(admin.checks.follow(id).await.ok_or_else(no_check)),
        ("GET", ["hold"]) => json(Ok(node.store.review_hold().await?)),
        ("POST", ["hold", "keep-expired"]) => {
            let kept = node.store.keep_expired().await?;
            tracing::info!(kept, by = ?actor, "expiries that were held are lifted");
            json(Ok(kept))
        }
        ("POST", ["hold", "release"]) => {
            let was_held = node.store.release_hold().await?;
            tracing::info!(was_held, by = ?actor, "expiry, lifecycle rules and reaping are released");
            json(Ok(was_held))
        }
        ("POST", ["repair", "release"]) => json(brakes::release(node, actor).await),
        ("POST", ["repair", "limit"]) => json(brakes::limit(node, actor, read(request).await?).await),
        ("POST", ["clock", "accept"]) => json(brakes::accept_clock(node, actor).await),
        ("POST", ["encryption", "rotate"]) => json(encryption::rotate(node, actor).await),
        ("POST", ["encryption", "rotate-tokens"]) => json(encryption::rotate_tokens(admin, actor).await),
        ("POST", ["encryption", "apply"]) => json(encryption::apply(node, actor).await),
        ("GET", ["encryption", "keys"]) => json(encryption::keys(node).await),
        ("POST", ["encryption", "keys"]) => {
            json(encryption::add_key(node, actor, read(request).await?).await)
        }
        ("POST", ["replication", "verify"]) => {
            let asked: apus_feed::Verification = read(request).await?;
            if asked.mend && asked.after.is_none() {
                tracing::info!(asked.account, asked.container, by = ?actor, "replicas are being mended");
            }
            json(Ok(admin.feed.verify(&asked).await?))
        }
        ("GET", ["upgrade"]) => json(Ok(node.store.upgrade().await?)),
        ("POST", ["upgrade", "finish"]) => json(upgrade::finish(node, actor).await),
        ("GET", ["traffic"]) => {
            let traffic = admin.observer.traffic.as_ref().ok_or_else(Refusal::no_metrics);
            json(traffic.map(|traffic| traffic.history()))
        }
        _ => Err(Refusal::no_route()),
    }
}

fn no_check() -> Refusal {
    Refusal::new(
        StatusCode::GONE,
        "the check has ended, as another began or the node restarted; run it again",
    )
}

fn parameter(request: &Request, wanted: &str) -> Option<String> {
    let mut query = form_urlencoded::parse(request.uri().query()?.as_bytes());
    query.find(|(name, value)| name == wanted && !value.is_empty()).map(|(_, value)| value.into_owned())
}

pub(crate) async fn read<T: DeserializeOwned>(request: Request) -> Result<T> {
    let body = request.into_body().read_to_end(BODY_BYTES_MAX).await.map_err(Refusal::unreadable)?;
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
    serde_json::from_slice(if body.is_empty() { b"{}" } else { body })
        .map_err(|error| Refusal::bad_request(format!("the request's JSON can't be used: {error}")))
}

fn json(outcome: Result<impl Serialize>) -> Result<Response> {
    let bytes = serde_json::to_vec(&outcome?).map_err(Refusal::internal)?;
    Ok(content(StatusCode::OK, "application/json", bytes))
}

pub(crate) fn text(status: StatusCode, text: impl Into<Body>) -> Response {
    content(status, "text/plain; charset=utf-8", text)
}

pub(crate) fn content(status: StatusCode, kind: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}
