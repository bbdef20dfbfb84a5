//! Bucket replication: sending each version and delete marker of a name that hasn't gone yet, the oldest first.

mod local;
mod outgoing;
mod remote;

use apus_service::Requester;
use apus_store::feed::{EventKind, Queued, Receipt, RemoteCopy, Replication};
use apus_store::{Found, Kind, Object, ObjectName, VersionId};

pub(crate) use self::local::LocalBucket;
use self::outgoing::{Likeness, Outgoing};
pub(crate) use self::remote::RemoteBucket;
use crate::outcome::{Difference, Failure, Progress, Result};
use crate::source::{Source, container_in};

pub(crate) struct Replicator {
    pub source: Source,
    pub replication: Replication,
    pub bucket: Bucket,
}

pub(crate) enum Bucket {
    Remote(RemoteBucket),
    Local(LocalBucket),
}

/// One name at one moment, and whose rights read it.
struct Job<'a> {
    name: &'a ObjectName,
    found: Found,
    creator: Requester,
}

impl Job<'_> {
    fn is_current(&self, version: &Object) -> bool {
        self.found.object.as_ref().is_some_and(|current| current.is_same_content(version))
    }
}

impl Replicator {
    /// The events are all of one name. It says whether all is done.
    pub async fn deliver(
        &self,
        name: &ObjectName,
        events: &[Queued],
        progress: &mut Progress,
    ) -> Result<bool> {
        let (job, Source { store, id, .. }) = (self.begin(name).await?, &self.source);
        let (container, current) = (container_in(&job.found)?, job.found.object.as_ref());
        let named = Vec::from_iter(events.iter().map(|queued| queued.event.created));
        let is_thorough = events.iter().any(|queued| queued.event.kind == EventKind::Resync);
        let subscription = (container, *id, &self.replication);
        let mut unsent = store.unsent_versions(subscription, (name, current), (&named, is_thorough)).await?;
        let mends = events.iter().filter(|queued| queued.event.kind == EventKind::Mend);
        for time in Vec::from_iter(mends.map(|queued| queued.event.created)) {
            let version = match current.filter(|current| current.created == time) {
                Some(current) => Some(current.clone()),
                None => store.version(container, name, VersionId::At(time)).await?,
            };
            if let Some(version) = version.filter(|it| self.replication.rule_for(name, it).is_some()) {
                let receipt = store.receipts(*id, &[(name, &version)]).await?.pop().flatten();
                unsent.versions.insert(time, (version, receipt));
            }
        }

        let mut last_made = None;
        let mut outcome = Ok(!unsent.is_cut_short);
        for (time, (version, receipt)) in unsent.versions {
            let known = receipt.and_then(|receipt| receipt.copy);
            let is_mend =
                events.iter().any(|it| (it.event.kind, it.event.created) == (EventKind::Mend, time));
            match self.pass_on(&job, &version, (known.as_ref(), is_mend)).await {
                Ok(receipt) => {
                    last_made = if receipt.copy == known { last_made } else { Some(time) };
                    progress.receipts.push(receipt);
                }
                Err(Failure::Gone) => {}
                Err(Failure::Final(cause)) => {
                    progress.receipts.push(Receipt::new(&version, known, true));
                    progress.refusal = Some(cause);
                }
                Err(retry) => {
                    outcome = Err(retry);
                    break;
                }
            }
        }
        // A store of another kind orders versions as they arrive, so the newest has to follow a latecomer again.
        let newest = unsent.sent_newest.filter(|newest| last_made.is_some_and(|time| time < newest.created));
        if let Some(newest) = newest.filter(|_| !self.keeps_ids()) {
            progress.receipts.retain(|receipt| !receipt.is_of(&newest));
            progress.receipts.push(Receipt::void(&newest));
            return outcome.map(|_| false);
        }
        outcome
    }

    /// Compares a version with the copy that its receipt or its id leads to.
    pub async fn compare(&self, name: &ObjectName, version: &Object) -> Result<Option<Difference>> {
        let job = self.begin(name).await?;
        let receipt = self.source.store.receipts(self.source.id, &[(name, version)]).await?.pop().flatten();
        let outgoing = Outgoing::open(&self.source, (&job.creator, &job.found), (name, version)).await?;
        let copy = receipt.and_then(|receipt| receipt.copy).or_else(|| self.presumed_copy(&outgoing));
        self.differ(&job, &outgoing, copy.as_ref()).await
    }

