//! `?tagging`

use apus_gateway::{Body, Response};
use apus_service::Operation;
use apus_store::Object;

use super::open::{admit, present, with_version};
use crate::call::Call;
use crate::error::Result;
use crate::facts::WithBody;
use crate::payload::Payload;
use crate::tags::Tags;
use crate::{limits, reply};

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let permit = admit(call, Operation::GetObjectTagging).await?;
    let object = present(&permit)?;
    with_version(Tags::stored(&object.attributes.system).show(), &permit, object)
}

/// Without a body, this removes the tags.
pub async fn set(call: &Call<'_>, body: Option<Body>) -> Result<Response> {
    let operation = if body.is_some() { Operation::PutObjectTagging } else { Operation::DeleteObjectTagging };
    let permit = call.admit_version(operation, call.key()?, call.version().await?).await?;
    let (tags, response) = match body {
        Some(body) => (
            Tags::of_object(&Payload::new(call, body)?.into_bytes(limits::DOCUMENT_BYTES).await?.0)?,
            reply::ok(),
        ),
        None => (Tags::default(), reply::no_content()),
    };
    let change = |old: &Object| {
        let mut attributes = old.attributes.clone();
        tags.store(&mut attributes.system);
        attributes
    };
    with_version(
        response,
        &permit,
        &call
            .service()
            .update_object(
                (&call.requester, &WithBody { call, tags: Some(&tags), location: None }),
                &permit,
                None,
                change,
            )
            .await?,
    )
}
