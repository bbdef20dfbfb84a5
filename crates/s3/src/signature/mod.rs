//! Signatures V4 and V2, in a header or in the query.

mod hoisted;
mod keys;
mod v2;
mod v4;

use std::sync::Arc;

use apus_gateway::header::{self, Headers};
use apus_gateway::{Caller, Context, Request};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use sha2::{Digest, Sha256};

pub use self::keys::{Claim, Keys};
pub use self::v4::{ALGORITHM, CONTENT_SHA256, Chain, Credential, UNSIGNED_PAYLOAD, is_own_parameter};
use crate::address::Address;
use crate::error::{ACCESS_DENIED, Error, Result, code};
use crate::query::Query;

const AMZ_DATE: HeaderName = HeaderName::from_static("x-amz-date");
pub const SESSION_TOKEN: HeaderName = HeaderName::from_static("x-amz-security-token");
pub const CONTENT_MD5: HeaderName = HeaderName::from_static("content-md5");
const SKEW_SECONDS_MAX: u64 = 15 * 60;

/// What a request's signature means for its body.
#[derive(Clone)]
pub enum Proof {
    None,
    /// The body is plain.
    Simple,
    /// The body may come in chunks. With a chain, those may be signed.
    V4Header(Option<Arc<Chain>>),
}

pub fn is_offered(request: &Request) -> bool {
    let names = ["X-Amz-Algorithm=", "X-Amz-Credential=", "AWSAccessKeyId="];
    let is_signed =
        |query: &str| query.split('&').any(|pair| names.iter().any(|name| pair.starts_with(name)));
    request.headers().get(AUTHORIZATION).is_some_and(|value| value.as_bytes().starts_with(b"AWS"))
        || request.uri().query().is_some_and(is_signed)
}

/// The access key in a presigned URL, unchecked.
pub fn presigner(query: &Query) -> Option<&str> {
    let credential = query.get("X-Amz-Credential").and_then(Credential::parse);
    credential.map(|credential| credential.access_key).or_else(|| query.get("AWSAccessKeyId"))
}

/// The access key that a request names, unchecked.
pub fn access_key<'a>(headers: &'a HeaderMap, query: &'a Query) -> Option<&'a str> {
    presigner(query).or_else(|| match headers.text(AUTHORIZATION)?.split_once(' ')? {
        (ALGORITHM, fields) => {
            let credential = fields.split(',').find_map(|field| field.trim().strip_prefix("Credential="))?;
            Some(Credential::parse(credential)?.access_key)
        }
        (_, fields) => Some(fields.rsplit_once(':')?.0),
    })
}

pub async fn verify(
    keys: &Keys,
    request: &mut Request,
    address: &Address,
    query: &Query,
    context: &Context,
) -> Result<(Caller, Proof)> {
    let (now_seconds, token) = (context.arrival.as_secs(), session_token(request, query));
    let keys = (keys, token.as_ref().map(HeaderValue::as_bytes));
    if query.has("X-Amz-Algorithm") || query.has("X-Amz-Credential") {
        let signed = v4::Signed::in_query(request, query, None, now_seconds)?;
        let (caller, _) = signed.verify(keys, context).await?;
        refuse_unsigned_expiry(request, query.text("X-Amz-SignedHeaders"))?;
        hoisted::lower(query, request);
        hoisted::lower_standard(query, request);
        return Ok((caller, Proof::Simple));
    }
    if query.has("AWSAccessKeyId") {
        refuse_unsigned_expiry(request, "")?;
        hoisted::lower(query, request);
        let signed = v2::Signed::in_query(request, address, query, now_seconds)?;
        return Ok((signed.verify(keys, context).await?, Proof::Simple));
    }
    let Some(authorization) = request.headers().get(AUTHORIZATION) else {
        return Ok((Caller::Anonymous, Proof::None));
    };
    match str::from_utf8(authorization.as_bytes()).ok().and_then(|text| text.split_once(' ')) {
        Some((ALGORITHM, fields)) => {
            let signed = v4::Signed::in_header(request, (query, fields), None, now_seconds)?;
            let (caller, chain) = signed.verify(keys, context).await?;
            Ok((caller, Proof::V4Header(chain)))
        }
        Some(("AWS", fields)) => {
            let signed = v2::Signed::in_header(request, address, query, fields, now_seconds)?;
            Ok((signed.verify(keys, context).await?, Proof::Simple))
        }
        _ => {
            Err(ACCESS_DENIED.saying("Sign the request with AWS4-HMAC-SHA256, or with Signature Version 2."))
        }
    }
}

