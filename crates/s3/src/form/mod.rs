//! Uploads that a browser posts as a form, under a signed policy.

mod policy;

use std::collections::BTreeMap;
use std::io;
use std::ops::RangeInclusive;

use apus_gateway::{Body, Caller, Form, FormPart, Response, header};
use futures_util::stream;
use http::header::{CONTENT_TYPE, ETAG, LOCATION};
use http::{HeaderMap, HeaderName, StatusCode};

use self::policy::Policy;
use crate::address::key_name;
use crate::call::Call;
use crate::error::{
    ACCESS_DENIED, Code, ENTITY_TOO_LARGE, ENTITY_TOO_SMALL, Error, INVALID_ARGUMENT, PRECONDITION_FAILED,
    Result, code,
};
use crate::object::{self, Precondition};
use crate::payload::Payload;
use crate::signature::{ALGORITHM, Claim, Credential, Proof, SESSION_TOKEN};
use crate::tags::{self, Tags};
use crate::xml::Writer;
use crate::{blank, reply, unsupported};

const MALFORMED: Code =
    code(400, "MalformedPOSTRequest", "The form needs a field named file, after all the others.");
/// For the fields before the file, which are read before anyone is known.
const FIELDS_BYTES_MAX: usize = 20 << 10;
const FIELDS_MAX: usize = 128;

/// By their names in lower case.
type Fields = BTreeMap<String, String>;

pub async fn receive(call: &Call<'_>, body: Body) -> Result<Response> {
    let outcome = store(call, body).await;
    // It failed before its signer, and so its bucket, was known.
    call.form_caller.get_or_init(|| Caller::Rejected);
    outcome
}

async fn store(call: &Call<'_>, body: Body) -> Result<Response> {
    let boundary = call.headers.get(CONTENT_TYPE).and_then(|value| Form::boundary(value.as_bytes()));
    let boundary = boundary
        .ok_or_else(|| PRECONDITION_FAILED.with("Condition", "A POST to a bucket is multipart/form-data."))?;
    let mut form = Form::new(body, &boundary);
    let (mut fields, file) = read_fields(&mut form).await?;
    let template = fields.get_mut("key").ok_or_else(|| INVALID_ARGUMENT.saying("The form needs a key."))?;
    if template.matches("${filename}").count() > 1 {
        return Err(INVALID_ARGUMENT.saying("A key can have ${filename} once."));
    }
    let filename = file.filename.as_deref().and_then(|path| path.rsplit(['/', '\\']).next());
    *template = template.replace("${filename}", filename.unwrap_or_default());
    let key = key_name(template)?;
    fields.insert("bucket".to_owned(), call.bucket()?.to_string());

    let caller = match fields.get("policy") {
        Some(encoded) => signer(call, &fields, encoded).await?,
        None if matches!(call.proof, Proof::None) => call.requester.shown.clone(),
        None => {
            return Err(
                ACCESS_DENIED.saying("A form is signed by its policy, and not in its headers or its URL.")
            );
        }
    };
    let caller = call.form_caller.get_or_init(|| caller).clone();
    let sizes = match fields.get("policy") {
        Some(encoded) => Policy::parse(encoded)?.admit(&fields, call.context.arrival.as_secs())?,
        None => 0..=u64::MAX,
    };
    // From here on it is a PUT by the policy's signer, with the fields as its headers.
    let mut put = call.for_key(key.clone(), http::Method::PUT, as_headers(&fields)?);
    put.form_caller.get_or_init(|| caller.clone());
    call.service().suppose(&mut put.requester, caller);
    unsupported::refuse(unsupported::Purpose::WritingObject, &put.headers, &put.query)?;
    let destination = object::destination(&put).await?.for_form();
    let attributes = object::new_attributes(&put.headers, put.service().now())?;

    let payload = Payload::new(&put, content(form, sizes))?;
    let stored =
        object::write(&put, (destination, Precondition::of(&put.headers)?), attributes, payload).await?;
    answer(call, &fields, &key, stored)
}

async fn read_fields(form: &mut Form) -> Result<(Fields, FormPart)> {
    let (mut fields, mut left_bytes) = (Fields::new(), FIELDS_BYTES_MAX);
    for _ in 0..FIELDS_MAX {
        let part = form.next_part().await?.ok_or(MALFORMED)?;
        if part.name.eq_ignore_ascii_case("file") {
            return Ok((fields, part));
        }
        let value = form.text(left_bytes).await?;
        let Some(left) = left_bytes.checked_sub(part.name.len() + value.len()) else { break };
        left_bytes = left;
        fields.insert(part.name.to_ascii_lowercase(), value);
    }
    Err(MALFORMED
        .saying(format!("Before its file a form may have {FIELDS_MAX} fields and {FIELDS_BYTES_MAX} bytes.")))
}

