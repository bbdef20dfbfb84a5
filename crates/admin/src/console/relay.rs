//! The console's way to both APIs. Its requests pass the whole pipeline, as any client's do.
//!
//! The target travels beside the URL, because a browser would resolve the dots in an object's name.

use apus_gateway::{Api, Body, Caller, Context, Relayed, Request, Response};
use http::header::{AUTHORIZATION, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, ORIGIN};
use http::uri::PathAndQuery;
use http::{HeaderName, HeaderValue, Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode, percent_decode_str, utf8_percent_encode};

use crate::Front;
use crate::api::{self, BODY_BYTES_MAX, Refusal, Result, Right, TOKEN};

pub(super) fn take_target(request: &mut Request) -> HeaderValue {
    request.headers_mut().remove("x-apus-target").unwrap_or(HeaderValue::from_static(""))
}

/// Lock, lifecycle, policies and parts are in S3's API alone. The token stands in for a signature there. The target
/// is written as for Swift, so it always names the account.
pub(crate) async fn relay_to_s3(
    front: &Front<impl Api>,
    mut request: Request,
    mut context: Context,
) -> Response {
    let send = async {
        let caller = api::authorize(front, &mut request, &mut context, Right::User).await?;
        let target = take_target(&mut request);
        let parts = target.to_str().ok().and_then(|target| target.strip_prefix("/v1/")?.split_once('/'));
        let (account, rest) = parts
            .filter(|(_, rest)| !rest.is_empty() && !rest.starts_with(['/', '?', '#']))
            .ok_or_else(|| Refusal::bad_request("the target must start with /v1/ACCOUNT/CONTAINER"))?;
        let account = percent_decode_str(account).decode_utf8_lossy();
        // S3 would take the name for that of a bucket in the caller's own account.
        if !caller.is_reseller_admin() && caller.identity().is_none_or(|identity| identity.home != account) {
            return Err(Refusal::new(StatusCode::FORBIDDEN, "only an admin can do this in another account"));
        }
        *request.uri_mut() = PathAndQuery::try_from(format!("/{rest}")).map_err(Refusal::bad_request)?.into();
        let headers = request.headers_mut();
        headers.insert("x-amz-apus-account", HeaderValue::from_str(&account).map_err(Refusal::bad_request)?);
        for name in [AUTHORIZATION, ORIGIN] {
            headers.remove(name);
        }
        request.extensions_mut().insert(Relayed(std::mem::take(&mut context.caller)));
        Ok(without_metadata(front.pass(request, context).await))
    };
    send.await.unwrap_or_else(Refusal::into_response)
}

pub(crate) async fn relay(front: &Front<impl Api>, mut request: Request, context: Context) -> Response {
    let target = take_target(&mut request);
    attach(front, target.as_bytes(), request, context).await.unwrap_or_else(Refusal::into_response)
}

/// A form brings the token, so that the browser streams the object to a file and no URL holds a secret.
pub(crate) async fn download(front: &Front<impl Api>, request: Request, context: Context) -> Response {
    let (mut head, body) = request.into_parts();
    let fetch = async {
        let form = body.read_to_end(BODY_BYTES_MAX).await.map_err(Refusal::unreadable)?;
        let field =
            |wanted| form_urlencoded::parse(&form).find(|(name, _)| name == wanted).unwrap_or_default().1;
        head.method = Method::GET;
        head.headers.remove(CONTENT_LENGTH);
        head.headers.remove(CONTENT_TYPE);
        head.headers.insert(TOKEN, HeaderValue::from_str(&field("token")).map_err(Refusal::bad_request)?);
        attach(front, field("target").as_bytes(), Request::from_parts(head, Body::empty()), context).await
    };
    fetch.await.unwrap_or_else(Refusal::into_response)
}

/// Has the answer saved under the object's name, and never shown.
async fn attach(
    front: &Front<impl Api>,
    target: &[u8],
    request: Request,
    context: Context,
) -> Result<Response> {
    let path =
        percent_decode(target.split(|&byte| byte == b'?').next().unwrap_or_default()).decode_utf8_lossy();
    let name = utf8_percent_encode(path.rsplit('/').next().unwrap_or_default(), NON_ALPHANUMERIC);
    let disposition = HeaderValue::try_from(format!("attachment; filename*=UTF-8''{name}"));
    let disposition = disposition.map_err(Refusal::internal)?;
    let mut response = without_metadata(forward(front, target, request, context).await?);
    if response.status().is_success() {
        response.headers_mut().insert(CONTENT_DISPOSITION, disposition);
    }
    Ok(response)
}

/// The console reads it as JSON. In headers, its size or a name beyond ASCII can fail the answer at a reverse proxy.
fn without_metadata(mut response: Response) -> Response {
    let is_metadata = |name: &&HeaderName| {
        ["x-object-meta-", "x-amz-meta-"].iter().any(|start| name.as_str().starts_with(start))
    };
    for name in Vec::from_iter(response.headers().keys().filter(is_metadata).cloned()) {
        response.headers_mut().remove(name);
    }
    response
}

pub(super) async fn forward(
    front: &Front<impl Api>,
    target: &[u8],
    mut request: Request,
    mut context: Context,
) -> Result<Response> {
    let target = PathAndQuery::try_from(target).ok().filter(|target| target.path().starts_with("/v1/"));
    let target = target.ok_or_else(|| Refusal::bad_request("the target must be a path under /v1/"))?;
    // Every origin may read these answers, so they are not for strangers, even from a public container.
    api::authorize(front, &mut request, &mut context, Right::User).await?;
    context.caller = Caller::Anonymous;
    *request.uri_mut() = target.into();
    request.headers_mut().remove(ORIGIN);
    Ok(front.pass(request, context).await)
}
