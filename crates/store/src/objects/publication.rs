//! The steps that turn staged bytes into an object: its last record, and its transaction.

use apus_blobs::Placed;
use apus_blobs::rows::{Encoded, Row};
use apus_catalog::Transaction;
use bytes::Bytes;

use super::share::join_holders;
use super::{Staged, Target};
use crate::model::Body;
use crate::rows::{Descriptor, Publication, Role};
use crate::{Attributes, Error, KeptId, Kind, Lock, Object, Result, Store, Timestamp, Versioning};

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
    /// It has just the lock that was asked for, which [`Target::first_lock`] has yet to judge.
    pub(super) fn into_object(
        mut self,
        store: &Store,
        staged: &Staged,
        written: Timestamp,
    ) -> Result<Object> {
        let lock = Lock::take_request(&mut self.attributes)?;
        let written = KeptId::take_request(&mut self.attributes)?.unwrap_or(written);
        let kind = match (staged.shared.as_ref().map(|source| &source.kind), self.kind) {
            (Some(parts @ Kind::Multipart(_)), _) => parts.clone(),
            // A copy that moved a multipart object's bytes has no parts.
            (_, Kind::Multipart(_)) if staged.completion.is_none() => Kind::Plain,
            (_, kind) => kind,
        };
        let mut object = Object {
            created: written,
            modified: written,
            versioned: false,
            size: staged.whole().size,
            etag: staged.whole().etag,
            content: staged.bytes.content,
            body: Body::None,
            kind,
            attributes: self.attributes,
            origin: staged.shared.as_ref().map(|source| source.data()),
            lock,
            seal: None,
            stored: Bytes::new(),
            key: Bytes::new(),
        };
        if let Some(sealing) = &staged.sealing {
            if sealing.upload.is_some() {
                return Err(Error::Invalid("these bytes were staged to be a part"));
            }
            store.keyring().seal_object(&mut object, sealing.wrapping.clone())?;
        }
        Ok(object)
    }
}

impl Store {
    /// Keeps salvage from taking a refused upload for the object that beat it.
    pub(super) async fn retract(&self, staged: &Staged) {
        let (content, epoch) = (staged.bytes.content, self.catalog().epoch());
        let descriptor = Descriptor { content, offset: 0, epoch, role: Role::Retraction }.encode();
        if let Err(error) = self.uploads().write_note(&staged.bytes, descriptor).await {
            tracing::debug!(%content, %error, "a refused upload could not be retracted");
        }
    }

    /// The descriptor of the last record of `object`.
    pub(super) fn describe(&self, target: &Target<'_>, staged: &Staged, object: &Object) -> Encoded {
        let role = Role::Object(Publication::of(&target.container, target.name.clone(), object));
        let (content, epoch) = (staged.bytes.content, self.catalog().epoch());
        Descriptor { content, offset: staged.bytes.tail_offset(), epoch, role }.encode()
    }
}

/// The transaction that makes `object`, which was `written` then, current with `tail` as its last record.
pub(super) async fn publication(
    target: &Target<'_>,
    staged: &Staged,
    (object, written): (&mut Object, Timestamp),
    tail: &Placed,
) -> Result<Transaction> {
    let keep = target.container.versioning == Versioning::Enabled;
    // A renamed object keeps its time, unless that is a version's id or container sync goes by it. Its record has the
    // present one, by which salvage orders writes.
    let renamed = staged.vacated.as_deref().filter(|_| target.container.versioning == Versioning::Off);
    let mut arrival = None;
    if object.kept_id().is_some() {
        arrival = Box::pin(target.arrival(object)).await?;
    } else {
        let usual = renamed.map_or(written, |(_, source)| source.created);
        object.created = target.next_id(target.synced_time(written)?.unwrap_or(usual)).await?;
    }
    if target.container.rules().is_some_and(|rules| rules.is_id_promised)
        && (object.created != written || !keep)
    {
        return Err(Error::Unavailable("a later write to the object came first; try again".into()));
    }
    (object.modified, object.versioned, object.body) = (object.created, false, Body::Record(tail.pointer));
    let predecessor = if keep || arrival.is_some() { None } else { target.predecessor().await? };
    let mut change = target.change();
    tail.claim(&mut change.transaction);
    if staged.bytes.has_earlier_chunks() || staged.completion.is_some() {
        staged.bytes.make_live(&mut change.transaction, tail.pointer, change.now);
        object.body = Body::Chunks;
    }
    if let Some(completion) = &staged.completion {
        completion.join(&mut change.transaction);
    }
    if let Some(source) = &staged.shared {
        join_holders(&mut change.transaction, source, object, change.now);
    }
    if let Some((name, source)) = staged.vacated.as_deref() {
        let source = Target::guessed(target.store, &target.container, name, Some(source.clone()));
        change.transaction.join(Box::pin(target.store.removal(&source, None)).await?.0);
    }
    // The policy may have changed while the bytes or the parts arrived.
    if staged.bytes.policy != target.container.policy_for(&object.attributes)
        || (staged.completion.is_some() && target.container.has_moved())
    {
        change.ask_to_move_bytes();
    } else if staged.shared.is_some() {
        change.take_over_bytes();
    }
    if let Some(arrival) = arrival {
        return change.finish_arrival(arrival, object);
    }
    change.check_no_version_from(object.created);
    change.displace_current(keep);
    if let Some(predecessor) = predecessor {
        change.displace_null(predecessor, target.null_writes());
    }
    change.admit(object);
    if keep {
        change.put_version(object);
    }
    assert_eq!(object.content_bytes(), staged.bytes.size);
    assert!(match object.body {
        Body::Record(pointer) => !object.versioned && u64::from(pointer.data_bytes) == object.content_bytes(),
        Body::Chunks => true,
        Body::None => false,
    });
    change.announce_creation(object, true, staged.vacated.is_some())?;
    Ok(change.finish(Some(object)))
}
