//! The console's page, with the session written into it so that a reload doesn't sign the user out.
//!
//! The token is kept in a cookie that opens this page and nothing else, and only for a navigation, whose
//! answer lands in the sandbox. A script that fetches the page gets none. The cookie also has to match a
//! random id in the page's URL, so one that another page planted signs nobody in to a stranger's account.

use apus_gateway::{Api, Context, Request, Response};
use http::{Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{cookie, single_sign_on};
use crate::Front;
use crate::api::{self, BODY_BYTES_MAX, Refusal, Result};

const PAGE: &str = include_str!("../../console/index.html");
const COOKIE_NAME: &str = "apus-console";

/// A POST brings a token to keep, or an empty one to sign out.
pub(super) async fn answer(
    front: &Front<impl Api>,
    request: Request,
    context: &mut Context,
) -> Result<Response> {
    let (head, body) = request.into_parts();
    let tab = head.uri.query().and_then(|query| query.strip_prefix("tab="));
    // No script can set this header. Browsers send it only under HTTPS, or to localhost.
    let is_navigation = head.headers.get("sec-fetch-dest").is_some_and(|place| place == "document");
    let tab = tab.filter(|tab| is_navigation && tab.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let admin = &*front.admin;
    let way_back = head.uri.query().filter(|query| query.split('&').any(|pair| pair.starts_with("state=")));
    let mut refusal = None;
    let token = if let Some(query) = way_back {
        let arrival = single_sign_on::arrive(admin, query, &head.headers, context).await;
        arrival.map_err(|cause| refusal = Some(cause)).ok()
    } else if head.method == Method::POST {
        let form = body.read_to_end(BODY_BYTES_MAX).await.map_err(Refusal::unreadable)?;
        form_urlencoded::parse(&form).find(|(name, _)| name == "token").map(|(_, token)| token.into_owned())
    } else {
        let mut kept = cookie::all(&head.headers, COOKIE_NAME).filter_map(|value| value.split_once('.'));
        kept.find(|(its_tab, _)| Some(*its_tab) == tab).map(|(_, token)| token.to_owned())
    };
    let session = match token.filter(|token| !token.is_empty()) {
        Some(token) => api::resume(front, token, context).await.ok(),
        None => None,
    };
    let ways = json!({
        "providers": Vec::from_iter(single_sign_on::offered(admin).map(|provider| &provider.settings.name)),
        "has_keystone": admin.node.auth.keystone().is_some(),
        "refusal": refusal.as_ref().map(Refusal::message),
    });

    let encoded = |json: Value| utf8_percent_encode(&json.to_string(), NON_ALPHANUMERIC).to_string();
    let page = PAGE.replace("{session}", &encoded(json!(session))).replace("{ways}", &encoded(ways));
    let mut response = api::content(StatusCode::OK, "text/html; charset=utf-8", page);
    if way_back.is_some() {
        cookie::set(&mut response, (single_sign_on::COOKIE, None), context)?;
    } else if head.method == Method::POST {
        let value = tab.zip(session).map(|(tab, session)| format!("{tab}.{}", session.token));
        cookie::set(&mut response, (COOKIE_NAME, value.as_deref()), context)?;
    }
    Ok(response)
}
