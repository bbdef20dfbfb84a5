//! `?retention` and `?legal-hold`

use apus_gateway::{Body, Response};
use apus_service::{Operation, Permit};
use apus_store::{Lock, LockRefusal, Retention, RetentionMode};

use super::open::{absence, present, with_version};
use crate::call::Call;
use crate::document::Element;
use crate::error::{Code, MALFORMED_XML, Result, code};
use crate::facts::WithLock;
use crate::payload::Payload;
use crate::{limits, lock, reply};

const RETENTION: &str = "Retention";
const LEGAL_HOLD: &str = "LegalHold";
const NOT_SET: Code = code(
    404,
    "NoSuchObjectLockConfiguration",
    "The specified object does not have a ObjectLock configuration",
);

pub async fn get_retention(call: &Call<'_>) -> Result<Response> {
    let permit = admit_reading(call, Operation::GetObjectRetention).await?;
    let object = present(&permit)?;
    let Retention { mode, until_millis } = object.lock().retention.ok_or(NOT_SET)?;
    let response = reply::document(RETENTION, |xml| {
        xml.text("Mode", mode.name());
        xml.text("RetainUntilDate", lock::date(until_millis));
    });
    with_version(response, &permit, object)
}

pub async fn put_retention(call: &Call<'_>, body: Body) -> Result<Response> {
    let permit = admit(call, Operation::PutObjectRetention).await?;
    let (document, _loan) = Payload::new(call, body)?.into_xml(RETENTION, limits::DOCUMENT_BYTES).await?;
    let retention =
        parse_retention(&document)?.map(|it| lock::ending_after(call.service().now(), it)).transpose()?;
    let asked = WithLock { call, lock: Lock { retention, legal_hold: None } };
    let changed = call.service().set_retention(
        (&call.requester, &asked),
        &permit,
        retention,
        lock::wants_bypass(&call.headers),
    );
    with_version(reply::ok(), &permit, &changed.await?)
}

pub async fn get_legal_hold(call: &Call<'_>) -> Result<Response> {
    let permit = admit_reading(call, Operation::GetObjectLegalHold).await?;
    let object = present(&permit)?;
    let status = lock::hold_name(object.lock().legal_hold.ok_or(NOT_SET)?);
    with_version(reply::document(LEGAL_HOLD, |xml| xml.text("Status", status)), &permit, object)
}

pub async fn put_legal_hold(call: &Call<'_>, body: Body) -> Result<Response> {
    let permit = admit(call, Operation::PutObjectLegalHold).await?;
    let (document, _loan) = Payload::new(call, body)?.into_xml(LEGAL_HOLD, limits::DOCUMENT_BYTES).await?;
    document.allow_once(&["Status"])?;
    let is_on = document.word("Status").and_then(lock::parse_hold).ok_or(MALFORMED_XML)?;
    let asked = WithLock { call, lock: Lock { retention: None, legal_hold: Some(is_on) } };
    let changed = call.service().set_legal_hold((&call.requester, &asked), &permit, is_on).await?;
    with_version(reply::ok(), &permit, &changed)
}

/// An empty document removes the retention.
fn parse_retention(document: &Element) -> Result<Option<Retention>> {
    document.allow_once(&["Mode", "RetainUntilDate"])?;
    let [mode, until] =
        ["Mode", "RetainUntilDate"].map(|name| document.word(name).filter(|word| !word.is_empty()));
    if mode.or(until).is_none() {
        return Ok(None);
    }
    let (mode, until_millis) =
        mode.and_then(RetentionMode::named).zip(until.and_then(lock::parse_date)).ok_or(MALFORMED_XML)?;
    Ok(Some(Retention { mode, until_millis }))
}

async fn admit(call: &Call<'_>, operation: Operation) -> Result<Permit> {
    let permit = call.admit_version(operation, call.key()?, call.version().await?).await?;
    if permit.container()?.has_lock() {
        Ok(permit)
    } else {
        Err(apus_store::Error::from(LockRefusal::NotEnabled).into())
    }
}

async fn admit_reading(call: &Call<'_>, operation: Operation) -> Result<Permit> {
    let permit = admit(call, operation).await?;
    match permit.object() {
        Some(_) => Ok(permit),
        None => Err(absence(call, &permit, call.key()?, call.version().await?).await?),
    }
}
