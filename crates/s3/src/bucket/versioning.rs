//! `?versioning`

use apus_gateway::{Body, Response, archive};
use apus_store::Versioning;

use crate::access::Right;
use crate::call::Call;
use crate::error::{INVALID_REQUEST, MALFORMED_XML, NOT_IMPLEMENTED, Result};
use crate::payload::Payload;
use crate::{limits, reply};

const ROOT: &str = "VersioningConfiguration";

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let status = match call.admit(Right::HEAD).await?.container.versioning {
        Versioning::Off => None,
        Versioning::Enabled => Some("Enabled"),
        Versioning::Suspended => Some("Suspended"),
    };
    Ok(reply::document(ROOT, |xml| xml.optional("Status", status)))
}

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let container = call.admit(Right::CONFIGURE).await?.container;
    let configuration = Payload::new(call, body)?.into_xml(ROOT, limits::DOCUMENT_BYTES).await?;
    if configuration.word("MfaDelete") == Some("Enabled") {
        return Err(NOT_IMPLEMENTED.saying("MfaDelete is not supported; leave it out."));
    }
    let wanted = match configuration.word("Status") {
        Some("Enabled") => Versioning::Enabled,
        Some("Suspended") => Versioning::Suspended,
        _ => return Err(MALFORMED_XML.into()),
    };
    if archive::is_set_up(&container.properties) {
        return Err(
            INVALID_REQUEST.saying("First remove X-Versions-Location or X-History-Location, in Swift's API.")
        );
    }
    super::update(call, &container, |_, versioning| *versioning = wanted).await?;
    Ok(reply::ok())
}
