use std::sync::Arc;

use apus_blobs::rows::ContentState;
use apus_catalog::{Catalog, Direction, Transaction};
use bytes::Bytes;

use super::keys;
use crate::{Container, Part, Result, Timestamp, Upload, UploadId, rows};

impl Upload {
    pub(crate) fn decode(container: &Container, key: Bytes, stored: Bytes) -> Result<Self> {
        let upload = rows::decode(&stored)?;
        Ok(Self { key, stored, container: Some(Arc::new(container.clone())), ..upload })
    }
}

impl Part {
    /// The first `limit` parts whose numbers come after `marker`.
    pub(crate) async fn list(
        catalog: &dyn Catalog,
        upload: UploadId,
        marker: u16,
        limit: usize,
    ) -> Result<Vec<Self>> {
        let range = keys::parts_of(upload).after(&keys::part(upload, marker));
        let found = catalog.scan(range, Direction::Forward, limit).await?;
        found.iter().map(|(_, stored)| rows::decode(stored)).collect()
    }

    /// Gives up the part's bytes. Its row is their one owner, so only that needs a check.
    pub(crate) fn release(&self, transaction: &mut Transaction, since: Timestamp) {
        transaction.delete(keys::content(ContentState::Live, self.content));
        ContentState::Dead.put(transaction, self.content, since);
    }
}
