//! `?ownershipControls`

use apus_gateway::{Body, Response};
use apus_iam::Action;
use apus_service::guards::Ownership;

use crate::call::Call;
use crate::error::{Code, MALFORMED_XML, Result, code};
use crate::payload::Payload;
use crate::{limits, reply};

const ROOT: &str = "OwnershipControls";

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit_reading(Action::GetBucketOwnershipControls).await?;
    let missing = code(404, "OwnershipControlsNotFoundError", "The bucket has no ownership controls.");
    let ownership = Ownership::of(&permit.container()?.properties.system).ok_or(missing)?;
    Ok(reply::document(ROOT, |xml| xml.element("Rule", |xml| xml.text("ObjectOwnership", ownership.name()))))
}

/// Without a body, this removes the controls.
pub async fn set(call: &Call<'_>, body: Option<Body>) -> Result<Response> {
    let (permit, mut wanted) = (call.admit_setting(Action::PutBucketOwnershipControls).await?, None);
    if let Some(body) = body {
        let (document, _loan) = Payload::new(call, body)?.into_xml(ROOT, limits::DOCUMENT_BYTES).await?;
        document.allow_once(&["Rule"])?;
        let rule = document.child("Rule").ok_or(MALFORMED_XML)?;
        rule.allow_once(&["ObjectOwnership"])?;
        wanted = Some(named(rule.word("ObjectOwnership").unwrap_or_default(), MALFORMED_XML)?);
    }
    super::update(call, &permit, |system, _| Ownership::store(wanted, system)).await?;
    Ok(if wanted.is_some() { reply::ok() } else { reply::no_content() })
}

pub(super) fn named(name: &str, refusal: Code) -> Result<Ownership> {
    Ownership::named(name).ok_or_else(|| {
        refusal.saying("Ownership is ObjectWriter, BucketOwnerPreferred or BucketOwnerEnforced.")
    })
}
