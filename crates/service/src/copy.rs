//! Copying an object, or a range of one, inside the store.

use std::ops::Range;

use apus_store::{Attributes, Object, Staged};
use futures_util::TryStreamExt;

use crate::error::Result;
use crate::open::Opened;
use crate::put::{Destination, Test, Upload};
use crate::service::Service;

/// A checksum of the caller's, taken from the bytes as they pass.
pub trait Digest: Send {
    fn update(&mut self, bytes: &[u8]);
    fn record(&mut self, attributes: &mut Attributes);
}

impl Service {
    /// Makes an object of `range` of the source's bytes.
    pub async fn copy(
        &self,
        (source, range): (&Opened, Range<u64>),
        destination: Destination,
        (mut upload, test): (Upload, Test<'_>),
        digest: Option<&mut dyn Digest>,
    ) -> Result<Object> {
        let staged = self.stage_copy((source, range), &destination, (&mut upload, test), digest).await?;
        self.publish(destination, staged, (upload, test)).await
    }

    /// The first half of [`Service::copy`]. The bytes are checked against the source's MD5, wherever it has one.
    pub async fn stage_copy(
        &self,
        (source, range): (&Opened, Range<u64>),
        destination: &Destination,
        (upload, test): (&mut Upload, Test<'_>),
        mut digest: Option<&mut dyn Digest>,
    ) -> Result<Staged> {
        (upload.length, upload.md5) = (Some(range.end - range.start), source.md5_of(&range).or(upload.md5));
        let bytes = self.read(source, range).await?.into_stream();
        let bytes = bytes.inspect_ok(|bytes| digest.iter_mut().for_each(|digest| digest.update(bytes)));
        let staged = self.stage(destination, (upload, test), bytes).await?;
        if let Some(digest) = digest {
            digest.record(&mut upload.new.attributes);
        }
        Ok(staged)
    }
}
