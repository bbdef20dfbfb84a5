//! Deleting an object, or one version of it.

use apus_auth::Denial;
use apus_auth::rights::Operation;
use apus_store::{Condition, Deleted, Object, Promotion, Timestamp, VersionId, Versioning};

use crate::conditions::Asked;
use crate::error::{Error, Result};
use crate::permit::Permit;
use crate::put::{Test, bind_null_writes, is_older};
use crate::requester::Requester;
use crate::service::Service;

impl Service {
    /// Leaves the name without a current object, as its container's versioning or archive has that done.
    /// Finding none there is no error.
    pub async fn delete(&self, mut permit: Permit, test: Test<'_>) -> Result<Deleted> {
        permit.require(&[Operation::DeleteObject])?;
        let mut container = permit.found.container.take().ok_or(apus_store::Error::NoSuchContainer)?;
        self.bind_archive(&mut container, permit.ruled.as_deref()).await?;
        // The last copy comes back, and so leaves the archive.
        if let Some((ruled, archive)) =
            permit.ruled.as_deref().zip(container.rules().and_then(|it| it.archive.as_ref()))
            && !archive.keeps_history
        {
            self.check_archive(ruled, archive, Operation::DeleteObject)?;
        }
        bind_null_writes(&mut container, permit.null_writes);
        let condition = Condition { test, seen: permit.found.object.take() };
        Ok(self.store().delete_object(&container, permit.name()?, condition).await?)
    }

    /// As [`Service::delete`], and gives the id by which S3 knows any marker that it adds.
    pub async fn delete_naming_marker(&self, permit: Permit, test: Test<'_>) -> Result<Option<VersionId>> {
        let container = permit.container()?;
        if container.versioning != Versioning::Suspended {
            return Ok(self.delete(permit, test).await?.marker.map(VersionId::At));
        }
        let (container, name) = (container.clone(), permit.name()?.clone());
        let Some(id) = self.delete(permit, test).await?.marker.map(VersionId::At) else { return Ok(None) };
        // Versioning may have been enabled meanwhile. The timestamp names the marker in any case.
        let marker = self.store().version(&container, &name, id).await;
        let is_null = marker.is_ok_and(|marker| marker.is_none_or(|marker| marker.is_null_version()));
        Ok(Some(if is_null { VersionId::Null } else { id }))
    }

    /// Repeats a deletion that another store made at `time`. Any delete marker gets that as its id.
    pub async fn import_deletion(
        &self,
        requester: &Requester,
        permit: &Permit,
        (time, versioning): (Timestamp, Option<Versioning>),
    ) -> Result<Deleted> {
        if !requester.may_import() {
            return Err(Denial::Forbidden.into());
        }
        let name = permit.require(&[Operation::DeleteObject])?.name()?;
        let mut container = self.importing(permit.container()?, name, (time, versioning)).await?;
        if requester.is_syncing {
            self.bind_archive(&mut container, permit.ruled.as_deref()).await?;
        }
        let follows = |current: Option<&Object>| is_older(current, time);
        let condition = Condition { test: Some(&follows), seen: None };
        match self.store().delete_object_at(&container, name, condition, Some(time)).await {
            Err(apus_store::Error::ConditionFailed) => Err(Error::Stale),
            deleted => Ok(deleted?),
        }
    }

    /// Removes the permit's version for good, and returns it. A `bypasser` asks to pass retention in governance mode.
    pub async fn delete_version(
        &self,
        permit: &Permit,
        promotion: Promotion,
        test: Test<'_>,
        bypasser: Option<(&Requester, Asked<'_>)>,
    ) -> Result<Object> {
        let (id, governance) = (self.version_to_destroy(permit)?, self.governance(bypasser, permit));
        let (container, name) = (permit.container()?, permit.name()?);
        let deleted =
            self.store().delete_version_if(container, name, (id, test), promotion, governance).await;
        deleted.map_err(Error::from).inspect_err(|error| permit.note_lock_refusal(error))
    }

    /// Leaves the name without a current object, and adds no delete marker. A version stays one.
    pub async fn remove_current(&self, permit: &Permit) -> Result<Object> {
        self.version_to_destroy(permit)?;
        Ok(self.store().remove_current(permit.container()?, permit.name()?).await?)
    }

    /// Only a permit that was judged as reaching history destroys a version.
    fn version_to_destroy(&self, permit: &Permit) -> Result<VersionId> {
        let has_versions =
            permit.require(&[Operation::DeleteObject])?.container()?.versioning != Versioning::Off;
        Ok(permit.version.filter(|_| has_versions).ok_or(apus_store::Error::NoSuchVersion)?)
    }
}
