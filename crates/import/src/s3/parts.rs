//! Copying an object in the parts that it was uploaded in, which keeps its ETag and what `partNumber` gives.

use std::ops::Range;

use apus_client::s3::{At, Node, Upload};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use md5::{Digest, Md5};

use super::bucket::{Bucket, etag_in, has_opaque_etag, head, length_in};
use super::verify::md5_of;
use crate::remote::{Answer, Content, Failure, Headers, Result, insistently, patiently, quote};

pub const PART_BYTES_MAX: u64 = 5 << 30;
const PART_BYTES_MIN: u64 = 5 << 20;
const PARTS_MAX: u16 = 10_000;
/// For an object whose own parts aren't known.
const USUAL_PART_BYTES: u64 = 64 << 20;
const PARTS_AT_ONCE: usize = 4;

/// What the ETag of a multipart object ends in.
pub fn count_of_parts(etag: &str) -> Option<u16> {
    etag.rsplit_once('-')?.1.parse().ok().filter(|count| (1..=PARTS_MAX).contains(count))
}

/// An object at the source, as it was when it had this ETag.
#[derive(Clone, Copy)]
struct Original<'a> {
    at: At<'a>,
    etag: &'a str,
}

impl Bucket {
    pub(super) async fn copy_in_parts(
        &self,
        at: At<'_>,
        (found, size): (&Headers, u64),
        headers: Headers,
    ) -> Result<()> {
        let (original, here) = (Original { at, etag: etag_in(found) }, self.at(at.key, None));
        let own = self.own_parts(original, size).await?;
        let part_bytes = USUAL_PART_BYTES.max(size.div_ceil(PARTS_MAX.into()));
        let even = |index| index * part_bytes..size.min((index + 1) * part_bytes);
        let ranges = own.clone().unwrap_or_else(|| (0..size.div_ceil(part_bytes).max(1)).map(even).collect());

        self.abort_uploads(at.key).await?;
        let id = self.destination.begin_upload(here, headers).await?;
        let upload = Upload { at: here, id: &id };
        let copied = async {
            let copy = |(number, range)| self.copy_part(original, range, (upload, number)).boxed();
            let copies = Vec::from_iter((1..).zip(&ranges).map(copy));
            let etags: Vec<_> = stream::iter(copies).buffered(PARTS_AT_ONCE).try_collect().await?;
            let is_same = joined(&etags) == original.etag;
            if !is_same && own.is_some() && !has_opaque_etag(found) {
                self.read_again(original, &ranges, &etags).await?;
            }
            self.destination.complete_upload(upload, &etags).await?;
            Result::Ok(is_same)
        };
        match copied.await {
            Ok(false) if own.is_none() => {
                self.note(
                    at.key,
                    "its parts can't be kept, so it gets another ETag, and only its length was checked",
                );
            }
            Ok(false) if !has_opaque_etag(found) => {
                self.note(
                    at.key,
                    "its ETag at the source doesn't fit its bytes, which were read twice; it gets another",
                );
            }
            Ok(_) => {}
            Err(failure) => {
                // The next attempt at this key clears what this one can't.
                let _ = self.destination.abort_upload(upload).await;
                return Err(failure);
            }
        }
        Ok(())
    }

    /// `None` if the source won't tell, or the destination wouldn't take them.
    async fn own_parts(&self, original: Original<'_>, size: u64) -> Result<Option<Vec<Range<u64>>>> {
        let Some(count) = count_of_parts(original.etag) else { return Ok(None) };
        let (mut ranges, mut end) = (Vec::new(), 0);
        for number in 1..=count {
            let length = match head(&self.source, original.at, &[("partNumber", &number.to_string())]).await {
                _ if count == 1 => size,
                Err(failure) if matches!(failure.status(), Some(400 | 416 | 501)) => return Ok(None),
                found => length_in(&found?).unwrap_or_default(),
            };
            if length > PART_BYTES_MAX.min(size - end) || (length < PART_BYTES_MIN && number < count) {
                return Ok(None);
            }
            ranges.push(end..end + length);
            end += length;
        }
        Ok((end == size).then_some(ranges))
    }

    async fn copy_part(
        &self,
        original: Original<'_>,
        range: &Range<u64>,
        part: (Upload<'_>, u16),
    ) -> Result<String> {
        patiently(|| async {
            let mut answer = self.read_range(original, range).await?;
            let content = answer.as_mut().map_or(Content::Bytes(&[]), Content::Relayed);
            Ok(self.destination.put_part(part, Headers::default(), content).await?)
        })
        .await
    }

    /// `None` for an empty range, which can't be asked for.
    async fn read_range(&self, original: Original<'_>, range: &Range<u64>) -> Result<Option<Answer>> {
        if range.is_empty() {
            return Ok(None);
        }
        let mut headers = Headers::default();
        headers.set("range", format!("bytes={}-{}", range.start, range.end - 1));
        headers.set("if-match", format!("\"{}\"", original.etag));
        match self.source.get(original.at, headers).await {
            Ok(answer) if answer.length() == Some(range.end - range.start) => Ok(Some(answer)),
            Ok(_) => Err(Failure::Other("the source gave another range of it than was asked for".into())),
            Err(error) if error.status() == Some(412) => {
                Err(Failure::Other("it was replaced while it was being copied; run this again".into()))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Tells bytes that were damaged on the way from an ETag that never was their digest.
    async fn read_again(
        &self,
        original: Original<'_>,
        ranges: &[Range<u64>],
        etags: &[String],
    ) -> Result<()> {
        for (range, etag) in ranges.iter().zip(etags) {
            if let Some(answer) = self.read_range(original, range).await?
                && md5_of(answer).await? != *etag
            {
                return Err(Failure::Other("two readings of it gave different bytes; run this again".into()));
            }
        }
        Ok(())
    }

    /// An import that was killed has left its upload behind.
    async fn abort_uploads(&self, key: &str) -> Result<()> {
        let query = [("uploads", ""), ("prefix", key), ("max-uploads", "10"), ("encoding-type", "url")];
        let listing = insistently(|| self.destination.get_document(At::bucket(&self.name), &query)).await?;
        let is_own = |upload: &&Node| {
            upload.text_of("Key") == Some(&quote(key))
                && upload.first("Initiator").and_then(|it| it.text_of("ID")) == Some(&self.user)
        };
        for id in
            Vec::from_iter(listing.named("Upload").filter(is_own).filter_map(|it| it.text_of("UploadId")))
        {
            self.destination.abort_upload(Upload { at: self.at(key, None), id }).await?;
        }
        Ok(())
    }
}

/// The ETag of an object with these parts.
fn joined(etags: &[String]) -> String {
    let digests = hex::decode(etags.concat()).unwrap_or_default();
    format!("{}-{}", hex::encode(Md5::digest(digests)), etags.len())
}
