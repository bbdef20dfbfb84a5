//! Copies that share their source's bytes.
//!
//! Such a copy has a content of its own, which is empty, because a content id tells one object from another. That
//! content's one record names the origin, for salvage.

use apus_catalog::{Level, Transaction};
use bytes::Bytes;

use super::Staged;
use crate::model::Body;
use crate::{AccountName, Container, Object, PolicyId, Result, Store, Timestamp};

impl Store {
    /// Stands for all the stored bytes of `source`, which lies in this account and policy, without reading them.
    /// `None` if they have to be moved. Publishing it can fail with [`Staged::SOURCE_GONE`].
    #[doc(hidden)]
    pub async fn stage_shared(
        &self,
        container: &Container,
        (source, account, policy): (&Object, &AccountName, PolicyId),
    ) -> Result<Option<Staged>> {
        if self.level() < Level::TWO
            || (account, policy) != (&container.account, container.policy)
            || !self.is_worth_sharing(source)
        {
            return Ok(None);
        }
        self.stage_reference(container, source).await.map(Some)
    }

    /// Only chunks can be shared: a pointer in an object's own row is found through that object's name.
    pub(super) fn is_worth_sharing(&self, source: &Object) -> bool {
        source.origin.is_some()
            || (source.body == Body::Chunks && source.size > self.context().settings.chunk_bytes as u64)
    }

    pub(super) async fn stage_reference(&self, container: &Container, source: &Object) -> Result<Staged> {
        let mut staged = self.stage_bytes(container, Bytes::new()).await?;
        staged.shared = Some(Box::new(source.clone()));
        Ok(staged)
    }

    pub(super) fn count_sharing(&self, published: &Object) {
        if published.origin.is_some() {
            let (copies, bytes) = self.activity().sharing();
            copies.add(1);
            bytes.add(published.size);
        }
    }
}

/// Makes `copy` a holder of the bytes, on condition that `source` still is one. This comes before the steps that
/// may release the source.
pub(super) fn join_holders(transaction: &mut Transaction, source: &Object, copy: &Object, now: Timestamp) {
    assert_eq!(copy.origin, Some(source.data()));
    transaction.check_starts_with(source.hold_key(), Bytes::new());
    if source.origin.is_none() {
        source.add_references(transaction, now);
    }
    copy.add_references(transaction, now);
}
