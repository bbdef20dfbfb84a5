use std::borrow::Cow;

use apus_catalog::Transaction;
use apus_volume::Pointer;
use bytes::Bytes;

use super::change::Target;
use super::{Condition, accepts};
use crate::model::Body;
use crate::rows::{self, Class, ContentState, Descriptor, Publication, Role, keys};
use crate::transfer::swept;
use crate::volumes::Placed;
use crate::{
    Attributes, Container, Error, Kind, Object, ObjectName, Result, Staged, Store, Timestamp, Versioning,
};

/// Records from this size up go to the volumes of large uploads.
const LARGE_RECORD_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, Default)]
pub struct NewObject {
    pub kind: Kind,
    pub attributes: Attributes,
    /// In place of the present time, for an object that comes from another store.
    pub created: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct Published {
    pub object: Object,
    /// What was current until now, even if it had expired.
    pub replaced: Option<Object>,
}

impl Store {
    /// Makes staged bytes the current object of `name`. When this returns, bytes and row are flushed.
    pub async fn publish(
        &self,
        container: &Container,
        name: &ObjectName,
        mut staged: Staged,
        mut new: NewObject,
        condition: Condition<'_>,
    ) -> Result<Published> {
        if staged.policy != container.policy || new.kind == Kind::DeleteMarker {
            return Err(Error::Invalid("these bytes weren't staged to be an object of this container"));
        }
        // A copy of a multipart object's bytes has no parts.
        if matches!(new.kind, Kind::Multipart(_)) && staged.completion.is_none() {
            new.kind = Kind::Plain;
        }
        let mut target = Target::guessed(self, container, name, condition.seen);
        let now = self.now();
        let written = new.created.unwrap_or(now);
        // A write that is bound to fail costs no record.
        if condition.test.is_some() {
            Box::pin(target.refresh()).await?;
            if !accepts(condition.test, target.current.as_ref(), now) {
                return Err(Error::ConditionFailed);
            }
        }

        let descriptor = self.describe(&target, &staged, &new, written);
        let mut placed = self.write_tail(&staged, &descriptor).await?;
        let mut object = Object {
            created: written,
            modified: written,
            versioned: false,
            size: staged.whole().size,
            etag: staged.whole().etag,
            content: staged.content,
            body: Body::None,
            kind: new.kind,
            attributes: new.attributes,
            stored: Bytes::new(),
            key: Bytes::new(),
        };
        loop {
            object.created = target.next_id(written).await?;
            let transaction = publication(&target, &staged, &mut object, placed.pointer);
            if self.commit_staged(&mut staged, transaction).await? {
                return Ok(Published { object, replaced: target.current });
            }
            // Boxed, so that the usual case doesn't carry its state around.
            let retry = Box::pin(async {
                target.after_conflict().await?;
                if !accepts(condition.test, target.current.as_ref(), self.now()) {
                    return Err(Error::ConditionFailed);
                }
                self.check_still_pending(&staged).await?;
                if self.0.volumes.is_closed(&placed).await? {
                    placed = self.write_tail(&staged, &descriptor).await?;
                }
                Ok(())
            });
            if let Err(error) = retry.await {
                Box::pin(self.retract(&staged)).await;
                return Err(error);
            }
        }
    }

    /// Keeps salvage from taking a refused upload for the object that beat it.
    async fn retract(&self, staged: &Staged) {
        let (content, epoch) = (staged.content, self.catalog().epoch());
        let descriptor = rows::encode(&Descriptor { content, offset: 0, epoch, role: Role::Retraction });
        if let Err(error) =
            self.0.volumes.write(staged.policy, tail_class(staged), descriptor, Bytes::new()).await
        {
            tracing::debug!(%content, %error, "a refused upload could not be retracted");
        }
    }

    fn describe(&self, target: &Target<'_>, staged: &Staged, new: &NewObject, written: Timestamp) -> Bytes {
        let container = &target.container;
        let role = Role::Object(Publication {
            account: container.account.clone(),
            container: container.name.clone(),
            name: target.name.clone(),
            policy: container.policy,
            versioning: container.versioning,
            written,
            size: staged.whole().size,
            etag: staged.whole().etag,
            kind: Cow::Borrowed(&new.kind),
            attributes: Cow::Borrowed(&new.attributes),
        });
        let (content, epoch) = (staged.content, self.catalog().epoch());
        rows::encode(&Descriptor { content, offset: staged.tail_offset(), epoch, role })
    }

    pub(crate) async fn write_tail(&self, staged: &Staged, descriptor: &Bytes) -> Result<Placed> {
        self.0.volumes.write(staged.policy, tail_class(staged), descriptor.clone(), staged.tail.clone()).await
    }

    /// Commits what makes `staged` live. Unless that surely failed, its content is left alone.
    pub(crate) async fn commit_staged(&self, staged: &mut Staged, transaction: Transaction) -> Result<bool> {
        let mut set_abandon_on_drop = |abandon| {
            if let Some(pending) = &mut staged.pending {
                pending.abandon_on_drop = abandon;
            }
        };
        set_abandon_on_drop(false);
        let committed = self.commit(transaction).await;
        set_abandon_on_drop(!matches!(committed, Ok(true) | Err(Error::UnknownOutcome(_))));
        committed
    }

    pub(crate) async fn check_still_pending(&self, staged: &Staged) -> Result<()> {
        if let Some(completion) = &staged.completion {
            completion.check_unchanged(self).await?;
        }
        if staged.pending.is_some() {
            let key = keys::content(ContentState::Pending, staged.content);
            rows::get_raw(self.catalog(), key).await?.ok_or_else(swept)?;
        }
        Ok(())
    }
}

fn tail_class(staged: &Staged) -> Class {
    if staged.pending.is_some() || staged.tail.len() >= LARGE_RECORD_BYTES {
        Class::Large
    } else {
        Class::Small
    }
}

/// The transaction that makes `object` current, with its last record at `tail`.
fn publication(target: &Target<'_>, staged: &Staged, object: &mut Object, tail: Pointer) -> Transaction {
    let keep = target.container.versioning == Versioning::Enabled;
    (object.modified, object.versioned, object.body) = (object.created, false, Body::Record(tail));

    let mut change = target.change();
    change.check_no_version_from(object.created);
    rows::claim_record(&mut change.transaction, tail);
    if staged.pending.is_some() || staged.completion.is_some() {
        change.put_chunk(object, staged.tail_offset(), tail);
        staged.make_live(&mut change.transaction, change.now);
    }
    if let Some(completion) = &staged.completion {
        completion.join(&mut change.transaction);
    }
    change.displace_current(keep);
    change.admit(object);
    if keep {
        change.put_version(object);
    }
    change.finish(Some(object))
}
