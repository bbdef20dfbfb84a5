//! What every catalog does for one caller at a time.

use apus_catalog::{
    Bytes, Catalog, Direction, Entry, Error, Export, KEY_BYTES_MAX, Memory, Range, TRANSACTION_BYTES_MAX,
    TRANSACTION_STEPS_MAX, Transaction,
};
use futures_util::future::join_all;
use futures_util::{FutureExt, stream};

use crate::steps::{attempt, bytes, commit, counter, entries, eventually, get, keys, put, transaction, wins};
use crate::subject::{Subject, for_every_catalog};

for_every_catalog!(
    reads_follow_puts_and_deletes,
    scans_run_in_byte_order_either_way,
    a_failed_check_writes_nothing,
    writes_apply_in_order,
    counters_add_rise_and_clear,
    limits_are_exact,
    the_catalogs_own_keys_stay_hidden,
    a_dropped_commit_goes_ahead,
    the_epoch_grows_with_commits,
    an_epoch_that_it_never_reached_is_a_rollback,
    an_export_is_one_snapshot,
    an_import_fills_only_an_empty_catalog,
    random_batches_agree_with_running_them_one_by_one,
);

async fn reads_follow_puts_and_deletes(subject: &Subject) {
    let (writer, reader) = (&*subject.proxy(0), &*subject.proxy(1));
    assert_eq!(get(reader, "a").await, None);
    put(writer, "a", "1").await;
    put(writer, b"b\0\xff'", "").await;
    let found = reader.get(&[bytes(b"b\0\xff'"), bytes("c"), bytes("a"), bytes("a")]).await.unwrap();
    assert_eq!(found, [Some(bytes("")), None, Some(bytes("1")), Some(bytes("1"))]);
    put(writer, "a", "2").await;
    assert_eq!(get(reader, "a").await, Some(bytes("2")));
    commit(writer, |t| t.delete(bytes("a"))).await;
    assert_eq!(get(reader, "a").await, None);
    assert!(reader.get(&[]).await.unwrap().is_empty());
}

async fn scans_run_in_byte_order_either_way(subject: &Subject) {
    let catalog = &*subject.proxy(0);
    let sorted = [&b"B"[..], b"a", b"a\0", b"a/b", b"a\xff", b"b", b"\xff\xff"].map(bytes);
    commit(catalog, |t| sorted.iter().rev().for_each(|key| t.put(key.clone(), key.clone()))).await;
    assert_eq!(keys(catalog, "").await, sorted);
    assert_eq!(keys(catalog, "a").await, sorted[1..5]);
    assert_eq!(keys(catalog, b"\xff").await, sorted[6..]);
    let row = |index: usize| (sorted[index].clone(), sorted[index].clone());
    let scan = async |range, direction, limit| catalog.scan(range, direction, limit).await.unwrap();
    assert_eq!(scan(Range::prefix(b"a"), Direction::Backward, 2).await, [row(4), row(3)]);
    assert_eq!(scan(Range::prefix(b"a").after(b"a"), Direction::Forward, 1).await, [row(2)]);
    assert_eq!(scan(Range::prefix(b"a"), Direction::Forward, 0).await, []);
    assert_eq!(scan(Range { start: bytes("b"), end: bytes("a") }, Direction::Forward, 9).await, []);
    assert_eq!(scan(Range::prefix(b"").after(&[b'b'; 100_000]), Direction::Forward, 9).await, [row(6)]);
}

async fn a_failed_check_writes_nothing(subject: &Subject) {
    let catalog = &*subject.proxy(0);
    put(catalog, "row/1", "value").await;
    type Build = fn(&mut Transaction);
    let cases: [(Build, bool); 12] = [
        (|t| t.check(bytes("row/1"), Some(bytes("value"))), true),
        (|t| t.check(bytes("row/1"), Some(bytes("val"))), false),
        (|t| t.check(bytes("row/1"), None), false),
        (|t| t.check(bytes("row/2"), None), true),
        (|t| t.check(bytes("row/2"), Some(bytes(""))), false),
        (|t| t.check_starts_with(bytes("row/1"), bytes("val")), true),
        (|t| t.check_starts_with(bytes("row/1"), bytes("")), true),
        (|t| t.check_starts_with(bytes("row/1"), bytes("values")), false),
        (|t| t.check_starts_with(bytes("row/2"), bytes("")), false),
        (|t| t.check_empty(Range::prefix(b"row/"), bytes("row")), false),
        (|t| t.check_empty(Range::prefix(b"row/").before(bytes("row/1")), bytes("row")), true),
        (|t| t.check_empty(Range { start: bytes("z"), end: bytes("a") }, bytes("row")), true),
    ];
    for (number, (check, holds)) in cases.into_iter().enumerate() {
        let key = bytes(format!("case/{number}"));
        let won = wins(catalog, |t| {
            check(t);
            t.put(key.clone(), bytes("done"));
            t.add(key.clone(), [1, 0, 0]);
        });
        assert_eq!(won.await, holds, "case {number}");
        assert_eq!(get(catalog, &key).await.is_some(), holds, "case {number}");
        assert_eq!(counter(catalog, &key).await[0], i64::from(holds), "case {number}");
    }
}

