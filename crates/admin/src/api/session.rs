//! Who is calling the admin API.

use std::sync::Arc;
use std::time::Duration;

use apus_auth::{Auth, Identity, Key, Proof, ResellerRole, SignInError, Unavailable};
use apus_gateway::{Api, Body, Caller, Context, Request};
use apus_service::{Protocol, Requester, directory};
use apus_store::Timestamp;
use http::{HeaderName, HeaderValue, Method, StatusCode, Uri};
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
    /// Whether it may manage its account's users.
    #[serde(default)]
    pub is_owner: bool,
    /// Whether it is one of Apus's own users, who can have access keys.
    #[serde(default)]
    pub has_keys: bool,
}

impl Session {
    fn new(token: String, caller: &Requester, auth: &Auth) -> Self {
        let account = caller.identity().map(|identity| identity.home.clone()).unwrap_or_default();
        let own = caller.identity().filter(|identity| identity.keystone.is_none() && !caller.is_scoped());
        Self {
            token,
            user: caller.name().into(),
            is_admin: caller.is_reseller_admin(),
            is_owner: own.is_some_and(|identity| identity.accounts.contains(&account)),
            has_keys: own.is_some_and(|identity| auth.credentials(&identity.name).is_some()),
            account,
        }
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
        let token = auth.sign_in_from(client, user, key.reveal().as_bytes(), now)?.token;
        // Until then, a proxy of the first release may have to check it.
        if !admin.node.store.is_upgraded() {
            return Ok(token);
        }
        let nonce = getrandom::u64().map_err(Refusal::internal)?;
        return Ok(auth.make_endable(&token, nonce, now.as_secs()).ok_or(SignInError::Wrong)?);
    };
    auth.allow_attempt(client, user, now).map_err(SignInError::from)?;
    let token = keystone.sign_in(user, domain, key).await.map_err(keystone_is_away)?;
    token.and_then(|token| token.to_str().ok().map(String::from)).ok_or_else(|| {
        auth.note_failure(client, user, Proof::Key, now);
        SignInError::Wrong.into()
    })
}

/// The session of whoever has this token.
pub(crate) async fn resume(front: &Front<impl Api>, token: String, context: &mut Context) -> Result<Session> {
    let caller = holder(front, token.parse().map_err(Refusal::bad_request)?, context).await?;
    Ok(Session::new(token, &caller, &front.admin.node.auth))
}

async fn holder(front: &Front<impl Api>, token: HeaderValue, context: &mut Context) -> Result<Requester> {
    let mut request = Request::new(Body::empty());
    request.headers_mut().insert(TOKEN, token);
    authorize(front, &mut request, context, Right::User).await
}

/// Ends a token that signing in here, or at a provider, has given.
pub(crate) async fn sign_out(front: &Front<impl Api>, token: &[u8], context: &mut Context) -> Result<()> {
    let token = HeaderValue::from_bytes(token).map_err(Refusal::bad_request)?;
    let caller = holder(front, token.clone(), context).await?;
    let outcome = end(&front.admin, &caller, &token, context.arrival).await;
    caller.note(|| json!({"action": "apus:SignOut", "allowed": true}));
    caller.conclude(outcome.as_ref().map_or_else(Refusal::status, |()| StatusCode::OK).as_u16());
    outcome
}

async fn end(admin: &Shared, caller: &Requester, token: &HeaderValue, now: Duration) -> Result<()> {
    let auth = &admin.node.auth;
    let keystone = auth.keystone().filter(|_| caller.identity().is_some_and(|it| it.keystone.is_some()));
    let expiry_seconds = match (auth.check_endable(token.as_bytes(), now.as_secs()), keystone) {
        (Some((_, expiry_seconds)), _) => expiry_seconds,
        (None, Some(keystone)) => (now + keystone.sign_out(token).await.map_err(keystone_is_away)?).as_secs(),
        (None, None) if !admin.node.store.is_upgraded() => {
            return Err(apus_store::Error::NEEDS_UPGRADE.into());
        }
        (None, None) => {
            return Err(Refusal::bad_request(
                "only a token from POST /_apus/v1/session ends by itself; a new key ends all of a user's",
            ));
        }
    };
    let expiry = Timestamp::from_seconds(expiry_seconds);
    admin.office.directory.end_token(caller, token.as_bytes(), expiry).await.map_err(
        |refusal| match refusal {
            // A fault's cause can name hosts and paths, which only admins may learn.
            directory::Refusal::Store(error) if !caller.is_reseller_admin() && !error.needs_upgrade() => {
                tracing::error!(%error, "a token can't be ended");
                Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "storage is unavailable; try again later")
            }
            refusal => refusal.into(),
        },
    )
}

fn keystone_is_away(cause: Unavailable) -> Refusal {
    tracing::error!("{cause}");
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "Keystone can't be asked now; try again later")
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
        // This proxy may still remember a token of Keystone's as valid.
        Some(false) if front.admin.node.auth.has_ended(request.headers()[TOKEN].as_bytes()) => {
            Caller::Rejected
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
