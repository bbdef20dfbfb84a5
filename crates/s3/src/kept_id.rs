//! Apus's own headers, by which a version from another store keeps its id and time.

use apus_gateway::header::Headers;
use apus_store::KeptId;
use http::HeaderMap;

use crate::error::{Result, invalid_argument};

// They start as Amazon's do, so that a signature must cover them.
const TIMESTAMP: &str = "x-amz-apus-timestamp";
const VERSION_ID: &str = "x-amz-apus-version-id";
/// Asks a listing of versions for each one's `Timestamp`, and is in the answer if it has them.
pub const EXACT_TIMES: &str = "x-amz-apus-exact-times";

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