async fn writes_apply_in_order(subject: &Subject) {
    let catalog = &*subject.proxy(0);
    commit(catalog, |t| {
        t.put(bytes("gone"), bytes("1"));
        t.delete(bytes("gone"));
        t.delete(bytes("kept"));
        t.put(bytes("kept"), bytes("1"));
        t.put(bytes("kept"), bytes("2"));
        t.add(bytes("kept"), [5, 5, 5]);
        t.clear(bytes("kept"));
        t.add(bytes("kept"), [1, 2, 3]);
    })
    .await;
    assert_eq!(keys(catalog, "").await, ["kept"]);
    assert_eq!(get(catalog, "kept").await, Some(bytes("2")));
    assert_eq!(counter(catalog, "kept").await, [1, 2, 3]);
}

async fn counters_add_rise_and_clear(subject: &Subject) {
    for (proxy, to) in [7, 9, 8].into_iter().enumerate() {
        commit(&*subject.proxy(proxy), |t| {
            t.add(bytes("sum"), [1, -2, 1 << 60]);
            t.raise(bytes("peak"), to);
        })
        .await;
    }
    let (catalog, names) = (subject.proxy(0), ["sum", "never", "peak"].map(bytes));
    assert_eq!(catalog.counters(&names).await.unwrap(), [[3, -6, 3 << 60], [0; 3], [9, 0, 0]]);
    commit(&*subject.proxy(1), |t| names.iter().for_each(|name| t.clear(name.clone()))).await;
    assert_eq!(catalog.counters(&names).await.unwrap(), [[0; 3]; 3]);
}

async fn limits_are_exact(subject: &Subject) {
    let catalog = &*subject.proxy(0);
    let mut random = fastrand::Rng::with_seed(1);
    let longest: Bytes = (0..KEY_BYTES_MAX).map(|_| random.u8(1..)).collect();
    let steps =
        |t: &mut Transaction, count| (0..count).for_each(|n| t.put(bytes(format!("n{n}")), Bytes::new()));
    commit(catalog, |t| {
        t.put(longest.clone(), vec![7; 1 << 20].into());
        t.add(longest.clone(), [1, 1, 1]);
        steps(t, TRANSACTION_STEPS_MAX - 2);
    })
    .await;
    assert_eq!(get(catalog, &longest).await.unwrap().len(), 1 << 20);
    for refused in [
        transaction(|t| t.put(vec![1; KEY_BYTES_MAX + 1].into(), Bytes::new())),
        transaction(|t| t.put(Bytes::new(), Bytes::new())),
        transaction(|t| t.put(bytes("k"), vec![0; TRANSACTION_BYTES_MAX].into())),
        transaction(|t| steps(t, TRANSACTION_STEPS_MAX + 1)),
    ] {
        assert!(matches!(catalog.commit(refused).await, Err(Error::Refused(_))));
    }
    assert_eq!(get(catalog, [1; 100_000]).await, None);
}

async fn the_catalogs_own_keys_stay_hidden(subject: &Subject) {
    let catalog = &*subject.proxy(0);
    commit(catalog, |t| t.add(bytes("count"), [1, 1, 1])).await;
    assert!(keys(catalog, "").await.is_empty());
    assert_eq!(get(catalog, "\0format").await, None);
    assert!(wins(catalog, |t| t.check_empty(Range::prefix(b""), bytes("root"))).await);
    assert!(matches!(attempt(catalog, |t| t.delete(bytes("\0format"))).await, Err(Error::Refused(_))));
}

async fn a_dropped_commit_goes_ahead(subject: &Subject) {
    let catalog = &*subject.proxy(0);
    let _ = attempt(catalog, |t| t.put(bytes("a"), bytes("1"))).now_or_never();
    eventually("the row appears", async || get(catalog, "a").await.is_some()).await;
}

async fn the_epoch_grows_with_commits(subject: &Subject) {
    let mut last = subject.proxy(0).epoch();
    for proxy in (0..6).map(|number| subject.proxy(number)) {
        put(&*proxy, "a", "1").await;
        assert!(proxy.epoch() > last);
        assert_eq!(proxy.rollback(), None);
        last = proxy.epoch();
    }
}

/// More than a page of rows, and then counters.
fn many_entries() -> Vec<Entry> {
    let rows =
        (0..5000).map(|n| Entry::Row { key: bytes(format!("r{n:04}")), value: vec![n as u8; 500].into() });
    rows.chain((1..9).map(|n| Entry::Counter { key: bytes(format!("c{n}")), tally: [n, 0, -n] })).collect()
}

