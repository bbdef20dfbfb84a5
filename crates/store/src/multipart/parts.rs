//! Adding and listing parts.

use apus_catalog::{Direction, Transaction};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Upload, UploadId};
use crate::model::ContentId;
use crate::rows::{self, ContentState, Descriptor, Role, keys};
use crate::{Error, Etag, Result, Staged, Store, Timestamp};

/// Parts are numbered from 1 to this.
pub const PARTS_MAX: u16 = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub number: u16,
    pub written: Timestamp,
    pub size: u64,
    pub etag: Etag,
    /// The client's own checksum of the part, in a form of the caller's choosing.
    pub checksum: Bytes,
    pub(crate) content: ContentId,
}

impl Part {
    /// Gives up the part's bytes. Its row is their one owner, so only that needs a check.
    pub(super) fn release(&self, transaction: &mut Transaction, since: Timestamp) {
        transaction.delete(keys::content(ContentState::Live, self.content));
        ContentState::Dead.put(transaction, self.content, since);
    }
}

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
        let (content, offset, key) = (staged.content, staged.tail_offset(), keys::part(upload.id, number));
        let (size, etag) = (staged.size(), staged.etag());
        let part = Part { number, written: self.now(), size, etag, checksum, content };
        let upload_row = rows::encode(&Upload { last_part: Some(content), ..upload.clone() });
        let descriptor =
            rows::encode(&Descriptor { content, offset, epoch: self.catalog().epoch(), role: Role::Chunk });
        let mut placed = self.write_tail(&staged, &descriptor).await?;
        let mut attempts = self.0.turns.attempts();
        loop {
            let mut values = self.catalog().get(&[key.clone(), upload.key.clone()]).await?.into_iter();
            let replaced = values.next().flatten();
            values.next().flatten().ok_or(Error::NoSuchUpload)?;

            let (mut transaction, now) = (Transaction::default(), self.now());
            upload.guard(&mut transaction);
            transaction.put(upload.key.clone(), upload_row.clone());
            if let Some(stored) = &replaced {
                rows::decode::<Part>(stored)?.release(&mut transaction, now);
            }
            transaction.check(key.clone(), replaced);
            transaction.put(key.clone(), rows::encode(&part));
            rows::claim_record(&mut transaction, placed.pointer);
            transaction.put(keys::chunk(content, offset), rows::encode(&placed.pointer));
            staged.make_live(&mut transaction, now);
            if self.commit_staged(&mut [&mut staged], transaction).await? {
                return Ok(part);
            }

            attempts.after_conflict(&key).await?;
            self.check_still_pending(&staged).await?;
            if self.0.volumes.is_closed(&placed).await? {
                placed = self.write_tail(&staged, &descriptor).await?;
            }
        }
    }

    /// The first `limit` parts whose numbers come after `marker`.
    pub async fn list_parts(&self, upload: UploadId, marker: u16, limit: usize) -> Result<Vec<Part>> {
        let range = keys::parts_of(upload).after(&keys::part(upload, marker));
        let found = self.catalog().scan(range, Direction::Forward, limit).await?;
        found.iter().map(|(_, stored)| rows::decode(stored)).collect()
    }
}
