//! The one way in which events reach any kind of target.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use apus_service::targets::Offer;
use apus_service::{ContainerPath, Service};
use apus_store::feed::{Queued, ReplicaBucket, Subscriber, SubscriptionId};
use apus_store::{ObjectName, Store};

use crate::endpoints::Endpoints;
use crate::lanes::Lane;
use crate::outcome::{Failure, Progress, Result};
use crate::replication::{Bucket, LocalBucket, RemoteBucket, Replicator};
use crate::slots::Slots;
use crate::source::Source;
use crate::sync::Syncer;
use crate::webhook::Poster;

/// How many events a webhook has in hand at once, about.
const POSTED_AT_ONCE: usize = 400;
const REQUESTS_IN_A_JOB: usize = 10;
const EVENTS_OF_A_NAME: usize = 1000;

/// What all of a process's deliveries share.
pub(crate) struct Depot {
    pub store: Store,
    pub service: Service,
    pub endpoints: Endpoints,
}

pub(crate) enum Courier {
    Webhook(Poster),
    Sync(Syncer),
    Replication(Replicator),
}

impl Depot {
    pub fn poster(&self, path: ContainerPath, name: &str) -> Result<Courier> {
        let Endpoints { targets, webhooks, .. } = &self.endpoints;
        let endpoint =
            webhooks.get(name).filter(|_| is_open(&targets.webhooks, name, &path)).ok_or_else(unknown)?;
        Ok(Courier::Webhook(Poster { endpoint: endpoint.clone(), path, region: targets.region.clone() }))
    }

    pub async fn courier(
        &self,
        path: ContainerPath,
        id: SubscriptionId,
        subscriber: Subscriber,
    ) -> Result<Courier> {
        let (store, service, endpoints) = (self.store.clone(), self.service.clone(), &self.endpoints);
        let source = Source { store: store.clone(), service: service.clone(), path: path.clone(), id };
        let name = subscriber.target().name;
        match subscriber {
            Subscriber::Webhook { .. } | Subscriber::Listener(_) => self.poster(path, &name),
            Subscriber::Sync(target) => {
                let known = endpoints.clusters.get(&name).zip(endpoints.targets.realm(&target.realm));
                let (endpoint, realm) = known.ok_or_else(unknown)?;
                Ok(Courier::Sync(Syncer { source, endpoint: endpoint.clone(), realm: realm.clone(), target }))
            }
            Subscriber::Replication(replication) => {
                let bucket = match replication.bucket.clone() {
                    ReplicaBucket::Remote { remote, name } => {
                        let endpoint = endpoints.remotes.get(&remote);
                        let endpoint =
                            endpoint.filter(|_| is_open(&endpoints.targets.remotes, &remote, &path));
                        Bucket::Remote(RemoteBucket::open(endpoint.ok_or_else(unknown)?.clone(), name).await?)
                    }
                    ReplicaBucket::Local { account, name } => Bucket::Local(LocalBucket {
                        store,
                        service,
                        path: ContainerPath { account, container: name },
                    }),
                };
                Ok(Courier::Replication(Replicator { source, replication: *replication, bucket }))
            }
        }
    }

    pub fn slots_of(&self, courier: &Courier) -> Arc<Slots> {
        Arc::clone(match courier {
            Courier::Webhook(poster) => &poster.endpoint.slots,
            Courier::Sync(syncer) => &syncer.endpoint.slots,
            Courier::Replication(Replicator { bucket: Bucket::Remote(bucket), .. }) => &bucket.endpoint.slots,
            Courier::Replication(_) => &self.endpoints.local,
        })
    }
}

impl Courier {
    /// One name's events all share a lane.
    pub fn lane_of(&self, name: &ObjectName) -> Lane {
        let Self::Webhook(poster) = self else { return Lane::Name(name.clone()) };
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        Lane::Shared(hasher.finish() % (POSTED_AT_ONCE / poster.endpoint.link.batch).clamp(2, 16) as u64)
    }

    /// The most events in one job.
    pub fn job_size(&self) -> usize {
        match self {
            Self::Webhook(poster) => poster.endpoint.link.batch * REQUESTS_IN_A_JOB,
            _ => EVENTS_OF_A_NAME,
        }
    }

    /// The most events that one failed request is about.
    pub fn request_size(&self) -> usize {
        if let Self::Webhook(poster) = self { poster.endpoint.link.batch } else { EVENTS_OF_A_NAME }
    }

    /// The events are all of one lane.
    pub async fn deliver(&self, events: &[Queued], progress: &mut Progress) -> Result<()> {
        let name = &events[0].event.name;
        let outcome = match self {
            Self::Webhook(poster) => return poster.deliver(events, progress).await,
            Self::Sync(syncer) => Box::pin(syncer.deliver(name, events)).await.map(|()| true),
            Self::Replication(replicator) => Box::pin(replicator.deliver(name, events, progress)).await,
        };
        match outcome {
            Ok(false) => return Ok(()),
            Ok(true) | Err(Failure::Gone) => {}
            Err(Failure::Final(cause)) => progress.refusal = Some(cause),
            Err(Failure::Retry(cause)) => return Err(Failure::Retry(format!("{name}: {cause}"))),
        }
        progress.done = events.len();
        Ok(())
    }
}

fn is_open(offers: &[Offer], name: &str, path: &ContainerPath) -> bool {
    offers.iter().any(|offer| offer.name == name && offer.is_open_to(&path.account))
}

fn unknown() -> Failure {
    Failure::Retry("a proxy's settings lack this target, or don't open it to the account".into())
}
