//! Copying an object, or a range of one, inside the store.

use std::ops::Range;

use apus_store::feed::Cause;
use apus_store::{Attributes, Object, Staged};
use futures_util::TryStreamExt;

use crate::error::{Error, Result};
use crate::open::Opened;
use crate::put::{Destination, Test, Upload};
use crate::service::Service;

/// A checksum of the caller's, taken from the bytes as they pass.
pub trait Digest: Send {
    fn update(&mut self, bytes: &[u8]);
    fn record(&mut self, attributes: &mut Attributes);
    /// Records what the source knows of its own bytes, and says whether that will do in place of reading them.
    fn inherit(&self, source: &Object, attributes: &mut Attributes) -> bool;
}

impl Service {
    /// Makes an object of `range` of the source's bytes, and shares them with the source where it can.
    /// With no `digest`, the copy's ETag is always the MD5 of its bytes.
    pub async fn copy(
        &self,
        (source, range): (&Opened, Range<u64>),
        mut destination: Destination,
        (mut upload, test): (Upload, Test<'_>),
        digest: Option<&mut dyn Digest>,
    ) -> Result<Object> {
        destination.container.set_cause(Cause::Copy);
        let mut sharing = upload.clone();
        let knows_sums = match &digest {
            Some(digest) => digest.inherit(&source.object, &mut sharing.new.attributes),
            None => source.md5_of(&range).is_some(),
        };
        if knows_sums && let Some(staged) = self.stage_shared((source, &range), &destination, &upload).await?
        {
            match Box::pin(self.publish(destination.clone(), staged, (sharing, test))).await {
                // Its bytes can still be read for a while.
                Err(Error::Store(apus_store::Error::Invalid(Staged::SOURCE_GONE))) => {}
                published => return published,
            }
        }
        let staged = self.stage_copy((source, range), &destination, (&mut upload, test), digest).await?;
        self.publish(destination, staged, (upload, test)).await
    }

    /// `None` also for a copy that is too large, which [`Service::stage`] refuses.
    async fn stage_shared(
        &self,
        (source, range): (&Opened, &Range<u64>),
        destination: &Destination,
        upload: &Upload,
    ) -> Result<Option<Staged>> {
        let room_bytes = destination.room.as_ref().map_or(u64::MAX, |room| room.bytes);
        let fits = source.size <= room_bytes.min(self.0.upload_bytes_max);
        let must_verify = upload.md5.is_some() && source.md5_of(range).is_none();
        let has_same_class = source.object.attributes.own_policy() == upload.new.attributes.own_policy();
        self.policy_at(destination, &upload.new.attributes)?;
        match source.as_stored(range).filter(|_| fits && !must_verify && has_same_class) {
            Some(stored) => {
                let key = self.store().data_key(&destination.container, &upload.encryption).await?;
                Ok(self.store().stage_shared(&destination.container, stored, key.as_deref()).await?)
            }
            None => Ok(None),
        }
    }

    /// Moves the bytes of a copy, or of a part. They are checked against the source's MD5, wherever it has one.
    pub async fn stage_copy(
        &self,
        (source, range): (&Opened, Range<u64>),
        destination: &Destination,
        (upload, test): (&mut Upload, Test<'_>),
        mut digest: Option<&mut dyn Digest>,
    ) -> Result<Staged> {
        (upload.length, upload.md5) = (Some(range.end - range.start), source.md5_of(&range).or(upload.md5));
        let bytes = self.read_unbilled(source, range).await?.into_stream();
        let bytes = bytes.inspect_ok(|bytes| digest.iter_mut().for_each(|digest| digest.update(bytes)));
        let staged = self.stage_unbilled(destination, (upload, test), bytes).await?;
        if let Some(digest) = digest {
            digest.record(&mut upload.new.attributes);
        }
        Ok(staged)
    }
}
