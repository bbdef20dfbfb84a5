//! `?versions`: a container's listing with every version, which exists only as JSON.

use apus_gateway::Response;
use apus_service::Permit;
use apus_store::{Archive, Folders, Kind, ListedVersion, Query, VersionId};
use http::StatusCode;

use super::render::{respond, write};
use super::row::ObjectRow;
use super::selection::selection;
use crate::call::Call;
use crate::format::Format;
use crate::refusal::{Refusal, Result};

pub async fn versions(call: &Call, permit: &Permit) -> Result<Response> {
    let (container, selection, folder) = (permit.container()?, selection(&call.query)?, call.query.folder());
    let query =
        folder.as_deref().map_or(selection, |prefix| Query { prefix, folders: Folders::Hidden, ..selection });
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
    let listing = call.service().list_versions(permit, (query, marker), |sheet, entry| {
        write(Format::Json, sheet, entry, |name, ListedVersion { object, is_latest }| {
            let mut row = ObjectRow::new(container, name, object);
            if object.kind == Kind::DeleteMarker {
                row.content_type = Archive::MARKER_TYPE.into();
            }
            // A null version is its name's latest, so Swift calls none of those after it that.
            let follows_null = marker == Some(VersionId::Null) && name == selection.marker;
            row.extra.insert("is_latest".into(), (*is_latest && !follows_null).into());
            row.extra.insert("version_id".into(), object.version_id().to_string().into());
            row
        })
    });
    Ok(respond::<ObjectRow>(call, Format::Json, &container.name, listing.await?.sheet))
}
