//! A primary with a synchronous standby: nothing is acknowledged or shown that the standby may lack.

use apus_catalog::{Catalog, Direction, Error, Postgres, Range};
use apus_test_postgres::{Server, sql};

use crate::steps::{attempt, bytes, eventually, get, put};

const WAITING: &str = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";

/// Commits a row while the standby is away, and has `end_wait` cut the wait for it short.
async fn commit_unconfirmed(primary: &Server, catalog: &Postgres, end_wait: impl FnOnce()) {
    let (outcome, ()) = tokio::join!(attempt(catalog, |t| t.put(bytes("doubtful"), bytes("1"))), async {
        let waits = async || sql(&primary.url(), &format!("SELECT count(*) {WAITING}")) == "1";
        eventually("the commit waits for the standby", waits).await;
        end_wait();
    });
    assert!(matches!(outcome, Err(Error::UnknownOutcome(_))), "{outcome:?}");
    let shows = async || sql(&primary.url(), "SELECT count(*) FROM apus.rows WHERE key = 'doubtful'") == "1";
    eventually("PostgreSQL shows the commit", shows).await;
}

async fn assert_shows_nothing(catalog: &Postgres) {
    let key = [bytes("doubtful")];
    let answers = tokio::join!(
        async { catalog.get(&key).await.err() },
        async { catalog.scan(Range::prefix(b"d"), Direction::Forward, 1).await.err() },
        async { catalog.counters(&key).await.err() },
        async { catalog.export().await.err() },
        async { attempt(catalog, |t| t.check(bytes("doubtful"), None)).await.err() },
    );
    for answer in <[_; 5]>::from(answers) {
        assert!(matches!(answer, Some(Error::Unavailable(_) | Error::UnknownOutcome(_))), "{answer:?}");
    }
}

async fn resumes(catalog: &Postgres) {
    eventually("reads resume", async || catalog.get(&[bytes("doubtful")]).await.is_ok()).await;
    assert_eq!((get(catalog, "doubtful").await, catalog.rollback()), (Some(bytes("1")), None));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_commit_whose_wait_was_cut_short_is_neither_acknowledged_nor_shown_by_any_process() {
    let primary = Server::start();
    primary.configure("client_min_messages = error");
    let url = primary.url();
    sql(&url, "ALTER ROLE apus SET client_min_messages = error");
    sql(&url, "ALTER DATABASE postgres SET synchronous_commit = local");
    let quiet = format!("{url}?options=-c%20client_min_messages%3Derror");
    let standby = primary.start_synchronous_standby();
    let (writer, other) =
        (Postgres::connect(&quiet).await.unwrap(), Postgres::connect(&quiet).await.unwrap());

    for signal in ["pg_cancel_backend(pid)", "pg_terminate_backend(pid)"] {
        put(&writer, "confirmed", signal).await;
        standby.stop();
        assert_eq!(get(&other, "confirmed").await, Some(bytes(signal)));
        let writers = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND mode = 'ExclusiveLock'";
        commit_unconfirmed(&primary, &writer, || drop(sql(&url, &format!("SELECT {signal} {WAITING}"))))
            .await;
        eventually("the writer's backend ends", async || sql(&url, writers) != "2").await;
        tokio::join!(assert_shows_nothing(&writer), assert_shows_nothing(&other));

        standby.start_again();
        tokio::join!(resumes(&writer), resumes(&other));
        attempt(&writer, |t| t.delete(bytes("doubtful"))).await.map(drop).unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_primary_that_restarts_is_not_read_until_its_standby_has_caught_up() {
    let primary = Server::start();
    let standby = primary.start_synchronous_standby();
    let catalog = Postgres::connect(&primary.url()).await.unwrap();
    standby.stop();
    commit_unconfirmed(&primary, &catalog, || {
        primary.stop();
        primary.start_again();
    })
    .await;

    let refusal = Postgres::connect(&primary.url()).await.err();
    assert!(matches!(&refusal, Some(Error::Unavailable(why)) if why.contains("standby")), "{refusal:?}");
    assert_shows_nothing(&catalog).await;
    assert_eq!(sql(&primary.url(), &format!("SELECT count(*) {WAITING}")), "1", "retries pile up");
    standby.start_again();
    resumes(&catalog).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_process_that_ends_disturbs_no_other() {
    let primary = Server::start();
    let _standby = primary.start_synchronous_standby();
    let catalog = Postgres::connect(&primary.url()).await.unwrap();
    for round in 0..5 {
        put(&Postgres::connect(&primary.url()).await.unwrap(), "round", [round]).await;
        for _ in 0..50 {
            assert_eq!(get(&catalog, "round").await, Some(bytes([round])));
        }
    }
}

#[tokio::test]
async fn a_server_that_names_a_standby_and_waits_for_none_is_refused() {
    let server = Server::start();
    server.configure("synchronous_standby_names = '*'\nmax_wal_senders = 0");
    server.stop();
    server.start_again();
    let refusal = Postgres::connect(&server.url()).await.err();
    assert!(matches!(&refusal, Some(Error::Unusable(why)) if why.contains("max_wal_senders")), "{refusal:?}");
}