    async fn begin<'a>(&self, name: &'a ObjectName) -> Result<Job<'a>> {
        let creator = self.source.service.as_creator(&self.replication.creator).await?.ok_or_else(|| {
            let cause =
                "the user or key that set the rules is gone or has no roles; set them again as another";
            Failure::Retry(cause.into())
        })?;
        Ok(Job { name, found: self.source.find(name).await?, creator })
    }

    async fn pass_on(
        &self,
        job: &Job<'_>,
        version: &Object,
        (known, is_mend): (Option<&RemoteCopy>, bool),
    ) -> Result<Receipt> {
        let mut outgoing =
            Outgoing::open(&self.source, (&job.creator, &job.found), (job.name, version)).await?;
        let rule = self.replication.rule_for(job.name, version);
        outgoing.storage_class = rule.and_then(|rule| rule.storage_class.as_deref());
        // A replica that was changed here is never sent whole: if its original has been deleted, that stays so.
        let presumed = self.presumed_copy(&outgoing).filter(|_| is_mend || version.is_replica());
        let mut copy = known.cloned().or(presumed);
        if is_mend
            && self
                .differ(job, &outgoing, copy.as_ref())
                .await?
                .is_some_and(|it| it != Difference::Attributes)
        {
            copy = None;
        }
        let digest = outgoing.digest();
        // Elsewhere only a new version has new metadata, and that mustn't bury what was written there since.
        if let (Some(old), Bucket::Remote(bucket)) = (&copy, &self.bucket)
            && (!bucket.is_apus && old.digest != digest && job.is_current(version))
            && (is_mend || Box::pin(bucket.is_current(&outgoing, &old.id)).await?)
        {
            copy = None;
        }
        let copy = match copy {
            Some(copy) => self.amend(job, &outgoing, &copy).await.map(|()| copy)?,
            None => {
                let id = match &self.bucket {
                    Bucket::Remote(bucket) => bucket.put(&self.source, &outgoing).await?,
                    Bucket::Local(bucket) => Box::pin(bucket.put(&job.creator, &outgoing)).await?,
                };
                let copy = RemoteCopy { id, digest };
                // If an earlier attempt got there, this one has changed nothing.
                if self.keeps_ids() && outgoing.version.stamp() > outgoing.version.created {
                    self.amend(job, &outgoing, &copy).await?;
                }
                copy
            }
        };
        Ok(Receipt::new(&outgoing.version, Some(copy), false))
    }

    /// A copy that has been deleted there needs no change.
    async fn amend(&self, job: &Job<'_>, outgoing: &Outgoing<'_>, copy: &RemoteCopy) -> Result<()> {
        let amended = match &self.bucket {
            _ if outgoing.version.kind == Kind::DeleteMarker => Ok(()),
            Bucket::Remote(bucket) => Box::pin(bucket.amend(outgoing, &copy.id)).await,
            Bucket::Local(bucket) => Box::pin(bucket.amend(&job.creator, outgoing)).await,
        };
        if matches!(amended, Err(Failure::Gone)) { Ok(()) } else { amended }
    }

    async fn differ(
        &self,
        job: &Job<'_>,
        outgoing: &Outgoing<'_>,
        copy: Option<&RemoteCopy>,
    ) -> Result<Option<Difference>> {
        let Some(copy) = copy else { return Ok(Some(Difference::Missing)) };
        let is_current = job.is_current(&outgoing.version);
        let there: Option<Likeness> = match &self.bucket {
            Bucket::Remote(bucket) => Box::pin(bucket.look(job.name, &copy.id, is_current)).await?,
            Bucket::Local(bucket) => Box::pin(bucket.look(outgoing)).await?,
        };
        Ok(there.map_or(Some(Difference::Missing), |there| there.difference_from(outgoing, is_current)))
    }

    fn keeps_ids(&self) -> bool {
        !matches!(&self.bucket, Bucket::Remote(bucket) if !bucket.is_apus)
    }

    /// Where a version would be in a bucket that keeps ids.
    fn presumed_copy(&self, outgoing: &Outgoing<'_>) -> Option<RemoteCopy> {
        self.keeps_ids().then(|| RemoteCopy { id: outgoing.version.created.to_string(), digest: [0; 8] })
    }
}
