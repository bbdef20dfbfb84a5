//! PostgreSQL beside a dump, and beside the release whose schema is in released_schema.sql.

use apus_catalog::{Catalog, Error, Outcome, Postgres, ROUTINE_KEYS_MAX};
use apus_test_postgres::{OpenTransaction, Server, sql, tool};

use crate::steps::{attempt, bytes, commit, counter, eventually, put, transaction};
use crate::subject::SERVER;

const DUMP: &str = "SELECT count(*) FROM apus.counters, apus.slots";

pub fn released_database() -> String {
    let url = SERVER.new_database();
    sql(&url, include_str!("released_schema.sql"));
    url
}

/// The buffers of slots and counters that a process touches for each of `rounds` commits and reads.
async fn buffers_per_round(url: &str, rounds: u64) -> u64 {
    let touched = || -> u64 {
        let sum = "SELECT coalesce(sum(heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit), 0)
            FROM pg_statio_user_tables WHERE relname IN ('slots', 'counters')";
        sql(url, sum).parse().unwrap()
    };
    let before = touched();
    let catalog = Postgres::connect(url).await.unwrap();
    for _ in 0..rounds {
        commit(&catalog, |t| {
            t.add(bytes("objects"), [1, 10, 0]);
            t.raise(bytes("length"), 7);
        })
        .await;
        counter(&catalog, "objects").await;
    }
    // A backend reports its counts as it ends.
    drop(catalog);
    let sessions = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'apus'";
    eventually("its connections close", async || sql(url, sessions) == "0").await;
    (touched() - before) / rounds
}

#[tokio::test]
async fn commits_and_counts_cost_no_more_the_longer_a_dump_lasts() {
    for url in [SERVER.new_database(), released_database()] {
        buffers_per_round(&url, 1).await;
        // Plans that are made while the tables are known to be tiny must hold up too.
        sql(&url, "VACUUM ANALYZE");
        let _dump = OpenTransaction::begin(&url, DUMP);
        buffers_per_round(&url, 300).await;
        let early = buffers_per_round(&url, 200).await;
        buffers_per_round(&url, 2000).await;
        let late = buffers_per_round(&url, 200).await;
        assert!(late < 2 * early, "a round touched {early} buffers at first, and then {late}");
        assert_eq!(counter(&Postgres::connect(&url).await.unwrap(), "objects").await, [2701, 27_010, 0]);
    }
}

#[tokio::test]
async fn a_released_schema_is_used_as_it_is_during_a_dump_and_revised_later_under_its_users() {
    let url = released_database();
    let is_revised = || sql(&url, "SELECT to_regclass('apus.counters_by_generation') IS NOT NULL") == "t";
    let dump = OpenTransaction::begin(&url, DUMP);
    let early = Postgres::connect(&url).await.unwrap();
    commit(&early, |t| t.add(bytes("n"), [1, 2, 3])).await;
    assert!(!is_revised());
    drop(dump);

    let keep_adding = async {
        for _ in 0..99 {
            commit(&early, |t| t.add(bytes("n"), [1, 2, 3])).await;
        }
    };
    let (late, ()) = tokio::join!(Postgres::connect(&url), keep_adding);
    let late = late.unwrap();
    assert!(is_revised());
    commit(&late, |t| t.add(bytes("n"), [1, 2, 3])).await;
    assert_eq!([counter(&early, "n").await, counter(&late, "n").await], [[101, 202, 303]; 2]);

    // As the release reads its progress, and imports a counter.
    let progress = "SELECT epoch, ARRAY(SELECT batches FROM apus.slots ORDER BY batches) FROM apus.progress";
    assert_eq!(sql(&url, progress), "101|{1,100}");
    sql(&url, "INSERT INTO apus.counters (slot, key, first, second, third) VALUES (0, 'imported', 5, 0, 0)");
    commit(&early, |t| t.add(bytes("imported"), [1, 0, 0])).await;
    commit(&late, |t| t.add(bytes("imported"), [1, 0, 0])).await;
    assert_eq!(counter(&late, "imported").await, [7, 0, 0]);
}

#[tokio::test]
async fn a_routine_transaction_runs_beside_other_batches_and_a_wider_one_waits_for_them() {
    let url = SERVER.new_database();
    let catalog = Postgres::connect(&url).await.unwrap();
    let _batch = OpenTransaction::begin(&url, &format!("SELECT pg_advisory_xact_lock_shared({})", i64::MIN));
    let touching = |keys: usize| {
        transaction(|t| {
            t.add(bytes("1"), [1, 0, 0]);
            for key in (1..keys).map(|number| bytes(number.to_string())) {
                t.check(key.clone(), None);
                t.delete(key);
            }
        })
    };
    let (routine, wider) = (touching(ROUTINE_KEYS_MAX), touching(ROUTINE_KEYS_MAX + 1));
    assert!(routine.is_routine() && !wider.is_routine());
    assert_eq!(catalog.commit(routine).await.unwrap(), Outcome::Committed);
    assert!(matches!(catalog.commit(wider).await, Err(Error::Unavailable(_))));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_dump_that_is_restored_under_a_running_process_is_noticed() {
    let server = Server::start();
    let (url, dump) = (server.url(), server.write_file("dump", b"").display().to_string());
    let catalog = Postgres::connect(&url).await.unwrap();
    put(&catalog, "kept", "1").await;
    tool("pg_dump", &url, &["--format=custom", "--file", &dump]);
    put(&catalog, "lost", "1").await;
    tool("pg_restore", &url, &["--clean", "--single-transaction", &dump]);
    eventually("the rollback is noticed", async || catalog.rollback().is_some()).await;
    let write = async || attempt(&catalog, |t| t.put(bytes("after"), bytes(""))).await.is_ok();
    eventually("it takes commits again", write).await;
}
