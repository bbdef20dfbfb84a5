//! `?versioning`

use apus_gateway::{Body, Response, archive};
use apus_iam::Action;
use apus_service::Operation;
use apus_store::Versioning;

use crate::call::Call;
use crate::error::{INVALID_REQUEST, MALFORMED_XML, NOT_IMPLEMENTED, Result};
use crate::payload::Payload;
use crate::{kept_id, limits, reply};

const ROOT: &str = "VersioningConfiguration";

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let status = match call.admit(Operation::GetBucketVersioning).await?.container()?.versioning {
        Versioning::Off => None,
        Versioning::Enabled => Some("Enabled"),
        Versioning::Suspended => Some("Suspended"),
    };
    let mut response = reply::document(ROOT, |xml| xml.optional("Status", status));
    if call.headers.contains_key(kept_id::REPLICA) {
        response.headers_mut().insert(kept_id::REPLICA, reply::TRUE);
    }
    Ok(response)
}

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let permit = call.admit_setting(Action::PutBucketVersioning).await?;
    let (configuration, _loan) = Payload::new(call, body)?.into_xml(ROOT, limits::DOCUMENT_BYTES).await?;
    if configuration.word("MfaDelete") == Some("Enabled") {
        return Err(NOT_IMPLEMENTED.saying("MfaDelete is not supported; leave it out."));
    }
    let wanted = match configuration.word("Status") {
        Some("Enabled") => Versioning::Enabled,
        Some("Suspended") => Versioning::Suspended,
        _ => return Err(MALFORMED_XML.into()),
    };
    if archive::is_set_up(&permit.container()?.properties) {
        return Err(
            INVALID_REQUEST.saying("First remove X-Versions-Location or X-History-Location, in Swift's API.")
        );
    }
    super::update(call, &permit, |_, versioning| *versioning = wanted).await?;
    Ok(reply::ok())
}
