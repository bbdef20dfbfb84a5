//! `?encryption`

use apus_gateway::{Body, Response};
use apus_iam::Action;
use apus_store::BucketEncryption;

use crate::call::Call;
use crate::document::Element;
use crate::encryption::{AES, KMS};
use crate::error::{INVALID_ARGUMENT, MALFORMED_XML, Result, code};
use crate::payload::Payload;
use crate::{limits, reply};

const ROOT: &str = "ServerSideEncryptionConfiguration";
const DEFAULT: &str = "ApplyServerSideEncryptionByDefault";
const BLOCKED: &str = "BlockedEncryptionTypes";

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit_reading(Action::GetEncryptionConfiguration).await?;
    let configured = BucketEncryption::of(&permit.container()?.properties.system);
    if configured == BucketEncryption::default() {
        let name = "ServerSideEncryptionConfigurationNotFoundError";
        return Err(code(404, name, "The bucket has no such configuration.").into());
    }
    Ok(reply::document(ROOT, |xml| {
        xml.element("Rule", |xml| {
            if let Some(key_id) = &configured.default {
                xml.element(DEFAULT, |xml| {
                    xml.text("SSEAlgorithm", if key_id.is_some() { KMS } else { AES });
                    xml.optional("KMSMasterKeyID", key_id.as_ref().filter(|id| !id.is_empty()));
                });
            }
            xml.text("BucketKeyEnabled", configured.has_bucket_key);
            if configured.refuses_customer_keys {
                xml.element(BLOCKED, |xml| xml.text("EncryptionType", "SSE-C"));
            }
        })
    }))
}

/// Without a body, this removes the configuration.
pub async fn set(call: &Call<'_>, body: Option<Body>) -> Result<Response> {
    let permit = call.admit_setting(Action::PutEncryptionConfiguration).await?;
    let (mut wanted, mut response) = (BucketEncryption::default(), reply::no_content());
    if let Some(body) = body {
        let (document, _loan) = Payload::new(call, body)?.into_xml(ROOT, limits::DOCUMENT_BYTES).await?;
        document.allow_once(&["Rule"])?;
        (wanted, response) = (parse(document.child("Rule").ok_or(MALFORMED_XML)?)?, reply::ok());
        call.service().check_encryption(permit.container()?, &wanted.as_wish()).await?;
    }
    super::update(call, &permit, |system, _| wanted.store(system)).await?;
    Ok(response)
}

fn parse(rule: &Element) -> Result<BucketEncryption> {
    rule.allow_once(&[DEFAULT, "BucketKeyEnabled", BLOCKED])?;
    let mut wanted = BucketEncryption {
        has_bucket_key: rule.value("BucketKeyEnabled")?.unwrap_or(false),
        ..Default::default()
    };
    if let Some(default) = rule.child(DEFAULT) {
        default.allow_once(&["SSEAlgorithm", "KMSMasterKeyID"])?;
        wanted.default =
            Some(match (default.word("SSEAlgorithm"), default.word("KMSMasterKeyID").unwrap_or_default()) {
                (Some(AES), "") => None,
                (Some(AES), _) => return Err(INVALID_ARGUMENT.saying(format!("A KMS key goes with {KMS}."))),
                (Some(KMS), key_id) => Some(key_id.to_owned()),
                _ => return Err(MALFORMED_XML.saying(format!("SSEAlgorithm is {AES} or {KMS}."))),
            });
    }
    for kind in rule.child(BLOCKED).iter().flat_map(|blocked| &blocked.children) {
        match (&*kind.name, kind.text.trim()) {
            ("EncryptionType", "SSE-C") => wanted.refuses_customer_keys = true,
            ("EncryptionType", "NONE") => {}
            _ => return Err(MALFORMED_XML.saying("A blocked EncryptionType is SSE-C or NONE.")),
        }
    }
    Ok(wanted)
}
