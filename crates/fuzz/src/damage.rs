//! Damages a node's rows or volumes, and then uses all of it. Anything may fail, and nothing may panic.

use std::time::Duration;

use apus_catalog::{Catalog, Direction, Range, Transaction};
use apus_store::{Condition, ContainerName, Entry, Job, ObjectName, Promotion, Query, Result, Store};
use bytes::Bytes;

use crate::node::{CONTAINERS, FILLER, Node, account};

/// The first byte chooses a row, and the rest changes its value.
pub fn rows(input: &[u8]) {
    let Some((&choice, script)) = input.split_first() else { return };
    crate::block_on(async {
        let (node, store) = Node::filled().await;
        store.close().await;
        let all = Range { start: Bytes::from_static(&[1]), end: Bytes::from_static(&[255]) };
        let rows = node.catalog.scan(all, Direction::Forward, 1000).await.unwrap();
        let (key, value) = &rows[usize::from(choice) % rows.len()];
        // Spare bytes give a field room to grow. Any that are left over make the row damaged, so most get none.
        let spare_bytes = script.last().map_or(0, |&byte| usize::from(byte % 32).saturating_sub(19));
        let mut value = [&value[..], &vec![0; spare_bytes]].concat();
        crate::overwrite(&mut value, &script[..script.len().min(3 * (1 + script.len() / 8))]);
        let mut transaction = Transaction::default();
        transaction.put(key.clone(), value.into());
        let _ = node.catalog.commit(transaction).await.unwrap();
        exercise(&node).await;
    });
}

/// Each four bytes choose a volume and a bit to flip. Whatever is served must still be right.
pub fn volumes(input: &[u8]) {
    crate::block_on(async {
        let (node, store) = Node::filled().await;
        store.close().await;
        let mut files = node.machine.files(&node.disk);
        files.retain(|(path, _)| path.extension().is_some_and(|extension| extension == "vol"));
        for &[file, page, low, high] in input.as_chunks().0.iter().take(3) {
            let (path, bytes) = &files[usize::from(file) % files.len()];
            let bit = u64::from(page) * 4096 * 8 + u64::from(u16::from_le_bytes([low, high])) % 4096;
            node.machine.flip_bit(path, bit % (bytes * 8));
        }
        assert!(exercise(&node).await.iter().all(|&byte| byte == FILLER));
    });
}

/// Returns the bytes that were served.
async fn exercise(node: &Node) -> Vec<u8> {
    let mut served = Vec::new();
    let Ok(store) = node.open(1).await else { return served };
    let _ = store.list_containers(&account(), &Query { limit: 10, ..Query::default() }).await;
    for deletes in [false, true] {
        for container in CONTAINERS {
            let _ = visit(&store, container, deletes, &mut served).await;
        }
        node.clock.advance(Duration::from_hours(1));
        for job in Job::ALL {
            let _ = store.upkeep(job).await;
        }
        let _ = store.status().await;
    }
    served
}

async fn visit(store: &Store, container: &str, deletes: bool, served: &mut Vec<u8>) -> Result<()> {
    let found = store.lookup(&account(), Some(&ContainerName::new(container)?), None).await?;
    let (Some(container), query) = (found.container, Query { limit: 10, ..Query::default() }) else {
        return Ok(());
    };
    let _ = store.list_objects(&container, &query).await;
    let _ = store.list_uploads(&container, &query, None).await;
    for entry in store.list_versions(&container, &query, None).await? {
        let Entry::Item { name, item } = entry else { continue };
        if let Ok(download) = store.read(&item.object, 0..u64::MAX).await {
            served.extend(download.into_bytes().await.unwrap_or_default());
        }
        if deletes {
            let name = ObjectName::new(&name)?;
            let _ = store.delete_object(&container, &name, Condition::default()).await;
            let _ =
                store.delete_version(&container, &name, item.object.version_id(), Promotion::Newest).await;
        }
    }
    if deletes { store.delete_container(&container).await } else { Ok(()) }
}
