//! Making an object of an upload's parts, without touching their bytes.

use apus_blobs::Digest;
use bytes::Bytes;

use crate::objects::{Completion, Sealing};
use crate::rows::{Leftovers, PartList};
use crate::{
    Assembly, Attributes, Condition, Container, Error, Etag, Kind, NewObject, Object, ObjectName, PARTS_MAX,
    Part, Result, Staged, Store, Upload, UploadId, Whole,
};

/// A part as the client names it for the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartChoice {
    pub number: u16,
    pub etag: Etag,
}

impl Store {
    /// Makes the chosen parts, in rising order, the current object of `name`. `finish` may refuse them,
    /// and otherwise gives the object's attributes; it runs again if a part arrives meanwhile.
    /// Repeating a completion succeeds for as long as its object is current.
    pub async fn complete_upload<E: From<Error>>(
        &self,
        container: &Container,
        name: &ObjectName,
        (id, choices): (UploadId, &[PartChoice]),
        condition: Condition<'_>,
        mut finish: impl FnMut(&Upload, &[Part]) -> Result<Attributes, E>,
    ) -> Result<Object, E> {
        if choices.is_empty() || !choices.is_sorted_by(|one, next| one.number < next.number) {
            return Err(Error::Invalid("an object has at least one part, and their numbers rise").into());
        }
        let of_digests = self.md5(choices.iter().flat_map(|choice| choice.etag.0).collect()).await?;
        let as_text: String = choices.iter().map(|choice| choice.etag.to_string()).collect();
        let etag = self.md5(as_text.into()).await?;
        let parts = u16::try_from(choices.len()).unwrap_or(u16::MAX);
        let kind = Kind::Multipart(Assembly { upload: id, parts, etag: of_digests });

        let mut attempts = self.0.conflicts.attempts();
        loop {
            // The commit checks the row from before the parts were read. The one from after tells
            // a missing part from an upload that ended meanwhile.
            let before = self.upload(container, name, id).await;
            let uploaded = self.list_parts(id, 0, PARTS_MAX.into()).await?;
            let upload = match (before, self.upload(container, name, id).await) {
                (_, Err(Error::NoSuchUpload)) => {
                    let found = self.lookup(&container.account, Some(&container.name), Some(name)).await?;
                    let same = |object: &Object| {
                        object.kind == kind && object.origin.is_none() && !object.is_expired(self.now())
                    };
                    return Ok(found.object.filter(same).ok_or(Error::NoSuchUpload)?);
                }
                (before, after) => after.and(before)?,
            };
            let chosen = choose(&uploaded, choices)?;
            let attributes = finish(&upload, &chosen)?.with_acl_dated(upload.begun);
            let new = NewObject { kind: kind.clone(), attributes, created: None };

            let ending = self.ending(&upload).await?;
            let whole = Whole { size: chosen.iter().map(|part| part.size).sum(), etag };
            let unlisted = (chosen.len() < uploaded.len())
                .then(|| Leftovers::except(chosen.iter().map(|part| part.number), self.now()));
            let staged = self
                .stage_completion(container, &chosen, Completion { whole, upload, ending, unlisted })
                .await?;
            let condition = Condition { test: condition.test, seen: condition.seen.clone() };
            match self.publish(container, name, staged, new, condition).await {
                // A repeat of this completion may have come first, and made the condition fail.
                Err(Error::ConditionFailed) if self.upload(container, name, id).await.is_ok() => {
                    return Err(Error::ConditionFailed.into());
                }
                Err(Error::NoSuchUpload | Error::ConditionFailed) => attempts.count_conflict()?,
                // A version that keeps its id had arrived before, so these parts are spare.
                Ok(published) if published.object.kind != kind => {
                    match async { self.abort_upload(&self.upload(container, name, id).await?).await }.await {
                        Ok(()) | Err(Error::NoSuchUpload) => return Ok(published.object),
                        Err(error) => return Err(error.into()),
                    }
                }
                published => return Ok(published?.object),
            }
        }
    }

    /// Stages the list of `parts`.
    pub(crate) async fn stage_completion(
        &self,
        container: &Container,
        parts: &[Part],
        completion: Completion,
    ) -> Result<Staged> {
        let (list, sealing) = match &completion.upload.seal {
            None => (PartList::encode(parts), None),
            Some(seal) => {
                self.keyring().prepare_for_records().await?;
                let (wrapping, whole) =
                    (seal.wrapping.clone().ok_or(Error::NoSuchUpload)?, completion.whole.clone());
                (self.keyring().seal_list(parts)?, Some(Box::new(Sealing { wrapping, whole, upload: None })))
            }
        };
        let mut staged = self.stage_as_is(container, list).await?;
        (staged.completion, staged.sealing) = (Some(Box::new(completion)), sealing);
        Ok(staged)
    }

    async fn md5(&self, bytes: Bytes) -> Result<Etag> {
        let mut md5 = self.0.hasher.begin();
        md5.update(bytes).await?;
        md5.finish().await
    }
}

fn choose(uploaded: &[Part], choices: &[PartChoice]) -> Result<Vec<Part>> {
    let find = |choice: &PartChoice| {
        let index = uploaded.binary_search_by_key(&choice.number, |part| part.number).ok();
        let part = index.map(|index| &uploaded[index]).filter(|part| part.etag == choice.etag);
        part.cloned().ok_or(Error::NoSuchPart { number: choice.number })
    };
    choices.iter().map(find).collect()
}
