//! Object lock: what it forbids, and each way around it.

use std::time::Duration;

use apus_catalog::Catalog;
use apus_store::{
    Archive, Attributes, Condition, ContainerLock, Error, Governance, Job, Kind, Lifecycle, Lock,
    LockRefusal, NewObject, Object, OldVersions, Period, Promotion, Result, Retention, RetentionMode, Rule,
    Rules, S3_ACL, SEGMENT_PREFIX, Versioning, Whole,
};
use apus_volume::fs::simulated::Crash;
use futures_util::future::join;
use tokio::time::{advance, sleep};

use crate::fixture::{Fixture, account, name, pattern};
use crate::world::Hold;

const DAY: Duration = Duration::from_hours(24);
const HELD: Lock = Lock { retention: None, legal_hold: Some(true) };

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, refusal: LockRefusal) {
    assert_eq!(outcome.as_ref().err().and_then(LockRefusal::of), Some(refusal), "{outcome:?}");
}

impl Fixture {
    async fn with_lock() -> Self {
        let mut fixture = Self::new(1).await;
        fixture.container = fixture.configure_lock(None).await.unwrap();
        fixture.store.upkeep(Job::Tend).await.unwrap();
        fixture
    }

    async fn configure_lock(
        &self,
        default: Option<(RetentionMode, Period)>,
    ) -> Result<apus_store::Container> {
        let enabled = self.store.update_container(
            &self.container.account,
            &self.container.name,
            |properties, versioning| {
                ContainerLock { default }.store(&mut properties.system);
                *versioning = Versioning::Enabled;
                Ok(())
            },
        );
        enabled.await
    }

    fn retained(&self, mode: RetentionMode, days: u32) -> Lock {
        let until_millis = (self.store.now().since_epoch() + days * DAY).as_millis() as u64;
        Lock { retention: Some(Retention { mode, until_millis }), legal_hold: None }
    }

    async fn put_new(&self, new: NewObject) -> Result<Object> {
        let staged = self.store.stage_bytes(&self.container, "bytes".into()).await?;
        Ok(self
            .store
            .publish(&self.container, &name("object"), staged, new, Condition::default())
            .await?
            .object)
    }

    async fn put_locked(&self, lock: Lock) -> Result<Object> {
        let mut new = NewObject::default();
        lock.request(&mut new.attributes);
        self.put_new(new).await
    }

    async fn relock(&self, version: &Object, lock: Lock, governance: Governance) -> Result<Object> {
        let wanted = (Some(version.version_id()), governance);
        self.store.change_lock(&self.container, &name("object"), wanted, |_| Ok(lock)).await
    }

    async fn destroy(&self, version: &Object, governance: Governance) -> Result<Object> {
        let wanted = (version.version_id(), None);
        self.store
            .delete_version_if(&self.container, &name("object"), wanted, Promotion::Newest, governance)
            .await
    }

    async fn edit(&self, change: impl Fn(&mut Attributes)) -> Result<Object> {
        let changed = |old: &Object| {
            let mut attributes = old.attributes.clone();
            change(&mut attributes);
            Ok(attributes)
        };
        self.store.update_object(&self.container, &name("object"), None, changed).await
    }

    async fn still_has(&self, version: &Object) -> bool {
        self.store.version(&self.container, &name("object"), version.version_id()).await.unwrap().is_some()
    }
}

