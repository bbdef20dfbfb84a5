//! Answering a WSGI filter's "may the caller do this?".

use apus_auth::{Access, Acls, Action, Denial, Grant};
use apus_gateway::Response;
use http::{Method, StatusCode};

use crate::call::Call;
use crate::path::{Place, Target};
use crate::refusal::Result;
use crate::{header, reply};

/// `stated` stands for the container's ACLs.
pub async fn answer(call: &Call, target: &Target, stated: Option<&str>) -> Result<Response> {
    let place = target.place();
    let action = match call.method {
        Method::OPTIONS => return Ok(reply::status(StatusCode::NO_CONTENT)),
        Method::GET | Method::HEAD => Action::Read,
        Method::POST => Action::Update,
        _ => Action::Write,
    };
    let account = call.service().find(Place::account(place.account)).await?.account;
    let stored =
        apus_service::acl::stored(account.as_ref().filter(|account| account.deleted.is_none()), None);
    let acls =
        || Acls { read: stated, write: stated, referrer: call.requester.referrer.as_deref(), ..stored };
    let access = Access { account: place.account, level: place.level(), action };
    let decision = call.service().auth().resellers().decide(call.requester.shown_identity(), access, acls);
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
