//! Encrypting what was stored in clear.

use apus_catalog::Catalog;
use apus_store::{
    BucketEncryption, Condition, ContainerName, Encryption, Entry, Error, Etag, Job, Kind, Length, NewObject,
    Object, Part, PartChoice, Properties, Protection, Query, Secret, StoredUser, Timestamp, Upload,
    Versioning,
};
use apus_volume::fs::simulated::{Crash, Faults};
use bytes::Bytes;

use super::{MARK, marked, marked_attributes};
use crate::fixture::{Fixture, account, name, stage_part};

/// A version's name, whether it is the latest, and all that a client sees of it.
type Seen = (String, bool, (Timestamp, bool, Etag, Vec<Etag>, String), Bytes);

impl Fixture {
    /// With objects of every form in clear, and then a root key.
    async fn with_older_objects(has_upload: bool) -> Self {
        let mut fixture = Self::new(1).await;
        let set = |properties: &mut Properties| {
            properties.user.set("temp-url-key", MARK);
            Ok::<_, Error>(())
        };
        let (store, container) = (fixture.store.clone(), fixture.container.name.clone());
        store.put_account(&account(), set).await.unwrap();
        store.update_container(&account(), &container, |properties, _| set(properties)).await.unwrap();
        let user =
            StoredUser { name: "a:b".into(), key: MARK.into(), groups: Vec::new(), key_set: store.now() };
        store.change_user("a:b", |_| Ok::<_, Error>(Some(user.clone()))).await.unwrap();
        for (object, length) in
            [("deleted", 9000), ("empty", 0), ("small", 100), ("large", 9000), ("history", 50)]
        {
            fixture.put_marked(object, length).await;
        }
        fixture.delete("deleted").await.unwrap();
        let keep = |object: &Object| Ok::<_, Error>(object.attributes.clone());
        store.rename_object(&fixture.container, (&name("large"), &name("shared")), None, keep).await.unwrap();
        fixture.put_in_parts("parts", &[marked(5000), marked(70)]).await;
        fixture.set_versioning(Versioning::Enabled).await;
        for length in [60, 9000, 70] {
            fixture.put_marked("history", length).await;
        }
        fixture.put_marked("hidden", 80).await;
        fixture.delete("hidden").await.unwrap();
        if has_upload {
            store.begin_upload(&fixture.container, &name("begun"), Default::default()).await.unwrap();
        }
        store.snapshot().await.unwrap();
        fixture.node.set_root(1, None);
        fixture.restart(Crash::PowerCut).await.unwrap();
        fixture
    }

    async fn put_marked(&self, object: &str, length: usize) {
        let staged = self.store.stage_bytes(&self.container, marked(length)).await.unwrap();
        let new = NewObject { attributes: marked_attributes(), ..NewObject::default() };
        self.store.publish(&self.container, &name(object), staged, new, Condition::default()).await.unwrap();
    }

    /// It insists that each has this protection.
    async fn all_versions(&self, protection: Option<Protection<'_>>) -> Vec<Seen> {
        let (query, mut all) = (Query { limit: 100, ..Query::default() }, Vec::new());
        for entry in self.store.list_versions(&self.container, &query, None).await.unwrap() {
            let Entry::Item { name, item } = entry else { continue };
            let object = item.object;
            assert!(object.kind == Kind::DeleteMarker || object.protection() == protection, "{name}");
            let bytes = self.store.read(&object, 0..u64::MAX).await.unwrap().into_bytes().await.unwrap();
            let (parts, attributes) =
                (self.store.part_etags(&object).await.unwrap(), format!("{:?}", object.attributes));
            let head = (object.created, object.is_null_version(), object.etag, parts, attributes);
            all.push((name.to_string(), item.is_latest, head, bytes));
        }
        all
    }

    async fn clear_objects(&self) -> Option<u64> {
        Some(self.store.health().await.encryption.unwrap().clear?.objects)
    }

    async fn encrypt_while_it_can(&self) {
        while self.store.encrypt().await.unwrap() {}
    }
}

#[tokio::test(start_paused = true)]
async fn applying_waits_for_a_disk_without_which_objects_would_have_fewer_copies() {
    let mut fixture = Fixture::new(3).await;
    fixture.put_marked("small", 100).await;
    fixture.node.set_root(1, None);
    fixture.restart(Crash::PowerCut).await.unwrap();
    fixture.store.apply_encryption().await.unwrap();

    let (machine, disk) = (fixture.node.machine.clone(), fixture.node.disks[1].clone());
    machine.set_faults(&disk, Faults { error_share: 1.0, ..Faults::default() });
    fixture.encrypt_while_it_can().await;
    let before = fixture.all_versions(None).await;

    machine.set_faults(&disk, Faults::default());
    fixture.finish_upkeep().await;
    fixture.encrypt_while_it_can().await;
    assert_eq!(fixture.all_versions(Some(Protection::Managed)).await, before);
}

