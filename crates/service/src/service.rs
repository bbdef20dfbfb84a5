use std::sync::Arc;

use apus_auth::Auth;
use apus_store::{AccountName, ContainerName, Found, ObjectName, Policy, PolicyId, Store, Timestamp};

use crate::error::Result;
use crate::path::Place;
use crate::requester::Requester;
use crate::restrictions::Restrictions;

/// The one way from a handler to the store. Clones share everything.
#[derive(Clone)]
pub struct Service(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub store: Store,
    pub auth: Arc<Auth>,
    pub restrictions: Arc<Restrictions>,
    /// The largest object or part that one request may store.
    pub upload_bytes_max: u64,
}

impl Service {
    pub fn new(
        store: Store,
        auth: Arc<Auth>,
        restrictions: Arc<Restrictions>,
        upload_bytes_max: u64,
    ) -> Self {
        Self(Arc::new(Inner { store, auth, restrictions, upload_bytes_max }))
    }

    pub fn auth(&self) -> &Arc<Auth> {
        &self.0.auth
    }

    pub fn restrictions(&self) -> &Arc<Restrictions> {
        &self.0.restrictions
    }

    pub fn now(&self) -> Timestamp {
        self.store().now()
    }

    /// Every storage policy in order of id, retired ones too.
    pub fn policies(&self) -> &[Policy] {
        self.store().policies()
    }

    pub fn policy(&self, id: PolicyId) -> Option<&Policy> {
        self.store().policy(id)
    }

    /// The policy that a new container can get by this name or alias, in any letter case.
    pub fn policy_named(&self, name: &str) -> Option<&Policy> {
        self.store().policy_named(name)
    }

    /// What exists at a place: the facts that a decision needs, and the settings that apply before one, such as
    /// the rules of CORS. It gives no way to any bytes or listing.
    pub async fn find(&self, place: Place<'_>) -> Result<Found> {
        Ok(self.store().lookup(place.account, place.container, place.object).await?)
    }

    /// Looks for a bucket in the caller's own account. Names that every account shares count for a caller who
    /// has none, and for others only if `are_names_global`: else a stranger's open bucket could catch their uploads.
    pub async fn find_bucket(
        &self,
        requester: &Requester,
        (name, key): (&ContainerName, Option<&ObjectName>),
        are_names_global: bool,
    ) -> Result<Option<Found>> {
        if let Some(identity) = requester.identity() {
            let found = self.store().lookup(&AccountName::new(&identity.home)?, Some(name), key).await?;
            if found.container.is_some() || !are_names_global {
                return Ok(Some(found).filter(|found| found.container.is_some()));
            }
        }
        Box::pin(async {
            let Some(account) = self.store().account_of_public_name(name).await? else { return Ok(None) };
            Ok(Some(self.store().lookup(&account, Some(name), key).await?)
                .filter(|found| found.container.is_some()))
        })
        .await
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }
}
