//! Apus's own headers, by which a version from another store keeps its id and time.

use apus_gateway::header::Headers;
use apus_store::{Attributes, KeptId, Timestamp};
use http::HeaderMap;

use crate::error::{Result, invalid_argument};

// They start as Amazon's do, so that a signature must cover them.
const TIMESTAMP: &str = "x-amz-apus-timestamp";
const VERSION_ID: &str = "x-amz-apus-version-id";
/// Asks a listing of versions for each one's `Timestamp`, and is in the answer if it has them.
pub const EXACT_TIMES: &str = "x-amz-apus-exact-times";

/// Makes such a version a replica, and says when it got its attributes. With a bucket's versioning it is echoed, by
/// which a sender knows Apus.
pub const REPLICA: &str = "x-amz-apus-replica";

pub fn replica_stamp(headers: &HeaderMap) -> Result<Option<Timestamp>> {
    let parse = |text: &str| {
        text.parse().map_err(|_| invalid_argument(REPLICA, text, "Write a time as 1700000000.12345."))
    };
    headers.text(REPLICA).map(parse).transpose()
}

/// Marks the version that keeps `id` as a replica, if the headers say that it is one.
pub fn mark_replica(headers: &HeaderMap, id: &KeptId, attributes: &mut Attributes) -> Result<()> {
    replica_stamp(headers)?.into_iter().for_each(|stamp| attributes.mark_as_replica(id.time, stamp));
    Ok(())
}

pub fn is_requested(headers: &HeaderMap) -> bool {
    headers.keys().any(|name| matches!(name.as_str(), TIMESTAMP | VERSION_ID))
}

pub fn requested(headers: &HeaderMap) -> Result<Option<KeptId>> {
    if !is_requested(headers) {
        return Ok(None);
    }
    let text = headers.text(TIMESTAMP).unwrap_or_default();
    let invalid = |_| invalid_argument(TIMESTAMP, text, "Write the version's time as 1700000000.12345.");
    let shown = headers.get(VERSION_ID).map(|id| String::from_utf8_lossy(id.as_bytes()));
    Ok(Some(KeptId::new(text.parse().map_err(invalid)?, shown.as_deref())?))
}
