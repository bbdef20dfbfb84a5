//! The feature level in every catalog, and the backfills that follow it.

use std::sync::atomic::{AtomicUsize, Ordering};

use apus_catalog::{
    Backfill, Bytes, Catalog, Direction, Embedded, Error, Export, Filled, Level, Memory, Range, Result,
    Transaction,
};
use async_trait::async_trait;

use crate::steps::{attempt, bytes, commit, counter, get, put, wins};
use crate::subject::{Subject, for_every_catalog};

for_every_catalog!(
    a_new_catalog_has_the_newest_level,
    a_commit_is_judged_by_the_level_even_in_a_process_that_has_not_heard_of_a_raise,
    an_import_gives_the_level_of_its_export,
    a_backfill_commits_each_page_once_through_failures_and_races,
);

async fn start_at_level_one(subject: &Subject) {
    subject.proxy(0).import(Export::empty(Level::ONE)).await.unwrap();
    assert_eq!(subject.proxy(0).level(), Level::ONE);
}

fn write_new_format(transaction: &mut Transaction) {
    transaction.need_level(Level::TWO);
    transaction.put(bytes("new"), bytes("2"));
}

fn write_without_index(transaction: &mut Transaction) {
    transaction.assume_level(Level::ONE);
    transaction.add(bytes("unindexed"), [1, 0, 0]);
}

async fn a_new_catalog_has_the_newest_level(subject: &Subject) {
    let catalog = &*subject.proxy(0);
    commit(catalog, write_new_format).await;
    catalog.raise_level(Level::ONE).await.unwrap();
    assert_eq!(catalog.level(), Level::NEWEST);
}

async fn a_commit_is_judged_by_the_level_even_in_a_process_that_has_not_heard_of_a_raise(subject: &Subject) {
    start_at_level_one(subject).await;
    let [raiser, second, third] = [0, 1, 2].map(|number| subject.proxy(number));
    // A refusal costs the rest of its batch nothing.
    let (refused, ()) = tokio::join!(attempt(&*second, write_new_format), put(&*second, "old", "1"));
    assert!(matches!(refused, Err(Error::NeedsLevel(Level::TWO))), "{refused:?}");
    assert_eq!(get(&*second, "new").await, None);
    commit(&*third, write_without_index).await;

    raiser.raise_level(Level::TWO).await.unwrap();
    let ((), won) = tokio::join!(commit(&*second, write_new_format), wins(&*third, write_without_index));
    assert!(!won);
    assert_eq!([raiser.level(), second.level(), third.level()], [Level::TWO; 3]);
    assert_eq!(counter(&*third, "unindexed").await, [1, 0, 0]);
}

async fn an_import_gives_the_level_of_its_export(subject: &Subject) {
    let (source, catalog) = (Memory::at_level(Level::ONE), &*subject.proxy(0));
    put(&source, "a", "1").await;
    catalog.import(source.export().await.unwrap()).await.unwrap();
    assert_eq!((catalog.level(), catalog.export().await.unwrap().level), (Level::ONE, Level::ONE));

    catalog.raise_level(Level::TWO).await.unwrap();
    catalog.import(Export::empty(Level::ONE)).await.unwrap_err();
    let copy = Memory::at_level(Level::ONE);
    copy.import(catalog.export().await.unwrap()).await.unwrap();
    assert_eq!([catalog.level(), copy.level()], [Level::TWO; 2]);
}

#[tokio::test]
async fn an_embedded_catalog_keeps_its_level_when_it_is_opened_again() {
    let dir = tempfile::tempdir().unwrap();
    let open = || Embedded::open(dir.path()).unwrap();
    open().import(Export::empty(Level::ONE)).await.unwrap();
    assert_eq!(open().level(), Level::ONE);
    open().raise_level(Level::TWO).await.unwrap();
    assert_eq!(open().level(), Level::TWO);
}

/// Counts the rows under `row`, three at a time, and fails at every fourth try.
#[derive(Default)]
struct CountRows(AtomicUsize);

#[async_trait]
impl Backfill for CountRows {
    fn name(&self) -> &'static str {
        "the count of rows"
    }

    fn level(&self) -> Level {
        Level::TWO
    }

    fn progress_key(&self) -> Bytes {
        bytes("progress")
    }

    async fn page(&self, catalog: &dyn Catalog, cursor: Bytes) -> Result<Filled> {
        if self.0.fetch_add(1, Ordering::Relaxed) % 4 == 3 {
            return Err(Error::Unavailable("an outage".into()));
        }
        let rows = catalog.scan(Range::prefix(b"row").after(&cursor), Direction::Forward, 3).await?;
        let mut transaction = Transaction::default();
        transaction.add(bytes("rows"), [rows.len() as i64, 0, 0]);
        tokio::task::yield_now().await;
        Ok(Filled { transaction, next: rows.get(2).map(|(key, _)| key.clone()) })
    }
}

async fn a_backfill_commits_each_page_once_through_failures_and_races(subject: &Subject) {
    start_at_level_one(subject).await;
    let (catalog, backfill): (_, &dyn Backfill) = (&*subject.proxy(0), &CountRows::default());
    commit(catalog, |t| (0..40).for_each(|n| t.put(bytes(format!("row{n:02}")), bytes("")))).await;
    assert!(matches!(backfill.resume(catalog).await, Err(Error::NeedsLevel(_))));
    assert!(!backfill.is_done(catalog).await.unwrap());

    catalog.raise_level(Level::TWO).await.unwrap();
    let persevere =
        async |number| while !matches!(backfill.resume(&*subject.proxy(number)).await, Ok(true)) {};
    tokio::join!(persevere(0), persevere(1), persevere(2));
    assert!(backfill.is_done(catalog).await.unwrap() && backfill.resume(catalog).await.unwrap());
    assert_eq!(counter(catalog, "rows").await, [40, 0, 0]);
}
