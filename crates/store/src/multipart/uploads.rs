//! Beginning, finding, listing and aborting uploads.

use apus_catalog::{Direction, Range, Transaction};
use bytes::Bytes;

use crate::listing::{Pages, Walk, all};
use crate::rows::{self, Leftovers, keys};
use crate::{
    Attributes, Container, Entry, Error, ObjectName, Query, Result, Store, Timestamp, Upload, UploadId,
};

/// Enough for every [`Timestamp`].
const TIME_BYTES: usize = 7;
const ABORTS_PER_COMMIT: usize = 100;

impl Upload {
    /// Makes `transaction` depend on the upload being neither completed nor aborted.
    pub(super) fn guard(&self, transaction: &mut Transaction) {
        transaction.check_starts_with(self.key.clone(), Bytes::new());
    }

    fn abort(&self, transaction: &mut Transaction, now: Timestamp) {
        self.guard(transaction);
        transaction.delete(self.key.clone());
        Leftovers::all(now).put(transaction, self.id);
    }
}

impl Store {
    pub async fn begin_upload(
        &self,
        container: &Container,
        name: &ObjectName,
        attributes: Attributes,
    ) -> Result<Upload> {
        let (begun, mut id) = (self.now(), UploadId(self.context().entropy.bytes()));
        id.0[..TIME_BYTES].copy_from_slice(&begun.ticks().to_be_bytes()[8 - TIME_BYTES..]);
        let key = keys::upload(container.id, name, id);
        let mut upload = Upload { id, begun, last_part: None, attributes, stored: Bytes::new(), key };
        upload.stored = rows::encode(&upload);

        let mut transaction = Transaction::default();
        container.guard_identity(&mut transaction);
        transaction.put(upload.key.clone(), upload.stored.clone());
        if self.commit(transaction).await? { Ok(upload) } else { Err(Error::NoSuchContainer) }
    }

    pub async fn upload(&self, container: &Container, name: &ObjectName, id: UploadId) -> Result<Upload> {
        let key = keys::upload(container.id, name, id);
        let stored = rows::get_raw(self.catalog(), key.clone()).await?.ok_or(Error::NoSuchUpload)?;
        Upload::decode(key, stored)
    }

    /// Lists uploads by name, and oldest first within a name. With an `id_marker` the listing starts
    /// just past that upload of the marker's name, and not past all of them.
    pub async fn list_uploads(
        &self,
        container: &Container,
        query: &Query<'_>,
        id_marker: Option<UploadId>,
    ) -> Result<Vec<Entry<Upload>>> {
        all(self.upload_pages(container, query, id_marker)).await
    }

    #[doc(hidden)]
    pub fn upload_pages<'a>(
        &'a self,
        container: &Container,
        query: &'a Query<'a>,
        id_marker: Option<UploadId>,
    ) -> Pages<'a, Upload> {
        let mut walk = Walk::new(keys::uploads_prefix(container.id), query);
        if let (Some(id), Ok(name)) = (id_marker, ObjectName::new(query.marker)) {
            walk.resume_past(keys::upload(container.id, &name, id));
        }
        walk.pages(
            |range, direction, count| self.page(range, direction, count),
            |key, stored| Upload::decode(key.clone(), stored).map(Some),
        )
    }

    /// Gives up an upload and its parts. It fails, and harms nothing, if the upload was completed.
    pub async fn abort_upload(&self, upload: &Upload) -> Result<()> {
        let mut transaction = Transaction::default();
        upload.abort(&mut transaction, self.now());
        if self.commit(transaction).await? { Ok(()) } else { Err(Error::NoSuchUpload) }
    }

    /// Aborts the uploads of a container that `deletion` is about to remove, and makes it depend on
    /// there being no new one.
    pub(crate) async fn abort_uploads(
        &self,
        container: &Container,
        deletion: &mut Transaction,
    ) -> Result<()> {
        let all = Range::prefix(&keys::uploads_prefix(container.id));
        let mut rest = all.clone();
        loop {
            let page = self.catalog().scan(rest.clone(), Direction::Forward, ABORTS_PER_COMMIT).await?;
            let Some((last, _)) = page.last() else { break };
            rest = rest.after(last);
            let mut transaction = Transaction::default();
            container.guard_identity(&mut transaction);
            for (key, stored) in page {
                Upload::decode(key, stored)?.abort(&mut transaction, self.now());
            }
            // After a conflict the deletion fails too, and its next attempt comes back here.
            self.commit(transaction).await?;
        }
        deletion.check_empty(all, container.key.clone());
        Ok(())
    }
}
