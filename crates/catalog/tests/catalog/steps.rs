//! Short ways to say what tests do to a catalog.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use apus_catalog::{Bytes, Catalog, Direction, Entry, Export, Outcome, Range, Result, Tally, Transaction};

pub fn bytes(text: impl AsRef<[u8]>) -> Bytes {
    Bytes::copy_from_slice(text.as_ref())
}

pub fn transaction(build: impl FnOnce(&mut Transaction)) -> Transaction {
    let mut transaction = Transaction::default();
    build(&mut transaction);
    transaction
}

pub async fn attempt(catalog: &dyn Catalog, build: impl FnOnce(&mut Transaction)) -> Result<Outcome> {
    catalog.commit(transaction(build)).await
}

pub async fn wins(catalog: &dyn Catalog, build: impl FnOnce(&mut Transaction)) -> bool {
    attempt(catalog, build).await.unwrap() == Outcome::Committed
}

pub async fn commit(catalog: &dyn Catalog, build: impl FnOnce(&mut Transaction)) {
    assert!(wins(catalog, build).await);
}

pub async fn put(catalog: &dyn Catalog, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
    commit(catalog, |t| t.put(bytes(key), bytes(value))).await;
}

pub async fn get(catalog: &dyn Catalog, key: impl AsRef<[u8]>) -> Option<Bytes> {
    catalog.get(&[bytes(key)]).await.unwrap().remove(0)
}

pub async fn counter(catalog: &dyn Catalog, key: impl AsRef<[u8]>) -> Tally {
    catalog.counters(&[bytes(key)]).await.unwrap()[0]
}

pub async fn keys(catalog: &dyn Catalog, prefix: impl AsRef<[u8]>) -> Vec<Bytes> {
    let rows = catalog.scan(Range::prefix(prefix.as_ref()), Direction::Forward, usize::MAX).await.unwrap();
    rows.into_iter().map(|(key, _)| key).collect()
}

pub async fn entries(mut export: Export) -> Vec<Entry> {
    let mut entries = Vec::new();
    while let Some(page) = export.next_page().await.unwrap() {
        entries.extend(page);
    }
    entries
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds().await {
        assert!(Instant::now() < deadline, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub fn disk_bytes(path: &Path) -> u64 {
    let children = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| disk_bytes(&entry.path()));
    children.sum::<u64>() + path.metadata().map_or(0, |file| file.blocks() * 512)
}
