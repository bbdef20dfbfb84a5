//! Finding a request's bucket, and deciding what its caller may do there.
//!
//! Whatever Swift's rules allow is allowed: an account's owners may do anything, and its ACLs and its
//! containers' hold here too. S3's ACLs only add to that.

mod acl;
pub mod acl_api;
mod right;

use std::sync::Arc;

use apus_auth::{Access, Acls, Denial, Grant, Identity};
use apus_gateway::header::Headers;
use apus_gateway::resolve::Resolver;
use apus_gateway::{Caller, Intent};
use apus_store::{
    Account, AccountName, Container, ContainerName, Found, Object, ObjectName, Timestamp, VersionId,
};
use http::header::REFERER;

pub use self::acl::{Acl, OWNER, bucket_owner, object_owner};
pub use self::right::Right;
use crate::address::{invalid_bucket_name, is_usable_name};
use crate::api::Shared;
use crate::call::Call;
use crate::error::{ACCESS_DENIED, NO_SUCH_BUCKET, Result};

/// A bucket that exists, and what has the key that was asked for.
pub struct Bucket {
    pub account: Account,
    pub container: Container,
    /// Even if it has expired.
    pub current: Option<Object>,
}

/// Someone who asks.
#[derive(Clone, Copy)]
pub struct Asker<'a> {
    shared: &'a Shared,
    caller: &'a Caller,
    referrer: Option<&'a str>,
}

impl<'a> Asker<'a> {
    pub fn identity(self) -> Option<&'a Identity> {
        if let Caller::Known(identity) = self.caller { Some(identity) } else { None }
    }

    /// By Swift's rules alone.
    pub fn decide(
        self,
        right: Right,
        name: &str,
        account: Option<&Account>,
        container: Option<&Container>,
    ) -> Option<Grant> {
        let access = Access { account: name, level: right.level, action: right.action };
        let acls = || Acls { referrer: self.referrer, ..apus_gateway::acl::stored(account, container) };
        let grant = self.shared.auth.resellers().decide(self.identity(), access, acls).ok();
        grant.filter(|grant| *grant == Grant::Owner || !right.is_about_acl())
    }

    /// With an `object`, its S3 ACL counts in place of the bucket's.
    pub fn grant(
        self,
        right: Right,
        account: &Account,
        container: &Container,
        object: Option<&Object>,
    ) -> Option<Grant> {
        if matches!(self.caller, Caller::Rejected) {
            return None;
        }
        self.decide(right, &container.account, Some(account), Some(container)).or_else(|| {
            let system = object.map_or(&container.properties.system, |object| &object.attributes.system);
            Acl::stored(system)?.allows(self.identity(), right.permission?).then_some(Grant::Guest)
        })
    }
}

