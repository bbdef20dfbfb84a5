//! `?object-lock`

use apus_gateway::header::Headers;
use apus_gateway::{Body, Response};
use apus_iam::Action;
use apus_store::{ContainerLock, Metadata, Period, RetentionMode};
use http::HeaderMap;

use crate::call::Call;
use crate::document::Element;
use crate::error::{Code, MALFORMED_XML, Result, code, invalid_argument};
use crate::payload::Payload;
use crate::{limits, reply};

const ROOT: &str = "ObjectLockConfiguration";
const ENABLED: &str = "x-amz-bucket-object-lock-enabled";
const YEARS_MAX: u16 = 100;
const MISSING: Code = code(
    404,
    "ObjectLockConfigurationNotFoundError",
    "Object Lock configuration does not exist for this bucket",
);
const INVALID_PERIOD: Code = code(
    400,
    "InvalidRetentionPeriod",
    "A default retention lasts from 1 to 36,500 days, or from 1 to 100 years.",
);

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit_reading(Action::GetBucketObjectLockConfiguration).await?;
    let ContainerLock { default } =
        ContainerLock::of(&permit.container()?.properties.system)?.ok_or(MISSING)?;
    Ok(reply::document(ROOT, |xml| {
        xml.text("ObjectLockEnabled", "Enabled");
        let Some((mode, period)) = default else { return };
        xml.element("Rule", |xml| {
            xml.element("DefaultRetention", |xml| {
                xml.text("Mode", mode.name());
                match period {
                    Period::Days(days) => xml.text("Days", days),
                    Period::Years(years) => xml.text("Years", years),
                }
            });
        });
    }))
}

pub async fn put(call: &Call<'_>, body: Body) -> Result<Response> {
    let permit = call.admit_setting(Action::PutBucketObjectLockConfiguration).await?;
    let (document, _loan) = Payload::new(call, body)?.into_xml(ROOT, limits::DOCUMENT_BYTES).await?;
    document.allow_once(&["ObjectLockEnabled", "Rule"])?;
    if document.word("ObjectLockEnabled") != Some("Enabled") {
        return Err(
            MALFORMED_XML.saying("ObjectLockEnabled must be Enabled: object lock can't be switched off.")
        );
    }
    let wanted = ContainerLock { default: document.child("Rule").map(parse_rule).transpose()? };
    super::update(call, &permit, |system, _| wanted.store(system)).await?;
    Ok(reply::ok())
}

/// Gives a new bucket object lock, if the headers ask for it.
pub fn enable_as_requested(headers: &HeaderMap, system: &mut Metadata) -> Result<()> {
    match headers.get(ENABLED).map(|value| value.as_bytes().to_ascii_lowercase()).as_deref() {
        None | Some(b"false") => {}
        Some(b"true") => ContainerLock::default().store(system),
        Some(_) => {
            return Err(invalid_argument(
                ENABLED,
                headers.text(ENABLED).unwrap_or_default(),
                "It is true or false.",
            ));
        }
    }
    Ok(())
}

fn parse_rule(rule: &Element) -> Result<(RetentionMode, Period)> {
    rule.allow_once(&["DefaultRetention"])?;
    let retention = rule.child("DefaultRetention").ok_or(MALFORMED_XML)?;
    retention.allow_once(&["Mode", "Days", "Years"])?;
    let mode = retention.word("Mode").and_then(RetentionMode::named).ok_or(MALFORMED_XML)?;
    let up_to = |most, count: i64| {
        u16::try_from(count).ok().filter(|count| (1..=most).contains(count)).ok_or(INVALID_PERIOD)
    };
    match (retention.value("Days")?, retention.value("Years")?) {
        (Some(days), None) => Ok((mode, Period::Days(up_to(365 * YEARS_MAX, days)?))),
        (None, Some(years)) => Ok((mode, Period::Years(up_to(YEARS_MAX, years)?))),
        _ => Err(MALFORMED_XML.saying("A default retention has either Days or Years.")),
    }
}
