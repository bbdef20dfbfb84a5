//! Bytes that were taken in, and are no object yet.

use apus_blobs::StagedBytes;
use apus_blobs::pieces::plain_size;
use apus_blobs::rows::ContentId;
use apus_catalog::Transaction;
use bytes::Bytes;
use futures_util::future::Either;
use futures_util::{Stream, TryFutureExt};

use crate::keyring::{DataKey, Encryption};
use crate::model::Wrapping;
use crate::rows::{self, Leftovers};
use crate::{
    Container, Error, Etag, Length, Object, ObjectName, PolicyId, Result, Store, Upload, UploadId, Whole,
};

/// A body that was taken in whole, and is no object yet. Dropping it gives its bytes up.
pub struct Staged {
    pub(crate) bytes: StagedBytes,
    /// Set if the bytes are the list of an upload's parts.
    pub(crate) completion: Option<Box<Completion>>,
    /// Set if it has no bytes, and stands for those of this object.
    pub(crate) shared: Option<Box<Object>>,
    /// Set if it is this object, which leaves this name in the same commit.
    pub(crate) vacated: Option<Box<(ObjectName, Object)>>,
    /// Set if what it becomes is encrypted.
    pub(crate) sealing: Option<Box<Sealing>>,
    etag: Etag,
}

pub(crate) struct Sealing {
    pub wrapping: Wrapping,
    /// The size and ETag that clients see.
    pub whole: Whole,
    /// Set if it is a part of this upload.
    pub upload: Option<UploadId>,
}

impl Sealing {
    /// For what keeps the data key of `object`. `None` if that is stored in clear.
    pub fn as_of(object: &Object) -> Result<Option<Box<Self>>> {
        let Some(seal) = &object.seal else { return Ok(None) };
        let shut = || Error::Unavailable("the object is encrypted, and this process has no key".into());
        let (wrapping, whole) =
            (seal.wrapping.clone().ok_or_else(shut)?, Whole { size: object.size, etag: object.etag });
        Ok(Some(Box::new(Self { wrapping, whole, upload: None })))
    }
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
        self.sealing.as_ref().map_or(self.bytes.size, |sealing| sealing.whole.size)
    }

    fn of(bytes: StagedBytes, etag: Etag, sealing: Option<Box<Sealing>>) -> Self {
        Self { bytes, completion: None, shared: None, vacated: None, sealing, etag }
    }

    pub fn etag(&self) -> Etag {
        self.etag
    }

    /// The size and ETag of the object that it becomes.
    pub(crate) fn whole(&self) -> Whole {
        if let Some(sealing) = &self.sealing {
            return sealing.whole.clone();
        }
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
    pub async fn stage<E: From<Error>>(
        &self,
        container: &Container,
        length: Length,
        body: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<Staged, E> {
        let key = self.data_key(container, &Encryption::default()).await?;
        self.stage_in((container.policy, key), length, body).await
    }

    /// The key for a body that asks for this encryption. `None` if it is to be stored in clear.
    #[doc(hidden)]
    pub fn data_key<'a>(
        &'a self,
        container: &'a Container,
        wish: &'a Encryption,
    ) -> impl Future<Output = Result<Option<Box<DataKey>>>> + 'a {
        self.keyring().data_key(container, wish)
    }

    /// [`Store::stage`] with a storage policy and a key of the caller's choice.
    #[doc(hidden)]
    pub fn stage_in<E: From<Error>>(
        &self,
        (policy, key): (PolicyId, Option<Box<DataKey>>),
        length: Length,
        body: impl Stream<Item = Result<Bytes, E>>,
    ) -> impl Future<Output = Result<Staged, E>> {
        let (uploads, md5) =
            (self.uploads(), self.0.hasher.begin().alone_if(self.uploads().would_be_alone(length)));
        let Some(key) = key else {
            let staging = uploads.stage(policy, length, body, md5);
            return Either::Left(staging.map_ok(|(bytes, etag)| Staged::of(bytes, etag, None)));
        };
        let content = ContentId(self.context().entropy.bytes());
        let staging = uploads.stage_sealed((content, policy), length, body, (md5, key.for_content(content)));
        // Boxed, so that a body in clear doesn't carry a key schedule around.
        Either::Right(Box::pin(staging.map_ok(move |(bytes, md5)| {
            let whole = Whole { size: plain_size(bytes.size), etag: key.etag(md5) };
            Staged::of(
                bytes,
                md5,
                Some(Box::new(Sealing { wrapping: key.wrapping, whole, upload: key.upload })),
            )
        })))
    }

    /// For what holds nothing of a client's, or is sealed already.
    pub(crate) async fn stage_as_is(&self, container: &Container, bytes: Bytes) -> Result<Staged> {
        let length = Length::Exactly(bytes.len() as u64);
        self.stage_in((container.policy, None), length, futures_util::stream::iter([Ok(bytes)])).await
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
