//! Raising PostgreSQL's level beside the first release, whose part is played in SQL.

use apus_catalog::{Catalog, Error, Level, Postgres, Process};
use apus_test_postgres::{OpenTransaction, sql};

use crate::long_transactions::released_database;
use crate::steps::{attempt, eventually, put};

/// The locks of the class "apus" are slots.
const HOLD_A_SLOT: &str = "SELECT pg_advisory_lock(1634760051, 900)";

/// Commits an empty batch as the first release does, and gives PostgreSQL's complaint, if it has one.
fn complaint_at_released_commit(url: &str) -> String {
    let arrays = ["'{}'"; 19].join(", ");
    let attempt = format!(
        "CREATE OR REPLACE FUNCTION attempt() RETURNS text LANGUAGE plpgsql AS $$
         BEGIN PERFORM apus.commit(900::smallint, {arrays}); RETURN '';
         EXCEPTION WHEN OTHERS THEN RETURN SQLERRM; END $$; SELECT attempt()"
    );
    sql(url, &attempt)
}

#[tokio::test]
async fn the_level_rises_only_once_no_earlier_process_holds_a_slot_and_then_shuts_those_out() {
    let url = released_database();
    let catalog = Postgres::connect_as(&url, "proxy 7 on north").await.unwrap();
    // Another database on the server is another cluster.
    let _neighbour = OpenTransaction::begin(&released_database(), HOLD_A_SLOT);
    let earlier = OpenTransaction::begin(&url, HOLD_A_SLOT);
    let listed = catalog.processes().await.unwrap();
    let version = Some(env!("CARGO_PKG_VERSION").into());
    assert_eq!(listed[0], Process { name: "proxy 7 on north".into(), version, level: Level::NEWEST });
    assert_eq!((listed.len(), listed[1].level, &listed[1].version), (2, Level::ONE, &None));

    let refusal = catalog.raise_level(Level::TWO).await.unwrap_err().to_string();
    assert!(refusal.contains("connected from 127.0.0.1 port") && !refusal.contains("north"), "{refusal}");
    assert_eq!((catalog.level(), &*complaint_at_released_commit(&url)), (Level::ONE, ""));

    drop(earlier);
    eventually("the level rises", async || catalog.raise_level(Level::TWO).await.is_ok()).await;
    assert!(complaint_at_released_commit(&url).contains("feature level"));
    put(&catalog, "a", "1").await;
}

#[tokio::test]
async fn the_level_stays_until_the_fence_can_be_put_up() {
    let url = released_database();
    let dump = OpenTransaction::begin(&url, "SELECT count(*) FROM apus.counters, apus.slots");
    let catalog = Postgres::connect(&url).await.unwrap();
    assert!(catalog.raise_level(Level::TWO).await.unwrap_err().to_string().contains("no dump"));
    let refused = attempt(&catalog, |t| t.need_level(Level::TWO)).await;
    assert!(matches!(refused, Err(Error::NeedsLevel(_))), "{refused:?}");

    drop(dump);
    catalog.raise_level(Level::TWO).await.unwrap();
    assert!(complaint_at_released_commit(&url).contains("feature level"));
    put(&catalog, "a", "1").await;
}

#[tokio::test]
async fn a_level_of_a_later_release_stops_this_ones_next_commit() {
    let url = released_database();
    let catalog = Postgres::connect(&url).await.unwrap();
    put(&catalog, "a", "1").await;
    sql(&url, "UPDATE apus.catalog SET format = 7");
    let refusal = attempt(&catalog, |t| t.delete("a".into())).await.unwrap_err();
    assert!(
        refusal.to_string().contains("format 7") || matches!(refusal, Error::Unavailable(_)),
        "{refusal}"
    );
    assert_eq!(sql(&url, "SELECT count(*) FROM apus.rows"), "1");
}
