//! Beginning, finding, listing and aborting uploads.

use std::sync::Arc;

use apus_blobs::rows::PutRow;
use apus_catalog::{Direction, ROUTINE_KEYS_MAX, Range, Transaction};
use bytes::Bytes;

use crate::keyring::Encryption;
use crate::listing::{Pages, Walk, all};
use crate::rows::{self, Leftovers, keys};
use crate::{Attributes, Container, Entry, Error, ObjectName, Query, Result, Store, Upload, UploadId};

/// Enough for every timestamp.
const TIME_BYTES: usize = 7;
/// Each touches two rows and a counter, and their container three more.
const ABORTS_PER_COMMIT: usize = ROUTINE_KEYS_MAX / 3 - 1;

impl Upload {
    /// One that the store didn't read is no upload that it knows.
    pub(super) fn container(&self) -> Result<&Container> {
        self.container.as_deref().ok_or(Error::NoSuchUpload)
    }
    /// Makes `transaction` depend on the upload being neither completed nor aborted.
    pub(super) fn guard(&self, transaction: &mut Transaction) {
        transaction.check_starts_with(self.key.clone(), Bytes::new());
    }
}

impl Store {
    pub async fn begin_upload(
        &self,
        container: &Container,
        name: &ObjectName,
        attributes: Attributes,
    ) -> Result<Upload> {
        self.begin_upload_with(container, name, attributes, &Encryption::default()).await
    }

    /// Its parts are staged with the key for [`Encryption::of_part`].
    #[doc(hidden)]
    pub async fn begin_upload_with(
        &self,
        container: &Container,
        name: &ObjectName,
        attributes: Attributes,
        encryption: &Encryption,
    ) -> Result<Upload> {
        let data_key = self.data_key(container, encryption).await?;
        let (begun, mut id) = (self.now(), UploadId(self.context().entropy.bytes()));
        id.0[..TIME_BYTES].copy_from_slice(&begun.ticks().to_be_bytes()[8 - TIME_BYTES..]);
        let key = keys::upload(container.id, name, id);
        let mut upload = Upload {
            id,
            begun,
            last_part: None,
            attributes,
            seal: None,
            stored: Bytes::new(),
            key,
            container: Some(Arc::new(container.clone())),
        };
        if let Some(data_key) = data_key {
            self.keyring().seal_upload(&mut upload, data_key.wrapping)?;
        }

        let mut transaction = Transaction::default();
        upload.stored = transaction.put_and_keep(upload.key.clone(), &upload);
        self.commit_in(container, transaction).await.map(|()| upload)
    }

    pub async fn upload(&self, container: &Container, name: &ObjectName, id: UploadId) -> Result<Upload> {
        let key = keys::upload(container.id, name, id);
        let stored = rows::get_raw(self.catalog(), key.clone()).await?.ok_or(Error::NoSuchUpload)?;
        let mut upload = Upload::of_row(container, key, stored)?;
        self.keyring().open(&mut upload).await.map(|()| upload)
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
        container: &'a Container,
        query: &'a Query<'a>,
        id_marker: Option<UploadId>,
    ) -> Pages<'a, Upload> {
        let mut walk = Walk::new(keys::uploads_prefix(container.id), query);
        if let (Some(id), Ok(name)) = (id_marker, ObjectName::new(query.marker)) {
            walk.resume_past(keys::upload(container.id, &name, id));
        }
        self.opening(walk.pages(
            |range, direction, count| self.page(range, direction, count),
            |key, stored| Upload::of_row(container, key.clone(), stored).map(Some),
        ))
    }

    /// Gives up an upload and its parts. It fails, and harms nothing, if the upload was completed.
    pub async fn abort_upload(&self, upload: &Upload) -> Result<()> {
        let (mut upload, mut attempts) = (upload.clone(), self.0.conflicts.attempts());
        while !self.commit(self.abortion(&upload).await?).await? {
            attempts.count_conflict()?;
            let stored = rows::get_raw(self.catalog(), upload.key.clone()).await?;
            upload.stored = stored.ok_or(Error::NoSuchUpload)?;
        }
        Ok(())
    }

    async fn abortion(&self, upload: &Upload) -> Result<Transaction> {
        let mut transaction = Transaction { frees_space: true, ..self.ending(upload).await? };
        Leftovers::all(self.now()).put(&mut transaction, upload.id);
        Ok(transaction)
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
            let mut transaction = Transaction::freeing_space();
            container.guard_identity(&mut transaction);
            for (key, stored) in page {
                transaction.join(self.abortion(&Upload::of_row(container, key, stored)?).await?);
            }
            // After a conflict the deletion fails too, and its next attempt comes back here.
            self.commit(transaction).await?;
        }
        deletion.check_empty(all, container.key.clone());
        Ok(())
    }
}
