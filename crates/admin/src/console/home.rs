//! The console's page, with the session written into it so that a reload doesn't sign the user out.
//!
//! Each tab's token is kept in a cookie that opens this page and nothing else, and only for a navigation, whose
//! answer lands in the sandbox. A script that fetches the page gets none. The cookie's name also has to match a
//! random id in the page's URL, so one that another page planted signs nobody in to a stranger's account.

use apus_gateway::{Api, Context, Request, Response};
use http::{Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{cookie, single_sign_on};
use crate::Front;
use crate::api::{self, BODY_BYTES_MAX, Refusal, Result};

const PAGE: &str = include_str!("../../console/index.html");
/// The tab's id follows.
const COOKIE_START: &str = "apus-console-";
/// Reverse proxies refuse long headers, so older tabs lose their cookies, and their sessions, beyond this.
const COOKIES_BYTES_MAX: usize = 3000;
const COOKIES_READ_MAX: usize = 64;
const OTHERS_REMAIN: &str = "other tabs of this browser may still be signed in; sign out in one of them";

/// A POST to `?tab=ID` brings a token to keep. With `stay`, the browser keeps the page that it has. `?leave=ID`
/// signs all of the browser's tabs out. That is a GET, since a POST from the sandbox comes without cookies.
pub(super) async fn answer(
    front: &Front<impl Api>,
    request: Request,
    context: &mut Context,
) -> Result<Response> {
    let (head, body) = request.into_parts();
    // No script can set this header. Browsers send it only under HTTPS, or to localhost.
    let is_navigation = head.headers.get("sec-fetch-dest").is_some_and(|place| place == "document");
    let query = head.uri.query().unwrap_or_default();
    let tab_after = |start| query.strip_prefix(start).filter(|tab| is_navigation && is_tab(tab));
    let kept = cookie::starting(&head.headers, COOKIE_START).filter(|(tab, _)| is_tab(tab));
    let kept = Vec::from_iter(kept.take(COOKIES_READ_MAX));
    let kept_for = |wanted: Option<&str>| kept.iter().find(|(tab, _)| Some(*tab) == wanted).map(|it| it.1);

    let is_way_back = query.split('&').any(|pair| pair.starts_with("state="));
    let is_leaving = kept_for(tab_after("leave=")).is_some();
    let dropped = if is_leaving { kept.clone() } else { crowded_out(&kept, tab_after("tab=")) };
    // Signing out finds the other tabs' tokens by their cookies, so a token must not outlast its cookie.
    let complaint = end_all(front, &dropped, context).await;
    let (mut refusal, mut stays) = (None, false);
    let token = if is_way_back {
        let arrival = single_sign_on::arrive(&front.admin, query, &head.headers, context).await;
        arrival.map_err(|cause| refusal = Some(cause.message().to_owned())).ok()
    } else if head.method == Method::POST {
        let form = body.read_to_end(BODY_BYTES_MAX).await.map_err(Refusal::unreadable)?;
        stays = form_urlencoded::parse(&form).any(|(name, _)| name == "stay");
        form_urlencoded::parse(&form).find(|(name, _)| name == "token").map(|(_, token)| token.into_owned())
    } else if is_leaving {
        refusal = complaint;
        None
    } else if tab_after("leave=").is_some() {
        // Without the tab's own cookie this may be any site's link, which must sign nobody out.
        refusal = (kept.len() > dropped.len()).then(|| OTHERS_REMAIN.to_owned());
        None
    } else {
        kept_for(tab_after("tab=")).map(String::from)
    };
    let session = match token.filter(|token| !token.is_empty()) {
        Some(token) => api::resume(front, token, context).await.ok(),
        None => None,
    };

    let mut response = match stays {
        true => api::text(StatusCode::NO_CONTENT, ""),
        false => page(front, json!(session), refusal),
    };
    let mut set = |tab, token| cookie::set(&mut response, (&format!("{COOKIE_START}{tab}"), token), context);
    for (tab, _) in &dropped {
        set(*tab, None)?;
    }
    if is_way_back {
        cookie::set(&mut response, (single_sign_on::COOKIE, None), context)?;
    } else if let Some(tab) = tab_after("tab=").filter(|_| head.method == Method::POST) {
        set(tab, session.as_ref().map(|session| &*session.token))?;
    }
    Ok(response)
}

fn is_tab(id: &str) -> bool {
    (1..=32).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The oldest cookies, for which there is no room. That of the tab which asks always stays.
fn crowded_out<'a>(kept: &[(&'a str, &'a str)], asking: Option<&str>) -> Vec<(&'a str, &'a str)> {
    let (mut bytes, mut oldest) = (0, Vec::new());
    for &(tab, token) in kept.iter().rev() {
        bytes += COOKIE_START.len() + tab.len() + token.len();
        if bytes > COOKIES_BYTES_MAX && Some(tab) != asking {
            oldest.push((tab, token));
        }
    }
    oldest
}

/// Says why, if a token is still good.
async fn end_all(front: &Front<impl Api>, kept: &[(&str, &str)], context: &mut Context) -> Option<String> {
    let mut complaint = None;
    for (_, token) in kept {
        let ended = api::sign_out(front, token.as_bytes(), context).await;
        if let Some(cause) = ended.err().filter(|cause| cause.status() != StatusCode::UNAUTHORIZED) {
            complaint = Some(format!("a session of this browser could not be ended: {}", cause.message()));
        }
    }
    complaint
}

fn page(front: &Front<impl Api>, session: Value, refusal: Option<String>) -> Response {
    let admin = &*front.admin;
    let ways = json!({
        "providers": Vec::from_iter(single_sign_on::offered(admin).map(|provider| &provider.settings.name)),
        "has_keystone": admin.node.auth.keystone().is_some(),
        "refusal": refusal,
    });
    let encoded = |json: Value| utf8_percent_encode(&json.to_string(), NON_ALPHANUMERIC).to_string();
    let page = PAGE.replace("{session}", &encoded(session)).replace("{ways}", &encoded(ways));
    api::content(StatusCode::OK, "text/html; charset=utf-8", page)
}
