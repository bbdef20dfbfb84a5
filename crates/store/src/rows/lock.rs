//! How a lock is asked for, and which containers have one.

use apus_blobs::rows::{Mark, PutRow, Row};
use apus_catalog::{Catalog, Direction, Range, Transaction};

use super::keys;
use crate::{Attributes, Container, Lock, Result, rows};

/// Its key in the system metadata of what is not an object yet. No object has it.
const REQUEST: &str = "lock-request";

apus_blobs::first_version_rows! {
    at TWO;
    Lock: "a request for a lock",
}

impl Lock {
    /// Has the object that gets these attributes begin with this lock, also at the end of a multipart upload.
    pub fn request(self, attributes: &mut Attributes) {
        attributes.system.set(REQUEST, self.encode().into_bytes());
    }

    pub(crate) fn take_request(attributes: &mut Attributes) -> Result<Self> {
        attributes.system.remove(REQUEST).map_or(Ok(Self::default()), |stored| rows::decode(&stored))
    }
}

impl Container {
    /// Lists it among its account's containers with object lock. The transaction must check the account's row.
    pub(crate) fn list_as_locked(&self, transaction: &mut Transaction) {
        transaction.put_row(keys::lock_container(&self.account, &self.name), &Mark);
    }
}

/// `range` is of that list.
pub(crate) async fn has_lock_container(catalog: &dyn Catalog, range: Range) -> Result<bool> {
    Ok(!catalog.scan(range, Direction::Forward, 1).await?.is_empty())
}
