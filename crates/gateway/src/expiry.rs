//! `X-Delete-At` and `X-Delete-After`, which both APIs take.

use std::num::IntErrorKind;

use apus_store::Timestamp;
use http::HeaderMap;

use crate::header::LAST_SECOND;

/// The Unix time at which a new object is to expire. An error is the message for the client.
pub fn requested_expiry(headers: &HeaderMap, now: Timestamp) -> Result<Option<u64>, String> {
    let now = i128::from(now.seconds());
    let (header, value, base) = match (headers.get("x-delete-after"), headers.get("x-delete-at")) {
        (Some(seconds), _) => ("X-Delete-After", seconds, now),
        (None, Some(time)) => ("X-Delete-At", time, 0),
        (None, None) => return Ok(None),
    };
    let number = value.to_str().ok().and_then(|text| match text.parse::<i128>() {
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Some(i128::MAX),
        parsed => parsed.ok(),
    });
    let time = base.saturating_add(number.ok_or_else(|| format!("Non-integer {header}"))?);
    if time <= now {
        return Err(format!("{header} in past"));
    }
    Ok(Some(time.min(LAST_SECOND.into()) as u64))
}
