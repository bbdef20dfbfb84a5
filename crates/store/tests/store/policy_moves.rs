//! Bytes that change their storage policy: with their container, or by a lifecycle's transition.

use std::time::Duration;

use apus_store::{
    Condition, ContainerName, ErasureChange, Error, Expiration, Filter, Job, Length, Lifecycle, NewObject,
    OldVersions, PolicyId, PolicySettings, Settings, Transition, TransitionTime, Versioning,
};
use apus_volume::fs::simulated::Crash;
use futures_util::stream;
use tokio::time::sleep;

use crate::fixture::{DISK_BYTES, Fixture, account, name, pattern, small_settings};
use crate::world::Node;

const DAY: Duration = Duration::from_hours(24);
const SINGLE: PolicyId = PolicyId(1);

/// The container has "triple", and "single" is on offer.
async fn with_two_policies() -> Fixture {
    let policy =
        |name: &str, copies| PolicySettings { name: name.into(), copies: Some(copies), ..Default::default() };
    let policies = vec![policy("triple", 3), policy("single", 1)];
    let settings = Settings { policies, snapshot_interval: Duration::ZERO, ..small_settings() };
    Fixture::on(Node::new(0, 3, DISK_BYTES, settings)).await
}

impl Fixture {
    async fn move_to(&self, policy: &str) {
        self.store.move_container((&account(), &self.container.name), policy, true).await.unwrap();
    }

    async fn reread(&mut self) {
        let found = self.store.lookup(&account(), Some(&self.container.name), None).await.unwrap();
        self.container = found.container.unwrap();
    }

    /// Whether each policy's volumes hold any live byte, once upkeep is done.
    async fn policies_in_use(&self) -> [bool; 2] {
        while self.store.move_bytes().await.unwrap() {}
        for _ in 0..3 {
            sleep(self.node.settings.grace).await;
            while self.store.upkeep(Job::Sweep).await.unwrap() {}
        }
        self.assert_sound().await;
        let policies = self.store.status_by_policy().await.unwrap().1;
        [0, 1].map(|policy| policies[policy].space.live_bytes > 0)
    }

    /// The account's containers, objects and bytes under each policy.
    async fn usage_by_policy(&self) -> Vec<[u64; 3]> {
        let usages = self.store.account_usage(&account()).await.unwrap().into_iter();
        usages.map(|(_, usage)| [usage.containers, usage.objects, usage.bytes]).collect()
    }

