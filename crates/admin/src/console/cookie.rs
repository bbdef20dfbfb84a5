//! The console's cookies, which only its own page gets and no script can read.

use apus_gateway::{Context, Response};
use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderValue};

use crate::api::{Refusal, Result};

pub(super) const HOME: &str = "/_apus/console/";

/// Without a value, this removes it.
pub(super) fn set(
    response: &mut Response,
    (name, value): (&str, Option<&str>),
    context: &Context,
) -> Result<()> {
    let secure = if context.secure { "; Secure" } else { "" };
    let cookie =
        format!("{name}={}; Path={HOME}; HttpOnly; SameSite=Lax{secure}", value.unwrap_or("; Max-Age=0"));
    response.headers_mut().append(SET_COOKIE, HeaderValue::try_from(cookie).map_err(Refusal::internal)?);
    Ok(())
}

/// The cookies whose names start so, the oldest first: the rest of each name, and the value.
pub(super) fn starting<'a>(
    headers: &'a HeaderMap,
    start: &'a str,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let cookies =
        headers.get_all(COOKIE).into_iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    cookies.filter_map(move |cookie| str::from_utf8(cookie).ok()?.trim().strip_prefix(start)?.split_once('='))
}

/// The values of the cookies of this name.
pub(super) fn all<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a str> {
    starting(headers, name).filter(|(rest, _)| rest.is_empty()).map(|(_, value)| value)
}