fn export_of(epoch: u64, entries: Vec<Entry>) -> Export {
    Export::new(epoch, stream::iter([Ok(entries)]))
}

async fn an_epoch_that_it_never_reached_is_a_rollback(subject: &Subject) {
    let (catalog, other) = (&*subject.proxy(0), &*subject.proxy(1));
    put(catalog, "a", "1").await;
    let kept = catalog.epoch();
    // Another process may only have heard of that epoch late.
    other.confirm_epoch(kept).await.unwrap();
    assert_eq!(other.rollback(), None);

    let reached = kept + 100;
    catalog.confirm_epoch(reached).await.unwrap();
    assert_eq!(catalog.rollback(), Some(apus_catalog::Rollback { kept, reached }));
    catalog.acknowledge_rollback().await.unwrap();
    catalog.confirm_epoch(reached).await.unwrap();
    assert_eq!(catalog.rollback(), None);
}

async fn an_export_is_one_snapshot(subject: &Subject) {
    let catalog = &*subject.proxy(0);
    catalog.import(export_of(1, many_entries())).await.unwrap();
    commit(catalog, |t| t.add(bytes("zero"), [1, 0, 0])).await;
    commit(&*subject.proxy(1), |t| t.add(bytes("zero"), [-1, 0, 0])).await;
    let (epoch, export) = (subject.proxy(1).epoch(), catalog.export().await.unwrap());
    commit(catalog, |t| {
        t.delete(bytes("r4999"));
        t.put(bytes("s"), bytes("late"));
        t.add(bytes("c1"), [1, 1, 1]);
    })
    .await;
    assert_eq!(export.epoch, epoch);
    assert!(entries(export).await == many_entries());
}

async fn an_import_fills_only_an_empty_catalog(subject: &Subject) {
    let catalog = &*subject.proxy(0);
    catalog.import(export_of(1_000_000, many_entries())).await.unwrap();
    assert!(catalog.epoch() >= 1_000_000);
    assert_eq!(get(&*subject.proxy(1), "r0001").await, Some(vec![1; 500].into()));
    // An export doesn't say whether a counter is added to or raised, so both must go on working.
    commit(catalog, |t| {
        t.add(bytes("c1"), [1, 1, 1]);
        t.raise(bytes("c5"), 7);
        t.raise(bytes("c8"), 7);
    })
    .await;
    let tallies = catalog.counters(&["c1", "c5", "c8"].map(bytes)).await.unwrap();
    assert_eq!(tallies, [[2, 1, 0], [7, 0, -5], [8, 0, -8]]);
    assert!(matches!(catalog.import(export_of(1, Vec::new())).await, Err(Error::Refused(_))));
}

fn random_transaction(random: &mut fastrand::Rng) -> Transaction {
    let mut t = Transaction::default();
    for _ in 0..random.usize(0..5) {
        let (group, name) = (random.char('a'..='c'), random.char('1'..='3'));
        let (key, value) = (bytes(format!("{group}{name}")), bytes(&"xyz"[..random.usize(0..3)]));
        match random.u8(0..12) {
            0 => t.check(key, random.bool().then_some(value)),
            1 => t.check_starts_with(key, value),
            2 => t.check_empty(Range::prefix(&key[..1]), key.slice(..1)),
            3..=5 => t.put(key, value),
            6..=8 => t.delete(key),
            9 if name == '1' => t.raise(key, random.i64(-5..50)),
            9 | 10 if name != '1' => t.add(key, [random.i64(-2..3), 1, 0]),
            _ => t.clear(key),
        }
    }
    t
}

async fn random_batches_agree_with_running_them_one_by_one(subject: &Subject) {
    let (catalog, model) = (subject.proxy(0), Memory::new());
    let names: Vec<_> = ["a1", "a2", "b1", "b3", "c2", "c3"].map(bytes).into();
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let batch: Vec<_> = (0..random.usize(1..30)).map(|_| random_transaction(&mut random)).collect();
        let outcomes = join_all(batch.iter().map(|t| catalog.commit(t.clone()))).await;
        for (t, outcome) in batch.into_iter().zip(outcomes) {
            assert_eq!(outcome.unwrap(), model.commit(t).await.unwrap(), "seed {seed}");
        }
        assert_eq!(catalog.get(&names).await.unwrap(), model.get(&names).await.unwrap(), "seed {seed}");
        assert_eq!(
            catalog.counters(&names).await.unwrap(),
            model.counters(&names).await.unwrap(),
            "seed {seed}"
        );
        let (actual, expected) = (catalog.export().await.unwrap(), model.export().await.unwrap());
        assert_eq!(entries(actual).await, entries(expected).await, "seed {seed}");
    }
}
