use std::time::Duration;

use apus_store::{
    Attributes, Clock, Condition, Counter, Error, Expiration, Job, Lifecycle, NewObject, Query, Rule,
    Versioning,
};
use apus_volume::fs::simulated::Crash;
use tokio::time::{advance, sleep};

use super::{REPAIR_DELAY, Site, brakes_of};
use crate::fixture::{Fixture, name};

const DAY: i64 = 24 * 3600;
const JOBS: [Job; 4] = [Job::Tend, Job::Expire, Job::Lifecycle, Job::Reap];

fn expiring(seconds: u64) -> NewObject {
    NewObject {
        attributes: Attributes { expires: Some(seconds), ..Attributes::default() },
        ..NewObject::default()
    }
}

impl Fixture {
    /// With an object that expires in ten days, and one that a rule ends in thirty.
    async fn with_doomed_objects() -> Self {
        let fixture = Self::new(1).await;
        let (store, container) = (&fixture.store, &fixture.container);
        let (staged, new) =
            (store.stage_bytes(container, "kept".into()), store.now().seconds() + 10 * DAY as u64);
        let name = name("expiring");
        store
            .publish(container, &name, staged.await.unwrap(), expiring(new), Condition::default())
            .await
            .unwrap();
        fixture.put("ruled", "kept").await.unwrap();
        let rules = vec![Rule { expiration: Some(Expiration::AfterDays(30)), ..Rule::default() }];
        store.set_lifecycle(container, Some(Lifecycle { rules, ..Lifecycle::default() })).await.unwrap();
        assert_eq!(fixture.objects_after_upkeep().await, 2);
        fixture
    }

