//! What salvage must not bring back, and the hold on what it can't know.

use std::time::Duration;

use apus_catalog::{Catalog, Direction, Range};
use apus_store::{
    AccountName, Attributes, Condition, Container, ContainerName, Error, Expiration, Job, Lifecycle,
    NewObject, Properties, Rule, StoredUser, Timestamp,
};

use crate::fixture::{Fixture, account, name};

const MINUTE: Duration = Duration::from_secs(60);

impl Fixture {
    /// As a running node would, for a minute.
    async fn run_snapshots(&self) -> usize {
        let mut taken = 0;
        for _ in 0..MINUTE.as_secs() / 5 {
            taken += usize::from(self.store.upkeep(Job::Snapshot).await.unwrap());
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
        taken
    }

    async fn set_acl(
        &self,
        (account, container): (&AccountName, &str),
        acl: Option<&'static str>,
    ) -> Container {
        let change = |properties: &mut Properties, _: &mut _| {
            *properties = Properties::default();
            acl.inspect(|acl| properties.system.set("read", *acl));
            Ok::<_, Error>(())
        };
        let container = ContainerName::new(container).unwrap();
        self.store.put_container(account, &container, None, change).await.unwrap().container
    }

    async fn find(&self, account: &AccountName, container: &str) -> Option<Container> {
        self.store
            .lookup(account, Some(&ContainerName::new(container).unwrap()), None)
            .await
            .unwrap()
            .container
    }

    async fn set_user(&self, user: &str, key: Option<&str>) {
        let key_set = self.store.now();
        let stored =
            key.map(|key| StoredUser { name: user.into(), key: key.into(), groups: Vec::new(), key_set });
        self.store.change_user(user, |_| Ok::<_, Error>(stored.clone())).await.unwrap();
    }

    async fn put_in(&self, container: &Container, object: &str, attributes: Attributes) {
        let staged = self.store.stage_bytes(container, "bytes".into()).await.unwrap();
        let new = NewObject { attributes, ..NewObject::default() };
        self.store.publish(container, &name(object), staged, new, Condition::default()).await.unwrap();
    }

    async fn put_shared_and_expiring(&self, object: &str) {
        let mut attributes =
            Attributes { expires: Some(self.store.now().seconds() + 600), ..Attributes::default() };
        attributes.system.set("acl", "public");
        self.put_in(&self.container, object, attributes).await;
    }

    async fn clear_attributes(&self, object: &str) {
        let clear = |_: &_| Ok::<_, Error>(Attributes::default());
        self.store.update_object(&self.container, &name(object), None, clear).await.unwrap();
    }

    async fn count_rows(&self, prefix: &[u8]) -> usize {
        self.node.catalog.scan(Range::prefix(prefix), Direction::Forward, 100).await.unwrap().len()
    }
}

fn expire_all() -> Lifecycle {
    let rule = Rule { expiration: Some(Expiration::At(Timestamp::from_seconds(1))), ..Rule::default() };
    Lifecycle { rules: vec![rule], document: "rules".into() }
}

#[tokio::test(start_paused = true)]
async fn what_was_withdrawn_a_minute_before_the_loss_stays_withdrawn() {
    for has_full_snapshot in [true, false] {
        let mut fixture = Fixture::new(2).await;
        let container = fixture.set_acl((&account(), "container"), Some("public")).await;
        fixture.store.set_lifecycle(&container, Some(expire_all())).await.unwrap();
        fixture.set_user("gone", Some("key")).await;
        fixture.set_user("rotated", Some("leaked")).await;
        fixture.put_shared_and_expiring("older").await;
        if has_full_snapshot {
            fixture.store.snapshot().await.unwrap();
        }
        fixture.put_shared_and_expiring("newer").await;

        fixture.store.set_lifecycle(&container, None).await.unwrap();
        fixture.set_acl((&account(), "container"), None).await;
        fixture.set_acl((&account(), "empty"), Some("friends")).await;
        fixture.set_user("gone", None).await;
        fixture.set_user("rotated", Some("fresh")).await;
        fixture.clear_attributes("older").await;
        fixture.clear_attributes("newer").await;
        assert_eq!(fixture.run_snapshots().await, 1);
        let secret = fixture.store.token_secret();

        let salvaged = fixture.lose_catalog().await;
        assert_eq!(
            (salvaged.snapshot_taken.is_some(), salvaged.bare_containers.len()),
            (has_full_snapshot, 0)
        );
        let users = fixture.store.users().await.unwrap();
        assert_eq!(Vec::from_iter(users.iter().map(|user| &user.key)), ["fresh"]);
        assert!(fixture.container.properties.system.is_empty() && fixture.store.token_secret() == secret);
        let empty = fixture.find(&account(), "empty").await.unwrap();
        assert_eq!(empty.properties.system.text("read"), Some("friends"));
        assert!(fixture.store.review_hold().await.unwrap().is_none());
        fixture.finish_upkeep().await;
        for object in ["older", "newer"] {
            assert_eq!(fixture.head(object).await.unwrap().attributes, Attributes::default());
        }
        fixture.assert_sound().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_deleted_account_stays_deleted_and_a_deleted_container_returns_only_bare_and_for_its_objects() {
    let (mut fixture, other) = (Fixture::new(1).await, AccountName::new("AUTH_other").unwrap());
    let emptied = fixture.set_acl((&account(), "emptied"), Some("public")).await;
    let empty = fixture.set_acl((&account(), "empty"), Some("public")).await;
    let theirs = fixture.set_acl((&other, "theirs"), Some("public")).await;
    fixture.put_in(&emptied, "object", Attributes::default()).await;
    fixture.store.snapshot().await.unwrap();
    fixture.put_in(&theirs, "object", Attributes::default()).await;
    fixture.store.delete_object(&emptied, &name("object"), Condition::default()).await.unwrap();
    for container in [emptied, empty] {
        fixture.store.delete_container(&container).await.unwrap();
    }
    fixture.store.delete_account(&other).await.unwrap();
    fixture.run_snapshots().await;

    assert_eq!(fixture.lose_catalog().await.bare_containers, ["AUTH_test/emptied"]);
    assert!(fixture.find(&account(), "emptied").await.unwrap().properties.system.is_empty());
    assert!(
        fixture.find(&account(), "empty").await.is_none() && fixture.find(&other, "theirs").await.is_none()
    );
    fixture.assert_sound().await;
}

#[tokio::test(start_paused = true)]
async fn control_snapshots_follow_changes_and_a_full_one_frees_what_they_took() {
    let fixture = Fixture::new(1).await;
    fixture.put_shared_and_expiring("object").await;
    assert_eq!(fixture.run_snapshots().await, 1);
    fixture.put("another", "bytes").await.unwrap();
    assert_eq!(fixture.run_snapshots().await, 0);
    fixture.clear_attributes("object").await;
    assert_eq!(fixture.run_snapshots().await, 1);
    assert_eq!((fixture.run_snapshots().await, fixture.count_rows(b"iamended/").await), (0, 1));

    fixture.store.snapshot().await.unwrap();
    assert_eq!(fixture.run_snapshots().await, 0);
    fixture.finish_upkeep().await;
    assert_eq!((fixture.count_rows(b"iamended/").await, fixture.count_rows(b"n").await), (0, 1));
    fixture.assert_sound().await;
}

#[tokio::test(start_paused = true)]
async fn what_salvage_cannot_know_deletes_nothing_until_it_is_released() {
    for keeps_expired in [true, false] {
        let (mut fixture, other) = (Fixture::new(1).await, AccountName::new("AUTH_other").unwrap());
        let ruled = fixture.set_acl((&account(), "ruled"), None).await;
        let theirs = fixture.set_acl((&other, "theirs"), None).await;
        for container in [&ruled, &theirs] {
            fixture.put_in(container, "object", Attributes::default()).await;
        }
        fixture.store.set_lifecycle(&ruled, Some(expire_all())).await.unwrap();
        fixture.store.delete_account(&other).await.unwrap();
        fixture.put_shared_and_expiring("lifted").await;
        fixture.store.snapshot().await.unwrap();
        fixture.clear_attributes("lifted").await;

        fixture.lose_catalog().await;
        fixture.finish_upkeep().await;
        assert!(matches!(
            fixture.store.delete_container(&fixture.container).await,
            Err(Error::ContainerNotEmpty)
        ));
        assert_eq!(fixture.count_rows(b"o").await, 3);
        assert!(fixture.store.health().await.warnings.iter().any(|it| it.kind == "destruction_held"));
        let review = fixture.store.review_hold().await.unwrap().unwrap();
        let [expiry] = &review.expiries[..] else { panic!("{review:?}") };
        assert_eq!(expiry.object, "AUTH_test/container/lifted");
        assert_eq!(Some(expiry.expires), fixture.head("lifted").await.unwrap().attributes.expires);
        assert_eq!([review.lifecycles, review.deleted_accounts], [["AUTH_test/ruled"], ["AUTH_other"]]);

        if keeps_expired {
            assert_eq!(fixture.store.keep_expired().await.unwrap(), 1);
        }
        assert!(fixture.store.release_hold().await.unwrap() && !fixture.store.release_hold().await.unwrap());
        fixture.finish_upkeep().await;
        assert_eq!(fixture.count_rows(b"o").await, usize::from(keeps_expired));
        fixture.assert_sound().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_catalog_that_went_backwards_drops_no_expired_object_with_its_container() {
    let fixture = Fixture::new(1).await;
    fixture.put_shared_and_expiring("lifted").await;
    tokio::time::sleep(11 * MINUTE).await;
    fixture.node.catalog.confirm_epoch(fixture.node.catalog.epoch() + 1).await.unwrap();
    let deleted = fixture.store.delete_container(&fixture.container).await;
    assert!(matches!(deleted, Err(Error::ContainerNotEmpty)));
}

#[tokio::test(start_paused = true)]
async fn a_catalog_that_went_backwards_keeps_an_expired_object_as_a_version() {
    for is_rolled_back in [false, true] {
        let fixture = Fixture::new(1).await;
        fixture.put_shared_and_expiring("lifted").await;
        let enable = |_: &mut Properties, versioning: &mut _| {
            *versioning = apus_store::Versioning::Enabled;
            Ok::<_, Error>(())
        };
        let (store, old) = (&fixture.store, &fixture.container);
        let container = store.put_container(&account(), &old.name, None, enable).await.unwrap().container;
        tokio::time::sleep(11 * MINUTE).await;
        if is_rolled_back {
            fixture.node.catalog.confirm_epoch(fixture.node.catalog.epoch() + 1).await.unwrap();
        }
        fixture.put_in(&container, "lifted", Attributes::default()).await;
        let kept = store.version(&container, &name("lifted"), apus_store::VersionId::Null).await.unwrap();
        assert_eq!(kept.is_some(), is_rolled_back);
    }
}

#[tokio::test(start_paused = true)]
async fn a_rename_ends_though_its_source_expires_meanwhile() {
    let fixture = Fixture::new(1).await;
    fixture.put_shared_and_expiring("from").await;
    let keep = |object: &apus_store::Object| {
        fixture.node.clock.jump(700);
        Ok::<_, Error>(Attributes { expires: None, ..object.attributes.clone() })
    };
    fixture.store.rename_object(&fixture.container, (&name("from"), &name("to")), None, keep).await.unwrap();
    assert_eq!(fixture.get("to").await.unwrap(), "bytes");
}
