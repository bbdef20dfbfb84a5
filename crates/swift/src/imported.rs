//! Writes that bring something from another store, and keep its times. Only a reseller admin or a container sync makes them,
//! by sending `X-Timestamp`; from anybody else that header is ignored, as in Swift.

use apus_service::AHEAD_SECONDS_MAX;
use apus_store::{Timestamp, Versioning};

use crate::call::Call;
use crate::header::{self, Headers};
use crate::refusal::{Refusal, Result};

/// When the thing was made.
pub fn time(call: &Call) -> Result<Option<Timestamp>> {
    stated(call, header::TIMESTAMP.as_str())
}

/// When an object's bytes were written. Container sync states it beside the time of its metadata, as Swift's does.
pub fn data_time(call: &Call) -> Result<Option<Timestamp>> {
    let own = if call.requester.is_syncing { stated(call, "x-backend-data-timestamp")? } else { None };
    Ok(time(call)?.map(|time| own.map_or(time, |own| own.min(time))))
}

/// When a container was last changed.
pub fn change_time(call: &Call) -> Result<Option<Timestamp>> {
    stated(call, "x-put-timestamp")
}

fn stated(call: &Call, name: &str) -> Result<Option<Timestamp>> {
    let Some(text) = call.requester.may_import().then(|| call.headers.text(name)).flatten() else {
        return Ok(None);
    };
    match text.split('_').next().unwrap_or(text).parse::<Timestamp>() {
        Ok(time) if time.seconds() <= call.service().now().seconds() + AHEAD_SECONDS_MAX => Ok(Some(time)),
        _ => Err(Refusal::bad_request(format!("{name} must be a Unix time, at most a day ahead."))),
    }
}

/// `X-Import-Versioned` says whether the write makes a version.
pub fn versioning(call: &Call) -> Option<Versioning> {
    let is_versioned =
        call.headers.contains_key("x-import-versioned").then(|| call.headers.is_true("x-import-versioned"));
    is_versioned.map(|is_versioned| if is_versioned { Versioning::Enabled } else { Versioning::Suspended })
}
