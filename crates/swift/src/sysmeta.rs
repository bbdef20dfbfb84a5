//! The system metadata of WSGI filters, which no client can set or see.

use apus_store::Metadata;
use http::HeaderMap;

use crate::call::Call;
use crate::metadata;

pub const ACCOUNT: &str = "x-account-sysmeta-";
pub const CONTAINER: &str = "x-container-sysmeta-";
pub const OBJECT: &str = "x-object-sysmeta-";
/// Unlike the others, it is replaced by a POST.
pub const TRANSIENT: &str = "x-object-transient-sysmeta-";

/// Keeps a filter's headers that start with `prefix`, under their whole names.
pub fn take(call: &Call, prefix: &str, headers: &HeaderMap, system: &mut Metadata) {
    if call.filter.is_some() {
        for (name, value) in headers.iter().filter(|(name, _)| name.as_str().starts_with(prefix)) {
            system.set(name.as_str(), value.as_bytes().to_vec());
        }
    }
}

/// The items of `system` that the call sees.
pub fn visible<'a>(call: &Call, system: &'a Metadata) -> impl Iterator<Item = (&'a str, &'a bytes::Bytes)> {
    let is_sysmeta =
        |name: &str| [ACCOUNT, CONTAINER, OBJECT, TRANSIENT].iter().any(|prefix| name.starts_with(prefix));
    call.filter.iter().flat_map(|_| system.iter()).filter(move |(name, _)| is_sysmeta(name))
}

pub fn show(call: &Call, system: &Metadata, headers: &mut HeaderMap) {
    metadata::show("", visible(call, system), headers);
}
