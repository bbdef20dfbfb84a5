//! Making an object of an upload's parts.

use apus_gateway::header::Headers;
use apus_gateway::{Body, Response};
use apus_store::{Attributes, Kind, Part, PartChoice, Protection, Upload, UploadId};

use super::{Plan, upload_id};
use crate::bucket::schedule::Schedule;
use crate::call::Call;
use crate::checksum::{Algorithm, Checksum, TYPE_HEADER};
use crate::document::Element;
use crate::encryption::{self, Echo};
use crate::error::{ENTITY_TOO_SMALL, Error, INVALID_PART, INVALID_REQUEST, MALFORMED_XML, Result, code};
use crate::object::{CHECKSUM, Precondition, checksum_of, destination, early_version, etag};
use crate::payload::Payload;
use crate::{keep_alive, limits, reply};

pub async fn complete(call: &Call<'_>, body: Body) -> Result<Response> {
    let mut payload = Payload::new(call, body)?;
    let (promised, precondition) = (payload.take_checksum(), Precondition::of(&call.headers)?);
    let (service, destination, id) = (call.service().clone(), destination(call).await?, upload_id(call)?);
    let current = destination.present(service.now());
    // A client that missed the answer sends its completion again, and the store lets that succeed.
    let is_repeat = current
        .is_some_and(|object| matches!(object.kind, Kind::Multipart(assembly) if assembly.upload == id));
    let (customer_key, echo) = (encryption::customer_key(call, encryption::OWN_KEY)?, Echo::of(call));
    let has_key = customer_key.is_some();
    if !is_repeat {
        let upload = service.upload(&destination, id).await?;
        // As on Amazon, the key may be left out unless the answer is to have a checksum.
        if customer_key.is_some() || Plan::of(&upload).is_some() {
            upload.check_key(customer_key.as_ref())?;
        }
        precondition.check(current)?;
    } else if let Some((object, key)) = current.zip(customer_key) {
        object.check_key(&key)?;
    }

    let (mut document, loan) =
        payload.into_xml("CompleteMultipartUpload", limits::LIST_DOCUMENT_BYTES).await?;
    document.children.retain(|child| child.name == "Part");
    let choices: Vec<_> = document.children.iter().map(|part| choice(id, part)).collect::<Result<_>>()?;
    if choices.is_empty() {
        return Err(MALFORMED_XML.into());
    }
    if !choices.is_sorted_by(|one, next| one.number < next.number) {
        return Err(code(400, "InvalidPartOrder", "List the parts in rising order of number.").into());
    }
    let (location, versioning) = (call.location(call.key()?)?, destination.container().versioning);
    let expected_size = call.headers.text("x-amz-mp-object-size").map(String::from);
    let has_type = call.headers.contains_key(TYPE_HEADER);
    let (bucket, schedule) = (call.bucket()?.clone(), Schedule::of(call, destination.container()).await?);
    // It takes long only if what it replaces is archived.
    let work = async move {
        let _loan = loan;
        let finish = |upload: &Upload, parts: &[Part]| {
            check_sizes(parts, expected_size.as_deref())?;
            document
                .children
                .iter()
                .zip(parts)
                .try_for_each(|(listed, part)| check_checksum(id, listed, part))?;
            // As in Swift, a checksum counts for nothing unless the upload, or its type here, announces it.
            attributes(upload, parts, promised.as_ref().filter(|_| Plan::of(upload).is_some() || has_type))
        };
        let holds = |current: Option<&_>| precondition.holds(current);
        let wanted = ((id, &choices[..]), precondition.is_set().then_some(&holds as _));
        let completed = service.complete_upload(&destination, wanted, finish);
        let object = completed.await.map_err(|error| precondition.explain(error))?;
        let shows_checksum = has_key || object.protection() != Some(Protection::Customer);
        let mut response = reply::document("CompleteMultipartUploadResult", |xml| {
            xml.text("Location", location);
            xml.text("Bucket", bucket);
            xml.text("Key", destination.name());
            xml.optional("ETag", etag(&object).to_str().ok());
            if let Some(checksum) = checksum_of(&object).filter(|_| shows_checksum) {
                checksum.write_with_type(xml);
            }
        });
        echo.show(object.protection(), response.headers_mut());
        reply::show_new_version(&object, response.headers_mut());
        schedule.show_expiry(destination.name(), &object, response.headers_mut());
        Ok(response)
    };
    keep_alive::answer(call.context.transaction.clone(), work, || {
        early_version(versioning, None, call.service().now())
    })
    .await
}

