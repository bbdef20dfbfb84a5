//! Publishing again, name by name and in order, the uploads that are newer than the snapshot.

use apus_blobs::rows::{Pages, PutRow};
use apus_catalog::{Row, Transaction};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::adopt::{self, Records};
use super::{OBJECTS_AT_ONCE, Salvage, index};
use crate::model::Subscriptions;
use crate::objects::Target;
use crate::rows::{self, Descriptor, Publication, Role, keys};
use crate::{
    Account, Container, ContainerLock, Error, Kind, NullWrites, Object, Properties, Result, Versioning,
};

impl Salvage<'_> {
    /// Makes the container that an upload went to, if the snapshot lacks it.
    pub async fn provide_container(&self, upload: &Publication<'_>) -> Result<()> {
        let mut found = self.store.lookup(&upload.account, Some(&upload.container), None).await?;
        if let Some(account) = found.account.take().filter(|account| account.deleted.is_some()) {
            // An upload shows that the name was taken into use again.
            let mut revival = Transaction::default();
            revival.put_row(keys::account(&upload.account), &Account { deleted: None, ..account });
            revival.delete(keys::reaping(&upload.account));
            adopt::write(&self.store, revival).await?;
            found = self.store.lookup(&upload.account, Some(&upload.container), None).await?;
        }
        let policy = found.container.is_none().then_some(upload.policy);
        let keep_versions = |properties: &mut Properties, versioning: &mut _| {
            if upload.lock.is_some() && properties.system.get(ContainerLock::KEY).is_none() {
                ContainerLock::default().store(&mut properties.system);
                *versioning = Versioning::Enabled;
            }
            if *versioning == Versioning::Off {
                *versioning = upload.versioning;
            }
            // The sync must have ended before versioning began.
            if *versioning != Versioning::Off {
                Subscriptions::end_sync(&mut properties.system)?;
            }
            Ok::<_, Error>(())
        };
        if self.store.put_container(&upload.account, &upload.container, policy, keep_versions).await?.created
        {
            self.report.lock().bare_containers.push(format!("{}/{}", upload.account, upload.container));
        }
        Ok(())
    }

    pub async fn replay(&self) -> Result<()> {
        let mut pages = Pages::new(self.store.catalog(), index::uploads());
        while let Some(page) = pages.next().await? {
            let names = page.chunk_by(|one, next| index::is_same_name(&one.0, &next.0));
            let replays: Vec<_> = names.map(|uploads| self.replay_name(uploads)).collect();
            stream::iter(replays).buffer_unordered(OBJECTS_AT_ONCE).try_collect::<()>().await?;
        }
        Ok(())
    }

    async fn replay_name(&self, uploads: &[Row]) -> Result<()> {
        let mut wanted: Vec<(Publication, Object, Records)> = Vec::new();
        for (_, stored) in uploads.iter().rev() {
            let Descriptor { content, role: Role::Object(upload), .. } = rows::decode(stored)? else {
                continue;
            };
            let is_superseded =
                wanted.last().is_some_and(|(next, ..)| !upload.makes_version() && !next.makes_version());
            // Of two uploads that asked for one id, the first failed or was deleted.
            let is_resent = upload.keeps_id()
                && wanted.iter().any(|(later, ..)| later.written == upload.written && later.keeps_id());
            // A completion that was repeated shares its parts with the first attempt.
            let is_repeated = upload.origin.is_none()
                && wanted
                    .iter()
                    .any(|(_, later, _)| later.origin.is_none() && shares_parts(&upload.kind, &later.kind));
            // A last record is written again when its container's lock configuration changes.
            let is_outdated = wanted.iter().any(|(_, later, _)| later.content == content);
            let retraction = rows::get_raw(self.store.catalog(), index::retraction(content));
            if is_superseded || is_resent || is_repeated || is_outdated || retraction.await?.is_some() {
                continue;
            }
            let object = upload.to_object(content);
            match Records::find(&self.store, &object).await? {
                Some(records) => wanted.push((upload, object, records)),
                None => self.report.lock().incomplete.push(upload.full_name()),
            }
        }
        for (upload, object, records) in wanted.into_iter().rev() {
            let found = self.store.lookup(&upload.account, Some(&upload.container), None).await?;
            let container = found.container.ok_or(Error::NoSuchContainer)?;
            self.publish_again(&container, &upload, object, &records).await?;
        }
        Ok(())
    }

    async fn publish_again(
        &self,
        container: &Container,
        upload: &Publication<'_>,
        mut object: Object,
        records: &Records,
    ) -> Result<()> {
        let target = Target::read(&self.store, container, &upload.name).await?;
        if self.is_accounted_for(&target, &object, records).await? {
            return Ok(());
        }
        let arrival = if object.versioned { target.arrival(&object).await? } else { None };
        if arrival.is_none() {
            object.created = target.next_id(upload.written).await?;
        }
        self.amend(&mut object).await?;
        object.modified = object.modified.max(object.created);
        self.count(records, || upload.full_name(), |report| &mut report.newer);

        let predecessor = if object.versioned { None } else { target.predecessor().await? };
        let mut change = target.change();
        change.transaction = records.claim(&mut object);
        if let Some(arrival) = arrival {
            return adopt::write(&self.store, change.unannounced().finish_arrival(arrival, &mut object)?)
                .await;
        }
        change.displace_current(object.versioned);
        if let Some(predecessor) = predecessor {
            change.displace_null(predecessor, NullWrites::Keep);
        }
        change.admit(&object);
        if object.versioned {
            change.put_version(&mut object);
        }
        adopt::write(&self.store, change.finish(Some(&mut object))).await
    }

    /// Whether the snapshot has this upload already, or a later one in its place.
    async fn is_accounted_for(
        &self,
        target: &Target<'_>,
        object: &Object,
        records: &Records,
    ) -> Result<bool> {
        if self.has_claimed(object.content).await? {
            return Ok(true);
        }
        if let Kind::Multipart(assembly) = &object.kind
            && object.origin.is_none()
            && !self.store.list_parts(assembly.upload, 0, 1).await?.is_empty()
        {
            return Ok(true);
        }
        // One that keeps its id may belong behind the current object.
        if object.versioned && object.kept_id().is_some() {
            let is_current = target.current.as_ref().is_some_and(|current| current.created == object.created);
            return Ok(is_current || target.version(object.created).await?.is_some());
        }
        let Some(current) = &target.current else { return Ok(false) };
        if current.is_same_content(object) {
            return Ok(true);
        }
        Ok(Records::find(&self.store, current).await?.is_some_and(|later| later.rank() > records.rank()))
    }
}

fn shares_parts(one: &Kind, other: &Kind) -> bool {
    matches!((one, other), (Kind::Multipart(one), Kind::Multipart(other)) if one.upload == other.upload)
}