impl Call<'_> {
    pub fn asker(&self) -> Asker<'_> {
        Asker { shared: self.shared, caller: &self.context.caller, referrer: self.headers.text(REFERER) }
    }

    /// The caller's own account.
    pub fn home(&self) -> Result<Option<AccountName>> {
        Ok(self.context.identity().map(|identity| AccountName::new(&identity.home)).transpose()?)
    }

    /// Looks in the caller's own account. Names that every account shares count for a caller who has
    /// none, and for others only by a setting: else a stranger's open bucket could catch their uploads.
    pub async fn find(&self, name: &ContainerName, key: Option<&ObjectName>) -> Result<Bucket> {
        let home = self.home()?;
        if let Some(home) = &home
            && let Some(bucket) = Bucket::of(self.store().lookup(home, Some(name), key).await?)
        {
            return Ok(bucket);
        }
        if home.is_none() || self.shared.settings.global_bucket_names {
            let shared = async {
                let Some(account) = self.store().account_of_public_name(name).await? else { return Ok(None) };
                self.store().lookup(&account, Some(name), key).await.map(Bucket::of)
            };
            if let Some(bucket) = Box::pin(shared).await? {
                return Ok(bucket);
            }
        }
        Err(match home {
            // A private bucket and a missing one look the same from outside.
            None => ACCESS_DENIED.into(),
            Some(_) if is_usable_name(name) => NO_SUCH_BUCKET.with("BucketName", name),
            Some(_) => invalid_bucket_name(name),
        })
    }

    pub fn may(&self, right: Right, bucket: &Bucket, object: Option<&Object>) -> Option<Grant> {
        self.asker().grant(right, &bucket.account, &bucket.container, object)
    }

    /// Checks the caller's right and read-only mode, and waits for any rate limit.
    pub async fn authorize(&self, right: Right, bucket: &Bucket, object: Option<&Object>) -> Result<Grant> {
        let grant = self.may(right, bucket, object).ok_or(ACCESS_DENIED)?;
        let container = &bucket.container;
        self.shared
            .restrictions
            .admit(self.store(), &container.account, Some(container), right.level, right.intent)
            .await?;
        Ok(grant)
    }

    /// What else it takes to read or change an old version, or to remove any. The bucket's ACLs don't
    /// reach that far, in Swift or on Amazon: only the account's does, and that of the `version` itself.
    pub fn check_history(&self, right: Right, bucket: &Bucket, version: Option<&Object>) -> Result<()> {
        let asker = self.asker();
        let by_account = asker.decide(right, &bucket.container.account, Some(&bucket.account), None);
        let is_granted = |version: &Object| {
            Acl::stored(&version.attributes.system)
                .zip(right.permission)
                .is_some_and(|(acl, wanted)| acl.allows(asker.identity(), wanted))
        };
        if by_account.is_some() || version.is_some_and(is_granted) {
            return Ok(());
        }
        Err(ACCESS_DENIED.saying("A bucket's ACL gives no right to its objects' history."))
    }

    /// The call's own bucket, if the caller has this right in it.
    pub async fn admit(&self, right: Right) -> Result<Bucket> {
        let bucket = self.find(self.bucket()?, self.address.key.as_ref()).await?;
        self.authorize(right, &bucket, None).await?;
        self.check_expected_owner(&bucket)?;
        Ok(bucket)
    }

    /// The header is about the call's own bucket, and not about another that it copies from.
    pub fn check_expected_owner(&self, bucket: &Bucket) -> Result<()> {
        let expected =
            self.headers.get(const { http::HeaderName::from_static("x-amz-expected-bucket-owner") });
        if expected.is_some_and(|owner| owner != bucket_owner(&bucket.container))
            && *self.bucket()? == bucket.container.name
        {
            return Err(ACCESS_DENIED.saying("The bucket has another owner than was expected."));
        }
        Ok(())
    }

    /// Follows Swift's links and large objects with the caller's rights.
    pub fn resolver(&self) -> Resolver {
        let (shared, caller) = (Arc::clone(self.shared), self.context.caller.clone());
        let referrer = self.headers.text(REFERER).map(String::from);
        Resolver::new(self.store().clone(), move |place, intent, found| {
            let asker = Asker { shared: &shared, caller: &caller, referrer: referrer.as_deref() };
            let right = if intent == Intent::List { Right::LIST } else { Right::READ };
            let grant = match (&found.account, &found.container, &found.object) {
                (Some(account), Some(container), object) if object.is_some() || intent == Intent::List => {
                    asker.grant(right, account, container, object.as_ref())
                }
                (account, container, _) => {
                    asker.decide(right, place.account, account.as_ref(), container.as_ref())
                }
            };
            grant.map(drop).ok_or(Denial::Forbidden)
        })
    }
}

impl Bucket {
    pub fn of(found: Found) -> Option<Self> {
        Some(Self { account: found.account?, container: found.container?, current: found.object })
    }

    /// Whether `id` names something other than what a request without it would reach.
    pub fn is_history(&self, id: VersionId, now: Timestamp) -> bool {
        let is_current = |current: &Object| current.version_id() == id && !current.is_expired(now);
        id != VersionId::Null && !self.current.as_ref().is_some_and(is_current)
    }
}
