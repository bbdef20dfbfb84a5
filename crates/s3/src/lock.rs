//! A version's lock, as headers, documents and policies spell it.

use apus_gateway::header::{self, Headers};
use apus_iam::{Fact, Key};
use apus_store::{Lock, Retention, RetentionMode, Timestamp};
use http::{HeaderMap, HeaderValue};

use crate::error::{INVALID_ARGUMENT, Result, invalid_argument};

const MODE: &str = "x-amz-object-lock-mode";
const UNTIL: &str = "x-amz-object-lock-retain-until-date";
const LEGAL_HOLD: &str = "x-amz-object-lock-legal-hold";
const MILLIS_PER_DAY: u64 = 24 * 60 * 60 * 1000;

pub fn is_requested(headers: &HeaderMap) -> bool {
    headers.keys().any(|name| name.as_str().starts_with("x-amz-object-lock-"))
}

pub fn wants_bypass(headers: &HeaderMap) -> bool {
    headers.text("x-amz-bypass-governance-retention").is_some_and(header::is_true)
}

/// What the headers ask for a new object.
pub fn requested(headers: &HeaderMap, now: Timestamp) -> Result<Lock> {
    let mut lock = Lock::default();
    let (mut mode, mut until) = (None, None);
    for (name, value) in headers.iter().filter(|(name, _)| name.as_str().starts_with("x-amz-object-lock-")) {
        let text = value.to_str().unwrap_or_default();
        let invalid = |message| invalid_argument(name.as_str(), text, message);
        let is_repeated = match name.as_str() {
            MODE => mode
                .replace(
                    RetentionMode::named(text)
                        .ok_or_else(|| invalid("A mode is GOVERNANCE or COMPLIANCE."))?,
                )
                .is_some(),
            UNTIL => until
                .replace(parse_date(text).ok_or_else(|| invalid("Write the date as 2030-01-31T12:00:00Z."))?)
                .is_some(),
            LEGAL_HOLD => lock
                .legal_hold
                .replace(parse_hold(text).ok_or_else(|| invalid("A legal hold is ON or OFF."))?)
                .is_some(),
            _ => return Err(invalid("Object lock has no such header.")),
        };
        if is_repeated {
            return Err(invalid("Send this header once."));
        }
    }
    lock.retention = match (mode, until) {
        (None, None) => None,
        (Some(mode), Some(until_millis)) => Some(ending_after(now, Retention { mode, until_millis })?),
        _ => return Err(INVALID_ARGUMENT.saying(format!("Send both {MODE} and {UNTIL}, or neither."))),
    };
    Ok(lock)
}

pub fn ending_after(now: Timestamp, retention: Retention) -> Result<Retention> {
    match u128::from(retention.until_millis) > now.since_epoch().as_millis() {
        true => Ok(retention),
        false => Err(INVALID_ARGUMENT.saying("The retain until date must be in the future.")),
    }
}

pub fn show(lock: Lock, headers: &mut HeaderMap) {
    if let Some(Retention { mode, until_millis }) = lock.retention {
        headers.insert(MODE, HeaderValue::from_static(mode.name()));
        headers.insert(UNTIL, header::value(date(until_millis)));
    }
    if let Some(is_on) = lock.legal_hold {
        headers.insert(LEGAL_HOLD, HeaderValue::from_static(hold_name(is_on)));
    }
}

/// What a policy's condition learns of a request for `lock`.
pub fn fact(lock: Lock, key: &Key, now: Timestamp) -> Fact<'static> {
    let days_left =
        |it: Retention| it.until_millis.saturating_sub(now.seconds() * 1000).div_ceil(MILLIS_PER_DAY);
    match key {
        Key::LockMode => lock.retention.map(|it| it.mode.name()).into(),
        Key::RetainUntil => lock.retention.map(|it| date(it.until_millis)).into(),
        Key::RemainingRetentionDays => lock.retention.map(|it| days_left(it).to_string()).into(),
        Key::LegalHold => lock.legal_hold.map(hold_name).into(),
        _ => Fact::Absent,
    }
}

pub fn is_about_lock(key: &Key) -> bool {
    matches!(key, Key::LockMode | Key::RetainUntil | Key::RemainingRetentionDays | Key::LegalHold)
}

/// Reads ISO 8601 with any offset, and rounds up to Unix milliseconds.
pub fn parse_date(text: &str) -> Option<u64> {
    let nanoseconds = text.parse::<jiff::Timestamp>().ok()?.as_nanosecond();
    u64::try_from(u128::try_from(nanoseconds).unwrap_or(0).div_ceil(1_000_000)).ok()
}

pub fn date(millis: u64) -> String {
    let time = i64::try_from(millis).ok().and_then(|millis| jiff::Timestamp::from_millisecond(millis).ok());
    format!("{:.3}", time.unwrap_or(jiff::Timestamp::MAX))
}

pub fn parse_hold(text: &str) -> Option<bool> {
    [true, false].into_iter().find(|&is_on| hold_name(is_on) == text)
}

pub fn hold_name(is_on: bool) -> &'static str {
    if is_on { "ON" } else { "OFF" }
}
