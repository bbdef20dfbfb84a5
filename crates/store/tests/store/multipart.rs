use std::time::Duration;

use apus_catalog::{Catalog, Direction, Range};
use apus_store::{
    Attributes, Condition, Error, Object, PARTS_MAX, PartChoice, Query, Quota, QuotaScope, Result, Rules,
    Upload,
};
use apus_volume::fs::simulated::Crash;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::fixture::{Fixture, name, pattern};

impl Fixture {
    pub async fn begin(&self, object: &str) -> Upload {
        self.store.begin_upload(&self.container, &name(object), Attributes::default()).await.unwrap()
    }

    pub async fn part(&self, upload: &Upload, number: u16, bytes: Bytes) -> Result<PartChoice> {
        let staged = self.store.stage_bytes(&self.container, bytes).await?;
        let part = self.store.put_part(upload, number, staged, Bytes::new()).await?;
        Ok(PartChoice { number, etag: part.etag })
    }

    pub async fn complete(&self, upload: &Upload, parts: &[PartChoice]) -> Result<Object> {
        let (name, finish) = (name("object"), |upload: &Upload, _: &[_]| Ok(upload.attributes.clone()));
        self.store
            .complete_upload(&self.container, &name, (upload.id, parts), Condition::default(), finish)
            .await
    }

    /// The numbers of the parts that outlast the grace period.
    async fn lasting_parts(&self, upload: &Upload) -> Vec<u16> {
        tokio::time::sleep(self.node.settings.grace + Duration::from_secs(1)).await;
        self.store.free_parts().await.unwrap();
        let marks = self.node.catalog.scan(Range::prefix(b"w"), Direction::Forward, 1).await.unwrap();
        assert!(marks.is_empty());
        self.store.list_parts(upload.id, 0, 1000).await.unwrap().iter().map(|part| part.number).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn the_chosen_parts_read_as_one_object_at_any_range_and_the_others_are_freed() {
    let mut fixture = Fixture::new(1).await;
    let upload = fixture.begin("object").await;
    fixture.part(&upload, 1, pattern(9, 7000)).await.unwrap();
    fixture.part(&upload, 3, pattern(9, 10)).await.unwrap();
    let (mut parts, mut whole) = (Vec::new(), Vec::new());
    for (number, length) in [(1, 10_000), (2, 0), (7, 4096), (10_000, 1)] {
        parts.push(fixture.part(&upload, number, pattern(number.into(), length)).await.unwrap());
        whole.extend(pattern(number.into(), length));
    }
    fixture.complete(&upload, &parts).await.unwrap();
    fixture.restart(Crash::PowerCut).await.unwrap();

    assert_eq!(fixture.lasting_parts(&upload).await, [1, 2, 7, 10_000]);
    let object = fixture.head("object").await.unwrap();
    for range in [0..14_097, 1..2, 9999..10_001, 10_000..14_096, 14_096..14_097] {
        let read = fixture.store.read(&object, range.start as u64..range.end as u64).await.unwrap();
        assert_eq!(read.into_bytes().await.unwrap(), whole[range]);
    }
    assert_eq!(fixture.store.container_usage(&fixture.container).await.unwrap().bytes, 14_097);
    fixture.put("object", "another").await.unwrap();
    assert!(fixture.lasting_parts(&upload).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_upload_ends_once_and_aborting_cannot_harm_its_object() {
    let fixture = Fixture::new(1).await;
    let upload = fixture.begin("object").await;
    let parts = [fixture.part(&upload, 1, pattern(1, 9000)).await.unwrap()];
    let missing = fixture.complete(&upload, &[PartChoice { number: 2, ..parts[0] }]).await;
    assert!(matches!(missing, Err(Error::NoSuchPart { number: 2 })));
    let object = fixture.complete(&upload, &parts).await.unwrap();

    assert!(fixture.complete(&upload, &parts).await.unwrap().is_same_content(&object));
    assert!(matches!(fixture.store.abort_upload(&upload).await, Err(Error::NoSuchUpload)));
    assert!(matches!(fixture.part(&upload, 1, pattern(2, 5)).await, Err(Error::NoSuchUpload)));
    assert_eq!(fixture.lasting_parts(&upload).await, [1]);
    assert_eq!(fixture.get("object").await.unwrap(), pattern(1, 9000));
}

#[tokio::test(start_paused = true)]
async fn aborting_or_deleting_the_container_frees_every_part() {
    let fixture = Fixture::new(1).await;
    let (aborted, orphaned) = (fixture.begin("object").await, fixture.begin("object").await);
    let mut parts = Vec::new();
    for number in 1..=300 {
        parts.push(fixture.part(&aborted, number, pattern(1, 3)).await.unwrap());
    }
    fixture.part(&orphaned, 1, pattern(1, 3)).await.unwrap();
    fixture.store.abort_upload(&aborted).await.unwrap();
    assert!(matches!(fixture.complete(&aborted, &parts).await, Err(Error::NoSuchUpload)));
    assert!(fixture.lasting_parts(&aborted).await.is_empty());

    let all = Query { limit: 10, ..Query::default() };
    assert_eq!(fixture.store.list_uploads(&fixture.container, &all, None).await.unwrap().len(), 1);
    fixture.store.delete_container(&fixture.container).await.unwrap();
    assert!(fixture.lasting_parts(&orphaned).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn ten_thousand_parts_make_one_object() {
    let fixture = Fixture::new(1).await;
    let upload = fixture.begin("object").await;
    let whole = pattern(1, PARTS_MAX.into());
    let add =
        |number: u16| fixture.part(&upload, number, whole.slice(usize::from(number) - 1..number.into()));
    let parts: Vec<_> = stream::iter(1..=PARTS_MAX).map(add).buffered(100).try_collect().await.unwrap();
    assert!(fixture.part(&upload, PARTS_MAX + 1, Bytes::new()).await.is_err());
    fixture.complete(&upload, &parts).await.unwrap();
    assert_eq!(fixture.get("object").await.unwrap(), whole);
}

#[tokio::test(start_paused = true)]
async fn parts_from_before_a_quota_become_no_object_that_passes_it() {
    let mut fixture = Fixture::new(1).await;
    let upload = fixture.begin("object").await;
    let large = fixture.part(&upload, 1, pattern(1, 101)).await.unwrap();
    let small = fixture.part(&upload, 2, pattern(2, 100)).await.unwrap();
    let quotas = vec![Quota { scope: QuotaScope::Container, objects: None, bytes: Some(100) }];
    fixture.container.bind(Rules { quotas, ..Rules::default() });

    assert!(matches!(fixture.complete(&upload, &[large]).await, Err(Error::Invalid(Quota::EXCEEDED))));
    assert_eq!(fixture.complete(&upload, &[small]).await.unwrap().size, 100);
}
