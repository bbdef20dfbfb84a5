//! Listings of accounts and containers: what to list, and how to write it out.

mod render;
mod row;
mod selection;
mod versions;

use apus_gateway::Response;
use apus_service::{Permit, Sheet};
use apus_store::{Folders, Query};
use http::Method;

use self::render::{respond, write};
use self::row::{ContainerRow, ObjectRow};
pub use self::row::{is_static, iso_time};
use self::selection::selection;
pub use self::versions::versions;
use crate::call::Call;
use crate::format::Format;
use crate::refusal::Result;

/// A HEAD lists nothing.
pub async fn containers(call: &Call, permit: &Permit, format: Format, account: &str) -> Result<Response> {
    if call.method == Method::HEAD {
        return Ok(respond::<ContainerRow>(call, format, account, Sheet::default()));
    }
    let listing = call.service().list_containers(
        permit,
        selection(&call.query)?,
        |_| true,
        |sheet, entry| {
            write(format, sheet, entry, |name, (container, usage)| {
                ContainerRow::new(call.service(), name, container, *usage)
            });
        },
    );
    Ok(respond::<ContainerRow>(call, format, account, listing.await?.sheet))
}

pub async fn objects(call: &Call, permit: &Permit, format: Format) -> Result<Response> {
    let container = permit.container()?;
    if call.method == Method::HEAD {
        return Ok(respond::<ObjectRow>(call, format, &container.name, Sheet::default()));
    }
    let (selection, folder) = (selection(&call.query)?, call.query.folder());
    let query =
        folder.as_deref().map_or(selection, |prefix| Query { prefix, folders: Folders::Hidden, ..selection });
    let listing = call.service().list_objects(permit, query, |sheet, entry| {
        write(format, sheet, entry, |name, object| ObjectRow::current(container, name, object));
    });
    Ok(respond::<ObjectRow>(call, format, &container.name, listing.await?.sheet))
}