    async fn keep_versions(&mut self) {
        let enable = |_: &mut _, versioning: &mut _| {
            *versioning = Versioning::Enabled;
            Ok::<_, Error>(())
        };
        self.container = self.store.update_container(&account(), &self.container.name, enable).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_containers_bytes_and_usage_follow_its_policy_there_and_back() {
    let mut fixture = with_two_policies().await;
    for number in 0..300 {
        fixture.put(&number.to_string(), pattern(number, 10)).await.unwrap();
    }
    fixture.put("long", pattern(1, 300 * 4096)).await.unwrap();
    fixture.keep_versions().await;
    fixture.put("0", pattern(2, 20_000)).await.unwrap();
    let (held, none) = ([1, 301, 3000 + 300 * 4096 + 20_000], [0; 3]);

    let refusal = fixture.store.move_container((&account(), &fixture.container.name), "single", false).await;
    assert!(refusal.unwrap_err().to_string().contains("--yes"));
    fixture.move_to("single").await;
    assert_eq!(fixture.usage_by_policy().await, [none, held]);
    assert_eq!(fixture.store.health().await.warnings[0].kind, "bytes_moving");
    assert!(fixture.store.move_bytes().await.unwrap());
    fixture.store.upkeep(Job::Compact).await.unwrap();
    fixture.restart(Crash::PowerCut).await.unwrap();
    assert_eq!(fixture.policies_in_use().await, [false, true]);
    assert!(fixture.store.health().await.warnings.is_empty());

    fixture.move_to("triple").await;
    assert_eq!(fixture.policies_in_use().await, [true, false]);
    assert_eq!(fixture.usage_by_policy().await, [held, none]);
    assert!(fixture.get("long").await.unwrap() == pattern(1, 300 * 4096));
    assert_eq!(fixture.get("299").await.unwrap(), pattern(299, 10));
}

#[tokio::test(start_paused = true)]
async fn a_move_that_gives_up_parity_has_to_be_confirmed() {
    let policy = |name: &str| PolicySettings { name: name.into(), copies: Some(1), ..Default::default() };
    let settings = Settings { policies: vec![policy("coded"), policy("single")], ..small_settings() };
    let fixture = Fixture::on(Node::new(0, 6, DISK_BYTES, settings)).await;
    let change = ErasureChange { erasure: Some("4+2".parse().unwrap()), after: None };
    fixture.store.set_policy_erasure("coded", change, false).await.unwrap().unwrap();

    let refusal = fixture.store.move_container((&account(), &fixture.container.name), "single", false).await;
    assert!(refusal.unwrap_err().to_string().contains("survives fewer lost disks"));
    fixture.move_to("single").await;
    fixture.store.move_container((&account(), &fixture.container.name), "coded", false).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn writes_that_began_before_the_change_end_in_the_new_policy() {
    let mut fixture = with_two_policies().await;
    let staged = fixture.store.stage_bytes(&fixture.container, pattern(1, 10_000)).await.unwrap();
    let upload = fixture.begin("object").await;
    let part = fixture.part(&upload, 1, pattern(2, 10_000)).await.unwrap();
    fixture.move_to("single").await;
    while fixture.store.move_bytes().await.unwrap() {}

    let (store, late) = (fixture.store.clone(), name("late"));
    store
        .publish(&fixture.container, &late, staged, NewObject::default(), Condition::default())
        .await
        .unwrap();
    fixture.reread().await;
    fixture.complete(&upload, &[part]).await.unwrap();
    assert_eq!(fixture.policies_in_use().await, [false, true]);
    assert_eq!(fixture.usage_by_policy().await, [[0; 3], [1, 2, 20_000]]);
    assert!(fixture.get("object").await.unwrap() == pattern(2, 10_000));

    for object in ["late", "object"] {
        fixture.delete(object).await.unwrap();
    }
    store.delete_container(&fixture.container).await.unwrap();
    assert_eq!(fixture.usage_by_policy().await, [[0; 3]; 2]);
    assert_eq!(fixture.policies_in_use().await, [false; 2]);
}

#[tokio::test(start_paused = true)]
async fn bytes_that_another_container_shares_lose_no_copy() {
    let fixture = with_two_policies().await;
    let source = fixture.put("source", pattern(1, 20_000)).await.unwrap();
    let (store, other) = (&fixture.store, ContainerName::new("other").unwrap());
    let other =
        store.put_container(&account(), &other, None, |_, _| Ok::<_, Error>(())).await.unwrap().container;
    let staged =
        store.stage_shared(&other, (&source, &account(), other.policy), None).await.unwrap().unwrap();
    store.publish(&other, &name("copy"), staged, NewObject::default(), Condition::default()).await.unwrap();
    fixture.move_to("single").await;
    assert_eq!(fixture.policies_in_use().await, [true, false]);

    store.delete_object(&other, &name("copy"), Condition::default()).await.unwrap();
    fixture.move_to("single").await;
    assert_eq!(fixture.policies_in_use().await, [false, true]);
}

#[tokio::test(start_paused = true)]
async fn an_object_with_a_policy_of_its_own_stays_there_when_its_container_moves() {
    let fixture = with_two_policies().await;
    let (mut new, bytes) = (NewObject::default(), stream::iter([Ok::<_, Error>(pattern(1, 100))]));
    new.attributes.set_own_policy(Some(SINGLE));
    let staged = fixture.store.stage_in((SINGLE, None), Length::Exactly(100), bytes).await.unwrap();
    fixture.store.publish(&fixture.container, &name("own"), staged, new, Condition::default()).await.unwrap();
    assert!(!fixture.store.move_bytes().await.unwrap());
    fixture.move_to("triple").await;
    assert_eq!(fixture.policies_in_use().await, [false, true]);
}

#[tokio::test(start_paused = true)]
async fn transitions_move_objects_and_old_versions_on_their_days() {
    let mut fixture = with_two_policies().await;
    fixture.put("object", pattern(1, 100)).await.unwrap();
    fixture.keep_versions().await;
    let current = fixture.put("object", pattern(2, 10_000)).await.unwrap();
    let transition = |time, policy| Transition { filter: Filter::default(), time, policy };
    let transitions = vec![
        transition(TransitionTime::Current(Expiration::AfterDays(9)), None),
        transition(TransitionTime::Current(Expiration::AfterDays(2)), Some(SINGLE)),
        transition(TransitionTime::Old(OldVersions { days: 5, kept: 0 }), Some(SINGLE)),
    ];
    fixture
        .store
        .set_lifecycle_with(&fixture.container, Some(Lifecycle::default()), transitions)
        .await
        .unwrap();
    for (days, in_use) in [(1, [true, false]), (3, [true, true]), (3, [false, true]), (4, [true, true])] {
        sleep(days * DAY).await;
        fixture.store.apply_lifecycles().await.unwrap();
        assert_eq!(fixture.policies_in_use().await, in_use);
    }
    assert_eq!(fixture.head("object").await.unwrap().modified, current.modified);
    assert!(fixture.get("object").await.unwrap() == pattern(2, 10_000));
}

#[tokio::test(start_paused = true)]
async fn salvage_takes_no_copy_from_bytes_that_moved_since_the_snapshot() {
    let mut fixture = with_two_policies().await;
    fixture.move_to("single").await;
    fixture.reread().await;
    fixture.put("object", pattern(1, 100)).await.unwrap();
    fixture.move_to("triple").await;
    assert_eq!(fixture.policies_in_use().await, [true, false]);
    fixture.store.close_open_volumes().await.unwrap();
    for _ in 0..3 {
        sleep(fixture.node.settings.grace).await;
        fixture.store.upkeep(Job::Delete).await.unwrap();
    }
    fixture.salvage_from(3, false).await.unwrap();
    assert_eq!(fixture.policies_in_use().await, [true, false]);
}