    async fn objects_after_upkeep(&self) -> u64 {
        advance(Duration::from_mins(15)).await;
        for job in JOBS {
            self.store.upkeep(job).await.unwrap();
        }
        self.store.container_usage(&self.container).await.unwrap().objects
    }
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_jumps_ahead_deletes_nothing_until_it_is_accepted() {
    let mut fixture = Fixture::with_doomed_objects().await;
    fixture.node.clock.jump(365 * DAY);
    assert_eq!(fixture.objects_after_upkeep().await, 2);
    fixture.restart(Crash::Kill).await.unwrap();
    assert_eq!((fixture.objects_after_upkeep().await, brakes_of(&fixture.store).await), (2, vec!["clock"]));

    fixture.node.clock.jump(-365 * DAY);
    assert_eq!((fixture.objects_after_upkeep().await, brakes_of(&fixture.store).await), (2, vec![]));
    fixture.node.clock.jump(365 * DAY);
    fixture.store.accept_clock().await.unwrap();
    assert_eq!((fixture.objects_after_upkeep().await, brakes_of(&fixture.store).await), (0, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_stays_ahead_is_believed_after_a_day() {
    let fixture = Fixture::with_doomed_objects().await;
    fixture.node.clock.jump(40 * DAY);
    for _ in 0..24 * 4 {
        assert_eq!(fixture.objects_after_upkeep().await, 2);
    }
    assert_eq!(fixture.objects_after_upkeep().await, 0);
}

#[tokio::test(start_paused = true)]
async fn under_a_clock_that_is_ahead_no_request_destroys_what_only_seems_expired() {
    let mut fixture = Fixture::with_doomed_objects().await;
    fixture.delete("ruled").await.unwrap();
    fixture.node.clock.jump(365 * DAY);
    fixture.restart(Crash::Kill).await.unwrap();
    let deleted = fixture.store.delete_container(&fixture.container).await;
    assert!(matches!(deleted, Err(Error::ContainerNotEmpty)));

    let (account, name) = (&fixture.container.account, &fixture.container.name);
    let versioned = fixture.store.update_container(account, name, |_, versioning| {
        *versioning = Versioning::Enabled;
        Ok::<_, Error>(())
    });
    fixture.container = versioned.await.unwrap();
    fixture.put("expiring", "newer").await.unwrap();
    let query = Query { limit: 10, ..Query::default() };
    assert_eq!(fixture.store.list_versions(&fixture.container, &query, None).await.unwrap().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn what_is_written_under_a_clock_that_is_behind_is_not_old_once_that_is_set() {
    let fixture = Fixture::with_doomed_objects().await;
    fixture.node.clock.jump(-365 * DAY);
    advance(Duration::from_hours(1)).await;
    fixture.put("new", "kept").await.unwrap();
    assert_eq!(fixture.store.trusted_time().earliest, fixture.node.clock.now());
    fixture.node.clock.jump(365 * DAY);
    assert_eq!(fixture.objects_after_upkeep().await, 3);
}

#[tokio::test(start_paused = true)]
async fn what_is_deleted_under_a_clock_that_is_ahead_is_freed_once_that_is_set() {
    let fixture = Fixture::new(1).await;
    fixture.put("large", vec![0; 10_000]).await.unwrap();
    fixture.node.clock.jump(365 * DAY);
    fixture.delete("large").await.unwrap();
    fixture.node.clock.jump(-365 * DAY);
    fixture.store.upkeep(Job::Sweep).await.unwrap();
    assert_eq!(fixture.store.status().await.unwrap().live_bytes, 0);
}

#[tokio::test(start_paused = true)]
async fn it_takes_most_of_a_clusters_clocks_and_then_each_node_removes_a_share() {
    let site = Site::in_zones("abc").await;
    site.fill(30, &expiring(site.store().now().seconds() + DAY as u64)).await;
    site.run(&JOBS).await;
    let expired = || {
        let counts = site.members.iter().flat_map(|(_, store)| store.upkeep_progress());
        Vec::from_iter(
            counts.filter(|(counter, _)| *counter == Counter::ExpiredObjects).map(|(_, count)| count),
        )
    };

    site.members[1].0.clock.jump(2 * DAY);
    sleep(REPAIR_DELAY).await;
    site.run(&JOBS).await;
    assert_eq!((expired(), brakes_of(site.store()).await), (vec![0; 3], vec!["clock"]));

    [0, 2].into_iter().for_each(|node| site.members[node].0.clock.jump(2 * DAY));
    sleep(REPAIR_DELAY).await;
    site.run(&JOBS).await;
    assert!(expired().iter().sum::<u64>() == 30 && !expired().contains(&0), "{:?}", expired());
    assert_eq!(brakes_of(site.store()).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn of_two_clocks_that_are_ahead_only_the_nearer_is_believed_after_a_day() {
    let site = Site::in_zones("ab").await;
    site.fill(30, &expiring(site.store().now().seconds() + 10 * DAY as u64)).await;
    site.run(&JOBS).await;
    // As if the cluster had been switched off for two hours, and one node had come back with a wrong clock.
    site.members[0].0.clock.jump(2 * 3600);
    site.members[1].0.clock.jump(365 * DAY);
    let wrong = &site.members[1].1;
    for pause in [Duration::from_mins(15), Duration::from_hours(25)] {
        advance(pause).await;
        sleep(REPAIR_DELAY).await;
        for job in JOBS {
            wrong.upkeep(job).await.unwrap();
        }
    }
    let has_expired = |&(counter, count): &(Counter, u64)| counter == Counter::ExpiredObjects && count > 0;
    assert!(!wrong.upkeep_progress().iter().any(has_expired));
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_jumps_ahead_gives_up_no_upload_that_is_under_way() {
    let fixture = Fixture::new(1).await;
    let (store, container) = (&fixture.store, &fixture.container);
    store.upkeep(Job::Tend).await.unwrap();
    let staged = store.stage_bytes(container, vec![0_u8; 10_000].into()).await.unwrap();
    fixture.node.clock.jump(365 * DAY);
    store.upkeep(Job::Sweep).await.unwrap();
    let name = name("large");
    store.publish(container, &name, staged, NewObject::default(), Condition::default()).await.unwrap();
}
