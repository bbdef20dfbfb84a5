use super::publication::publication;
use super::{Condition, NewObject, Published, Staged, Target, accepts};
use crate::{Container, ContainerLock, Error, Kind, Object, ObjectName, Result, Store};

impl Store {
    /// Makes staged bytes the current object of `name`. When this returns, bytes and row are flushed.
    pub async fn publish(
        &self,
        container: &Container,
        name: &ObjectName,
        mut staged: Staged,
        new: NewObject,
        condition: Condition<'_>,
    ) -> Result<Published> {
        let policies = [container.policy, container.policy_for(&new.attributes)];
        if !policies.contains(&staged.bytes.policy) || new.kind == Kind::DeleteMarker {
            return Err(Error::Invalid("these bytes weren't staged to be an object of this container"));
        }
        let mut target = Target::as_seen(self, container, name, condition.seen);
        if let Some(archive) = container.archive() {
            return Box::pin(self.publish_archiving(archive, target, staged, new, condition.test)).await;
        }
        let now = self.now();
        let written = new.created.unwrap_or(now);
        // A write that is bound to fail costs no record.
        if condition.test.is_some() {
            Box::pin(target.refresh()).await?;
            if !accepts(condition.test, target.current.as_ref(), now) {
                return Err(Error::ConditionFailed);
            }
        }
        let mut object = new.into_object(self, &staged, written)?;
        if object.kept_id().is_some() {
            Box::pin(target.refresh()).await?;
            if let Some(object) = Box::pin(target.earlier_arrival(&object)).await? {
                return Ok(Published { object, replaced: None });
            }
        }
        let requested = object.lock;
        object.lock = target.first_lock(&object, requested)?;
        let mut descriptor = self.describe(&target, &staged, &object);
        let mut placed = self.uploads().write_tail(&staged.bytes, &descriptor).await?;
        // Another attempt at a version that keeps its id may get there first.
        let earlier: Result<Box<Object>> = loop {
            let prepared = async {
                let mut transaction = publication(&target, &staged, (&mut object, written), &placed).await?;
                if container.rules.is_some() {
                    Box::pin(self.hold_to_quotas(container, &mut transaction, target.is_fresh)).await?;
                }
                Ok(transaction)
            };
            let transaction = match prepared.await {
                Ok(transaction) => transaction,
                Err(error) => break Err(error),
            };
            if self.uploads().commit(&mut [&mut staged.bytes], transaction).await? {
                self.count_sharing(&object);
                return Ok(Published { object, replaced: target.current });
            }
            // Boxed, so that the usual case doesn't carry its state around.
            let retry = Box::pin(async {
                let configuration =
                    |target: &Target<'_>| target.container.properties.system.get(ContainerLock::KEY).cloned();
                let assumed = configuration(&target);
                target.after_conflict().await?;
                if !accepts(condition.test, target.current.as_ref(), self.now()) {
                    return Err(Error::ConditionFailed);
                }
                self.check_still_pending(&staged).await?;
                if let Some(earlier) = target.earlier_arrival(&object).await? {
                    return Ok(Some(Box::new(earlier)));
                }
                // A rule binds an upload that began before it, in its record too.
                let is_outdated = assumed != configuration(&target);
                if is_outdated {
                    object.lock = target.first_lock(&object, requested)?;
                    descriptor = self.describe(&target, &staged, &object);
                }
                if self.0.blobs.volumes.is_closed(&placed).await? || is_outdated {
                    placed = self.uploads().write_tail(&staged.bytes, &descriptor).await?;
                }
                Ok(None)
            });
            if let Some(outcome) = retry.await.transpose() {
                break outcome;
            }
        };
        Box::pin(self.retract(&staged)).await;
        Ok(Published { object: *earlier?, replaced: None })
    }
}
