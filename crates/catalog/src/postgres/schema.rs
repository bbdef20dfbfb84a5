//! Creates and revises the schema, and names the advisory locks that stand for no key.

use tokio_postgres::Client;

use super::failure::failed;
use crate::{Error, Level, Result};

/// Held shared by every batch, and alone by whatever must exclude them all. It sorts first.
pub const GATE_LOCK: i64 = i64::MIN;
/// Locks with two halves are apart from those of keys. The first half spells "apus".
pub const LOCK_CLASS: i32 = i32::from_be_bytes(*b"apus");
const SCHEMA_LOCK: i32 = -1;
pub const SLOTS_MAX: i16 = 1024;

const ADD_GENERATIONS: &str = concat!(include_str!("generations.sql"), include_str!("commit.sql"));
const INDEX_GENERATIONS: &str = "
    ALTER TABLE apus.slots DROP CONSTRAINT slots_pkey,
        ADD CONSTRAINT slots_by_generation PRIMARY KEY (slot, generation);
    ALTER TABLE apus.counters DROP CONSTRAINT counters_pkey,
        ADD CONSTRAINT counters_by_generation PRIMARY KEY (key, slot, generation)";

/// How the tables are laid out. Both layouts hold the same format, and every release can use either.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Revision {
    First,
    /// See generations.sql. Its `apus.commit` also checks the level.
    Generations,
}

impl Revision {
    /// The cheapest relation that has each `slot` and its `batches`.
    pub fn slots(self) -> &'static str {
        match self {
            Self::First => "apus.slots",
            Self::Generations => "apus.current_slots",
        }
    }

    pub async fn read(client: &Client) -> Result<Self> {
        let query = "SELECT EXISTS (
            SELECT FROM pg_indexes WHERE schemaname = 'apus' AND indexname = 'counters_by_generation')";
        let is_revised = client.query_one_scalar(query, &[]).await.map_err(failed)?;
        Ok(if is_revised { Self::Generations } else { Self::First })
    }
}

pub async fn exists(client: &Client) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'apus' AND tablename = 'catalog')";
    client.query_one_scalar(query, &[]).await.map_err(failed)
}

pub async fn create_if_missing(client: &Client) -> Result<()> {
    if exists(client).await? {
        return Ok(());
    }
    let lock = format!(
        "BEGIN; SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock({LOCK_CLASS}, {SCHEMA_LOCK})"
    );
    client.batch_execute(&lock).await.map_err(failed)?;
    if !exists(client).await? {
        let first_row = format!("INSERT INTO apus.catalog (format) VALUES ({})", Level::NEWEST);
        for statements in [include_str!("schema.sql"), &first_row, ADD_GENERATIONS, INDEX_GENERATIONS] {
            client.batch_execute(statements).await.map_err(failed)?;
        }
    }
    client.batch_execute("COMMIT").await.map_err(failed)
}

/// Brings the schema of an earlier release up to date, while that release may be using it. If the
/// tables can't be had, as during a dump, they stay as they are until a process next connects.
pub async fn revise(client: &Client) -> Result<Revision> {
    // A call of the old function that waits at the gate during the first step needs the old indexes.
    // It is ahead of the second step in the gate's queue.
    for step in [ADD_GENERATIONS, INDEX_GENERATIONS] {
        if Revision::read(client).await? == Revision::Generations {
            break;
        }
        if let Err(error) = take_step(client, step).await {
            client.batch_execute("ROLLBACK").await.map_err(failed)?;
            tracing::warn!(
                "the catalog's tables keep their old layout, in which a long transaction slows commits down; \
                 restart one process as their owner, while no dump or snapshot runs ({error})"
            );
            break;
        }
    }
    Revision::read(client).await
}

async fn take_step(client: &Client, step: &str) -> Result<()> {
    // Commits and reads queue behind these locks, so the wait is short.
    let lock = format!(
        "BEGIN; SET LOCAL lock_timeout = '500ms'; SET LOCAL statement_timeout = '10s';
         SELECT pg_advisory_xact_lock('{GATE_LOCK}'::bigint);
         LOCK TABLE apus.progress, apus.counters"
    );
    client.batch_execute(&lock).await.map_err(failed)?;
    if Revision::read(client).await? == Revision::First {
        client.batch_execute(step).await.map_err(failed)?;
    }
    client.batch_execute("COMMIT").await.map_err(failed)
}

/// Takes a writer's slot for as long as the connection lasts: `preferred`, or else the lowest free.
pub async fn claim_slot(client: &Client, preferred: Option<i16>) -> Result<i16> {
    for slot in preferred.into_iter().chain(0..SLOTS_MAX) {
        if try_claim(client, slot).await? {
            return Ok(slot);
        }
    }
    Err(Error::Unavailable(format!("{SLOTS_MAX} processes, the most allowed, are connected to it already")))
}

/// A process's further slots follow from its first, so no other process wants them.
///
/// Taking one ends any doubt about what its last writer left, so `vouch` runs first, once that writer has gone.
pub async fn claim_further_slot(
    client: &Client,
    first: i16,
    number: i16,
    vouch: impl Future<Output = Result<()>>,
) -> Result<i16> {
    let slot = first + number * SLOTS_MAX;
    let taken = || Error::Unavailable("an earlier connection still holds the slot".into());
    let probe = format!(
        "SELECT CASE WHEN pg_try_advisory_lock_shared({LOCK_CLASS}, {slot})
            THEN pg_advisory_unlock_shared({LOCK_CLASS}, {slot}) ELSE false END"
    );
    let is_free: bool = client.query_one_scalar(&probe, &[]).await.map_err(failed)?;
    if !is_free {
        return Err(taken());
    }
    vouch.await?;
    try_claim(client, slot).await?.then_some(slot).ok_or_else(taken)
}

async fn try_claim(client: &Client, slot: i16) -> Result<bool> {
    let claim = format!("SELECT pg_try_advisory_lock({LOCK_CLASS}, {slot})");
    client.query_one_scalar(&claim, &[]).await.map_err(failed)
}
