//! Bytes that were taken in, and are no object yet.

use apus_blobs::StagedBytes;
use apus_catalog::Transaction;
use bytes::Bytes;
use futures_util::{Stream, TryFutureExt};

use crate::rows::{self, Leftovers};
use crate::{Container, Error, Etag, Length, Object, ObjectName, PolicyId, Result, Store, Upload, Whole};

/// A body that was taken in whole, and is no object yet. Dropping it gives its bytes up.
pub struct Staged {
    pub(crate) bytes: StagedBytes,
    /// Set if the bytes are the list of an upload's parts.
    pub(crate) completion: Option<Box<Completion>>,
    /// Set if it has no bytes, and stands for those of this object.
    pub(crate) shared: Option<Box<Object>>,
    /// Set if it is this object, which leaves this name in the same commit.
    pub(crate) vacated: Option<Box<(ObjectName, Object)>>,
    etag: Etag,
}

/// What publishing a list of parts adds to publishing any other bytes.
pub(crate) struct Completion {
    pub whole: Whole,
    pub upload: Upload,
    pub ending: Transaction,
    pub unlisted: Option<Leftovers>,
}

impl Staged {
    /// The text of [`Error::Invalid`] for publishing what stands for an object that has gone meanwhile.
    #[doc(hidden)]
    pub const SOURCE_GONE: &str = "the source was deleted or replaced while it was being copied";

    pub fn size(&self) -> u64 {
        self.bytes.size
    }

    pub fn etag(&self) -> Etag {
        self.etag
    }

    /// The size and ETag of the object that it becomes.
    pub(crate) fn whole(&self) -> Whole {
        if let Some(source) = &self.shared {
            return Whole { size: source.size, etag: source.etag };
        }
        let own = Whole { size: self.size(), etag: self.etag };
        self.completion.as_ref().map_or(own, |completion| completion.whole.clone())
    }
}

impl Completion {
    /// Ends the upload, on condition that no part has been added since they were read.
    pub fn join(&self, transaction: &mut Transaction) {
        transaction.join(self.ending.clone());
        if let Some(unlisted) = &self.unlisted {
            unlisted.put(transaction, self.upload.id);
        }
    }

    pub async fn check_unchanged(&self, store: &Store) -> Result<()> {
        let stored = rows::get_raw(store.catalog(), self.upload.key.clone()).await?;
        let is_outdated = self.ending.level_max.is_some_and(|level| level < store.level());
        stored
            .filter(|stored| *stored == self.upload.stored && !is_outdated)
            .map(drop)
            .ok_or(Error::NoSuchUpload)
    }
}

impl Store {
    /// Takes in a body for an object of `container`, in bounded memory. An error of the body's own
    /// comes back as it is. Check the result's ETag, then [`Store::publish`] it.
    pub fn stage<E: From<Error>>(
        &self,
        container: &Container,
        length: Length,
        body: impl Stream<Item = Result<Bytes, E>>,
    ) -> impl Future<Output = Result<Staged, E>> {
        self.stage_in(container.policy, length, body)
    }

    /// [`Store::stage`] for an object that is to have a storage policy of its own.
    #[doc(hidden)]
    pub fn stage_in<E: From<Error>>(
        &self,
        policy: PolicyId,
        length: Length,
        body: impl Stream<Item = Result<Bytes, E>>,
    ) -> impl Future<Output = Result<Staged, E>> {
        let staging = self.uploads().stage(policy, length, body, self.0.hasher.begin());
        staging.map_ok(|(bytes, etag)| Staged { bytes, completion: None, shared: None, vacated: None, etag })
    }

    /// [`Store::stage`] for a body that is already in memory.
    pub async fn stage_bytes(&self, container: &Container, bytes: Bytes) -> Result<Staged> {
        let length = Length::Exactly(bytes.len() as u64);
        self.stage(container, length, futures_util::stream::iter([Ok(bytes)])).await
    }

    pub(super) async fn is_as_read(&self, object: &Object) -> Result<bool> {
        Ok(rows::get_raw(self.catalog(), object.key.clone()).await?.as_ref() == Some(&object.stored))
    }

    /// After a conflict: fails if the bytes can no longer be published.
    pub(crate) async fn check_still_pending(&self, staged: &Staged) -> Result<()> {
        if let Some(completion) = &staged.completion {
            completion.check_unchanged(self).await?;
        }
        if let Some(source) = &staged.shared {
            rows::get_raw(self.catalog(), source.hold_key())
                .await?
                .ok_or(Error::Invalid(Staged::SOURCE_GONE))?;
        }
        if let Some((_, source)) = staged.vacated.as_deref()
            && !self.is_as_read(source).await?
        {
            return Err(Error::Invalid(Staged::SOURCE_GONE));
        }
        self.uploads().check_still_pending(&staged.bytes).await
    }
}
