//! RenameObject.

use apus_gateway::header::Headers;
use apus_gateway::{Conditions, Precedence, Response, Validators, Verdict};
use apus_service::{Operation, Permit};
use apus_store::{Object, ObjectName};
use http::{HeaderMap, HeaderValue};
use sha2::{Digest, Sha256};

use super::attributes::etag;
use super::precondition::{prefixed_conditions, unmet};
use crate::address::{decode, key_name};
use crate::call::Call;
use crate::error::{INVALID_REQUEST, NO_SUCH_KEY, PRECONDITION_FAILED, Result, code, invalid_argument};
use crate::reply;

pub const RENAME_SOURCE: &str = "x-amz-rename-source";
const TOKEN: &str = "x-amz-client-token";
const OF_NEW_OBJECTS: [&str; 6] =
    ["x-amz-acl", "x-amz-copy-source", "x-amz-grant-", "x-amz-meta", "x-amz-tagging", "x-amz-website-"];
const TOKEN_BYTES_MAX: usize = 64;
/// The key, in system metadata, of the [`Receipt`] for the rename that gave an object its name.
const RECEIPT: &str = "s3-renamed";

/// A digest of a request's parameters, and then its token.
struct Receipt(Vec<u8>);

pub async fn rename(call: &Call<'_>) -> Result<Response> {
    // A policy's conditions would go by these, though the object keeps what it has.
    if let Some(name) =
        call.headers.keys().find(|name| OF_NEW_OBJECTS.iter().any(|start| name.as_str().starts_with(start)))
    {
        return Err(INVALID_REQUEST.saying(format!("A rename changes only the key; leave {name} out.")));
    }
    let (receipt, write) = (Receipt::of(call)?, call.admit(Operation::PutObject).await?);
    if let Some(receipt) = &receipt
        && let Some(object) = receipt.earlier_outcome(&write)?
    {
        return Ok(answer(object));
    }
    let from = source_key(call).await?;
    let delete = call.admit_version(Operation::DeleteObject, &from, None).await?;
    // Only whoever may read learns that the source is missing.
    call.admit_version(Operation::GetObject, &from, None).await?;

    let (of_source, of_destination) =
        (prefixed_conditions(&call.headers, RENAME_SOURCE), Conditions::of(&call.headers));
    let holds = |current: Option<&Object>| match current {
        Some(current) => judge(&of_destination, current) == Verdict::Proceed,
        None => of_destination.if_match.or(of_destination.if_modified_since).is_none(),
    };
    let amend = |source: &Object| {
        match judge(&of_source, source) {
            Verdict::Proceed => {}
            verdict => return Err(unmet(&of_source, verdict, "x-amz-rename-source-")),
        }
        let mut attributes = source.attributes.clone();
        match &receipt {
            Some(receipt) => attributes.system.set(RECEIPT, receipt.0.clone()),
            None => drop(attributes.system.remove(RECEIPT)),
        }
        Ok(attributes)
    };
    let error =
        match call.service().rename((&call.requester, call), (&delete, &write), Some(&holds), amend).await {
            Ok(object) => return Ok(answer(&object)),
            Err(error) => error,
        };
    // An earlier attempt may have committed meanwhile.
    if let Some(receipt) = receipt.filter(|_| error.is(NO_SUCH_KEY) || error.is(PRECONDITION_FAILED))
        && let Some(object) = receipt.earlier_outcome(&call.admit(Operation::PutObject).await?)?
    {
        return Ok(answer(object));
    }
    Err(error)
}

fn answer(object: &Object) -> Response {
    let mut response = reply::ok();
    reply::show_new_version(object, response.headers_mut());
    response
}

fn judge(conditions: &Conditions<'_>, object: &Object) -> Verdict {
    let etag = etag(object);
    conditions.judge(
        Validators { etag: etag.as_bytes(), modified_seconds: object.created.seconds() },
        Precedence::Standard,
    )
}

/// Amazon's reference has the bucket before the key, and its clients send the key alone.
async fn source_key(call: &Call<'_>) -> Result<ObjectName> {
    let text = call.headers.text(RENAME_SOURCE).unwrap_or_default();
    let invalid =
        || invalid_argument(RENAME_SOURCE, text, "Write the source as /BUCKET/KEY, in this same bucket.");
    let (path, start) = (decode(text)?, format!("{}/", call.bucket()?));
    let key = |key: &str| if key.is_empty() { Err(invalid()) } else { key_name(key) };
    if let Some(rest) = path.strip_prefix('/') {
        return key(rest
            .strip_prefix(&start)
            .or(Some(rest).filter(|rest| !rest.contains('/')))
            .ok_or_else(invalid)?);
    }
    let Some(inside) = path.strip_prefix(&start).filter(|inside| !inside.is_empty()) else {
        return key(&path);
    };
    match key_name(&path) {
        Ok(whole) if is_readable(call, &whole).await? => {
            match is_readable(call, &key(inside)?).await? {
                true => Err(INVALID_REQUEST
                    .saying("The source could be either of two keys; write it as /BUCKET/KEY.")),
                false => Ok(whole),
            }
        }
        _ => key(inside),
    }
}

async fn is_readable(call: &Call<'_>, key: &ObjectName) -> Result<bool> {
    match call.admit_version(Operation::GetObject, key, None).await {
        Err(error) if error.status().is_client_error() => Ok(false),
        permit => Ok(permit?.object().is_some()),
    }
}

impl Receipt {
    fn of(call: &Call<'_>) -> Result<Option<Self>> {
        let Some(token) = call.headers.get(TOKEN).map(HeaderValue::as_bytes).filter(|it| !it.is_empty())
        else {
            return Ok(None);
        };
        if token.len() > TOKEN_BYTES_MAX || !token.iter().all(u8::is_ascii_graphic) {
            let message = "A client token has at most 64 visible ASCII characters.";
            return Err(invalid_argument(TOKEN, String::from_utf8_lossy(token), message));
        }
        Ok(Some(Self([&digest_of_parameters(&call.headers), token].concat())))
    }

    /// The object at the permit's name, if this same request has put it there.
    fn earlier_outcome<'a>(&self, permit: &'a Permit) -> Result<Option<&'a Object>> {
        let token_start = Sha256::output_size();
        match permit.object().and_then(|object| object.attributes.system.get(RECEIPT)) {
            Some(stored) if *stored == self.0 => Ok(permit.object()),
            Some(stored) if stored.get(token_start..) == self.0.get(token_start..) => {
                let message = "This client token was used for a rename with other parameters.";
                Err(code(400, "IdempotencyParameterMismatch", message).into())
            }
            _ => Ok(None),
        }
    }
}

fn digest_of_parameters(headers: &HeaderMap) -> Vec<u8> {
    let conditions = [prefixed_conditions(headers, RENAME_SOURCE), Conditions::of(headers)]
        .map(|it| [it.if_match, it.if_none_match, it.if_modified_since, it.if_unmodified_since]);
    let values = conditions.into_iter().flatten().chain([headers.get(RENAME_SOURCE)]);
    let lines = Vec::from_iter(values.map(|value| value.map(HeaderValue::as_bytes).unwrap_or_default()));
    Sha256::digest(lines.join(&b'\n')).to_vec()
}
