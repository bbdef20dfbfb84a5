//! `?tagging`

use apus_gateway::{Body, Response};
use apus_iam::Action;

use super::update;
use crate::call::Call;
use crate::error::{MALFORMED_XML, Result, code};
use crate::payload::Payload;
use crate::tags::Tags;
use crate::{limits, reply};

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit_reading(Action::GetBucketTagging).await?;
    let system = &permit.container()?.properties.system;
    match Tags::count(system) {
        0 => Err(code(404, "NoSuchTagSet", "The bucket has no tags.").into()),
        _ => Ok(Tags::stored(system).show()),
    }
}

/// Without a body, this removes the tags.
pub async fn set(call: &Call<'_>, body: Option<Body>) -> Result<Response> {
    let (permit, mut tags) = (call.admit_setting(Action::PutBucketTagging).await?, Tags::default());
    if let Some(body) = body {
        let (document, _loan) = Payload::new(call, body)?.into_xml("Tagging", limits::DOCUMENT_BYTES).await?;
        tags = Tags::of_bucket(document.child("TagSet").ok_or(MALFORMED_XML)?)?;
    }
    update(call, &permit, |system, _| tags.store(system)).await?;
    Ok(reply::no_content())
}
