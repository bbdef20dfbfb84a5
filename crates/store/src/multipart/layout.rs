//! Where the parts of a completed object lie.

use std::ops::Range;

use crate::rows::PartList;
use crate::{Error, Etag, Kind, Object, Result, Store};

impl Store {
    pub(crate) async fn part_list(&self, object: &Object) -> Result<PartList> {
        self.0
            .blobs
            .downloads
            .read_list(object.data(), object.data_bytes())
            .await
            .map(|data| PartList::of(object, data))
    }

    /// That of an encrypted object, with its parts' ETags.
    pub(crate) async fn verified_part_list(&self, object: &Object) -> Result<(PartList, Vec<Etag>)> {
        let data = self.0.blobs.downloads.read_list(object.data(), object.data_bytes()).await?;
        self.keyring().open_list(object, data).await
    }

    /// The number that each part of a multipart object was uploaded with, and where it lies.
    pub async fn part_ranges(
        &self,
        object: &Object,
    ) -> Result<impl Iterator<Item = (u16, Range<u64>)> + use<>> {
        if !matches!(object.kind, Kind::Multipart(_)) {
            return Err(Error::Invalid("the object wasn't uploaded in parts"));
        }
        Ok(self.part_list(object).await?.into_spans().map(|span| (span.number, span.bytes)))
    }

    /// Each part's number, where it lies, and its ETag.
    #[doc(hidden)]
    pub async fn numbered_parts(&self, object: &Object) -> Result<Vec<(u16, Range<u64>, Etag)>> {
        if !matches!(object.kind, Kind::Multipart(_)) {
            return Ok(Vec::new());
        }
        if object.seal.is_some() {
            let (list, etags) = self.verified_part_list(object).await?;
            return Ok(list
                .into_spans()
                .zip(etags)
                .map(|(span, etag)| (span.number, span.bytes, etag))
                .collect());
        }
        Ok(self
            .part_list(object)
            .await?
            .into_spans()
            .map(|span| (span.number, span.bytes, span.etag))
            .collect())
    }

    /// The ETags of the parts that [`Store::part_ranges`] places.
    pub async fn part_etags(&self, object: &Object) -> Result<Vec<Etag>> {
        Ok(self.numbered_parts(object).await?.into_iter().map(|(_, _, etag)| etag).collect())
    }
}
