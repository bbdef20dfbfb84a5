//! Temporary URLs: a signed query in place of a token.

use std::net::IpAddr;
use std::time::UNIX_EPOCH;

use apus_gateway::Response;
use apus_service::Scope;
use http::header::{CONTENT_DISPOSITION, EXPIRES};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use ipnet::IpNet;
use percent_encoding::utf8_percent_encode;

use super::signature::Signature;
use crate::call::Call;
use crate::header;
use crate::path::{RESERVED, Target, quote};
use crate::query::Query;
use crate::refusal::{Refusal, Result};

pub const METHODS: [&str; 5] = ["GET", "HEAD", "PUT", "POST", "DELETE"];
pub const IGNORED_HEADERS: [&str; 2] = ["x-timestamp", "x-open-expired"];
pub const HIDDEN_PREFIX: &str = "x-object-meta-";
pub const SHOWN_PREFIX: &str = "x-object-meta-public-";

/// With these a write could make an object that reads another.
const FORBIDDEN_HEADERS: [&str; 3] = ["X-Object-Manifest", "X-Symlink-Target", "X-Copy-From"];

const SIGNATURE: &str = "temp_url_sig";
const EXPIRY: &str = "temp_url_expires";
const PREFIX: &str = "temp_url_prefix";
const ADDRESSES: &str = "temp_url_ip_range";

pub fn is_offered(query: &Query) -> bool {
    query.get(SIGNATURE).is_some() || query.get(EXPIRY).is_some()
}

/// Gives the call the rights of its signature, and returns when that expires.
pub async fn admit(call: &mut Call, target: &Target) -> Result<u64> {
    let expiry = expiry(&call.query)
        .filter(|&seconds| seconds > call.context.arrival.as_secs())
        .ok_or_else(invalid)?;
    call.requester.signed = Some(verify(call, target, expiry).await?);
    call.requester.opens_expired = false;
    if !call.is_read()
        && let Some(name) = FORBIDDEN_HEADERS.iter().find(|name| call.headers.contains_key(**name))
    {
        return Err(Refusal::bad_request(format!("The header '{name}' is not allowed in this tempurl")));
    }
    // The signature covers no other parameter, so none may change what the request does.
    call.query.retain(&[SIGNATURE, EXPIRY, PREFIX, ADDRESSES, "filename", "inline"]);
    for name in IGNORED_HEADERS {
        call.headers.remove(name);
    }

    Ok(expiry)
}

/// Makes an answer fit for the holder of a temporary URL.
pub fn finish(
    call: &Call,
    target: &Target,
    (expiry, is_listing): (u64, bool),
    mut response: Response,
) -> Result<Response> {
    hide_private_metadata(response.headers_mut());
    if call.is_read() && response.status().is_success() {
        let name = match target {
            Target::Object(path) => path.object.trim_end_matches('/').rsplit('/').next().unwrap_or_default(),
            _ if is_listing => "",
            _ => return Err(invalid()),
        };
        let headers = response.headers_mut();
        let disposition =
            match (is_listing || call.query.get("inline").is_some(), call.query.non_empty("filename")) {
                (true, Some(filename)) => disposition("inline", filename),
                (true, None) => header::value("inline"),
                (false, Some(filename)) => disposition("attachment", filename),
                (false, None) => {
                    headers.remove(CONTENT_DISPOSITION).unwrap_or_else(|| disposition("attachment", name))
                }
            };
        headers.insert(CONTENT_DISPOSITION, disposition);
        headers.insert(EXPIRES, header::date(expiry));
    }
    Ok(response)
}

/// The prefix that the call's signature covers, and the query that carries it to another name under that.
pub fn shared_prefix(call: &Call) -> Option<(&str, String)> {
    let prefix = call.requester.signed.as_ref().and(call.query.get(PREFIX))?;
    let pair = |name| Some(format!("{name}={}", quote(call.query.get(name)?)));
    let mut pairs: Vec<_> = [PREFIX, EXPIRY, SIGNATURE, ADDRESSES].into_iter().filter_map(pair).collect();
    pairs.extend(call.query.get("inline").map(|_| "inline".to_owned()));
    Some((prefix, format!("?{}", pairs.join("&"))))
}

async fn verify(call: &Call, target: &Target, expiry: u64) -> Result<Scope> {
    let signature =
        call.query.get(SIGNATURE).and_then(|text| Signature::parse(text, &call.settings().allowed_digests));
    let (signature, (path, name)) = signature.zip(target.place().in_container()).ok_or_else(invalid)?;
    let prefix = call.query.get(PREFIX);
    // A container's root is open only as a web listing, to a signature for every name in it.
    let is_root_listing = call.is_read() && prefix == Some("");
    let addresses = call.query.non_empty(ADDRESSES);
    if !METHODS.contains(&call.method.as_str())
        || (name.trim_matches('/').is_empty() && !is_root_listing)
        || !name.starts_with(prefix.unwrap_or_default())
        || addresses.is_some_and(|range| !contains(range, call.context.client.ip()))
    {
        return Err(invalid());
    }

    let lead = addresses.map(|range| format!("ip={range}\n")).unwrap_or_default();
    let (kind, name) = prefix.map_or(("", name), |prefix| ("prefix:", prefix));
    let message = |method: &&str| {
        format!("{lead}{method}\n{expiry}\n{kind}/v1/{}/{}/{name}", path.account, path.container)
    };
    let methods = if call.method == Method::HEAD {
        &["HEAD", "GET", "PUT", "POST"][..]
    } else {
        &[call.method.as_str()]
    };
    let messages: Vec<_> = methods.iter().map(message).collect();
    let found = call.service().find(path.place()).await?;
    signature.scope(&messages, &path, &found).ok_or_else(invalid)
}

/// Unix seconds, or `2030-01-01T00:00:00Z`.
fn expiry(query: &Query) -> Option<u64> {
    let text = query.get(EXPIRY)?;
    text.parse()
        .ok()
        .or_else(|| Some(humantime::parse_rfc3339(text).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs()))
}

fn contains(range: &str, client: IpAddr) -> bool {
    let network = range.parse().or_else(|_| range.parse::<IpAddr>().map(IpNet::from));
    network.is_ok_and(|network: IpNet| network.contains(&client.to_canonical()))
}

fn hide_private_metadata(headers: &mut HeaderMap) {
    let is_private = |name: &&HeaderName| {
        name.as_str().starts_with(HIDDEN_PREFIX) && !name.as_str().starts_with(SHOWN_PREFIX)
    };
    for name in headers.keys().filter(is_private).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}

fn disposition(kind: &str, filename: &str) -> HeaderValue {
    let readable = utf8_percent_encode(filename, const { &RESERVED.remove(b' ') });
    header::value(format!("{kind}; filename=\"{readable}\"; filename*=UTF-8''{}", quote(filename)))
}

fn invalid() -> Refusal {
    Refusal::new(StatusCode::UNAUTHORIZED, "401 Unauthorized: Temp URL invalid\n")
}
