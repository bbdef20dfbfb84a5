//! A bucket in this store, which is written with the rights of the rule's creator.

use std::ops::Range;

use apus_service::{
    ContainerPath, Destination, Opened, Operation, Permit, Place, Requester, Service, Upload,
};
use apus_store::{Attributes, Encryption, Etag, KeptId, Kind, Lock, NewObject, PartChoice, Store, VersionId};
use bytes::Bytes;

use super::outgoing::{Likeness, Outgoing, tags_of};
use crate::outcome::Result;

pub(crate) struct LocalBucket {
    pub store: Store,
    pub service: Service,
    pub path: ContainerPath,
}

impl LocalBucket {
    pub(super) async fn put(&self, creator: &Requester, outgoing: &Outgoing<'_>) -> Result<String> {
        let (service, version, mut attributes) =
            (&self.service, &outgoing.version, outgoing.attributes.clone());
        let id = KeptId::new(version.created, Some(&version.s3_version()))?;
        attributes.mark_as_replica(version.created, version.stamp());
        let Some(opened) = &outgoing.opened else {
            let permit = self.admit(creator, (Operation::DeleteObject, None), outgoing).await?;
            return Ok(service.keep_marker((&permit, &()), &id, attributes).await?.created.to_string());
        };
        let permit = self.admit(creator, (Operation::PutObject, None), outgoing).await?;
        let destination = service.destination(creator, permit).await?;
        service.request_id((&destination, &()), &id, &mut attributes)?;
        if outgoing.lock != Lock::default() {
            service.request_lock((&destination, &()), outgoing.lock, &mut attributes)?;
        }
        service.assign((&destination, &()), None, &mut attributes).await?;
        let parts = outgoing.parts(service).await?;
        if parts.is_empty() {
            let mut upload =
                Upload { new: NewObject { attributes, ..NewObject::default() }, ..Upload::default() };
            let staged =
                service.stage_copy((opened, 0..opened.size), &destination, (&mut upload, None), None).await?;
            service.publish(destination, staged, (upload, None)).await?;
        } else {
            let upload = service.begin_upload(&destination, attributes, &Encryption::default()).await?;
            let completed = Box::pin(self.put_parts(opened, (&destination, &upload), parts)).await;
            if completed.is_err() {
                let _ = self.store.abort_upload(&upload).await;
            }
            completed?;
        }
        Ok(version.created.to_string())
    }

    async fn put_parts(
        &self,
        opened: &Opened,
        (destination, upload): (&Destination, &apus_store::Upload),
        parts: Vec<(Range<u64>, Option<Etag>)>,
    ) -> Result<()> {
        let mut choices = Vec::new();
        for (number, (range, md5)) in (1..).zip(parts) {
            let mut part = Upload { md5, encryption: Encryption::of_part(upload, None), ..Upload::default() };
            let staged =
                self.service.stage_copy((opened, range), destination, (&mut part, None), None).await?;
            choices.push(PartChoice { number, etag: staged.etag() });
            self.service.put_part(upload, number, staged, Bytes::new()).await?;
        }
        let finish = |upload: &apus_store::Upload, _: &[apus_store::Part]| -> Result<Attributes> {
            Ok(upload.attributes.clone())
        };
        self.service.complete_upload(destination, ((upload.id, &choices), None), finish).await.map(drop)
    }

    pub(super) async fn amend(&self, creator: &Requester, outgoing: &Outgoing<'_>) -> Result<()> {
        let Outgoing { version, attributes, lock, .. } = outgoing;
        let permit = self
            .admit(creator, (Operation::ReplicateObject, Some(VersionId::At(version.created))), outgoing)
            .await?;
        Ok(self.service.amend_replica((&permit, &()), version.stamp(), (attributes, *lock)).await?)
    }

    pub(super) async fn look(&self, outgoing: &Outgoing<'_>) -> Result<Option<Likeness>> {
        let (found, time) = (self.service.find(self.place(outgoing)).await?, outgoing.version.created);
        let Some(container) = &found.container else { return Ok(None) };
        let current = found.object.filter(|current| current.created == time);
        let is_current = current.is_some();
        let copy = match current {
            Some(current) => Some(current),
            None => self.store.version(container, outgoing.name, VersionId::At(time)).await?,
        };
        Ok(copy.map(|copy| Likeness {
            is_marker: copy.kind == Kind::DeleteMarker,
            is_current,
            size: copy.listed_size(),
            etag: copy.s3_etag(),
            tags: tags_of(&copy.attributes),
            lock: copy.lock(),
            content_type: copy.attributes.content_type,
            user: copy.attributes.user,
        }))
    }

    async fn admit(
        &self,
        creator: &Requester,
        (operation, version): (Operation, Option<VersionId>),
        outgoing: &Outgoing<'_>,
    ) -> Result<Permit> {
        let place = self.place(outgoing);
        let found = self.service.find(place).await?;
        Ok(self.service.authorize((creator, &()), operation, (place, version), found).await?)
    }

    fn place<'a>(&'a self, outgoing: &'a Outgoing<'_>) -> Place<'a> {
        Place { object: Some(outgoing.name), ..self.path.place() }
    }
}
