//! Uploads in parts. Each step but listing and aborting is a write to the upload's destination.

use apus_auth::rights::Operation;
use apus_store::{Attributes, Condition, Encryption, Object, Part, PartChoice, Staged, Upload, UploadId};
use bytes::Bytes;

use crate::error::{Error, Failure, Result};
use crate::permit::Permit;
use crate::put::{Destination, Test};
use crate::service::Service;

impl Service {
    pub async fn begin_upload(
        &self,
        destination: &Destination,
        attributes: Attributes,
        encryption: &Encryption,
    ) -> Result<Upload> {
        self.policy_at(destination, &attributes)?;
        Ok(self
            .store()
            .begin_upload_with(&destination.container, &destination.name, attributes, encryption)
            .await?)
    }

    pub async fn upload(&self, destination: &Destination, id: UploadId) -> Result<Upload> {
        Ok(self.store().upload(&destination.container, &destination.name, id).await?)
    }

    /// Adds what [`Service::stage`] took in to an upload, under the quotas of the destination that it was found at.
    pub async fn put_part(
        &self,
        upload: &Upload,
        number: u16,
        staged: Staged,
        checksum: Bytes,
    ) -> Result<Part> {
        Ok(self.store().put_part(upload, number, staged, checksum).await?)
    }

    /// Makes the chosen parts the destination's object. `finish` may refuse them, and otherwise gives the
    /// object's attributes.
    pub async fn complete_upload<E: From<Error>>(
        &self,
        destination: &Destination,
        (choice, test): ((UploadId, &[PartChoice]), Test<'_>),
        finish: impl Fn(&Upload, &[Part]) -> Result<Attributes, E>,
    ) -> Result<Object, E> {
        let finish = |upload: &Upload, parts: &[Part]| finish(upload, parts).map_err(Failure::Own);
        let condition = Condition { test, seen: destination.current.clone() };
        self.store()
            .complete_upload(&destination.container, &destination.name, choice, condition, finish)
            .await
            .map_err(Failure::into_own)
    }

    /// An upload, and its first `limit` parts whose numbers come after `marker`.
    pub async fn list_parts(
        &self,
        permit: &Permit,
        id: UploadId,
        marker: u16,
        limit: usize,
    ) -> Result<(Upload, Vec<Part>)> {
        let container = permit.require(&[Operation::ListParts])?.container()?;
        let upload = self.store().upload(container, permit.name()?, id).await?;
        Ok((upload, self.store().list_parts(id, marker, limit).await?))
    }

    pub async fn abort_upload(&self, permit: &Permit, id: UploadId) -> Result<()> {
        let container = permit.require(&[Operation::AbortUpload])?.container()?;
        Ok(self.store().abort_upload(&self.store().upload(container, permit.name()?, id).await?).await?)
    }
}
