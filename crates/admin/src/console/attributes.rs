//! An object's headers as JSON, to read and to replace. As headers they would not come back whole: browsers and
//! reverse proxies drop names that Swift allows, and the relay's answers have their own `Cache-Control`.

use std::collections::BTreeMap;

use apus_gateway::{Api, Body, Context, Request, Response, escaped_name, unescaped_name};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, Method, StatusCode};

use super::relay::{forward, take_target};
use crate::Front;
use crate::api::{self, Refusal, Result};

const METADATA: &str = "x-object-meta-";
/// What else a POST replaces.
const SETTABLE: [&str; 9] = [
    "cache-control",
    "content-disposition",
    "content-encoding",
    "content-language",
    "content-type",
    "expires",
    "x-delete-at",
    "x-object-manifest",
    "x-robots-tag",
];

/// A GET becomes a HEAD of the target, and a POST a POST with the headers in its body.
pub(crate) async fn attributes(front: &Front<impl Api>, mut request: Request, context: Context) -> Response {
    let target = take_target(&mut request);
    let answer = async {
        let response = forward(front, target.as_bytes(), as_swifts(request).await?, context).await?;
        // A POST to a symlink has done its work when it redirects.
        if response.status().is_client_error() || response.status().is_server_error() {
            let status = response.status();
            return Ok(api::text(status, response.into_body()));
        }
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let headers = response.headers().iter();
        let headers =
            headers.map(|(name, value)| (text(&unescaped_name(name.as_str())), text(value.as_bytes())));
        let json = serde_json::to_vec(&BTreeMap::from_iter(headers)).map_err(Refusal::internal)?;
        Ok(api::content(StatusCode::OK, "application/json", json))
    };
    answer.await.unwrap_or_else(Refusal::into_response)
}

async fn as_swifts(request: Request) -> Result<Request> {
    let (mut head, body) = request.into_parts();
    head.headers.remove(CONTENT_LENGTH);
    head.headers.remove(CONTENT_TYPE);
    // A browser adds this one by itself.
    head.headers.remove("cache-control");
    match head.method {
        Method::GET => head.method = Method::HEAD,
        Method::POST => {
            for (name, value) in api::read::<BTreeMap<String, String>>(Request::new(body)).await? {
                let is_settable = name.starts_with(METADATA) || SETTABLE.contains(&&*name);
                let header = HeaderName::try_from(escaped_name(name.as_bytes())).ok().filter(|_| is_settable);
                let shown = name.trim_start_matches(METADATA);
                let header = header.ok_or_else(|| {
                    Refusal::bad_request(format!(
                        "the name {shown:?} can't be set; it may hold a space or a colon"
                    ))
                })?;
                let value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| {
                    Refusal::bad_request(format!("the value of {shown:?} holds a control character"))
                })?;
                head.headers.insert(header, value);
            }
        }
        _ => return Err(Refusal::no_route()),
    }
    Ok(Request::from_parts(head, Body::empty()))
}
