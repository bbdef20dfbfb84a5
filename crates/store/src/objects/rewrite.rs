//! Encrypting an object that was stored in clear. It keeps its times, its version's id, its ETag and its lock.

use std::ops::Range;

use apus_blobs::rows::Row;
use bytes::Bytes;

use super::{Completion, Sealing, Staged, Target};
use crate::keyring::Encryption;
use crate::model::Body;
use crate::rows::{Descriptor, Publication, Role};
use crate::{
    Assembly, Attributes, Container, Error, Kind, Length, Object, ObjectName, PARTS_MAX, Result, Store,
    Upload, Versioning, Whole,
};

/// In the system metadata of the upload through which a multipart object is rewritten.
const REWRITE_MARK: &str = "rewrite";

impl Upload {
    pub(crate) fn is_for_rewriting(&self) -> bool {
        self.attributes.system.get(REWRITE_MARK).is_some()
    }
}

impl Store {
    /// `old` is an object or a version. If that goes meanwhile, nothing is done. A bucket's default is for new
    /// writes, so no object comes to depend on a KMS key here.
    pub(crate) async fn encrypt_object(
        &self,
        container: &Container,
        name: &ObjectName,
        old: &Object,
    ) -> Result<()> {
        let Kind::Multipart(assembly) = old.kind else {
            let staged = match old.seal {
                // Its bytes are under a customer's key, but its last record shows its metadata.
                Some(_) => Box::pin(self.stage_duplicate(container, old)).await?,
                None => self.stage_range((container, old), 0..old.size, &Encryption::managed()).await?,
            };
            return self
                .swap(Target::read(self, container, name).await?, old, (staged, old.kind.clone()))
                .await
                .map(drop);
        };
        let mut attributes = Attributes::default();
        attributes.system.set(REWRITE_MARK, Bytes::new());
        let upload = self.begin_upload_with(container, name, attributes, &Encryption::managed()).await?;
        let swapped = async {
            let staged = self.stage_parts((container, name), old, &upload).await?;
            let kind = Kind::Multipart(Assembly { upload: upload.id, ..assembly });
            self.swap(Target::read(self, container, name).await?, old, (staged, kind)).await
        };
        match swapped.await {
            Ok(true) => Ok(()),
            outcome => outcome.and(self.abort_upload(&upload).await),
        }
    }

    async fn stage_range(
        &self,
        (container, old): (&Container, &Object),
        range: Range<u64>,
        wish: &Encryption,
    ) -> Result<Staged> {
        let place = (container.policy_for(&old.attributes), self.data_key(container, wish).await?);
        let length = Length::Exactly(range.end - range.start);
        self.stage_in(place, length, self.read(old, range).await?.into_stream()).await
    }

    /// Uploads each part again, and stages their list.
    async fn stage_parts(
        &self,
        (container, name): (&Container, &ObjectName),
        old: &Object,
        upload: &Upload,
    ) -> Result<Staged> {
        let Kind::Multipart(assembly) = &old.kind else {
            return Err(Error::Invalid("the object has no parts"));
        };
        let (known, mut parts) = (self.list_parts(assembly.upload, 0, PARTS_MAX.into()).await?, Vec::new());
        for (number, range, _) in self.numbered_parts(old).await? {
            let staged =
                self.stage_range((container, old), range, &Encryption::of_part(upload, None)).await?;
            let checksum =
                known.binary_search_by_key(&number, |part| part.number).map(|at| known[at].checksum.clone());
            parts.push(self.put_part(upload, number, staged, checksum.unwrap_or_default()).await?);
        }
        // Clients can see the upload. The commit checks this row, so none changes a part after this look.
        let upload = self.upload(container, name, upload.id).await?;
        if self.list_parts(upload.id, 0, PARTS_MAX.into()).await? != parts {
            return Err(Error::Unavailable(
                "a client has added to the upload that encrypts an object".into(),
            ));
        }
        let (ending, whole) = (self.ending(&upload).await?, Whole { size: old.size, etag: old.etag });
        self.stage_completion(container, &parts, Completion { whole, upload, ending, unlisted: None }).await
    }

    /// Says whether the object was still there.
    async fn swap(
        &self,
        mut target: Target<'_>,
        old: &Object,
        (mut staged, kind): (Staged, Kind),
    ) -> Result<bool> {
        let Some(Sealing { wrapping, .. }) = staged.sealing.take().map(|sealing| *sealing) else {
            return Err(Error::Invalid("the store has no key to encrypt with"));
        };
        let mut has_record = false;
        let attempts = async {
            loop {
                let present = match target.current.as_ref().filter(|_| target.is_current(old)) {
                    Some(current) => Some(current.clone()),
                    None => target.version(old.created).await?.filter(|version| version.is_same_content(old)),
                };
                let Some(present) = present else { return Ok(false) };
                let (content, kind) = (staged.bytes.content, kind.clone());
                let mut object = Object { content, kind, origin: None, ..present.clone() };
                self.keyring().seal_object(&mut object, wrapping.clone())?;
                let versioning = match target.container.versioning {
                    _ if object.versioned => Versioning::Enabled,
                    Versioning::Off => Versioning::Off,
                    Versioning::Enabled | Versioning::Suspended => Versioning::Suspended,
                };
                let written = Publication::of(&target.container, target.name.clone(), &object);
                let role = Role::Object(Publication { versioning, replaces: Some(old.content), ..written });
                let (offset, epoch) = (staged.bytes.tail_offset(), self.catalog().epoch());
                has_record = true;
                let descriptor = Descriptor { content, offset, epoch, role }.encode();
                let placed = self.uploads().write_tail(&staged.bytes, &descriptor).await?;

                let receipts = target.carry_receipts(&present, content).await?;
                let mut change = target.change();
                change.transaction.join(receipts);
                placed.claim(&mut change.transaction);
                object.body = Body::Record(placed.pointer);
                if staged.bytes.has_earlier_chunks() || staged.completion.is_some() {
                    staged.bytes.make_live(&mut change.transaction, placed.pointer, change.now);
                    object.body = Body::Chunks;
                }
                staged.completion.iter().for_each(|completion| completion.join(&mut change.transaction));
                if target.container.has_moved()
                    || staged.bytes.policy != target.container.policy_for(&present.attributes)
                    || present.attributes.own_policy() != old.attributes.own_policy()
                {
                    change.ask_to_move_bytes();
                }
                assert_eq!(object.content_bytes(), staged.bytes.size);
                let transaction = change.finish_rewriting(&present, &mut object);
                if self.uploads().commit(&mut [&mut staged.bytes], transaction).await? {
                    return Ok(true);
                }
                target.after_conflict().await?;
                self.check_still_pending(&staged).await?;
                self.0.blobs.volumes.is_closed(&placed).await?;
            }
        };
        let outcome = attempts.await;
        if has_record && !matches!(outcome, Ok(true) | Err(Error::UnknownOutcome(_))) {
            self.retract(&staged).await;
        }
        outcome
    }
}
