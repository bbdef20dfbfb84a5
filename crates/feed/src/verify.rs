//! Comparing a container with its replicas, or with its synced copy, a page at a time.

use apus_service::ContainerPath;
use apus_store::feed::{Event, EventKind, Subscription};
use apus_store::{
    AccountName, Container, ContainerName, Entry, Error, Object, ObjectName, Query, Result, VersionId,
};
use futures_util::{FutureExt, StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::courier::Courier;
use crate::dispatch::Feed;
use crate::outcome::{Difference, Failure};

const PAGE_VERSIONS: usize = 200;
const COMPARISONS_AT_ONCE: usize = 32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Verification {
    pub account: String,
    pub container: String,
    /// Has what differs sent again.
    pub mend: bool,
    /// Also takes the versions that are replicas here, for a site that has lost its originals.
    pub replicas: bool,
    /// The `next` of the page before.
    pub after: Option<(String, String)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct VerifiedPage {
    pub compared: u64,
    pub mismatches: Vec<Mismatch>,
    /// A name and a version's time. `None` on the last page.
    pub next: Option<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mismatch {
    pub target: String,
    pub name: String,
    pub version: String,
    pub difference: String,
}

impl Feed {
    /// What only the other side has is no difference, since deleting a version is never passed on.
    pub async fn verify(&self, asked: &Verification) -> Result<VerifiedPage> {
        let (store, account, name) =
            (&self.0.store, AccountName::new(&asked.account)?, ContainerName::new(&asked.container)?);
        let container =
            store.lookup(&account, Some(&name), None).await?.container.ok_or(Error::NoSuchContainer)?;
        let mut subscriptions = container.subscriptions()?.0;
        subscriptions.retain(|it| it.subscriber.kind().can_resync());
        if subscriptions.is_empty() {
            return Err(Error::Invalid("the container has neither replication rules nor container sync"));
        }
        let (marker, time) = asked.after.as_ref().map(|(name, time)| (name.as_str(), time)).unzip();
        let query = Query { marker: marker.unwrap_or_default(), limit: PAGE_VERSIONS, ..Query::default() };
        let time = time.map(|time| time.parse()).transpose()?;
        let mut versions = Vec::new();
        for entry in store.list_versions(&container, &query, time.map(VersionId::At)).await? {
            if let Entry::Item { name, item } = entry {
                versions.push((ObjectName::new(&name)?, item.object));
            }
        }
        let next =
            versions.get(PAGE_VERSIONS - 1).map(|(name, last)| (name.to_string(), last.created.to_string()));
        versions.retain(|(_, version)| asked.replicas || !version.is_untouched_replica());
        let mut page = VerifiedPage { next, ..VerifiedPage::default() };
        for subscription in subscriptions {
            self.compare((&container, subscription), (&versions, asked.mend), &mut page).await?;
        }
        Ok(page)
    }

    async fn compare(
        &self,
        (container, Subscription { id, subscriber }): (&Container, Subscription),
        (versions, mends): (&[(ObjectName, Object)], bool),
        page: &mut VerifiedPage,
    ) -> Result<()> {
        let path = ContainerPath { account: container.account.clone(), container: container.name.clone() };
        let target = subscriber.target().name;
        let unreachable =
            |failure: Failure| Error::Unavailable(format!("{target} can't be compared: {failure}"));
        let courier = self.0.courier(path, id, subscriber).await.map_err(unreachable)?;
        let comparisons =
            Vec::from_iter(versions.iter().map(|(name, version)| compare(&courier, name, version).boxed()));
        let outcomes: Vec<_> = stream::iter(comparisons).buffered(COMPARISONS_AT_ONCE).collect().await;
        let mut events = Vec::new();
        for ((name, version), outcome) in versions.iter().zip(outcomes) {
            let difference = match outcome {
                Err(Failure::Gone) => continue,
                Ok(difference) => difference.map(|it| it.to_string()),
                Err(Failure::Final(cause)) => Some(cause),
                Err(retry) => return Err(unreachable(retry)),
            };
            page.compared += 1;
            let Some(difference) = difference else { continue };
            let (created, time) = (version.created, version.modified);
            events.push(Event { kind: EventKind::Mend, name: name.clone(), created, time, notice: None });
            let (target, name, version) = (target.clone(), name.to_string(), version.s3_version());
            page.mismatches.push(Mismatch { target, name, version, difference });
        }
        if mends && !events.is_empty() {
            self.0.store.enqueue(container, id, &events).await?;
        }
        Ok(())
    }
}

/// A version that no rule takes counts as gone.
async fn compare(
    courier: &Courier,
    name: &ObjectName,
    version: &Object,
) -> Result<Option<Difference>, Failure> {
    match courier {
        Courier::Sync(syncer) => syncer.compare(name, version).await,
        Courier::Replication(it) if it.replication.rule_for(name, version).is_some() => {
            it.compare(name, version).await
        }
        _ => Err(Failure::Gone),
    }
}