/// For IAM and STS. Only version 4 covers their parameters, so no other signature counts.
pub async fn verify_form(
    keys: &Keys,
    request: &mut Request,
    (query, form): (&Query, &[u8]),
    context: &Context,
) -> Result<Caller> {
    let (now_seconds, token) = (context.arrival.as_secs(), session_token(request, query));
    let digest = hex::encode(Sha256::digest(form));
    let fields = request
        .headers()
        .text(AUTHORIZATION)
        .and_then(|text| text.strip_prefix(ALGORITHM)?.strip_prefix(' '));
    let signed = match fields {
        Some(fields) => v4::Signed::in_header(request, (query, fields), Some(&digest), now_seconds)?,
        None if query.has("X-Amz-Algorithm") => {
            v4::Signed::in_query(request, query, Some(&digest), now_seconds)?
        }
        None if is_offered(request) => {
            return Err(ACCESS_DENIED.saying("Sign the request with AWS4-HMAC-SHA256."));
        }
        None => return Ok(Caller::Anonymous),
    };
    Ok(signed.verify((keys, token.as_ref().map(HeaderValue::as_bytes)), context).await?.0)
}

fn session_token(request: &Request, query: &Query) -> Option<HeaderValue> {
    let in_query =
        || query.get("X-Amz-Security-Token").or(query.get("x-amz-security-token")).map(header::value);
    request.headers().get(SESSION_TOKEN).cloned().or_else(in_query).filter(|token| !token.is_empty())
}

/// The holder of a link may store an object, and not have it deleted.
fn refuse_unsigned_expiry(request: &Request, signed: &str) -> Result<()> {
    let is_unsigned = |name: &&str| {
        request.headers().contains_key(*name) && !signed.split(';').any(|listed| listed == *name)
    };
    ["x-delete-after", "x-delete-at"]
        .into_iter()
        .find(is_unsigned)
        .map_or(Ok(()), |name| Err(v4::unsigned_header(name)))
}

/// When a request with a signature in its header was signed.
fn signing_time(request: &Request, now_seconds: u64) -> Result<u64> {
    let headers = request.headers();
    let is_repeated = headers.get_all(AMZ_DATE).iter().nth(1).is_some();
    let text = headers.text(AMZ_DATE).or_else(|| headers.text(http::header::DATE)).filter(|_| !is_repeated);
    let time = text.and_then(|text| crate::time::parse_compact(text).or_else(|| header::parse_date(text)));
    let time = time.ok_or_else(invalid_date)?;
    if time.abs_diff(now_seconds) > SKEW_SECONDS_MAX {
        let message = "The request's time is more than 15 minutes from the server's. Check your clock.";
        return Err(code(403, "RequestTimeTooSkewed", message)
            .with("RequestTime", crate::time::compact(time))
            .with("ServerTime", crate::time::compact(now_seconds)));
    }
    Ok(time)
}

fn invalid_date() -> Error {
    ACCESS_DENIED.saying("AWS authentication requires a valid Date or x-amz-date header")
}

fn expired() -> Error {
    ACCESS_DENIED.saying("Request has expired")
}

/// Adds what was signed, as text and as bytes, for the client to compare with its own.
fn showing(error: Error, [as_text, as_bytes]: [&'static str; 2], signed: &[u8]) -> Error {
    let bytes = Vec::from_iter(signed.iter().map(|byte| format!("{byte:02x}")));
    error.with(as_text, String::from_utf8_lossy(signed)).with(as_bytes, bytes.join(" "))
}
