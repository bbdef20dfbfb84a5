//! Work on many rows at once. The store asserts that each of its commits is routine.

use apus_catalog::ROUTINE_KEYS_MAX;

use super::on_disks;
use crate::fixture::pattern;

const MANY: usize = ROUTINE_KEYS_MAX + 50;

#[tokio::test(start_paused = true)]
async fn a_large_object_is_swept_in_routine_commits() {
    let fixture = on_disks(1).await;
    fixture.put("large", pattern(1, MANY * fixture.node.settings.chunk_bytes)).await.unwrap();
    fixture.delete("large").await.unwrap();
    fixture.upkeep_for(6).await;
    assert_eq!(fixture.status().await.live_bytes, 0);
}

#[tokio::test(start_paused = true)]
async fn a_container_with_many_uploads_and_parts_is_freed_in_routine_commits() {
    let fixture = on_disks(1).await;
    let upload = fixture.begin("object").await;
    for number in 1..=MANY as u16 {
        fixture.part(&upload, number, pattern(number.into(), 10)).await.unwrap();
        fixture.begin(&number.to_string()).await;
    }
    fixture.store.delete_container(&fixture.container).await.unwrap();
    fixture.upkeep_for(6).await;
    assert_eq!(fixture.status().await.live_bytes, 0);
}

#[tokio::test(start_paused = true)]
async fn many_objects_are_compacted_and_reaped_in_routine_commits() {
    let fixture = on_disks(1).await;
    fixture.fill(0..2 * MANY as u64).await;
    fixture.thin((0..2 * MANY as u64).step_by(2)).await;
    fixture.upkeep_for(6).await;
    fixture.store.delete_account(&fixture.container.account).await.unwrap();
    fixture.upkeep_for(8).await;
    assert_eq!(fixture.status().await.live_bytes, 0);
}
