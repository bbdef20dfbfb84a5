//! Requests of another site's container sync, which a realm's key and the container's sign together.

use apus_service::targets::{SyncRequest, quote_path};
use apus_service::{Scope, acl};
use http::{Method, StatusCode};

use crate::call::Call;
use crate::header::{self, Headers};
use crate::path::{self, Target};
use crate::query::Query;
use crate::refusal::{Refusal, Result};

pub const AUTH: &str = "x-container-sync-auth";
/// The signature covers none of these, and each would change what the request does.
const IGNORED_HEADERS: [&str; 3] = ["x-copy-from", "x-import-versioned", "x-open-expired"];

/// Gives the call the rights of its signature: to look at, write, change and delete the objects of one container.
pub async fn admit(call: &mut Call, target: &Target) -> Result<()> {
    let invalid = || {
        let message = "X-Container-Sync-Auth header not valid; contact cluster operator for support.";
        Refusal::new(StatusCode::UNAUTHORIZED, message)
    };
    let words = Vec::from_iter(call.headers.text(AUTH).unwrap_or_default().split_whitespace());
    let ([realm, nonce, signature], Target::Object(object)) = (&words[..], target) else {
        return Err(invalid());
    };
    let realm = call.service().targets().ok().and_then(|targets| targets.realm(realm)).ok_or_else(invalid)?;
    let container = call.service().find(object.parent().place()).await?.container;
    let request = SyncRequest {
        method: call.method.as_str(),
        path: &quote_path(&path::decode(call.uri.path().as_bytes())?),
        timestamp: call.headers.text(header::TIMESTAMP).ok_or_else(invalid)?,
        nonce,
        container_key: container
            .as_ref()
            .and_then(|it| it.properties.system.get(acl::SYNC_KEY))
            .ok_or_else(invalid)?,
    };
    if !matches!(call.method, Method::HEAD | Method::PUT | Method::POST | Method::DELETE)
        || !realm.has_signed(&request, signature)
    {
        call.requester.note_sign_in(Some(&realm.name), Some(&"a container sync's signature is wrong"));
        return Err(invalid());
    }
    (call.requester.signed, call.requester.is_syncing) = (Some(Scope::Container(object.parent())), true);
    call.requester.opens_expired = false;
    // The sender asks after the link or the manifest itself, and may not be able to reach what that names.
    call.query =
        Query::parse(if call.method == Method::HEAD { "symlink=get&multipart-manifest=get" } else { "" })?;
    for name in IGNORED_HEADERS {
        call.headers.remove(name);
    }
    Ok(())
}
