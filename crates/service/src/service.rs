use std::sync::{Arc, OnceLock};

use apus_auth::{Auth, Denial};
use apus_store::{
    AccountName, Container, ContainerName, Encryption, Found, ObjectName, Policy, PolicyId, Store, Timestamp,
};

use crate::audit::Trail;
use crate::error::Result;
use crate::links;
use crate::office::Office;
use crate::path::Place;
use crate::requester::{Caller, Origin, Requester};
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
    office: OnceLock<Arc<Office>>,
}

impl Service {
    pub fn new(
        store: Store,
        auth: Arc<Auth>,
        restrictions: Arc<Restrictions>,
        upload_bytes_max: u64,
    ) -> Self {
        Self(Arc::new(Inner { store, auth, restrictions, upload_bytes_max, office: OnceLock::new() }))
    }

    /// Only the first call counts.
    pub fn attach(&self, office: Arc<Office>) {
        self.0.office.get_or_init(|| office);
    }

    pub fn office(&self) -> Option<&Office> {
        self.0.office.get().map(Arc::as_ref)
    }

    pub fn requester(&self, caller: Caller, origin: Origin<'_>) -> Requester {
        let sink = self.office().and_then(|office| office.audit.as_ref());
        let trail =
            sink.zip(origin.request).map(|(sink, id)| Trail::new(Arc::clone(sink), origin.describe(id)));
        let mut requester = Requester::anonymous(origin, trail);
        self.suppose(&mut requester, caller);
        requester
    }

    /// Makes `caller` the one who asks. One whose key or session has ended is rejected.
    pub fn suppose(&self, requester: &mut Requester, caller: Caller) {
        self.imagine(requester, caller);
        requester.delegation.iter().for_each(|delegation| delegation.note_use(requester.arrival_seconds));
    }

    /// As [`Service::suppose`], but it is no use of the caller's key.
    pub(crate) fn imagine(&self, requester: &mut Requester, caller: Caller) {
        let resolved = match &caller {
            Caller::Known(shown) => self.auth().resolve(shown, requester.arrival_seconds),
            Caller::Anonymous | Caller::Rejected => Ok(None),
        };
        match resolved {
            Ok(resolved) => requester.set_caller(caller, resolved),
            Err(_) => requester.set_caller(Caller::Rejected, None),
        }
    }

    pub fn auth(&self) -> &Arc<Auth> {
        &self.0.auth
    }

    pub fn restrictions(&self) -> &Arc<Restrictions> {
        &self.0.restrictions
    }

    /// Whether the store may hold what the first release can't read.
    pub fn is_upgraded(&self) -> bool {
        self.store().is_upgraded()
    }

    /// Whether the store has a root key.
    pub fn is_encrypted(&self) -> bool {
        self.store().is_encrypted()
    }

    /// Refuses a bucket's default that no write could have.
    pub async fn check_encryption(&self, container: &Container, default: &Encryption) -> Result<()> {
        Ok(self.store().data_key(container, default).await.map(drop)?)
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

    /// Looks for a bucket among those of the account `home`, and then its links. Names that every account shares
    /// count for a caller who has none, and for others only if `are_names_global`: else a stranger's open bucket
    /// could catch their uploads.
    pub async fn find_bucket(
        &self,
        home: Option<&str>,
        (name, key): (&ContainerName, Option<&ObjectName>),
        are_names_global: bool,
    ) -> Result<Option<Found>> {
        let mut link = None;
        if let Some(home) = home {
            let found = self.store().lookup(&AccountName::new(home)?, Some(name), key).await?;
            if found.container.is_some() {
                return Ok(Some(found));
            }
            link = links::find(&found, name);
            if link.is_none() && !are_names_global {
                return Ok(None);
            }
        }
        Box::pin(async {
            if let Some(link) = link {
                let found = self.store().lookup(&link.account, Some(&link.container), key).await?;
                // As for a closed one, so that links tell nobody which buckets another account has.
                return if found.container.is_some() {
                    Ok(Some(found))
                } else {
                    Err(Denial::Forbidden.into())
                };
            }
            let Some(account) = self.store().account_of_public_name(name).await? else { return Ok(None) };
            Ok(Some(self.store().lookup(&account, Some(name), key).await?)
                .filter(|found| found.container.is_some()))
        })
        .await
    }

    /// The first `limit` accounts in which `name` is a link, or a bucket with CORS rules. Some may no longer be.
    pub async fn namesakes(&self, name: &ContainerName, limit: usize) -> Result<Vec<AccountName>> {
        Ok(self.store().namesakes(name, limit).await?)
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }
}