#[tokio::test(start_paused = true)]
async fn applying_leaves_no_mark_and_changes_nothing_that_a_client_sees_through_any_crash() {
    let mut fixture = Fixture::with_older_objects(false).await;
    let before = fixture.all_versions(None).await;
    fixture.encrypt_while_it_can().await;
    assert_eq!(fixture.clear_objects().await, Some(9));
    assert_eq!(fixture.store.users().await.unwrap()[0].key, MARK);

    fixture.store.apply_encryption().await.unwrap();
    for calls in (5..).step_by(9) {
        fixture.node.machine.crash_after(calls, Crash::PowerCut);
        tokio::select! {
            _ = async { while fixture.store.encrypt().await.unwrap_or(false) {} } => {}
            () = fixture.run.process.died() => {}
        }
        while fixture.restart(Crash::PowerCut).await.is_err() {}
        // The dead process's lease runs out.
        fixture.finish_upkeep().await;
        if fixture.clear_objects().await == Some(0) {
            break;
        }
        assert!(calls < 1000, "it never gets done");
    }
    for round in 0.. {
        fixture.finish_upkeep().await;
        fixture.encrypt_while_it_can().await;
        if fixture.clear_objects().await.is_none() {
            break;
        }
        assert!(round < 10, "{:#?}", fixture.store.health().await);
    }
    fixture.finish_upkeep().await;
    assert!(!fixture.disks_hold(MARK.as_bytes()) && !fixture.catalog_holds(MARK.as_bytes()).await);
    assert_eq!(fixture.all_versions(Some(Protection::Managed)).await, before);
    assert!(
        fixture
            .store
            .list_uploads(&fixture.container, &Query { limit: 9, ..Query::default() }, None)
            .await
            .unwrap()
            .is_empty()
    );
    let found = fixture.store.lookup(&account(), Some(&fixture.container.name), None).await.unwrap();
    for properties in [found.account.unwrap().properties, found.container.unwrap().properties] {
        assert_eq!(properties.user.text("temp-url-key"), Some(MARK));
    }
    fixture.assert_sound().await;
}

/// The snapshot knows the objects as they were in clear, and their bytes may have gone since.
#[tokio::test(start_paused = true)]
async fn salvage_takes_an_object_that_was_encrypted_for_the_one_that_it_was() {
    for are_old_bytes_gone in [false, true] {
        // An upload in clear keeps the work from getting as far as its own snapshot.
        let mut fixture = Fixture::with_older_objects(true).await;
        let before = fixture.all_versions(None).await;
        fixture.store.apply_encryption().await.unwrap();
        fixture.encrypt_while_it_can().await;
        assert_eq!(fixture.clear_objects().await, Some(1));
        if are_old_bytes_gone {
            fixture.store.close_open_volumes().await.unwrap();
            fixture.finish_upkeep().await;
            fixture.store.upkeep(Job::Delete).await.unwrap();
        }
        fixture.lose_catalog().await;
        assert_eq!(fixture.all_versions(Some(Protection::Managed)).await, before);
        fixture.finish_upkeep().await;
        fixture.assert_sound().await;
    }
}

#[tokio::test(start_paused = true)]
async fn applying_ties_no_older_object_to_its_buckets_kms_key() {
    let fixture = Fixture::with_older_objects(false).await;
    let (store, before) = (&fixture.store, fixture.all_versions(None).await);
    store.add_kms_key("shop").await.unwrap();
    let wanted = BucketEncryption { default: Some(Some("shop".into())), ..BucketEncryption::default() };
    let set = |properties: &mut Properties| {
        wanted.store(&mut properties.system);
        Ok::<_, Error>(())
    };
    store
        .update_container(&account(), &fixture.container.name, |properties, _| set(properties))
        .await
        .unwrap();
    store.apply_encryption().await.unwrap();
    fixture.encrypt_while_it_can().await;
    assert_eq!(fixture.all_versions(Some(Protection::Managed)).await, before);
}

