//! From a method, an address and a sub-resource to a handler. A sub-resource that Apus lacks is refused, so
//! that a request for it never becomes a plain PUT or DELETE.

use apus_gateway::{Body, Response};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::Method;

use crate::bucket::{
    self, cors, encryption, lacking, lifecycle, notification, object_lock, ownership, policy, public_block,
    replication, versioning,
};
use crate::call::Call;
use crate::error::{INVALID_REQUEST, METHOD_NOT_ALLOWED, NOT_IMPLEMENTED, Result};
use crate::object::{self, COPY_SOURCE, RENAME_SOURCE, protection};
use crate::unsupported::Purpose;
use crate::{cross_origin, form, kept_id, listing, lock, multipart, unsupported, website};

const SUB_RESOURCES: &[&str] = &[
    "acl",
    "attributes",
    "cors",
    "delete",
    "encryption",
    "events",
    "legal-hold",
    "lifecycle",
    "location",
    "notification",
    "object-lock",
    "ownershipControls",
    "policy",
    "policyStatus",
    "publicAccessBlock",
    "renameObject",
    "replica",
    "replication",
    "retention",
    "tagging",
    "uploadId",
    "uploads",
    "versioning",
    "versions",
    "website",
];

pub fn handler<'a>(call: &'a Call<'a>, body: Body) -> Result<BoxFuture<'a, Result<Response>>> {
    if call.method == Method::OPTIONS {
        return Ok(cross_origin::preflight(call).boxed());
    }
    if call.address.is_website {
        return Ok(website::serve(call).boxed());
    }
    let resource = sub_resource(call)?;
    let method = call.method.as_str();
    let purpose = match (method, resource, call.address.key.is_some()) {
        ("GET" | "HEAD", "" | "attributes" | "uploadId", true) => Purpose::ReadingObject,
        ("GET" | "HEAD", ..) => Purpose::Reading,
        ("PUT", "", false) => Purpose::MakingBucket,
        ("PUT", "" | "uploadId", true) | ("POST", "uploads" | "uploadId", true) => Purpose::WritingObject,
        _ => Purpose::Changing,
    };
    unsupported::refuse(purpose, &call.headers, &call.query)?;
    let may_lock = call.address.key.is_some()
        && matches!((method, resource), ("PUT", "" | "replica") | ("POST", "uploads"));
    if !may_lock && !matches!(method, "GET" | "HEAD") && lock::is_requested(&call.headers) {
        return Err(
            INVALID_REQUEST.saying("Headers of object lock go with a PUT, a copy or the start of an upload.")
        );
    }
    if !matches!(method, "GET" | "HEAD")
        && kept_id::is_requested(&call.headers)
        && !may_keep_id(call, resource)
    {
        let message = "A version's own id goes with a PUT, the start of an upload or a plain DELETE.";
        return Err(INVALID_REQUEST.saying(message));
    }
    if !resource.is_empty() && !SUB_RESOURCES.contains(&resource) {
        return Ok(lacking::answer(call, resource).boxed());
    }
    Ok(match (&call.address.bucket, &call.address.key) {
        (None, _) if (method, resource) == ("GET", "") => listing::buckets(call).boxed(),
        (None, _) => return Err(METHOD_NOT_ALLOWED.into()),
        (Some(_), None) => match (method, resource) {
            ("GET", "") => listing::objects(call).boxed(),
            ("HEAD", "") => bucket::head(call).boxed(),
            ("PUT", "") => bucket::create(call, body).boxed(),
            ("POST", "") => form::receive(call, body).boxed(),
            ("DELETE", "") => bucket::delete(call).boxed(),
            ("GET", "acl") => bucket::acl::get(call).boxed(),
            ("PUT", "acl") => bucket::acl::put(call, body).boxed(),
            ("GET", "cors") => cors::get(call).boxed(),
            ("PUT", "cors") => cors::put(call, body).boxed(),
            ("DELETE", "cors") => cors::delete(call).boxed(),
            ("POST", "delete") => object::delete_many(call, body).boxed(),
            ("GET", "encryption") => encryption::get(call).boxed(),
            ("PUT", "encryption") => encryption::set(call, Some(body)).boxed(),
            ("DELETE", "encryption") => encryption::set(call, None).boxed(),
            ("GET", "events") => notification::listen(call).boxed(),
            ("GET", "lifecycle") => lifecycle::get(call).boxed(),
            ("PUT", "lifecycle") => lifecycle::put(call, body).boxed(),
            ("DELETE", "lifecycle") => lifecycle::delete(call).boxed(),
            ("GET", "location") => bucket::location(call).boxed(),
            ("GET", "notification") => notification::get(call).boxed(),
            ("PUT", "notification") => notification::put(call, body).boxed(),
            ("GET", "object-lock") => object_lock::get(call).boxed(),
            ("PUT", "object-lock") => object_lock::put(call, body).boxed(),
            ("GET", "ownershipControls") => ownership::get(call).boxed(),
            ("PUT", "ownershipControls") => ownership::set(call, Some(body)).boxed(),
            ("DELETE", "ownershipControls") => ownership::set(call, None).boxed(),
            ("GET", "policy") => policy::get(call).boxed(),
            ("PUT", "policy") => policy::put(call, body).boxed(),
            ("DELETE", "policy") => policy::delete(call).boxed(),
            ("GET", "policyStatus") => policy::status(call).boxed(),
            ("GET", "publicAccessBlock") => public_block::get(call).boxed(),
            ("PUT", "publicAccessBlock") => public_block::set(call, Some(body)).boxed(),
            ("DELETE", "publicAccessBlock") => public_block::set(call, None).boxed(),
            ("GET", "replication") => replication::get(call).boxed(),
            ("PUT", "replication") => replication::put(call, body).boxed(),
            ("DELETE", "replication") => replication::delete(call).boxed(),
            ("GET", "tagging") => bucket::tagging::get(call).boxed(),
            ("PUT", "tagging") => bucket::tagging::set(call, Some(body)).boxed(),
            ("DELETE", "tagging") => bucket::tagging::set(call, None).boxed(),
            ("GET", "uploads") => listing::uploads(call).boxed(),
            ("GET", "versioning") => versioning::get(call).boxed(),
            ("PUT", "versioning") => versioning::put(call, body).boxed(),
            ("GET", "versions") => listing::versions(call).boxed(),
            ("GET", "website") => bucket::website::get(call).boxed(),
            ("PUT", "website") => bucket::website::put(call, body).boxed(),
            ("DELETE", "website") => bucket::website::delete(call).boxed(),
            _ => return Err(METHOD_NOT_ALLOWED.into()),
        },
        (Some(_), Some(_)) => match (method, resource) {
            ("GET" | "HEAD", "") => object::get(call).boxed(),
            ("PUT" | "DELETE", "") if call.query.has("partNumber") => return Err(METHOD_NOT_ALLOWED.into()),
            ("PUT", "") if call.headers.contains_key(RENAME_SOURCE) => {
                return Err(INVALID_REQUEST.saying("A rename needs ?renameObject."));
            }
            ("PUT", "" | "renameObject") if call.query.has("versionId") => {
                return Err(METHOD_NOT_ALLOWED.into());
            }
            ("PUT", "") if call.headers.contains_key(COPY_SOURCE) => object::copy(call).boxed(),
            ("PUT", "") => object::put(call, body).boxed(),
            ("PUT", "renameObject") => object::rename(call).boxed(),
            ("PUT", "replica") => object::replica::amend(call).boxed(),
            ("DELETE", "") => object::delete(call).boxed(),
            ("GET", "acl") => object::acl::get(call).boxed(),
            ("PUT", "acl") => object::acl::put(call, body).boxed(),
            ("GET", "attributes") => object::describe(call).boxed(),
            ("GET", "legal-hold") => protection::get_legal_hold(call).boxed(),
            ("PUT", "legal-hold") => protection::put_legal_hold(call, body).boxed(),
            ("GET", "retention") => protection::get_retention(call).boxed(),
            ("PUT", "retention") => protection::put_retention(call, body).boxed(),
            ("GET", "tagging") => object::tagging::get(call).boxed(),
            ("PUT", "tagging") => object::tagging::set(call, Some(body)).boxed(),
            ("DELETE", "tagging") => object::tagging::set(call, None).boxed(),
            ("POST", "uploads") => multipart::begin(call).boxed(),
            ("PUT", "uploadId") => multipart::put_part(call, body).boxed(),
            ("GET", "uploadId") => multipart::list_parts(call).boxed(),
            ("POST", "uploadId") => multipart::complete(call, body).boxed(),
            ("DELETE", "uploadId") => multipart::abort(call).boxed(),
            _ => return Err(METHOD_NOT_ALLOWED.into()),
        },
    })
}

fn may_keep_id(call: &Call<'_>, resource: &str) -> bool {
    call.address.key.is_some()
        && matches!((call.method.as_str(), resource), ("PUT" | "DELETE", "") | ("POST", "uploads"))
        && !call.headers.contains_key(COPY_SOURCE)
        && !call.query.has("versionId")
}

/// The parameter that picks the operation, or empty text. As on Amazon, unknown ones mean nothing.
fn sub_resource<'a>(call: &'a Call<'_>) -> Result<&'a str> {
    let mut resources =
        call.query.iter().filter(|(name, _)| SUB_RESOURCES.contains(name) || lacking::is_known(name));
    let first = resources.next().map_or("", |(name, _)| name);
    match resources.find(|(name, _)| *name != first) {
        Some((other, _)) => Err(NOT_IMPLEMENTED.saying(format!("?{first} can't be combined with ?{other}."))),
        None => Ok(first),
    }
}
