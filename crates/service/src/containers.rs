//! Making, changing, counting and deleting containers, which S3 calls buckets.

use apus_auth::Denial;
use apus_auth::rights::{Operation, S3Acl, Standing};
use apus_store::{
    Container, ContainerLock, ContainerName, ContainerTimes, ContainerWritten, Lifecycle, Metadata, PolicyId,
    Properties, Transition, Usage, Versioning,
};

use apus_iam::{Action, Policy, Purpose};

use crate::acl::across::{self, Origin};
use crate::changes::{check_acls, note_grants};
use crate::error::{Error, Result};
use crate::permit::Permit;
use crate::requester::Requester;
use crate::restrictions::quota;
use crate::service::Service;
use crate::{acl, guards};

impl Service {
    /// Makes a container or changes the one that exists, as Swift does, and says whether it made one.
    pub async fn put_container<E: From<Error> + From<apus_store::Error>>(
        &self,
        (requester, permit): (&Requester, &Permit),
        (policy, times): (Option<PolicyId>, ContainerTimes),
        mut change: impl FnMut(&mut Properties, &mut Versioning) -> Result<(), E>,
    ) -> Result<bool, E> {
        let name = self.prepare_creation(requester, permit).await?;
        let change = |properties: &mut _, versioning: &mut _| {
            self.check_change(permit, (properties, versioning), &mut change)
        };
        Ok(self.store().put_container_at(&permit.account, name, policy, times, change).await?.created)
    }

    /// Makes a bucket unless one exists, as S3 does. `None` if `is_name_global` and another account has the name.
    pub async fn create_bucket(
        &self,
        (requester, permit): (&Requester, &Permit),
        (mut system, wanted): (Metadata, Option<S3Acl>),
        policy: Option<PolicyId>,
        is_name_global: bool,
    ) -> Result<Option<ContainerWritten>> {
        let caller = requester.identity().ok_or(Denial::Anonymous)?;
        let wanted = wanted.filter(|acl| acl.reaches_beyond(&caller.name));
        if permit.is_owner() {
            system.set(acl::S3_OWNER, caller.name.clone());
        } else if wanted.is_some() {
            return Err(Denial::Forbidden.into());
        }
        if let Some(wanted) = &wanted {
            system.set(acl::S3_ACL, wanted.encode());
        }
        check_acls(&Metadata::default(), &system, &permit.account)?;
        if guards::Ownership::of(&system).is_some() {
            self.also(
                permit.ruled.as_deref(),
                Operation::PutBucketSetting(Action::PutBucketOwnershipControls),
                &(),
            )?;
        }
        if system.get(ContainerLock::KEY).is_some() {
            if permit.standing == Standing::Guest {
                return Err(Denial::Forbidden.into());
            }
            for action in [Action::PutBucketObjectLockConfiguration, Action::PutBucketVersioning] {
                self.also(permit.ruled.as_deref(), Operation::PutBucketSetting(action), &())?;
            }
        }
        note_grants(
            permit,
            &Properties::default(),
            &Properties { system: system.clone(), ..Properties::default() },
        );
        let name = self.prepare_creation(requester, permit).await?;
        if is_name_global {
            return Ok(self.store().create_public_container(&permit.account, name, policy, system).await?);
        }
        let written = self.store().create_container_in((&permit.account, name), policy, system).await?;
        if written.created && wanted.is_some_and(|acl| acl.is_public()) {
            self.store().take_public_name(&written.container).await?;
        }
        Ok(Some(written))
    }

    /// `change` runs again if another writer comes first; if it fails, nothing is written.
    pub async fn update_container<E: From<Error> + From<apus_store::Error>>(
        &self,
        permit: &Permit,
        mut change: impl FnMut(&mut Properties, &mut Versioning) -> Result<(), E>,
    ) -> Result<Container, E> {
        let container = permit.require_setting()?.container()?;
        let change = |properties: &mut _, versioning: &mut _| {
            self.check_change(permit, (properties, versioning), &mut change)
        };
        self.store().update_container(&container.account, &container.name, change).await
    }

    pub async fn set_bucket_acl(&self, permit: &Permit, wanted: &S3Acl, origin: Origin) -> Result<()> {
        let container = permit.container()?;
        if !guards::has_acls(container) {
            return Err(Error::AclsDisabled);
        }
        let is_blocked = guards::public_block(&container.properties.system).is_some_and(|it| it.refuses_acls);
        if is_blocked && wanted.admits_strangers() {
            return Err(Error::PublicBlocked);
        }
        if wanted.is_public() {
            self.take_public_name(permit.require(&[Operation::PutBucketAcl])?).await?;
        }
        let owner = acl::bucket_owner(permit.container()?);
        let change = |properties: &mut Properties, _: &mut Versioning| {
            across::set_in_s3(&mut properties.system, owner, wanted, origin);
            acl::note_saved(&mut properties.system, acl::S3_ACL, self.now());
            Ok(())
        };
        self.update_container(permit, change).await.map(drop)
    }

