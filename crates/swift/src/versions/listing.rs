//! `?versions`: a container's listing with every version, which exists only as JSON.

use apus_gateway::Response;
use apus_store::{Container, Kind, ListedVersion, VersionId};
use http::StatusCode;

use super::MARKER_TYPE;
use crate::call::Call;
use crate::listing::{self, Format, ObjectRow};
use crate::refusal::{Refusal, Result};

pub async fn list(call: &Call, container: &Container, selection: &apus_store::Query<'_>) -> Result<Response> {
    match call.query.non_empty("format") {
        Some(name) if name.eq_ignore_ascii_case("json") => {}
        Some(_) => return Err(StatusCode::NOT_ACCEPTABLE.into()),
        None => _ = Format::accepted_among(&call.headers, &[Format::Json])?,
    }
    let marker = match (call.query.get("version_marker"), call.query.get("marker")) {
        (None, _) => None,
        (Some(id), Some(_)) => {
            Some(id.parse().map_err(|_| Refusal::bad_request("invalid version_marker param"))?)
        }
        (Some(_), None) => return Err(Refusal::bad_request("version_marker param requires marker")),
    };
    let entries = call.store().list_versions(container, selection, marker).await?;
    let rows = listing::rows(&entries, |name, ListedVersion { object, is_latest }| {
        let mut row = ObjectRow::new(container, name, object);
        if object.kind == Kind::DeleteMarker {
            row.content_type = MARKER_TYPE.into();
        }
        // A null version is its name's latest, so Swift calls none of those after it that.
        let follows_null = marker == Some(VersionId::Null) && name == selection.marker;
        row.extra.insert("is_latest".into(), (*is_latest && !follows_null).into());
        row.extra.insert("version_id".into(), object.version_id().to_string().into());
        row
    });
    Ok(listing::respond(call, Format::Json, &container.name, rows))
}