#[tokio::test(start_paused = true)]
async fn an_upload_that_is_completed_behind_a_pass_is_still_encrypted() {
    // A step takes 16 pages, so with one of these it ends between the container's objects and its uploads.
    for earlier_containers in 0..16 {
        let mut fixture = Fixture::new(1).await;
        for number in 0..earlier_containers {
            let other = ContainerName::new(&format!("a{number}")).unwrap();
            fixture.store.put_container(&account(), &other, None, |_, _| Ok::<_, Error>(())).await.unwrap();
        }
        fixture.put_marked("later", 10).await;
        let (container, begun) = (fixture.container.clone(), name("begun"));
        let upload = fixture.store.begin_upload(&container, &begun, Default::default()).await.unwrap();
        let staged = stage_part(&fixture.store, (&container, &upload), marked(70)).await.unwrap();
        let part = fixture.store.put_part(&upload, 1, staged, Bytes::new()).await.unwrap();
        fixture.node.set_root(1, None);
        fixture.restart(Crash::PowerCut).await.unwrap();
        fixture.store.apply_encryption().await.unwrap();
        fixture.encrypt_while_it_can().await;

        fixture.store.encrypt().await.unwrap();
        let choices = [PartChoice { number: 1, etag: part.etag }];
        let finish = |upload: &Upload, _: &[Part]| Ok::<_, Error>(upload.attributes.clone());
        let chosen = (upload.id, &choices[..]);
        fixture
            .store
            .complete_upload(&container, &begun, chosen, Condition::default(), finish)
            .await
            .unwrap();
        // A pass that has met the upload ends with a pause.
        fixture.encrypt_while_it_can().await;
        fixture.encrypt_while_it_can().await;
        let object = fixture.head("begun").await.unwrap();
        assert_eq!(object.protection(), Some(Protection::Managed), "{earlier_containers}");
    }
}

/// Without a root key, everybody can open its envelope.
#[tokio::test(start_paused = true)]
async fn applying_leaves_no_older_envelope_of_a_customers_object() {
    let (mut fixture, key) = (Fixture::new(1).await, Secret([7; 32]));
    let (store, container) = (fixture.store.clone(), fixture.container.clone());
    let data_key = store.data_key(&container, &Encryption::customer(key.clone())).await.unwrap();
    let body = futures_util::stream::iter([Ok::<_, Error>(marked(9000))]);
    let staged = store.stage_in((container.policy, data_key), Length::Exactly(9000), body).await.unwrap();
    let new = NewObject { attributes: marked_attributes(), ..NewObject::default() };
    store.publish(&container, &name("customers"), staged, new, Condition::default()).await.unwrap();
    // The envelope ends the row, and its tag the envelope.
    let (mut export, mut tag) = (fixture.node.catalog.export().await.unwrap(), Bytes::new());
    while let Some(page) = export.next_page().await.unwrap() {
        for entry in page {
            if let apus_catalog::Entry::Row { key, value } = entry
                && key.ends_with(b"customers")
            {
                tag = value.slice(value.len() - 16..);
            }
        }
    }
    drop(export);
    assert!(!tag.is_empty() && fixture.disks_hold(&tag));

    fixture.node.set_root(1, None);
    fixture.restart(Crash::PowerCut).await.unwrap();
    fixture.store.apply_encryption().await.unwrap();
    for round in 0.. {
        fixture.encrypt_while_it_can().await;
        fixture.finish_upkeep().await;
        if fixture.clear_objects().await.is_none() {
            break;
        }
        assert!(round < 10, "{:#?}", fixture.store.health().await);
    }
    assert!(!fixture.disks_hold(&tag));
    let mut object = fixture.head("customers").await.unwrap();
    object.unlock(Some(&key)).unwrap();
    let download = fixture.store.read(&object, 0..u64::MAX).await.unwrap();
    assert_eq!(download.into_bytes().await.unwrap(), marked(9000));
    fixture.assert_sound().await;
}

#[tokio::test(start_paused = true)]
async fn no_rename_takes_bytes_in_clear_behind_a_pass() {
    let fixture = Fixture::with_older_objects(false).await;
    fixture.store.apply_encryption().await.unwrap();
    let rename = async |from, to| {
        let keep = |object: &Object| Ok::<_, Error>(object.attributes.clone());
        let renamed =
            fixture.store.rename_object(&fixture.container, (&name(from), &name(to)), None, keep).await;
        renamed.map(|published| published.object.protection() == Some(Protection::Managed))
    };
    assert!(rename("shared", "a").await.unwrap());
    assert!(matches!(rename("parts", "b").await, Err(Error::Unavailable(_))));
    fixture.encrypt_while_it_can().await;
    assert!(rename("parts", "b").await.unwrap());
}