async fn signer(call: &Call<'_>, fields: &Fields, policy: &str) -> Result<Caller> {
    let field = |name: &str| fields.get(name).map(String::as_str);
    let v4 = field("x-amz-credential")
        .and_then(Credential::parse)
        .filter(|_| field("x-amz-algorithm") == Some(ALGORITHM));
    let (access_key, signature) = match v4 {
        Some(credential) => Some(credential.access_key).zip(field("x-amz-signature")),
        None => field("awsaccesskeyid").zip(field("signature")),
    }
    .ok_or_else(|| {
        INVALID_ARGUMENT.saying("A policy needs x-amz-algorithm, x-amz-credential and x-amz-signature.")
    })?;
    let claim = Claim {
        access_key,
        credential: v4,
        text: policy.as_bytes(),
        signature,
        token: field(SESSION_TOKEN.as_str()).map(str::as_bytes),
    };
    let (keys, context) = (&call.shared.keys, &call.context);
    Ok(Caller::Known(keys.check(claim, context).await?.ok_or_else(|| keys.refuse(claim, context))?.identity))
}

fn as_headers(fields: &Fields) -> Result<HeaderMap> {
    let header = |(name, value): (&String, &String)| {
        let name = HeaderName::try_from(if name == "acl" { "x-amz-acl" } else { name });
        let name = name
            .map_err(|_| INVALID_ARGUMENT.saying("A field's name must be one that a header could have."))?;
        Ok((name, header::value(value)))
    };
    let plain = fields.iter().filter(|(name, _)| !["policy", "tagging"].contains(&name.as_str()));
    let mut headers: HeaderMap = plain.map(header).collect::<Result<_>>()?;
    if let Some(document) = fields.get("tagging") {
        let tags = Tags::of_object(document.as_bytes())?;
        let encoded = form_urlencoded::Serializer::new(String::new()).extend_pairs(tags.iter()).finish();
        headers.insert(tags::HEADER, header::value(encoded));
    }
    blank::remove(&mut headers);
    Ok(headers)
}

/// The file's bytes, which end in an error unless their count is one of `sizes`.
fn content(form: Form, sizes: RangeInclusive<u64>) -> Body {
    let (least, most) = sizes.into_inner();
    let frames = stream::try_unfold((form, 0), move |(mut form, count)| async move {
        let frame = form.next_chunk().await?;
        let count = count + frame.as_ref().map_or(0, |frame| frame.len() as u64);
        let error: Error = match frame {
            _ if count > most => ENTITY_TOO_LARGE.with("MaxSizeAllowed", most),
            None if count < least => ENTITY_TOO_SMALL.with("MinSizeAllowed", least),
            frame => return Ok(frame.map(|frame| (frame, (form, count)))),
        };
        Err(io::Error::other(error))
    });
    Body::from_stream(frames, None)
}

fn answer(call: &Call<'_>, fields: &Fields, key: &str, mut response: Response) -> Result<Response> {
    let (bucket, mut location) = (call.bucket()?, call.location(key)?);
    let etag =
        response.headers().get(ETAG).and_then(|etag| etag.to_str().ok()).unwrap_or_default().to_owned();
    let redirect = fields.get("success_action_redirect").or(fields.get("redirect"));
    let status = match (redirect.filter(|url| url.starts_with("http")), fields.get("success_action_status")) {
        (Some(url), _) => {
            let mut query = form_urlencoded::Serializer::new(String::new());
            let query = query.extend_pairs([("bucket", &**bucket), ("key", key), ("etag", &etag)]).finish();
            location = format!("{url}{}{query}", if url.contains('?') { '&' } else { '?' });
            StatusCode::SEE_OTHER
        }
        (None, Some(status)) if status == "200" => StatusCode::OK,
        (None, Some(status)) if status == "201" => {
            let document = Writer::bare("PostResponse", |xml| {
                xml.text("Location", &location);
                xml.text("Bucket", bucket);
                xml.text("Key", key);
                xml.text("ETag", &etag);
            });
            response.headers_mut().remove(http::header::CONTENT_LENGTH);
            response.headers_mut().insert(CONTENT_TYPE, reply::XML);
            *response.body_mut() = document.into();
            StatusCode::CREATED
        }
        (None, _) => StatusCode::NO_CONTENT,
    };
    *response.status_mut() = status;
    response.headers_mut().insert(LOCATION, header::value(location));
    Ok(response)
}
