use std::time::Duration;

use apus_store::feed::{EventKind, EventKinds, EventRule, Outbox, Subscriber, SubscriptionId, SyncTarget};
use apus_store::{Condition, Expiration, Job, NewObject, Rule};

use crate::fixture::{Fixture, account, name};

pub const SUBSCRIPTION: SubscriptionId = SubscriptionId([1; 8]);

pub fn webhook() -> Subscriber {
    let rule = EventRule { kinds: EventKinds::named("s3:*").unwrap(), ..EventRule::default() };
    Subscriber::Webhook { name: "hook".into(), rules: vec![rule] }
}

fn sync() -> Subscriber {
    let [realm, cluster, account, container] = ["r", "k", "a", "c"].map(String::from);
    Subscriber::Sync(SyncTarget { realm, cluster, account, container })
}

impl Fixture {
    async fn subscribe(&mut self, subscriber: Subscriber) {
        let names = (&account(), &self.container.name);
        self.store.set_subscription(names, SUBSCRIPTION, Some(&subscriber)).await.unwrap();
        self.container = self.store.lookup(names.0, Some(names.1), None).await.unwrap().container.unwrap();
    }

    async fn outbox(&self) -> Outbox {
        let state = self.store.outbox(SUBSCRIPTION).await.unwrap().unwrap();
        self.store.take_outbox(state).await.unwrap().unwrap()
    }

    /// What waits once any resync is over, by name.
    async fn events(&self) -> Vec<(String, EventKind)> {
        let mut outbox = self.outbox().await;
        while outbox.is_resyncing() {
            outbox.resync(&self.container, 2).await.unwrap();
        }
        let queued = outbox.read(&[], 100).await.unwrap();
        assert_eq!(outbox.backlog().await.unwrap(), queued.len() as u64);
        let mut events =
            Vec::from_iter(queued.into_iter().map(|it| (it.event.name.to_string(), it.event.kind)));
        events.sort_by_key(|(name, kind)| (name.clone(), *kind as u8));
        events
    }
}

#[tokio::test(start_paused = true)]
async fn a_subscription_binds_an_upload_that_was_under_way() {
    let mut fixture = Fixture::new(1).await;
    let stale = fixture.container.clone();
    let staged = fixture.store.stage_bytes(&stale, "bytes".into()).await.unwrap();
    fixture.subscribe(webhook()).await;
    fixture
        .store
        .publish(&stale, &name("a"), staged, NewObject::default(), Condition::default())
        .await
        .unwrap();
    fixture.store.delete_object(&stale, &name("a"), Condition::default()).await.unwrap();
    assert_eq!(fixture.events().await, [("a".into(), EventKind::Put), ("a".into(), EventKind::Delete)]);
}

#[tokio::test(start_paused = true)]
async fn expiry_and_lifecycle_rules_are_told_as_such() {
    let mut fixture = Fixture::new(1).await;
    fixture.put("old", "bytes").await.unwrap();
    let (mut new, store) = (NewObject::default(), fixture.store.clone());
    new.attributes.expires = Some(store.now().seconds() + 60);
    let staged = store.stage_bytes(&fixture.container, "bytes".into()).await.unwrap();
    store.publish(&fixture.container, &name("brief"), staged, new, Condition::default()).await.unwrap();
    fixture.subscribe(webhook()).await;
    tokio::time::advance(Duration::from_hours(1)).await;
    store.upkeep(Job::Expire).await.unwrap();
    assert_eq!(fixture.events().await, [("brief".into(), EventKind::Expiry)]);
    fixture.set_rule(Rule { expiration: Some(Expiration::AfterDays(1)), ..Rule::default() }).await;
    tokio::time::advance(Duration::from_hours(72)).await;
    store.apply_lifecycles().await.unwrap();
    assert_eq!(fixture.events().await[1..], [("old".into(), EventKind::Expiry)]);
}

#[tokio::test(start_paused = true)]
async fn a_full_outbox_of_a_sync_keeps_the_deletions_and_lists_the_rest() {
    let mut fixture = Fixture::new(1).await;
    fixture.subscribe(sync()).await;
    for name in ["a", "b", "c", "a", "b", "c"] {
        fixture.put(name, "bytes").await.unwrap();
    }
    fixture.delete("b").await.unwrap();
    assert_eq!(fixture.outbox().await.trim(4, |_| false).await.unwrap(), 0);
    let expected = [("a", EventKind::Resync), ("b", EventKind::Delete), ("c", EventKind::Resync)];
    assert_eq!(fixture.events().await, expected.map(|(name, kind)| (name.into(), kind)));
}

#[tokio::test(start_paused = true)]
async fn after_a_salvage_a_webhook_hears_of_nothing_twice_and_a_sync_lists_again() {
    for (subscriber, expected) in [(webhook(), vec![]), (sync(), vec![("a".into(), EventKind::Resync)])] {
        let mut fixture = Fixture::new(1).await;
        fixture.subscribe(subscriber).await;
        fixture.store.snapshot().await.unwrap();
        fixture.put("a", "bytes").await.unwrap();
        fixture.lose_catalog().await;
        assert_eq!(fixture.events().await, expected);
    }
}
