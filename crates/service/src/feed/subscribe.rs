//! Setting a container's notifications, replication and sync.

use apus_auth::rights::Operation;
use apus_iam::Action;
use apus_store::feed::{
    EventRule, ReplicaBucket, Replication, ReplicationRule, Subscriber, Subscription, SubscriptionId,
    Subscriptions, TargetKind,
};
use apus_store::{Error::Invalid, Metadata, Properties, Versioning};

use crate::acl::SYNC_TO;
use crate::error::{Error, Result};
use crate::permit::Permit;
use crate::requester::Requester;
use crate::service::Service;
use crate::targets::{Offer, Targets};

impl Service {
    /// A program that wires the APIs by itself has none, and nothing there would deliver.
    pub fn targets(&self) -> Result<&Targets> {
        Ok(&self.office().ok_or(Invalid("This server delivers no events and no replicas."))?.targets)
    }

    /// Replaces the rules of each webhook. `keep` stores the document that they came from.
    pub async fn set_notifications(
        &self,
        permit: &Permit,
        webhooks: Vec<(String, Vec<EventRule>)>,
        keep: impl Fn(&mut Metadata),
    ) -> Result<()> {
        permit.require(&[Operation::PutBucketSetting(Action::PutBucketNotification)])?;
        let mut wanted = Vec::new();
        for (name, rules) in webhooks {
            let refusal =
                "No webhook of that name is open to this account. The operator lists them in `webhooks`.";
            require_offer(&self.targets()?.webhooks, (&name, permit), refusal)?;
            wanted.push(Subscriber::Webhook { name, rules });
        }
        let change = |properties: &mut Properties, _: &mut Versioning| {
            keep(&mut properties.system);
            subscribe(&mut properties.system, &[TargetKind::Webhook], &wanted)
        };
        self.update_container(permit, change).await.map(drop)
    }

    /// Replaces the rules of each destination. From then on they work with the rights of the requester, who signed with
    /// `access_key`.
    pub async fn set_replication(
        &self,
        (requester, access_key, permit): (&Requester, Option<&str>, &Permit),
        destinations: Vec<(ReplicaBucket, Vec<ReplicationRule>)>,
        keep: impl Fn(&mut Metadata),
    ) -> Result<()> {
        let source = permit
            .require(&[Operation::PutBucketSetting(Action::PutReplicationConfiguration)])?
            .container()?;
        let (earlier, mut wanted) = (source.subscriptions()?, Vec::new());
        for (bucket, mut rules) in destinations {
            let targets = self.targets()?;
            match &bucket {
                ReplicaBucket::Remote { remote, .. } => {
                    let refusal = "The Role is no IAM ARN, and no remote of that name is open to this account. The \
                                   operator lists them in `remotes`.";
                    require_offer(&targets.remotes, (remote, permit), refusal)?;
                }
                ReplicaBucket::Local { account, name }
                    if (account, name) == (&source.account, &source.name) =>
                {
                    return Err(Invalid("A bucket can't be its own destination.").into());
                }
                ReplicaBucket::Local { .. } => {}
            }
            // A rule that is set again still takes what was written since it was first set.
            let known =
                earlier.replications().filter(|(_, it)| it.bucket == bucket).flat_map(|(_, it)| &it.rules);
            for old in known.filter(|old| old.since.is_some()) {
                let same = rules.iter_mut().filter(|rule| rule.id == old.id && rule.since.is_some());
                same.for_each(|rule| rule.since = old.since);
            }
            let creator = self.describe_creator(requester, access_key).await?;
            wanted.push(Subscriber::Replication(Box::new(Replication { bucket, rules, creator })));
        }
        let change = |properties: &mut Properties, _: &mut Versioning| {
            keep(&mut properties.system);
            subscribe(&mut properties.system, &[TargetKind::Remote, TargetKind::Local], &wanted)
        };
        self.update_container(permit, change).await.map(drop)
    }

    /// Makes a container's subscription agree with its [`SYNC_TO`], within a change of the container.
    pub fn follow_sync_to(&self, system: &mut Metadata) -> Result<()> {
        let refusal =
            "X-Container-Sync-To is //REALM/CLUSTER/ACCOUNT/CONTAINER, with a cluster that /info lists.";
        let target = |text| Ok::<_, Error>(self.targets()?.sync_target(text).ok_or(Invalid(refusal))?);
        let wanted = system.text(SYNC_TO).map(target).transpose()?.map(Subscriber::Sync);
        subscribe(system, &[TargetKind::Sync], wanted.as_slice())
    }
}

fn require_offer(offers: &[Offer], (name, permit): (&str, &Permit), refusal: &'static str) -> Result<()> {
    let is_open = offers.iter().any(|offer| offer.name == name && offer.is_open_to(&permit.account));
    if is_open { Ok(()) } else { Err(Invalid(refusal).into()) }
}

/// Replaces the subscriptions of some kinds. A receiver that stays keeps its outbox.
fn subscribe(system: &mut Metadata, kinds: &[TargetKind], wanted: &[Subscriber]) -> Result<()> {
    let (old, mut new): (Vec<_>, _) =
        Subscriptions::of(system)?.0.into_iter().partition(|it| kinds.contains(&it.subscriber.kind()));
    for subscriber in wanted {
        let kept = old.iter().find(|it| it.subscriber.has_same_receiver(subscriber));
        let id = kept.map_or_else(new_id, |kept| Ok(kept.id))?;
        new.push(Subscription { id, subscriber: subscriber.clone() });
    }
    Subscriptions(new).store(system);
    Ok(())
}

pub(super) fn new_id() -> Result<SubscriptionId> {
    let random = getrandom::u64().map_err(|error| apus_store::Error::Unavailable(error.to_string()))?;
    Ok(SubscriptionId(random.to_be_bytes()))
}
