//! Where a container names the archive of Swift's older forms of versioning.
//!
//! With `X-Versions-Location` a DELETE brings the last copy back. With `X-History-Location` it leaves a
//! marker among them. Whoever may write the object has this done, with no right to the archive.

use apus_store::{Archive, Container, ContainerName, Properties, Result, Store};
use percent_encoding::percent_decode_str;

/// The keys of the archive's percent-encoded name in a container's system metadata.
pub const STACK: &str = Archive::STACK;
pub const HISTORY: &str = Archive::HISTORY;

pub fn is_set_up(properties: &Properties) -> bool {
    Archive::is_set_up(properties)
}

/// The archive of a container that [`is_set_up`].
pub async fn find(store: &Store, container: &Container) -> Result<Archive> {
    let history = container.properties.system.text(HISTORY);
    let name = history.or(container.properties.system.text(STACK)).unwrap_or_default();
    let name = percent_decode_str(name).decode_utf8().unwrap_or_default();
    let location = match ContainerName::new(name.split('/').next().unwrap_or_default()) {
        Ok(name) => store.lookup(&container.account, Some(&name), None).await?.container,
        Err(_) => None,
    };
    Ok(Archive { location, keeps_history: history.is_some() })
}