fn choice(id: UploadId, part: &Element) -> Result<PartChoice> {
    let (number, etag) = part.value("PartNumber")?.zip(part.word("ETag")).ok_or(MALFORMED_XML)?;
    Ok(PartChoice { number, etag: etag.trim_matches('"').parse().map_err(|_| invalid_part(id, part))? })
}

fn invalid_part(id: UploadId, part: &Element) -> Error {
    let field = |name| part.word(name).unwrap_or_default();
    INVALID_PART.with("UploadId", id).with("PartNumber", field("PartNumber")).with("ETag", field("ETag"))
}

fn check_sizes(parts: &[Part], expected: Option<&str>) -> Result<()> {
    if let Some(part) = parts.iter().rev().skip(1).rfind(|part| part.size < limits::PART_BYTES_MIN) {
        return Err(ENTITY_TOO_SMALL
            .saying("Every part but the last must have at least 5 MiB.")
            .with("PartNumber", part.number)
            .with("ProposedSize", part.size)
            .with("MinSizeAllowed", limits::PART_BYTES_MIN));
    }
    let size: u64 = parts.iter().map(|part| part.size).sum();
    if expected.is_some_and(|expected| expected.parse() != Ok(size)) {
        return Err(INVALID_REQUEST
            .saying(format!("The parts have {size} bytes, which is not x-amz-mp-object-size.")));
    }
    Ok(())
}

fn check_checksum(id: UploadId, listed: &Element, part: &Part) -> Result<()> {
    let differs = |own: Checksum| {
        listed.word(&own.algorithm.element()).is_some_and(|value| !value.is_empty() && value != own.value())
    };
    if Checksum::from_stored(&part.checksum).is_some_and(differs) {
        Err(invalid_part(id, listed))
    } else {
        Ok(())
    }
}

/// The object has a checksum if the upload asked for one, and no part came with another kind.
fn attributes(upload: &Upload, parts: &[Part], promised: Option<&Checksum>) -> Result<Attributes> {
    let mut attributes = upload.attributes.clone();
    attributes.system.remove(CHECKSUM);
    let Some(Plan { algorithm, is_composite }) = Plan::of(upload) else {
        promised.map_or(Ok(()), |promised| check_unplanned(parts, promised))?;
        return Ok(attributes);
    };
    let whole = checksums(parts, algorithm).and_then(|parts| {
        if is_composite { Some(algorithm.compose(&parts)) } else { algorithm.concatenate(&parts) }
    });
    if promised.is_some_and(|promised| whole.as_ref().is_none_or(|whole| whole.digest != promised.digest)) {
        return Err(algorithm.mismatch());
    }
    if let Some(whole) = whole {
        attributes.system.set(CHECKSUM, whole.to_string());
    }
    Ok(attributes)
}

/// A checksum that the upload didn't announce may be of either type. Only the parts' own can test it.
fn check_unplanned(parts: &[Part], promised: &Checksum) -> Result<()> {
    let algorithm = promised.algorithm;
    let Some(parts) = checksums(parts, algorithm) else { return Ok(()) };
    let wholes = [Some(algorithm.compose(&parts)), algorithm.concatenate(&parts)];
    let is_right = wholes.iter().flatten().any(|whole| whole.digest == promised.digest);
    if is_right { Ok(()) } else { Err(algorithm.mismatch()) }
}

/// Each part's checksum and size, if all have one of this kind.
fn checksums(parts: &[Part], algorithm: Algorithm) -> Option<Vec<(Checksum, u64)>> {
    let own = |part: &Part| {
        let own = Checksum::from_stored(&part.checksum).filter(|own| own.algorithm == algorithm)?;
        Some((own, part.size))
    };
    parts.iter().map(own).collect()
}
