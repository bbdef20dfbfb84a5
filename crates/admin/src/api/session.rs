//! Who is calling the admin API.

use std::sync::Arc;

use apus_auth::{Identity, Key, Proof, ResellerRole, SignInError};
use apus_gateway::{Api, Body, Caller, Context, Request};
use apus_service::{Protocol, Requester};
use http::{HeaderName, Method, StatusCode, Uri};
use serde::{Deserialize, Serialize};
use serde_json::json;
use subtle::ConstantTimeEq;

use super::{Refusal, Result};
use crate::Front;
use crate::shared::Shared;

pub(crate) const TOKEN: HeaderName = HeaderName::from_static("x-auth-token");

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub user: String,
    /// For a user of Keystone, its password.
    pub key: Key,
    /// A Keystone domain's name, if not the default one's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub token: String,
    pub user: String,
    pub account: String,
    pub is_admin: bool,
}

impl Session {
    fn new(token: String, caller: &Requester) -> Self {
        let account = caller.identity().map(|identity| identity.home.clone()).unwrap_or_default();
        Self { token, user: caller.name().into(), account, is_admin: caller.is_reseller_admin() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Right {
    User,
    Admin,
}

pub(super) async fn sign_in(
    front: &Front<impl Api>,
    wanted: SignIn,
    context: &mut Context,
) -> Result<Session> {
    let token = token_for(&front.admin, &wanted, context).await;
    let refusal = token.as_ref().err().map(Refusal::message);
    let stranger = requester(&front.admin, context);
    stranger.note_sign_in(Some(&wanted.user), refusal.as_ref().map(|text| text as _));
    stranger.conclude(token.as_ref().map_or_else(Refusal::status, |_| StatusCode::OK).as_u16());
    resume(front, token?, context).await
}

async fn token_for(
    admin: &Shared,
    SignIn { user, key, domain }: &SignIn,
    context: &Context,
) -> Result<String> {
    let (auth, client, now) = (&admin.node.auth, context.client.ip(), context.arrival);
    let domain = domain.as_deref().filter(|name| !name.is_empty());
    let Some(keystone) = auth.keystone().filter(|_| domain.is_some() || auth.credentials(user).is_none())
    else {
        return Ok(auth.sign_in_from(client, user, key.reveal().as_bytes(), now)?.token);
    };
    auth.allow_attempt(client, user, now).map_err(SignInError::from)?;
    let token = keystone.sign_in(user, domain, key).await.map_err(|cause| {
        tracing::error!("{cause}");
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "Keystone can't be asked now; try again later")
    })?;
    token.and_then(|token| token.to_str().ok().map(String::from)).ok_or_else(|| {
        auth.note_failure(client, user, Proof::Key, now);
        SignInError::Wrong.into()
    })
}

/// The session of whoever has this token.
pub(crate) async fn resume(front: &Front<impl Api>, token: String, context: &mut Context) -> Result<Session> {
    let mut request = Request::new(Body::empty());
    request.headers_mut().insert(TOKEN, token.parse().map_err(Refusal::bad_request)?);
    Ok(Session::new(token, &authorize(front, &mut request, context, Right::User).await?))
}

pub(crate) fn requester(admin: &Shared, context: &Context) -> Requester {
    admin.service.requester(context.caller.clone(), context.origin(Protocol::Admin, None))
}

/// Sets the context's caller. Only a token in a header counts, which no browser adds by itself.
pub(crate) async fn authorize(
    front: &Front<impl Api>,
    request: &mut Request,
    context: &mut Context,
    right: Right,
) -> Result<Requester> {
    let client = context.client.ip().to_canonical();
    let is_own_machine = client.is_loopback() || client == context.server.ip().to_canonical();
    // The local token lies on the data disks, and where they are encrypted, one that is pulled must open nothing.
    let local_token =
        Some(&front.admin.local_token).filter(|_| is_own_machine || !front.admin.node.store.is_encrypted());
    let cluster_token = front.admin.node.cluster_token.as_ref().filter(|_| is_own_machine);
    let is_local = |token: &http::HeaderValue| {
        local_token.into_iter().chain(cluster_token).any(|own| token.as_bytes().ct_eq(own.as_bytes()).into())
    };
    context.caller = match request.headers().get(TOKEN).map(is_local) {
        None => Caller::Anonymous,
        Some(true) => {
            let local =
                Identity { name: "(local)".into(), reseller: ResellerRole::Admin, ..Identity::default() };
            Caller::Known(Arc::new(local))
        }
        Some(false) => {
            let mut bare = with_tokens_alone(request)?;
            front.inner.api().authenticate(&mut bare, context).await.map_err(|response| {
                Refusal::new(response.status(), "the request's credentials can't be checked")
            })?
        }
    };
    let caller = requester(&front.admin, context);
    if caller.identity().is_none() {
        return Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            "the token is missing, expired or revoked; sign in",
        ));
    }
    if right == Right::Admin {
        let is_admin = caller.is_reseller_admin();
        if !is_admin || request.method() != Method::GET {
            let route = format!("{} {}", request.method(), request.uri().path());
            caller.note(|| json!({"action": "apus:Administer", "subject": route, "allowed": is_admin}));
        }
        if !is_admin {
            let reason = format!(
                "{} is no admin; that takes the group .reseller_admin, and a key without bounds",
                caller.name()
            );
            caller.conclude(StatusCode::FORBIDDEN.as_u16());
            return Err(Refusal::new(StatusCode::FORBIDDEN, reason));
        }
    }
    Ok(caller)
}

/// Leaves out S3's signatures: a URL that was presigned for an object named `_apus/...` is no admin's token.
fn with_tokens_alone(request: &Request) -> Result<Request> {
    let mut bare = Request::new(Body::empty());
    *bare.method_mut() = request.method().clone();
    *bare.uri_mut() = request.uri().path().parse::<Uri>().map_err(Refusal::bad_request)?;
    for name in [TOKEN, HeaderName::from_static("x-service-token")] {
        if let Some(value) = request.headers().get(&name) {
            bare.headers_mut().insert(name, value.clone());
        }
    }
    Ok(bare)
}
