//! Who is calling the admin API.

use std::sync::Arc;

use apus_auth::{Identity, Key, ResellerRole};
use apus_gateway::{Api, Body, Caller, Context, Request};
use http::{HeaderName, StatusCode, Uri};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::{Refusal, Result};
use crate::{Front, Node};

pub(crate) const TOKEN: HeaderName = HeaderName::from_static("x-auth-token");

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    pub user: String,
    pub key: Key,
}

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub token: String,
    pub user: String,
    pub account: String,
    pub is_admin: bool,
}

impl Session {
    pub(crate) fn new(token: String, identity: &Identity) -> Self {
        let is_admin = identity.reseller == ResellerRole::Admin;
        Self { token, user: identity.name.clone(), account: identity.home.clone(), is_admin }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Right {
    User,
    Admin,
}

pub(super) fn sign_in(node: &Node, SignIn { user, key }: SignIn, context: &mut Context) -> Result<Session> {
    let session =
        node.auth.sign_in_from(context.client.ip(), &user, key.reveal().as_bytes(), context.arrival)?;
    context.caller = Caller::Known(Arc::clone(&session.identity));
    Ok(Session::new(session.token, &session.identity))
}

/// Sets the context's caller. Only a token in a header counts, which no browser adds by itself.
pub(crate) async fn authorize(
    front: &Front<impl Api>,
    request: &mut Request,
    context: &mut Context,
    right: Right,
) -> Result<()> {
    let local_token = front.admin.local_token.as_bytes();
    context.caller =
        match request.headers().get(TOKEN).map(|token| token.as_bytes().ct_eq(local_token).into()) {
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
    match context.identity() {
        None => {
            Err(Refusal::new(StatusCode::UNAUTHORIZED, "the token is missing, expired or revoked; sign in"))
        }
        Some(caller) if right == Right::Admin && caller.reseller != ResellerRole::Admin => Err(Refusal::new(
            StatusCode::FORBIDDEN,
            format!("{} is no admin; that takes the group .reseller_admin", caller.name),
        )),
        Some(_) => Ok(()),
    }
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