    /// Replaces the bucket's policy, or without a text removes it.
    pub async fn set_policy(&self, permit: &Permit, text: Option<&[u8]>) -> Result<()> {
        let actions = [Action::PutBucketPolicy, Action::DeleteBucketPolicy];
        let container = permit.require(&actions.map(Operation::PutBucketSetting))?.container()?;
        // Clients that read it back take no byte order mark.
        let text = text.map(|text| text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text));
        let policy = text.map(|text| Policy::parse(text, Purpose::Bucket(&container.name))).transpose()?;
        let change = |properties: &mut Properties, _: &mut Versioning| {
            let is_blocked = guards::public_block(&properties.system).is_some_and(|it| it.refuses_policy);
            if is_blocked && policy.as_ref().is_some_and(Policy::is_public) {
                return Err(Error::PublicBlocked);
            }
            guards::store_policy(&container.name, text, &mut properties.system);
            acl::note_saved(&mut properties.system, guards::POLICY, self.now());
            Ok(())
        };
        let container = self.update_container(permit, change).await?;
        if policy.is_some_and(|policy| policy.allows_anonymous()) {
            self.store().take_public_name(&container).await?;
        }
        Ok(())
    }

    /// Lets requests that name no account find the bucket, unless another account's came first. Says whether
    /// they do.
    pub async fn take_public_name(&self, permit: &Permit) -> Result<bool> {
        let container = permit.require_setting()?.container()?;
        self.store().take_public_name(container).await?;
        Ok(self.store().account_of_public_name(&container.name).await?.as_ref() == Some(&container.account))
    }

    /// Lets [`Service::namesakes`] find the bucket, or no longer.
    pub async fn note_namesake(&self, permit: &Permit, is_used: bool) -> Result<()> {
        let container = permit.require_setting()?.container()?;
        Ok(self.store().note_namesake(&container.name, &container.account, is_used).await?)
    }

    pub async fn delete_container(&self, permit: &Permit) -> Result<()> {
        Ok(self.store().delete_container(permit.require(&[Operation::DeleteBucket])?.container()?).await?)
    }

    /// With how many of its bytes are parts of unfinished uploads.
    pub async fn container_usage(&self, permit: &Permit) -> Result<(Usage, u64)> {
        let permit =
            permit.require(&[Operation::HeadBucket, Operation::ListObjects, Operation::ListVersions])?;
        Ok(self.store().container_usage_and_parts(permit.container()?).await?)
    }

    pub async fn lifecycle(&self, permit: &Permit) -> Result<Option<Lifecycle>> {
        Ok(self
            .store()
            .lifecycle(
                permit
                    .require(&[Operation::GetBucketSetting(Action::GetLifecycleConfiguration)])?
                    .container()?,
            )
            .await?)
    }

    /// For telling whoever may read or write an object when it will expire.
    pub async fn lifecycle_in_force(&self, container: &Container) -> Result<Option<Lifecycle>> {
        Ok(self.store().lifecycle(container).await?)
    }

    pub async fn set_lifecycle(
        &self,
        permit: &Permit,
        lifecycle: Option<Lifecycle>,
        transitions: Vec<Transition>,
    ) -> Result<()> {
        let operation = Operation::PutBucketSetting(Action::PutLifecycleConfiguration);
        let container = permit.require(&[operation])?.container()?;
        let account = permit.found.account.as_ref();
        let limited = account.map(|it| quota::limited_policies(self.store(), &it.properties, container));
        for policy in transitions.iter().filter_map(|transition| transition.policy) {
            self.check_own_policy(policy, limited.as_deref().unwrap_or_default())?;
        }
        Ok(self.store().set_lifecycle_with(container, lifecycle, transitions).await?)
    }

    async fn prepare_creation<'a>(
        &self,
        requester: &Requester,
        permit: &'a Permit,
    ) -> Result<&'a ContainerName> {
        let name = permit.require(&[Operation::CreateBucket])?.container.as_ref();
        self.record_domain(requester, permit).await?;
        Ok(name.ok_or(apus_store::Error::NoSuchContainer)?)
    }
}
