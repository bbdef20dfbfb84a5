//! Symlinks. A static one also names the ETag that its target must have.

use apus_gateway::resolve::{Unresolved, link_target};
use apus_gateway::{Body, Response, unquote_etag};
use apus_service::{Destination, Opened, Test, Upload};
use apus_store::{Kind, Symlink, Whole};
use http::header::{CONTENT_LOCATION, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, HeaderName, StatusCode};

use super::names::LINK_TARGET;
use super::upload;
use crate::call::Call;
use crate::header::{self, Headers};
use crate::listing::is_static;
use crate::path::{self, ObjectPath, quote};
use crate::refusal::{Refusal, Result};

const ACCOUNT: HeaderName = HeaderName::from_static("x-symlink-target-account");
const ETAG: HeaderName = HeaderName::from_static("x-symlink-target-etag");
const BYTES: HeaderName = HeaderName::from_static("x-symlink-target-bytes");

/// A link, and the ETag that it is to pin.
type Wanted = (Symlink, Option<String>);

pub async fn put(call: &Call, path: &ObjectPath, body: Body) -> Result<Response> {
    let destination = upload::destination(call, path).await?;
    call.check_framing()?;
    upload::check_empty(body, "Symlink").await?;
    let (wanted, test) = (requested(call, path)?, upload::test(call)?);
    let mut upload = upload::requested(call, &path.object)?;
    if call.headers.text(CONTENT_TYPE).is_none_or(str::is_empty) {
        upload.new.attributes.content_type.clear();
    }
    store(call, destination, wanted, (upload, test)).await
}

pub fn requested(call: &Call, path: &ObjectPath) -> Result<Wanted> {
    if call
        .headers
        .text(LINK_TARGET)
        .is_some_and(|text| path::decode(text.as_bytes()).is_ok_and(|it| it.starts_with('/')))
    {
        return Err(path::malformed_header("X-Symlink-Target"));
    }
    let account = path::account_from_header(&call.headers, ACCOUNT.as_str())?;
    let target =
        path::from_header(account.as_ref().unwrap_or(&path.account), &call.headers, "X-Symlink-Target")?;
    amended(
        call,
        Symlink {
            account,
            container: target.container,
            object: target.object,
            pinned: None,
            manifest_etag: None,
        },
    )
}

/// The link with the account and the ETag that the call's headers state, where they state any.
pub fn amended(call: &Call, link: Symlink) -> Result<Wanted> {
    let etag = call.headers.get(ETAG).map(|it| unquote_etag(it.as_bytes())).filter(|it| !it.is_empty());
    if etag.is_some_and(|etag| etag.iter().any(|byte| b";\"\\".contains(byte))) {
        return Err(Refusal::bad_request("Bad X-Symlink-Target-Etag format"));
    }
    let etag = etag
        .map(|etag| String::from_utf8_lossy(etag).into_owned())
        .or(link.pinned.as_ref().map(|it| it.etag.to_string()));
    let account = path::account_from_header(&call.headers, ACCOUNT.as_str())?.or(link.account);
    Ok((Symlink { account, ..link }, etag))
}

/// A link without a type gets its pinned target's. Only someone who may read that can make the link.
pub async fn store(
    call: &Call,
    destination: Destination,
    (mut link, etag): Wanted,
    (mut upload, test): (Upload, Test<'_>),
) -> Result<Response> {
    let container = destination.container();
    let (mut at, mut content_type) =
        (link_target(&container.account, &link), "application/symlink".to_owned());
    if (&at.account, &at.container, &at.object) == (&container.account, &container.name, destination.name()) {
        return Err(Refusal::bad_request("Symlink cannot target itself"));
    }
    if let Some(etag) = etag.as_ref().filter(|_| call.requester.is_syncing) {
        // Its target may arrive later. Whoever reads the link is held to the pin all the same.
        let pinned = etag.parse().ok().zip(call.headers.text(BYTES).and_then(|size| size.parse().ok()));
        let (etag, size) =
            pinned.ok_or_else(|| Refusal::bad_request("Bad X-Symlink-Target-Etag or -Bytes"))?;
        link.pinned = Some(Whole { size, etag });
    } else if let Some(etag) = etag {
        let target = match call.service().resolver((&call.requester, call)).pin(&mut at, &etag).await {
            Ok(target) => target,
            Err(Unresolved::Missing) => {
                return Err(Refusal::conflict("X-Symlink-Target does not exist").at(&at));
            }
            Err(reason) => return Err(Refusal::from(reason).at(&at)),
        };
        link.pinned = Some(Whole { size: target.listed_size(), etag: target.etag });
        link.manifest_etag = is_static(&target).then(|| target.whole().etag);
        content_type = target.attributes.content_type;
    }
    if upload.new.attributes.content_type.is_empty() {
        upload.new.attributes.content_type = content_type;
    }
    upload.new.kind = Kind::Symlink(Box::new(link));
    upload::write(call, destination, (upload, test), Body::empty()).await
}

/// Says where a link led, or describes one that wasn't followed.
pub fn show(opened: &Opened, headers: &mut HeaderMap) {
    if let Some(link) = &opened.link {
        headers.insert(CONTENT_LOCATION, header::value(path::url_of(&link.target)));
    }
    let Kind::Symlink(link) = &opened.object.kind else { return };
    headers.insert(LINK_TARGET, header::value(quote(format!("{}/{}", link.container, link.object))));
    if let Some(account) = &link.account {
        headers.insert(ACCOUNT, header::value(quote(&**account)));
    }
    if let Some(pinned) = &link.pinned {
        headers.insert(ETAG, header::etag(pinned.etag, false));
        headers.insert(BYTES, pinned.size.into());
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
