//! Rows that differ from what a process expects to find.

use apus_catalog::{Catalog, Direction, Range, Transaction, Write};
use apus_store::{Attributes, Error, Lifecycle};

use crate::fixture::{Fixture, account, name};

/// Changes the only row whose key starts with `prefix`.
async fn rewrite(fixture: &Fixture, prefix: &[u8], change: impl FnOnce(&mut Vec<u8>)) {
    let catalog = &fixture.node.catalog;
    let (key, stored) = catalog.scan(Range::prefix(prefix), Direction::Forward, 1).await.unwrap().remove(0);
    let mut value = stored.to_vec();
    change(&mut value);
    let writes = vec![Write::Put { key, value: value.into() }];
    let _ = catalog.commit(Transaction { writes, ..Transaction::default() }).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_row_with_more_than_this_version_knows_is_not_written_again_without_it() {
    let fixture = Fixture::new(1).await;
    fixture.put("name", "bytes").await.unwrap();
    let update = async || {
        let keep = |object: &apus_store::Object| Ok::<_, Error>(object.attributes.clone());
        let updated = fixture.store.update_object(&fixture.container, &name("name"), None, keep).await;
        updated.unwrap_err().to_string()
    };
    rewrite(&fixture, b"o", |row| row.push(1)).await;
    assert_eq!(update().await, "an object's row is damaged; run `apus check`");
    rewrite(&fixture, b"o", |row| row[0] = 200).await;
    assert!(update().await.starts_with("an object's row has format 200"));
}

#[tokio::test(start_paused = true)]
async fn a_container_whose_row_starts_differently_is_not_taken_for_deleted() {
    let fixture = Fixture::new(1).await;
    let Fixture { store, container: stale, .. } = &fixture;
    // The policy, which the guards compare as they do the version.
    rewrite(&fixture, b"c", |row| row[9] = 1).await;

    store.begin_upload(stale, &name("name"), Attributes::default()).await.unwrap();
    store.set_lifecycle(stale, Some(Lifecycle::default())).await.unwrap();
    store.take_public_name(stale).await.unwrap();
    assert_eq!(store.account_of_public_name(&stale.name).await.unwrap(), Some(account()));
    store.delete_container(stale).await.unwrap();
    assert!(matches!(store.set_lifecycle(stale, None).await, Err(Error::NoSuchContainer)));
}
