//! Symlinks. A static one also names the ETag that its target must have.

use apus_gateway::resolve::{Unresolved, link_target};
use apus_gateway::{Body, Response, unquote_etag};
use apus_store::{Kind, Object, Symlink, Whole};
use http::header::{CONTENT_LOCATION, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, HeaderName, StatusCode};

use crate::call::Call;
use crate::header::{self, Headers};
use crate::large;
use crate::object::{self, Destination, Upload};
use crate::path::{self, ObjectPath, quote};
use crate::refusal::{Refusal, Result};

pub const TARGET: HeaderName = HeaderName::from_static("x-symlink-target");
const ACCOUNT: HeaderName = HeaderName::from_static("x-symlink-target-account");
const ETAG: HeaderName = HeaderName::from_static("x-symlink-target-etag");
const BYTES: HeaderName = HeaderName::from_static("x-symlink-target-bytes");

pub async fn put(call: &Call, path: &ObjectPath, body: Body) -> Result<Response> {
    let destination = Destination::admit(call, path).await?;
    call.check_framing()?;
    object::check_empty(body, "Symlink").await?;
    let mut link = requested(call, path)?;
    let mut content_type = "application/symlink".to_owned();
    if let Some(etag) =
        call.headers.get(ETAG).map(|it| unquote_etag(it.as_bytes())).filter(|it| !it.is_empty())
    {
        let target = pin(call, link_target(&path.account, &link), etag).await?;
        link.pinned = Some(Whole { size: target.listed_size(), etag: target.etag });
        link.manifest_etag = large::is_static(&target).then(|| target.whole().etag);
        content_type = target.attributes.content_type;
    }

    let mut upload = Upload::requested(call, &path.object, Some(0))?;
    if call.headers.text(CONTENT_TYPE).is_none_or(str::is_empty) {
        upload.new.attributes.content_type = content_type;
    }
    upload.new.kind = Kind::Symlink(Box::new(link));
    Ok(object::created(&destination.write(call, upload, Body::empty()).await?.object))
}

fn requested(call: &Call, path: &ObjectPath) -> Result<Symlink> {
    if call
        .headers
        .text(TARGET)
        .is_some_and(|text| path::decode(text.as_bytes()).is_ok_and(|it| it.starts_with('/')))
    {
        return Err(path::malformed_header("X-Symlink-Target"));
    }
    let account = path::account_from_header(&call.headers, ACCOUNT.as_str())?;
    let target =
        path::from_header(account.as_ref().unwrap_or(&path.account), &call.headers, "X-Symlink-Target")?;
    if target == *path {
        return Err(Refusal::bad_request("Symlink cannot target itself"));
    }
    Ok(Symlink {
        account,
        container: target.container,
        object: target.object,
        pinned: None,
        manifest_etag: None,
    })
}

/// What a new static link stands for. Only someone who may read that can make the link.
async fn pin(call: &Call, mut target: ObjectPath, etag: &[u8]) -> Result<Object> {
    if etag.iter().any(|byte| b";\"\\".contains(byte)) {
        return Err(Refusal::bad_request("Bad X-Symlink-Target-Etag format"));
    }
    let found = call.resolver().pin(&mut target, &String::from_utf8_lossy(etag)).await;
    found.map_err(|reason| match reason {
        Unresolved::Missing => located(Refusal::conflict("X-Symlink-Target does not exist"), &target),
        reason => located(reason.into(), &target),
    })
}

/// Moves `path` on to what `object` links to, or with `?symlink=get` describes the link.
pub async fn follow(
    call: &Call,
    path: &mut ObjectPath,
    object: Object,
    headers: &mut HeaderMap,
) -> Result<Object> {
    let Kind::Symlink(link) = &object.kind else { return Ok(object) };
    if call.query.get("symlink") == Some("get") {
        headers.insert(TARGET, header::value(quote(format!("{}/{}", link.container, link.object))));
        if let Some(account) = &link.account {
            headers.insert(ACCOUNT, header::value(quote(&**account)));
        }
        if let Some(pinned) = &link.pinned {
            headers.insert(ETAG, header::etag(pinned.etag, false));
            headers.insert(BYTES, pinned.size.into());
        }
        return Ok(object);
    }
    match call.resolver().follow(path, object).await {
        Ok(target) => {
            headers.insert(CONTENT_LOCATION, header::value(path::url_of(path)));
            Ok(target)
        }
        Err(Unresolved::TooManyLinks) => Err(Unresolved::TooManyLinks.into()),
        Err(reason) => Err(located(reason.into(), path)),
    }
}

/// The answer to a POST that has changed a link's own metadata.
pub fn redirect(path: &ObjectPath, link: &Symlink) -> Response {
    let message = "The requested POST was applied to a symlink. POST directly to the target to apply \
                   requested metadata.";
    let mut response = Refusal::new(StatusCode::TEMPORARY_REDIRECT, message).into_response();
    let headers = response.headers_mut();
    headers.insert(LOCATION, header::value(path::url_of(&link_target(&path.account, link))));
    if let Some(pinned) = &link.pinned {
        headers.insert(ETAG, header::etag(pinned.etag, false));
    }
    response
}

fn located(refusal: Refusal, path: &ObjectPath) -> Refusal {
    refusal.with_header(CONTENT_LOCATION, header::value(path::url_of(path)))
}
