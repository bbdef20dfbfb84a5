//! Copies that share their source's bytes.
//!
//! Such a copy has a content of its own, which is empty, because a content id tells one object from another. That
//! content's one record names the origin, for salvage.

use apus_catalog::{Level, Transaction};
use bytes::Bytes;

use super::{Sealing, Staged};
use crate::keyring::DataKey;
use crate::model::Body;
use crate::{AccountName, Container, Kind, Length, Object, PolicyId, Protection, Result, Store, Timestamp};

impl Store {
    /// Stands for all the stored bytes of `source`, which lies in this account and policy, without reading them.
    /// `None` if they have to be moved, as they do for a `key` of another kind. Publishing it can fail with [`Staged::SOURCE_GONE`].
    #[doc(hidden)]
    pub async fn stage_shared(
        &self,
        container: &Container,
        (source, account, policy): (&Object, &AccountName, PolicyId),
        key: Option<&DataKey>,
    ) -> Result<Option<Staged>> {
        if self.level() < Level::TWO
            || (account, policy) != (&container.account, container.policy)
            || !self.is_worth_sharing(source)
            || !DataKey::is_as_of(key, source)
        {
            return Ok(None);
        }
        self.stage_reference(container, source).await.map(Some)
    }

    /// Only chunks can be shared: a pointer in an object's own row is found through that object's name.
    pub(super) fn is_worth_sharing(&self, source: &Object) -> bool {
        let chunk_bytes = match source.seal {
            Some(_) => self.uploads().sealed_chunk_bytes(),
            None => self.context().settings.chunk_bytes,
        };
        source.origin.is_some() || (source.body == Body::Chunks && source.size > chunk_bytes as u64)
    }

    pub(super) async fn stage_reference(&self, container: &Container, source: &Object) -> Result<Staged> {
        self.keyring().prepare_for_records().await?;
        let mut staged = self.stage_as_is(container, Bytes::new()).await?;
        (staged.shared, staged.sealing) = (Some(Box::new(source.clone())), Sealing::as_of(source)?);
        Ok(staged)
    }

    /// The bytes of `source` for an object that is to be just like it. If it is encrypted, they stay as they are,
    /// which takes neither a customer's key nor the key service.
    pub(super) async fn stage_duplicate(&self, container: &Container, source: &Object) -> Result<Staged> {
        match (source.protection(), &source.kind) {
            (None, _) | (Some(Protection::Managed), Kind::Multipart(_)) => {
                let bytes = self.read(source, 0..source.size).await?.into_stream();
                self.stage(container, Length::Exactly(source.size), bytes).await
            }
            (Some(_), Kind::Multipart(_)) => self.stage_reference(container, source).await,
            (Some(_), _) => {
                self.keyring().prepare_for_records().await?;
                let size = source.data_bytes();
                let bytes = self.read_stored(source, 0..size).await?.into_stream();
                let mut staged =
                    self.stage_in((container.policy, None), Length::Exactly(size), bytes).await?;
                staged.sealing = Sealing::as_of(source)?;
                Ok(staged)
            }
        }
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
