//! `?policy` and `?policyStatus`

use apus_gateway::{Body, Response};
use apus_iam::{Action, POLICY_BYTES_MAX};
use apus_service::{acl, guards};
use http::HeaderValue;
use http::header::CONTENT_TYPE;

use crate::call::Call;
use crate::error::{MALFORMED_XML, Result, code};
use crate::payload::Payload;
use crate::reply;

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit_reading(Action::GetBucketPolicy).await?;
    let missing = || code(404, "NoSuchBucketPolicy", "The bucket policy does not exist");
    let mut response =
        reply::xml(guards::policy_text(&permit.container()?.properties.system).ok_or_else(missing)?);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Ok(response)
}

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let permit = call.admit_setting(Action::PutBucketPolicy).await?;
    let (text, _loan) = Payload::new(call, body)?.into_bytes(POLICY_BYTES_MAX).await.map_err(|error| {
        let too_long =
            code(400, "MalformedPolicy", "").saying(format!("a policy has at most {POLICY_BYTES_MAX} bytes"));
        if error.is(MALFORMED_XML) { too_long } else { error }
    })?;
    call.service().set_policy(&permit, Some(&text)).await?;
    Ok(reply::no_content())
}

pub async fn delete(call: &Call<'_>) -> Result<Response> {
    call.service().set_policy(&call.admit_setting(Action::DeleteBucketPolicy).await?, None).await?;
    Ok(reply::no_content())
}

pub async fn status(call: &Call<'_>) -> Result<Response> {
    let is_public = acl::is_public(call.admit_reading(Action::GetBucketPolicyStatus).await?.container()?);
    Ok(reply::document("PolicyStatus", |xml| xml.text("IsPublic", is_public)))
}
