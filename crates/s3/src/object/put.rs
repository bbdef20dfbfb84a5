//! Writing an object from a stream.

use apus_gateway::{Body, Response};
use apus_service::acl::bucket_owner;
use apus_service::{Destination, Operation, Upload};
use apus_store::{Attributes, Etag};
use http::header::{CONTENT_LENGTH, ETAG, TRANSFER_ENCODING};

use super::attributes::{CHECKSUM, etag, forget_chunking, new_attributes};
use super::precondition::Precondition;
use crate::bucket::schedule::Schedule;
use crate::call::Call;
use crate::error::{MISSING_LENGTH, Result};
use crate::payload::Payload;
use crate::{acl, encryption, kept_id, lock, reply, storage_class};

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let payload = Payload::new(call, body)?;
    check_framing(call)?;
    let precondition = Precondition::of(&call.headers)?;
    let destination = destination(call).await?;
    let mut attributes = new_attributes(&call.headers, call.service().now())?;
    if payload.is_chunked() {
        forget_chunking(&mut attributes);
    }
    write(call, (destination, precondition), attributes, payload).await
}

pub fn check_framing(call: &Call<'_>) -> Result<()> {
    let is_framed = call.headers.contains_key(CONTENT_LENGTH) || call.headers.contains_key(TRANSFER_ENCODING);
    if is_framed { Ok(()) } else { Err(MISSING_LENGTH.into()) }
}

/// The call's own key, if it may write there.
pub async fn destination(call: &Call<'_>) -> Result<Destination> {
    Ok(call.service().destination(&call.requester, call.admit(Operation::PutObject).await?).await?)
}

/// Gives a new object its owner, and the storage class, id, ACL and lock that the call's headers ask for.
pub async fn assign(call: &Call<'_>, destination: &Destination, attributes: &mut Attributes) -> Result<()> {
    if let Some(class) = call.headers.get(storage_class::HEADER) {
        let class = String::from_utf8_lossy(class.as_bytes());
        attributes.set_own_policy(storage_class::named(call.service().policies(), &class)?);
    }
    let kept = kept_id::requested(&call.headers)?;
    if let Some(id) = &kept {
        call.service().request_id((destination, call), id, attributes)?;
        kept_id::mark_replica(&call.headers, id, attributes)?;
    }
    if lock::is_requested(&call.headers) {
        // The retention of a version from elsewhere may have ended since.
        let wanted = lock::requested(&call.headers, kept.map_or_else(|| call.service().now(), |id| id.time))?;
        call.service().request_lock((destination, call), wanted, attributes)?;
    }
    let wanted = acl::requested(&call.headers, destination.owner(), bucket_owner(destination.container()))?;
    Ok(call.service().assign((destination, call), wanted, attributes).await?)
}

/// Stores the payload, and answers as a PUT does.
pub async fn write(
    call: &Call<'_>,
    (destination, precondition): (Destination, Precondition),
    attributes: Attributes,
    mut payload: Payload,
) -> Result<Response> {
    let service = call.service();
    if precondition.is_set() {
        precondition.check(destination.present(service.now()))?;
    }
    let schedule = Schedule::of(call, destination.container()).await?;
    let mut upload = Upload { length: payload.length, md5: payload.md5.map(Etag), ..Upload::default() };
    (upload.new.attributes, upload.encryption) = (attributes, encryption::requested(call)?);
    assign(call, &destination, &mut upload.new.attributes).await?;
    let staged = service.stage(&destination, (&upload, None), &mut payload).await?;
    if let Some(checksum) = &payload.checksum {
        upload.new.attributes.system.set(CHECKSUM, checksum.to_string());
    }
    let holds = |current: Option<&_>| precondition.holds(current);
    let published = service.publish(destination, staged, (upload, precondition.is_set().then_some(&holds)));
    let object = published.await.map_err(|error| precondition.explain(error))?;

    let mut response = reply::ok();
    let headers = response.headers_mut();
    headers.insert(ETAG, etag(&object));
    encryption::show(call, object.protection(), headers);
    reply::show_new_version(&object, headers);
    schedule.show_expiry(call.key()?, &object, headers);
    if let Some(checksum) = payload.checksum {
        checksum.show(headers);
    }
    Ok(response)
}