#[tokio::test(start_paused = true)]
async fn each_lock_yields_only_to_what_may_pass_it() {
    use Governance::{Bypass, Obey};
    use RetentionMode::{Compliance, Governance as Governed};
    let fixture = Fixture::with_lock().await;
    let [short, long] = [1, 2].map(|days| [Governed, Compliance].map(|mode| fixture.retained(mode, days)));
    let (none, both) = (Lock::default(), Lock { legal_hold: Some(true), ..short[0] });
    // Whether a version may go from the one lock to the other, or with `None` be destroyed: obeying, and bypassing.
    for (old, new, may) in [
        (none, None, [true, true]),
        (HELD, None, [false, false]),
        (HELD, Some(none), [true, true]),
        (both, None, [false, false]),
        (short[0], None, [false, true]),
        (short[0], Some(none), [false, true]),
        (short[0], Some(long[0]), [true, true]),
        (short[0], Some(long[1]), [false, true]),
        (long[0], Some(short[0]), [false, true]),
        (short[1], None, [false, false]),
        (short[1], Some(none), [false, false]),
        (short[1], Some(long[0]), [false, false]),
        (short[1], Some(long[1]), [true, true]),
        (long[1], Some(short[1]), [false, false]),
    ] {
        for (governance, may) in [Obey, Bypass].into_iter().zip(may) {
            let version = fixture.put_locked(old).await.unwrap();
            let outcome = match new {
                Some(new) => fixture.relock(&version, new, governance).await,
                None => fixture.destroy(&version, governance).await,
            };
            let refusal = outcome.err().map(|error| LockRefusal::of(&error).unwrap());
            assert_eq!(refusal, (!may).then_some(LockRefusal::Locked), "{old:?} to {new:?}, {governance:?}");
        }
    }
    let version = fixture.put_locked(short[1]).await.unwrap();
    advance(DAY + Duration::from_secs(1)).await;
    fixture.destroy(&version, Obey).await.unwrap();
    fixture.assert_sound().await;
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_jumps_neither_ends_retention_nor_shortens_the_default() {
    let mut fixture = Fixture::with_lock().await;
    fixture.container =
        fixture.configure_lock(Some((RetentionMode::Compliance, Period::Days(30)))).await.unwrap();
    let year_seconds = 365 * DAY.as_secs() as i64;
    fixture.node.clock.jump(-year_seconds);
    fixture.restart(Crash::Kill).await.unwrap();
    let version = fixture.put("object", "bytes").await.unwrap();
    fixture.node.clock.jump(2 * year_seconds);
    fixture.restart(Crash::Kill).await.unwrap();
    // Without object lock, the store would believe this clock after a day.
    for _ in 0..2 * 24 * 4 {
        assert_refused(fixture.destroy(&version, Governance::Bypass).await, LockRefusal::Locked);
        advance(Duration::from_mins(15)).await;
        fixture.store.upkeep(Job::Tend).await.unwrap();
    }
    fixture.store.accept_clock().await.unwrap();
    fixture.destroy(&version, Governance::Obey).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn small_jumps_of_a_clock_do_not_add_up_to_end_retention() {
    for pause in [Duration::from_secs(1), Duration::from_mins(6)] {
        let fixture = Fixture::with_lock().await;
        let version = fixture.put_locked(fixture.retained(RetentionMode::Compliance, 1)).await.unwrap();
        for _ in 0..30 {
            fixture.node.clock.jump(55 * 60);
            advance(pause).await;
            fixture.store.upkeep(Job::Tend).await.unwrap();
        }
        assert_refused(fixture.destroy(&version, Governance::Obey).await, LockRefusal::Locked);
    }
}

#[tokio::test(start_paused = true)]
async fn short_outages_do_not_add_up_to_put_the_clock_in_doubt() {
    let mut fixture = Fixture::with_lock().await;
    for _ in 0..3 {
        fixture.node.clock.jump(40 * 60);
        fixture.restart(Crash::Kill).await.unwrap();
        fixture.store.upkeep(Job::Tend).await.unwrap();
        let time = fixture.store.trusted_time();
        assert_eq!(time.earliest, time.latest);
    }
}

#[tokio::test(start_paused = true)]
async fn neither_expiry_nor_lifecycle_rules_remove_a_locked_version() {
    let mut fixture = Fixture::new(1).await;
    let attributes =
        Attributes { expires: Some(fixture.store.now().seconds() + 60), ..Attributes::default() };
    let null = fixture.put_new(NewObject { attributes, ..NewObject::default() }).await.unwrap();
    fixture.container = fixture.configure_lock(None).await.unwrap();
    fixture.relock(&null, HELD, Governance::Obey).await.unwrap();
    fixture.finish_upkeep().await;
    assert!(fixture.head("object").await.is_err() && fixture.still_has(&null).await);

    let retained = fixture.put_locked(fixture.retained(RetentionMode::Governance, 30)).await.unwrap();
    let free = fixture.put("object", "free").await.unwrap();
    fixture.delete("object").await.unwrap();
    let rules = vec![Rule { old_versions: Some(OldVersions { days: 1, kept: 0 }), ..Rule::default() }];
    fixture
        .store
        .set_lifecycle(&fixture.container, Some(Lifecycle { rules, ..Lifecycle::default() }))
        .await
        .unwrap();
    for (days, kept) in [(3, [true, true, false]), (30, [true, false, false])] {
        advance(days * DAY).await;
        fixture.finish_upkeep().await;
        assert_eq!(
            [
                fixture.still_has(&null).await,
                fixture.still_has(&retained).await,
                fixture.still_has(&free).await
            ],
            kept
        );
    }
    assert!(matches!(
        fixture.store.delete_container(&fixture.container).await,
        Err(Error::ContainerNotEmpty)
    ));
    fixture.assert_sound().await;
}

#[tokio::test(start_paused = true)]
async fn only_the_tags_the_acl_and_the_policy_of_a_locked_version_change() {
    let fixture = Fixture::with_lock().await;
    fixture.put("object", "free").await.unwrap();
    fixture.edit(|it| it.user.set("bird", "swift")).await.unwrap();
    assert_refused(fixture.edit(|it| it.system.set(SEGMENT_PREFIX, "c/p")).await, LockRefusal::NotLockable);

    fixture.put_locked(HELD).await.unwrap();
    let changes: [fn(&mut Attributes); 5] = [
        |it| it.user.set("bird", "swift"),
        |it| it.headers.set("content-encoding", "gzip"),
        |it| it.content_type = "text/html".into(),
        |it| it.expires = Some(1),
        |it| it.system.set(SEGMENT_PREFIX, "c/p"),
    ];
    for change in changes {
        assert_refused(fixture.edit(change).await, LockRefusal::Locked);
    }
    fixture.edit(|it| it.set_own_policy(Some(fixture.container.policy))).await.unwrap();
    fixture.edit(|it| it.system.set("tag:bird", "swift")).await.unwrap();
    assert_eq!(fixture.edit(|it| it.system.set(S3_ACL, "[]")).await.unwrap().lock(), HELD);
}

#[tokio::test(start_paused = true)]
async fn what_keeps_its_bytes_elsewhere_is_not_locked() {
    let mut fixture = Fixture::new(1).await;
    assert_refused(fixture.put_locked(HELD).await, LockRefusal::NotEnabled);
    let etag = fixture.put("object", "").await.unwrap().etag;
    let manifest = NewObject { kind: Kind::Manifest(Whole { size: 9, etag }), ..NewObject::default() };
    let older = fixture.put_new(manifest.clone()).await.unwrap();
    fixture.container = fixture.configure_lock(None).await.unwrap();

    assert_refused(fixture.relock(&older, HELD, Governance::Obey).await, LockRefusal::NotLockable);
    let mut dynamic = NewObject::default();
    dynamic.attributes.system.set(SEGMENT_PREFIX, "c/p");
    for new in [manifest, dynamic] {
        assert_refused(fixture.put_new(new).await, LockRefusal::NotLockable);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lock_container_keeps_its_lock_its_versioning_and_its_account() {
    let mut fixture = Fixture::with_lock().await;
    let (store, container) = (fixture.store.clone(), fixture.container.clone());
    let suspended = store.update_container(&container.account, &container.name, |_, versioning| {
        *versioning = Versioning::Suspended;
        Ok(())
    });
    assert_refused(suspended.await, LockRefusal::NeedsVersioning);
    let unlocked = store.update_container(&container.account, &container.name, |properties, _| {
        properties.system.remove(ContainerLock::KEY);
        Ok(())
    });
    assert_refused(unlocked.await, LockRefusal::Permanent);

    let (mut archived, mut tampered) = (container.clone(), container.clone());
    archived
        .bind(Rules { archive: Some(Archive { location: None, keeps_history: false }), ..Rules::default() });
    (tampered.versioning, tampered.properties) = Default::default();
    let treated = container.treated_as(Versioning::Suspended);
    for handle in [treated.clone(), archived, tampered] {
        fixture.container = handle;
        assert_refused(fixture.put("object", "bytes").await, LockRefusal::NeedsVersioning);
    }
    fixture.container = container.clone();
    let version = fixture.put("object", "bytes").await.unwrap();
    fixture.container = treated;
    assert_refused(fixture.delete("object").await, LockRefusal::NeedsVersioning);

    assert_refused(store.delete_account(&account()).await, LockRefusal::InAccount);
    assert_eq!(store.health().await.lock_containers, 1);
    fixture.destroy(&version, Governance::Obey).await.unwrap();
    store.delete_container(&container).await.unwrap();
    store.delete_account(&account()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn of_a_lock_and_a_deletion_that_race_only_one_succeeds() {
    for lock_comes_first in [false, true] {
        let fixture = Fixture::new(1).await;
        let (account, enabling) = (account(), fixture.configure_lock(None));
        let outcomes = match lock_comes_first {
            true => join(enabling, fixture.store.delete_account(&account)).await,
            false => {
                let (deleted, enabled) = join(fixture.store.delete_account(&account), enabling).await;
                (enabled, deleted)
            }
        };
        assert!(outcomes.0.is_ok() != outcomes.1.is_ok(), "{outcomes:?}");

        let fixture = Fixture::with_lock().await;
        let version = fixture.put("object", "bytes").await.unwrap();
        let (holding, deleting) =
            (fixture.relock(&version, HELD, Governance::Obey), fixture.destroy(&version, Governance::Obey));
        let outcomes =
            if lock_comes_first { join(holding, deleting).await } else { join(deleting, holding).await };
        assert!(outcomes.0.is_ok() != outcomes.1.is_ok(), "{outcomes:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_default_binds_an_upload_that_began_before_it_also_through_salvage() {
    for had_lock in [false, true] {
        let mut fixture = if had_lock { Fixture::with_lock().await } else { Fixture::new(1).await };
        fixture.run.catalog.hold_next(Hold::NewPointer, Duration::from_secs(2));
        let configure = async {
            sleep(Duration::from_secs(1)).await;
            fixture.configure_lock(Some((RetentionMode::Compliance, Period::Years(1)))).await.unwrap()
        };
        let lock = join(fixture.put("object", pattern(1, 100)), configure).await.0.unwrap().lock();
        let least = fixture.retained(RetentionMode::Compliance, 365).retention.unwrap();
        assert!(
            lock.retention.is_some_and(|it| it.mode == least.mode && it.until_millis > least.until_millis)
        );

        assert_eq!(fixture.lose_catalog().await.newer, 1);
        assert!(fixture.container.has_lock() && fixture.head("object").await.unwrap().lock() == lock);
        fixture.assert_sound().await;
    }
}

#[tokio::test(start_paused = true)]
async fn after_salvage_every_version_is_protected_until_an_operator_releases_it() {
    let mut fixture = Fixture::with_lock().await;
    let saved = fixture.put("object", "its hold is saved").await.unwrap();
    let forgotten = fixture.put("object", "its hold is lost").await.unwrap();
    fixture.store.snapshot().await.unwrap();
    fixture.store.upkeep(Job::Snapshot).await.unwrap();
    fixture.relock(&saved, HELD, Governance::Obey).await.unwrap();
    sleep(Duration::from_mins(1)).await;
    assert!(fixture.store.upkeep(Job::Snapshot).await.unwrap());
    fixture.relock(&forgotten, HELD, Governance::Obey).await.unwrap();

    fixture.lose_catalog().await;
    assert_refused(fixture.destroy(&forgotten, Governance::Bypass).await, LockRefusal::Frozen);
    assert_refused(fixture.edit(|it| it.user.set("bird", "swift")).await, LockRefusal::Frozen);
    assert_refused(fixture.relock(&saved, Lock::default(), Governance::Bypass).await, LockRefusal::Frozen);
    assert_refused(fixture.store.delete_account(&account()).await, LockRefusal::InAccount);
    fixture.relock(&fixture.put("object", "newer").await.unwrap(), HELD, Governance::Obey).await.unwrap();
    assert_eq!(fixture.store.review_hold().await.unwrap().unwrap().lock_containers, ["AUTH_test/container"]);

    assert!(fixture.store.release_hold().await.unwrap());
    fixture.destroy(&forgotten, Governance::Obey).await.unwrap();
    assert_refused(fixture.destroy(&saved, Governance::Bypass).await, LockRefusal::Locked);
}

#[tokio::test(start_paused = true)]
async fn after_salvage_a_lost_change_to_compliance_can_be_made_again() {
    let mut fixture = Fixture::with_lock().await;
    let [governed, longer] = [2, 3].map(|days| fixture.retained(RetentionMode::Governance, days));
    let [shorter, compliant] = [1, 3].map(|days| fixture.retained(RetentionMode::Compliance, days));
    let version = fixture.put_locked(governed).await.unwrap();
    fixture.lose_catalog().await;
    assert_refused(fixture.relock(&version, shorter, Governance::Bypass).await, LockRefusal::Frozen);
    assert_refused(fixture.relock(&version, compliant, Governance::Obey).await, LockRefusal::Locked);
    fixture.relock(&version, compliant, Governance::Bypass).await.unwrap();
    assert_refused(fixture.relock(&version, longer, Governance::Bypass).await, LockRefusal::Locked);
}

#[tokio::test(start_paused = true)]
async fn a_catalog_that_went_backwards_protects_every_version_too() {
    let fixture = Fixture::with_lock().await;
    let version = fixture.put("object", "bytes").await.unwrap();
    fixture.node.catalog.confirm_epoch(fixture.node.catalog.epoch() + 1).await.unwrap();
    assert_refused(fixture.destroy(&version, Governance::Obey).await, LockRefusal::Frozen);
    fixture.store.accept_rollback(&fixture.store.check(|_| {}).await.unwrap()).await.unwrap();
    assert_refused(fixture.destroy(&version, Governance::Obey).await, LockRefusal::Frozen);
}
