//! Cases that random runs found. A seed's meaning shifts with the code, so each is spelt out here.

use std::time::Duration;

use apus_store::{Attributes, Condition, Entry, Error, Job, Kind, NewObject, Query, Versioning};
use futures_util::{StreamExt, stream};
use tokio::time::sleep;

use crate::fixture::{Fixture, name};
use crate::world::CatalogFaults;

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

#[tokio::test(start_paused = true)]
async fn a_volume_that_upkeep_deletes_while_its_writer_is_stalled_leaves_no_file_behind() {
    let fixture = Fixture::new(1).await;
    let (node, store) = (&fixture.node, &fixture.store);
    let stalls =
        CatalogFaults { stall_share: 0.3, stall_max: Duration::from_secs(100), ..CatalogFaults::default() };
    fixture.run.catalog.set_faults(stalls);
    let write = async {
        for _ in 0..30 {
            let _ = fixture.put("name", "bytes").await;
        }
    };
    let delete_empty_volumes = async || {
        sleep(Duration::from_secs(10)).await;
        store.close_open_volumes().await.unwrap();
        store.upkeep(Job::Delete).await.unwrap();
    };
    // Many at once, as upkeep's own calls stall too.
    let upkeep = stream::repeat(())
        .then(|()| sleep(Duration::from_secs(20)))
        .for_each_concurrent(None, |()| delete_empty_volumes());
    tokio::select! {
        biased;
        () = write => {}
        () = upkeep => {}
    }

    fixture.run.catalog.set_faults(CatalogFaults::default());
    fixture.delete("name").await.unwrap();
    for _ in 0..20 {
        delete_empty_volumes().await;
    }
    let mut files = node.machine.files(&node.disks[0]);
    files.retain(|(path, _)| path.extension().is_some_and(|extension| extension == "vol"));
    assert_eq!(files, []);
}
