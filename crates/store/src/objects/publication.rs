//! The steps that turn staged bytes into an object: its last record, and its transaction.

use std::borrow::Cow;

use apus_catalog::Transaction;
use apus_volume::Pointer;
use bytes::Bytes;

use super::change::Target;
use crate::model::Body;
use crate::rows::{self, Class, ContentState, Descriptor, Publication, Role, keys};
use crate::transfer::swept;
use crate::volumes::Placed;
use crate::{Attributes, Error, Kind, Object, Result, Staged, Store, Timestamp, Versioning};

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

impl NewObject {
    pub(super) fn into_object(self, staged: &Staged, written: Timestamp) -> Object {
        // A copy of a multipart object's bytes has no parts.
        let is_plain = matches!(self.kind, Kind::Multipart(_)) && staged.completion.is_none();
        Object {
            created: written,
            modified: written,
            versioned: false,
            size: staged.whole().size,
            etag: staged.whole().etag,
            content: staged.content,
            body: Body::None,
            kind: if is_plain { Kind::Plain } else { self.kind },
            attributes: self.attributes,
            stored: Bytes::new(),
            key: Bytes::new(),
        }
    }
}

impl Store {
    /// Keeps salvage from taking a refused upload for the object that beat it.
    pub(super) async fn retract(&self, staged: &Staged) {
        let (content, epoch) = (staged.content, self.catalog().epoch());
        let descriptor = rows::encode(&Descriptor { content, offset: 0, epoch, role: Role::Retraction });
        if let Err(error) =
            self.0.volumes.write(staged.policy, tail_class(staged), descriptor, Bytes::new()).await
        {
            tracing::debug!(%content, %error, "a refused upload could not be retracted");
        }
    }

    /// The descriptor of the last record of `object`.
    pub(super) fn describe(&self, target: &Target<'_>, staged: &Staged, object: &Object) -> Bytes {
        let container = &target.container;
        let role = Role::Object(Publication {
            account: container.account.clone(),
            container: container.name.clone(),
            name: target.name.clone(),
            policy: container.policy,
            versioning: container.versioning,
            written: object.created,
            size: object.size,
            etag: object.etag,
            kind: Cow::Borrowed(&object.kind),
            attributes: Cow::Borrowed(&object.attributes),
        });
        let (content, epoch) = (staged.content, self.catalog().epoch());
        rows::encode(&Descriptor { content, offset: staged.tail_offset(), epoch, role })
    }

    pub(crate) async fn write_tail(&self, staged: &Staged, descriptor: &Bytes) -> Result<Placed> {
        self.0.volumes.write(staged.policy, tail_class(staged), descriptor.clone(), staged.tail.clone()).await
    }

    /// Commits what makes all of `staged` live. Unless that surely failed, their content is left alone.
    pub(crate) async fn commit_staged(
        &self,
        staged: &mut [&mut Staged],
        transaction: Transaction,
    ) -> Result<bool> {
        let mut set_abandon_on_drop = |abandon| {
            for pending in staged.iter_mut().filter_map(|staged| staged.pending.as_mut()) {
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

/// The transaction that makes `object`, which was `written` then, current with its last record at `tail`.
pub(super) async fn publication(
    target: &Target<'_>,
    staged: &Staged,
    (object, written): (&mut Object, Timestamp),
    tail: Pointer,
) -> Result<Transaction> {
    let keep = target.container.versioning == Versioning::Enabled;
    object.created = target.next_id(written).await?;
    if target.container.rules().is_some_and(|rules| rules.is_id_promised)
        && (object.created != written || !keep)
    {
        return Err(Error::Unavailable("a later write to the object came first; try again".into()));
    }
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
    Ok(change.finish(Some(object)))
}
