//! The console's way to the Swift API. Its requests pass the whole pipeline, as any client's do.
//!
//! The target travels beside the URL, because a browser would resolve the dots in an object's name.

use apus_gateway::{Api, Body, Caller, Context, Request, Response};
use http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, ORIGIN};
use http::uri::PathAndQuery;
use http::{HeaderValue, Method};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::Front;
use crate::api::{self, BODY_BYTES_MAX, Refusal, Result, Right, TOKEN};

pub(crate) async fn relay(front: &Front<impl Api>, mut request: Request, context: Context) -> Response {
    let target = request.headers_mut().remove("x-apus-target");
    let target = target.as_ref().map_or(&[][..], HeaderValue::as_bytes);
    forward(front, target, request, context).await.unwrap_or_else(Refusal::into_response)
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
        forward(front, field("target").as_bytes(), Request::from_parts(head, Body::empty()), context).await
    };
    fetch.await.unwrap_or_else(Refusal::into_response)
}

async fn forward(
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

    let path = percent_decode_str(target.path()).decode_utf8_lossy();
    let name = utf8_percent_encode(path.rsplit('/').next().unwrap_or_default(), NON_ALPHANUMERIC);
    let disposition = HeaderValue::try_from(format!("attachment; filename*=UTF-8''{name}"));
    let disposition = disposition.map_err(Refusal::internal)?;
    *request.uri_mut() = target.into();
    request.headers_mut().remove(ORIGIN);
    let mut response = front.pass(request, context).await;
    if response.status().is_success() {
        response.headers_mut().insert(CONTENT_DISPOSITION, disposition);
    }
    Ok(response)
}
