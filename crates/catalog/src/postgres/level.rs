//! The feature level: reading it, raising it, and the fence that keeps earlier releases out afterwards.
//!
//! The fence itself is in commit.sql.

use tokio_postgres::Client;

use super::failure::{commit_failed, failed};
use super::processes;
use super::schema::{self, GATE_LOCK, Revision};
use crate::{Error, Level, Result};

/// What `apus.commit` raises when the level isn't the one that its caller declared.
const CHANGED: &str = "AP001";

pub fn of_format(format: i32) -> Result<Level> {
    Level::known(format).ok_or_else(|| {
        Error::Unusable(format!(
            "PostgreSQL holds catalog format {format}, and this Apus reads up to {}; upgrade Apus",
            Level::NEWEST
        ))
    })
}

pub async fn read(client: &Client) -> Result<Level> {
    of_format(client.query_one_scalar("SELECT format FROM apus.catalog", &[]).await.map_err(failed)?)
}

/// Makes this connection's batches commit only while the catalog has `level`.
pub async fn declare(client: &Client, level: Level) -> Result<()> {
    client.batch_execute(&format!("SET apus.level = {level}")).await.map_err(failed)
}

pub fn has_changed(error: &tokio_postgres::Error) -> bool {
    error.code().is_some_and(|code| code.code() == CHANGED)
}

/// The connection must be closed afterwards, since a refusal leaves its transaction open.
pub async fn raise(client: &Client, level: Level) -> Result<()> {
    if read(client).await? >= level {
        return Ok(());
    }
    // The first look spares every commit the wait at the gate for a raise that would be refused.
    require_known_to_all(client, level).await?;
    require_fence(client, level).await?;
    let close_gate = format!(
        "BEGIN; SET LOCAL lock_timeout = '1s'; SET LOCAL idle_in_transaction_session_timeout = '2s';
         SELECT pg_advisory_xact_lock('{GATE_LOCK}'::bigint)"
    );
    client.batch_execute(&close_gate).await.map_err(failed)?;
    // A process that connects after this look meets the fence in its first commit.
    require_known_to_all(client, level).await?;
    let raise = format!("UPDATE apus.catalog SET format = greatest(format, {level}); COMMIT");
    client.batch_execute(&raise).await.map_err(commit_failed)
}

/// No catalog gets past level 1 while its `apus.commit` is the first release's.
pub async fn require_fence(client: &Client, level: Level) -> Result<()> {
    if level == Level::ONE || schema::revise(client).await? == Revision::Generations {
        return Ok(());
    }
    Err(Error::Unavailable(
        "its tables can't be brought up to date; try again as their owner, while no dump or snapshot runs"
            .into(),
    ))
}

async fn require_known_to_all(client: &Client, level: Level) -> Result<()> {
    let processes = processes::list(client).await?.into_iter();
    let behind: Vec<_> =
        processes.filter(|process| process.level < level).map(|process| process.name).collect();
    if behind.is_empty() {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "an earlier Apus still runs as {}; upgrade or stop it",
        behind.join(", and as ")
    )))
}
