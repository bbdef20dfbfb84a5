//! Cases that random runs found. A seed's meaning shifts with the code, so each is spelt out here.

use apus_store::{Attributes, Condition, Entry, Error, Kind, NewObject, Query, Versioning};

use crate::fixture::{Fixture, name};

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
