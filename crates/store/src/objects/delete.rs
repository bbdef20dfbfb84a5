use apus_blobs::rows::ContentId;
use apus_catalog::Transaction;
use bytes::Bytes;

use super::{Condition, Target, accepts};
use crate::model::{Body, Cause};
use crate::{
    Attributes, Container, Error, Etag, Kind, Lock, NullWrites, Object, ObjectName, Result, Store, Timestamp,
    Versioning,
};

/// The MD5 of no bytes.
const EMPTY_ETAG: Etag = Etag(0xd41d8cd98f00b204e9800998ecf8427e_u128.to_be_bytes());

#[derive(Clone, Debug, Default)]
pub struct Deleted {
    /// What was current until now, even if it had expired.
    pub removed: Option<Object>,
    /// The id of the delete marker, which is added whenever versioning is enabled.
    pub marker: Option<Timestamp>,
}

impl Store {
    /// Leaves `name` without a current object. Finding none there is no error.
    pub async fn delete_object(
        &self,
        container: &Container,
        name: &ObjectName,
        condition: Condition<'_>,
    ) -> Result<Deleted> {
        self.delete_object_at(container, name, condition, None).await
    }

    /// As [`Store::delete_object`], with the time for a marker that comes from another store.
    pub async fn delete_object_at(
        &self,
        container: &Container,
        name: &ObjectName,
        condition: Condition<'_>,
        time: Option<Timestamp>,
    ) -> Result<Deleted> {
        let mut target = Target::as_seen(self, container, name, condition.seen);
        if let Some(archive) = container.archive() {
            return Box::pin(self.delete_archiving(archive, target, condition.test)).await;
        }
        loop {
            let accepted = accepts(condition.test, target.current.as_ref(), self.now());
            if !accepted || (target.current.is_none() && !adds_marker(&target)) {
                // No commit will vouch for this answer, so it can't rest on a guess.
                if !target.is_fresh {
                    Box::pin(target.refresh()).await?;
                    continue;
                }
                return if accepted { Ok(Deleted::default()) } else { Err(Error::ConditionFailed) };
            }

            let (transaction, marker) = self.removal(&target, time).await?;
            if self.commit(transaction).await? {
                return Ok(Deleted { removed: target.current, marker });
            }
            Box::pin(target.after_conflict()).await?;
        }
    }

    /// The transaction that leaves a name without a current object, and the id of any marker that it adds.
    pub(super) async fn removal(
        &self,
        target: &Target<'_>,
        time: Option<Timestamp>,
    ) -> Result<(Transaction, Option<Timestamp>)> {
        target.require_versions()?;
        let keep = target.container.versioning == Versioning::Enabled;
        let (mut marker, mut predecessor) = (None, None);
        if adds_marker(target) {
            marker = Some(target.next_id(time.unwrap_or_else(|| self.now())).await?);
            if !keep {
                predecessor = target.predecessor().await?;
            }
        }
        let mut change = target.change();
        // Some callers never read their target again, and so would never learn of a trace.
        if target.container.has_subscriptions() && !target.is_fresh {
            change.trace = Box::pin(target.read_trace()).await?;
        }
        change.displace_current(keep);
        if let Some(predecessor) = predecessor {
            change.displace_null(predecessor, target.null_writes());
        }
        if let Some(id) = marker {
            change.transaction.amends = true;
            change.check_no_version_from(id);
            let mut marker = self.delete_marker(id).marked_null(!keep);
            change.put_version(&mut marker);
            change.announce_creation(&marker, false, false)?;
        } else if let Some(removed) = &target.current {
            change.announce_removal(removed, time)?;
        }
        Ok((change.finish(None), marker))
    }

    /// Removes the current object if it was `created` then and has expired. Its version, if any, stays.
    pub(crate) async fn remove_expired(
        &self,
        container: &Container,
        name: &ObjectName,
        created: Timestamp,
    ) -> Result<()> {
        let container = Container { cause: Cause::Lifecycle, actor: None, ..container.clone() };
        let mut target = Target::read(self, &container, name).await?;
        loop {
            let is_due = |current: &&Object| current.created == created && self.has_surely_expired(current);
            let Some(expired) = target.current.as_ref().filter(is_due) else { return Ok(()) };
            let mut change = target.change();
            change.announce_removal(expired, None)?;
            change.displace_current(false);
            if self.commit(change.finish(None)).await? {
                return Ok(());
            }
            target.after_conflict().await?;
        }
    }

    pub(super) fn delete_marker(&self, id: Timestamp) -> Object {
        Object {
            created: id,
            modified: id,
            versioned: true,
            size: 0,
            etag: EMPTY_ETAG,
            content: ContentId(self.context().entropy.bytes()),
            body: Body::None,
            kind: Kind::DeleteMarker,
            attributes: Attributes::default(),
            origin: None,
            lock: Lock::default(),
            seal: None,
            stored: Bytes::new(),
            key: Bytes::new(),
        }
    }
}

fn adds_marker(target: &Target<'_>) -> bool {
    match target.container.versioning {
        Versioning::Off => false,
        Versioning::Enabled => true,
        Versioning::Suspended => target.null_writes() != NullWrites::Keep,
    }
}
