//! Who is to hear of a container's changes. These types are stored as they are.

use serde::{Deserialize, Serialize};

use super::{AccountName, ContainerName, EventKind, EventKinds, Filter, Kind, Metadata, Object, Versioning};
use crate::{Error, Result, Timestamp};

apus_volume::id_type!(
    /// It is random, and names the subscription's outbox.
    SubscriptionId, 8
);

/// All of one container's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscriptions(pub Vec<Subscription>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscription {
    pub id: SubscriptionId,
    pub subscriber: Subscriber,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subscriber {
    Webhook {
        name: String,
        rules: Vec<EventRule>,
    },
    /// A client that reads events for as long as it stays connected.
    Listener(EventRule),
    Replication(Box<Replication>),
    Sync(SyncTarget),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventRule {
    pub id: String,
    pub kinds: EventKinds,
    pub prefix: String,
    pub suffix: String,
}

/// All the rules that lead to one bucket.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replication {
    pub bucket: ReplicaBucket,
    /// Those that are enabled, the highest priority first.
    pub rules: Vec<ReplicationRule>,
    /// Whose rights it uses, as the service writes that.
    pub creator: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReplicaBucket {
    Remote { remote: String, name: String },
    Local { account: AccountName, name: ContainerName },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplicationRule {
    pub id: String,
    pub filter: Filter,
    pub takes_markers: bool,
    /// Set if it leaves out what was written before then.
    pub since: Option<Timestamp>,
    pub storage_class: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SyncTarget {
    pub realm: String,
    pub cluster: String,
    pub account: String,
    pub container: String,
}

/// What receives an outbox's events. Many subscriptions may share one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FeedTarget {
    pub kind: TargetKind,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TargetKind {
    Webhook,
    Listener,
    Remote,
    Local,
    Sync,
}

impl Subscriptions {
    /// Of each kind, in one container.
    pub const MAX: usize = 16;
    /// The key, in a container's system metadata, of its sync target as the client wrote it.
    pub const SYNC_TO: &str = "sync-to";

    pub fn get(&self, id: SubscriptionId) -> Option<&Subscriber> {
        self.0.iter().find(|it| it.id == id).map(|it| &it.subscriber)
    }

    pub fn replications(&self) -> impl Iterator<Item = (SubscriptionId, &Replication)> {
        self.0.iter().filter_map(|it| match &it.subscriber {
            Subscriber::Replication(replication) => Some((it.id, &**replication)),
            _ => None,
        })
    }

    pub(crate) fn has(&self, kinds: &[TargetKind]) -> bool {
        self.0.iter().any(|it| kinds.contains(&it.subscriber.kind()))
    }

    pub(crate) fn end_sync(system: &mut Metadata) -> Result<()> {
        let mut subscriptions = Self::of(system)?;
        subscriptions.0.retain(|it| it.subscriber.kind() != TargetKind::Sync);
        subscriptions.store(system);
        system.remove(Self::SYNC_TO);
        Ok(())
    }

    /// Refuses what can't be delivered from a container with this versioning.
    pub(crate) fn check(&self, versioning: Versioning) -> Result<()> {
        let count = |kind| self.0.iter().filter(|it| it.subscriber.kind() == kind).count();
        let refusal = if self.0.iter().any(|it| count(it.subscriber.kind()) > Self::MAX) {
            "A bucket can have 16 webhooks, 16 listeners and 16 destinations for replicas."
        } else if self.replications().next().is_some() && versioning != Versioning::Enabled {
            "Replication needs versioning to be enabled, for as long as the bucket has rules."
        } else if self.has(&[TargetKind::Sync]) && versioning != Versioning::Off {
            "A container can't have both container sync and object versioning. Replication carries versions."
        } else {
            return Ok(());
        };
        Err(Error::Invalid(refusal))
    }
}

impl Subscriber {
    pub fn kind(&self) -> TargetKind {
        match self {
            Self::Webhook { .. } => TargetKind::Webhook,
            Self::Listener(_) => TargetKind::Listener,
            Self::Replication(it) if matches!(it.bucket, ReplicaBucket::Local { .. }) => TargetKind::Local,
            Self::Replication(_) => TargetKind::Remote,
            Self::Sync(_) => TargetKind::Sync,
        }
    }

    pub fn target(&self) -> FeedTarget {
        let name = match self {
            Self::Webhook { name, .. } => name.clone(),
            Self::Listener(_) => "listeners".into(),
            Self::Replication(replication) => match &replication.bucket {
                ReplicaBucket::Remote { remote, .. } => remote.clone(),
                ReplicaBucket::Local { .. } => "this store".into(),
            },
            Self::Sync(target) => format!("{}/{}", target.realm, target.cluster),
        };
        FeedTarget { kind: self.kind(), name }
    }

    /// Whether one can take over the other's outbox.
    pub fn has_same_receiver(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Webhook { name, .. }, Self::Webhook { name: other, .. }) => name == other,
            (Self::Replication(one), Self::Replication(other)) => one.bucket == other.bucket,
            (Self::Sync(one), Self::Sync(other)) => one == other,
            _ => false,
        }
    }
}

impl TargetKind {
    pub fn name(self) -> &'static str {
        ["webhook", "listener", "remote", "local", "sync"][self as usize]
    }

    /// Whether it gets objects, so that a listing can stand in for its events.
    pub fn can_resync(self) -> bool {
        !matches!(self, Self::Webhook | Self::Listener)
    }
}

impl EventRule {
    pub(crate) fn selects(&self, kind: EventKind, name: &str) -> bool {
        self.kinds.has(kind) && name.starts_with(&self.prefix) && name.ends_with(&self.suffix)
    }
}

impl Replication {
    /// The rule by which this version or delete marker is replicated, if it is.
    pub fn rule_for(&self, name: &str, version: &Object) -> Option<&ReplicationRule> {
        let rule = self.rules.iter().find(|rule| rule.filter.selects(name, version))?;
        let is_taken = rule.takes_markers || version.kind != Kind::DeleteMarker;
        (is_taken && rule.since.is_none_or(|since| version.created >= since)).then_some(rule)
    }
}
