//! Adding and listing parts.

use apus_blobs::rows::PutRow;
use apus_catalog::Transaction;
use bytes::Bytes;

use crate::rows::{self, keys};
use crate::{Error, PARTS_MAX, Part, Result, Staged, Store, Upload, UploadId, Whole};

impl Store {
    /// Makes staged bytes a part of `upload`, in place of any with the same number. When this returns,
    /// bytes and row are flushed. Its cost doesn't depend on how many parts there are.
    pub async fn put_part(
        &self,
        upload: &Upload,
        number: u16,
        mut staged: Staged,
        checksum: Bytes,
    ) -> Result<Part> {
        if !(1..=PARTS_MAX).contains(&number) {
            return Err(Error::Invalid("a part's number is from 1 to 10000"));
        }
        assert!(staged.shared.is_none(), "a part owns its bytes");
        let (content, offset, key) =
            (staged.bytes.content, staged.bytes.tail_offset(), keys::part(upload.id, number));
        let Whole { size, etag } = staged.whole();
        let mut part = Part { number, written: self.now(), size, etag, checksum, content, envelope: None };
        if staged.sealing.as_ref().map(|sealing| sealing.upload)
            != upload.seal.as_ref().map(|_| Some(upload.id))
        {
            return Err(Error::Invalid("these bytes weren't staged with the key of this upload"));
        }
        if upload.seal.is_some() {
            self.keyring().seal_part(&mut part)?;
        }
        let upload_row = Upload { last_part: Some(content), ..upload.clone() };
        let descriptor = rows::chunk_descriptor(content, offset, self.catalog().epoch());
        let mut placed = self.uploads().write_tail(&staged.bytes, &descriptor).await?;
        let (mut attempts, mut is_retry) = (self.0.conflicts.attempts(), false);
        loop {
            let mut values = self.catalog().get(&[key.clone(), upload.key.clone()]).await?.into_iter();
            let replaced = values.next().flatten();
            values.next().flatten().ok_or(Error::NoSuchUpload)?;

            let (mut transaction, now) = (Transaction::default(), self.now());
            upload.guard(&mut transaction);
            transaction.put_row(upload.key.clone(), &upload_row);
            let old = replaced.as_deref().map(rows::decode::<Part>).transpose()?;
            if let Some(old) = &old {
                old.release(&mut transaction, now);
            }
            self.count_part(upload, size as i64 - old.map_or(0, |old| old.size as i64), &mut transaction)?;
            self.hold_to_quotas(
                upload.container()?,
                &mut transaction,
                std::mem::replace(&mut is_retry, true),
            )
            .await?;
            transaction.check(key.clone(), replaced);
            transaction.put_row(key.clone(), &part);
            placed.claim(&mut transaction);
            staged.bytes.make_live(&mut transaction, placed.pointer, now);
            if self.uploads().commit(&mut [&mut staged.bytes], transaction).await? {
                return Ok(part);
            }

            attempts.after_conflict(&key).await?;
            self.check_still_pending(&staged).await?;
            if self.0.blobs.volumes.is_closed(&placed).await? {
                placed = self.uploads().write_tail(&staged.bytes, &descriptor).await?;
            }
        }
    }

    /// The first `limit` parts whose numbers come after `marker`.
    pub async fn list_parts(&self, upload: UploadId, marker: u16, limit: usize) -> Result<Vec<Part>> {
        let mut parts = Part::list(self.catalog(), upload, marker, limit).await?;
        self.keyring().open(&mut parts).await.map(|()| parts)
    }
}
