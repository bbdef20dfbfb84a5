//! The console's page, with the session written into it so that a reload doesn't sign the user out.
//!
//! The token is kept in a cookie that opens this page and nothing else, and only for a navigation, whose
//! answer lands in the sandbox. A script that fetches the page gets none. The cookie also has to match a
//! random id in the page's URL, so one that another page planted signs nobody in to a stranger's account.

use apus_auth::Auth;
use apus_gateway::{Context, Request, Response};
use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::HOME;
use crate::api::{self, BODY_BYTES_MAX, Refusal, Result, Session};

const PAGE: &str = include_str!("../../console/index.html");
const COOKIE_NAME: &str = "apus-console";

/// A POST brings a token to keep, or an empty one to sign out.
pub(super) async fn answer(auth: &Auth, request: Request, context: &Context) -> Result<Response> {
    let (head, body) = request.into_parts();
    let tab = head.uri.query().and_then(|query| query.strip_prefix("tab="));
    // No script can set this header. Browsers send it only under HTTPS, or to localhost.
    let is_navigation = head.headers.get("sec-fetch-dest").is_some_and(|place| place == "document");
    let tab = tab.filter(|tab| is_navigation && tab.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let token = if head.method == Method::POST {
        let form = body.read_to_end(BODY_BYTES_MAX).await.map_err(Refusal::unreadable)?;
        form_urlencoded::parse(&form).find(|(name, _)| name == "token").map(|(_, token)| token.into_owned())
    } else {
        tab.and_then(|tab| kept_token(&head.headers, tab))
    };
    let session = token.and_then(|token| {
        let identity = auth.check(token.as_bytes(), context.arrival.as_secs())?;
        Some(Session::new(token, &identity))
    });

    let json = serde_json::to_string(&session).map_err(Refusal::internal)?;
    let page = PAGE.replace("{session}", &utf8_percent_encode(&json, NON_ALPHANUMERIC).to_string());
    let mut response = api::content(StatusCode::OK, "text/html; charset=utf-8", page);
    if head.method == Method::POST {
        let value = tab
            .zip(session)
            .map_or("; Max-Age=0".into(), |(tab, session)| format!("{tab}.{}", session.token));
        let secure = if context.secure { "; Secure" } else { "" };
        let cookie = format!("{COOKIE_NAME}={value}; Path={HOME}; HttpOnly; SameSite=Lax{secure}");
        response.headers_mut().insert(SET_COOKIE, HeaderValue::try_from(cookie).map_err(Refusal::internal)?);
    }
    Ok(response)
}

fn kept_token(headers: &HeaderMap, tab: &str) -> Option<String> {
    let start = format!("{COOKIE_NAME}={tab}.");
    let lines = headers.get_all(COOKIE).into_iter();
    let mut cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    cookies.find_map(|cookie| Some(str::from_utf8(cookie).ok()?.trim().strip_prefix(&start)?.to_owned()))
}
