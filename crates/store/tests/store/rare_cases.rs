//! Cases that random runs found, or meet too seldom. A seed's meaning shifts with the code, so each is
//! spelt out here.

use std::time::Duration;

use apus_store::{
    Archive, Attributes, Condition, ContainerName, Entry, Error, Job, Kind, NewObject, Object, Query, Rules,
    S3_ACL, Versioning,
};
use apus_volume::fs::simulated::{Faults, Machine};
use apus_volume::{ClusterId, DiskId, Folder, Label};
use futures_util::future::join;
use tokio::time::sleep;

use crate::fixture::{DISK_BYTES, Fixture, name, pattern};
use crate::world::Hold;

const MINUTE: Duration = Duration::from_secs(60);

async fn set_versioning(fixture: &mut Fixture, wanted: Versioning) {
    let container = &fixture.container;
    let update = fixture.store.update_container(&container.account, &container.name, |_, versioning| {
        *versioning = wanted;
        Ok::<_, Error>(())
    });
    fixture.container = update.await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_delete_marker_is_the_latest_again_once_the_object_above_it_has_expired() {
    let mut fixture = Fixture::new(1).await;
    set_versioning(&mut fixture, Versioning::Enabled).await;
    fixture.delete("name").await.unwrap();
    set_versioning(&mut fixture, Versioning::Suspended).await;
    let Fixture { store, container, .. } = &fixture;
    let attributes = Attributes { expires: Some(store.now().seconds() + 5), ..Attributes::default() };
    let staged = store.stage_bytes(container, "brief".into()).await.unwrap();
    let new = NewObject { attributes, ..NewObject::default() };
    store.publish(container, &name("name"), staged, new, Condition::default()).await.unwrap();

    fixture.node.clock.jump(10);
    let listed =
        store.list_versions(container, &Query { limit: 10, ..Query::default() }, None).await.unwrap();
    let [Entry::Item { item, .. }] = &listed[..] else { panic!("{listed:?}") };
    assert_eq!((&item.object.kind, item.is_latest), (&Kind::DeleteMarker, true));
}

/// Takes five minutes.
async fn delete_empty_volumes(fixture: &Fixture) {
    for _ in 0..5 {
        sleep(MINUTE).await;
        fixture.store.close_open_volumes().await.unwrap();
        fixture.store.upkeep(Job::Delete).await.unwrap();
    }
}

fn volume_count(fixture: &Fixture) -> usize {
    let files = fixture.node.machine.files(&fixture.node.disks[0]);
    files.iter().filter(|(path, _)| path.extension().is_some_and(|extension| extension == "vol")).count()
}

#[tokio::test(start_paused = true)]
async fn a_writer_that_stalls_before_its_commit_writes_again_if_its_volume_went_meanwhile() {
    let fixture = Fixture::new(1).await;
    fixture.run.catalog.hold_next(Hold::NewPointer, 10 * MINUTE);
    let upkeep = async {
        delete_empty_volumes(&fixture).await;
        assert_eq!(volume_count(&fixture), 0);
    };
    join(fixture.put("name", "bytes"), upkeep).await.0.unwrap();
    assert_eq!(fixture.get("name").await.unwrap(), "bytes");
}

#[tokio::test(start_paused = true)]
async fn a_swap_that_stalls_does_not_bring_back_what_was_overwritten_meanwhile() {
    let fixture = Fixture::new(1).await;
    fixture.put("name", "old").await.unwrap();
    for seed in 0..4 {
        fixture.put("garbage", pattern(seed, 3000)).await.unwrap();
    }
    fixture.delete("garbage").await.unwrap();
    fixture.store.close_open_volumes().await.unwrap();
    sleep(MINUTE).await;

    fixture.run.catalog.hold_next(Hold::NewPointer, 10 * MINUTE);
    let overwrite = async {
        sleep(MINUTE).await;
        fixture.put("name", "new").await.unwrap();
    };
    assert!(join(fixture.store.upkeep(Job::Compact), overwrite).await.0.unwrap());
    assert_eq!(fixture.get("name").await.unwrap(), "new");
}

#[tokio::test(start_paused = true)]
async fn a_volume_that_is_deleted_before_its_stalled_writer_makes_the_files_leaves_none_behind() {
    let fixture = Fixture::new(1).await;
    fixture.run.catalog.hold_next(Hold::Answer, 10 * MINUTE);
    join(fixture.put("name", "bytes"), delete_empty_volumes(&fixture)).await.0.unwrap();
    fixture.delete("name").await.unwrap();
    delete_empty_volumes(&fixture).await;
    assert_eq!(volume_count(&fixture), 0);
}

#[tokio::test(start_paused = true)]
async fn a_disk_that_is_unmounted_while_it_is_being_opened_is_not_used() {
    let machine = Machine::new(0);
    let disk = machine.add_disk(DISK_BYTES);
    let label = Label { cluster: ClusterId([1; 16]), disk: DiskId([2; 8]), epoch: 0 };
    let claim = async || Folder::claim(machine.start(), disk.clone()).await.unwrap();
    claim().await.into_disk(label).await.unwrap();

    let folder = claim().await;
    machine.set_faults(&disk, Faults { unmounted: true, ..Faults::default() });
    assert!(folder.into_disk(label).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_disk_that_is_mounted_while_its_bare_folder_is_being_opened_keeps_its_label() {
    let machine = Machine::new(0);
    let disk = machine.add_disk(DISK_BYTES);
    let label = Label { cluster: ClusterId([1; 16]), disk: DiskId([2; 8]), epoch: 0 };
    let claim = async || Folder::claim(machine.start(), disk.clone()).await.unwrap();
    claim().await.into_disk(label).await.unwrap();

    machine.set_faults(&disk, Faults { unmounted: true, ..Faults::default() });
    let bare = claim().await;
    machine.set_faults(&disk, Faults::default());
    assert!(bare.into_disk(Label { disk: DiskId([3; 8]), ..label }).await.is_err());
    assert_eq!(claim().await.label(), Some(label));
}

/// As the first release stored it.
fn with_undated_acl() -> Attributes {
    let mut attributes = Attributes::default();
    attributes.system.set(S3_ACL, "[]");
    attributes
}

fn acl_date_ticks(object: &Object) -> Option<u64> {
    object.attributes.system.text("s3-acl@saved")?.parse().ok()
}

#[tokio::test(start_paused = true)]
async fn an_acl_without_a_date_gets_no_younger_in_an_archive() {
    let mut fixture = Fixture::new(1).await;
    let store = fixture.store.clone();
    let staged = store.stage_bytes(&fixture.container, "old".into()).await.unwrap();
    let (object, new) =
        (name("object"), NewObject { attributes: with_undated_acl(), ..NewObject::default() });
    let old =
        store.publish(&fixture.container, &object, staged, new, Condition::default()).await.unwrap().object;

    let archive = ContainerName::new("archive").unwrap();
    let made =
        store.put_container(&fixture.container.account, &archive, None, |_, _| Ok::<_, Error>(())).await;
    let archive = Archive { location: Some(made.unwrap().container), keeps_history: false };
    fixture.container.bind(Rules { archive: Some(archive), ..Rules::default() });
    sleep(MINUTE).await;
    fixture.put("object", "new").await.unwrap();
    fixture.delete("object").await.unwrap();
    let back = fixture.head("object").await.unwrap();
    assert!(back.etag == old.etag && back.created > old.created);
    assert_eq!(acl_date_ticks(&back), Some(old.created.ticks()));
}

#[tokio::test(start_paused = true)]
async fn an_acl_without_a_date_is_as_old_as_its_upload() {
    let fixture = Fixture::new(1).await;
    let upload =
        fixture.store.begin_upload(&fixture.container, &name("object"), with_undated_acl()).await.unwrap();
    let part = fixture.part(&upload, 1, "part".into()).await.unwrap();
    sleep(MINUTE).await;
    let object = fixture.complete(&upload, &[part]).await.unwrap();
    assert_eq!(acl_date_ticks(&object), Some(upload.begun.ticks()));
}
