//! Bytes that copies share. They outlive the object that they were uploaded as, and so does its last record.

use apus_blobs::rows::{Chunk, ContentId, ContentState, Pages, PutRow};
use apus_catalog::Transaction;
use bytes::Bytes;
use futures_util::{TryStreamExt, stream};

use super::adopt::{self, Records};
use super::{OBJECTS_AT_ONCE, Salvage, index};
use crate::rows::{self, Descriptor, Publication, keys};
use crate::{Kind, Object, Result};

/// An object of the snapshot is newer than its origin, so the snapshot has the last word on that upload, wherever
/// compaction has moved its record since.
pub(super) fn settle_origin(transaction: &mut Transaction, saved: &Object) {
    saved.origin.iter().for_each(|&origin| transaction.put_row(index::retraction(origin), &index::Retracted));
}

impl Salvage<'_> {
    /// Whether [`settle_origin`] has passed over this upload, which then says nothing of its container either.
    pub async fn is_settled_origin(&self, of: &Descriptor<'_>, upload: &Publication<'_>) -> Result<bool> {
        let may_be_shared = of.offset > 0 || matches!(*upload.kind, Kind::Multipart(_));
        Ok(may_be_shared
            && rows::get_raw(self.store.catalog(), index::retraction(of.content)).await?.is_some())
    }

    /// Whether the content has its chunks' rows. Being dead doesn't show it: a copy that is given up says so of its
    /// origin.
    pub async fn has_claimed(&self, content: ContentId) -> Result<bool> {
        Ok(Chunk::find(self.store.catalog(), content, 0).await?.is_some())
    }

    /// Claims the shared records that no object of their own has claimed.
    pub async fn claim_shared(&self) -> Result<()> {
        let mut pages = Pages::new(self.store.catalog(), index::copies());
        while let Some(page) = pages.next().await? {
            let notes = stream::iter(page.into_iter().map(Ok));
            notes.try_for_each_concurrent(OBJECTS_AT_ONCE, |(_, copy)| self.claim_origin(copy)).await?;
        }
        Ok(())
    }

    async fn claim_origin(&self, copy: Bytes) -> Result<()> {
        let Some(mut original) = rows::decode::<Object>(&copy)?.original() else { return Ok(()) };
        if self.has_claimed(original.content).await? {
            return Ok(());
        }
        let Some(mut records) = Records::find(&self.store, &original).await? else { return Ok(()) };
        // Another attempt to complete the same upload may have claimed its parts.
        let mut unclaimed = Vec::new();
        for part in records.parts {
            if !self.has_claimed(part.0.content).await? {
                unclaimed.push(part);
            }
        }
        records.parts = unclaimed;
        let mut writes = records.claim(&mut original);
        writes.delete(keys::content(ContentState::Live, original.content));
        original.remove_references(&mut writes);
        adopt::write(&self.store, writes).await
    }
}
