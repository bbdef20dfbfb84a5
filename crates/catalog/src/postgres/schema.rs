//! Creates the schema, and names the advisory locks that stand for no key.

use tokio_postgres::Client;

use super::failure::failed;
use crate::{Error, Result};

pub const FORMAT: i32 = 1;

/// Held shared by every batch, and alone by whatever must exclude them all. It sorts first.
pub const GATE_LOCK: i64 = i64::MIN;
/// Locks with two halves are apart from those of keys. The first half spells "apus".
const LOCK_CLASS: i32 = i32::from_be_bytes(*b"apus");
const SCHEMA_LOCK: i32 = -1;
const SLOTS_MAX: i16 = 1024;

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
        client.batch_execute(include_str!("schema.sql")).await.map_err(failed)?;
    }
    client.batch_execute("COMMIT").await.map_err(failed)
}

pub async fn check_format(client: &Client) -> Result<()> {
    match client.query_one_scalar("SELECT format FROM apus.catalog", &[]).await.map_err(failed)? {
        FORMAT => Ok(()),
        format => Err(Error::Unusable(format!(
            "PostgreSQL holds catalog format {format}, and this Apus reads format {FORMAT}; upgrade Apus"
        ))),
    }
}

/// Takes a writer's slot for as long as the connection lasts: `preferred`, or else the lowest free.
pub async fn claim_slot(client: &Client, preferred: Option<i16>) -> Result<i16> {
    for slot in preferred.into_iter().chain(0..SLOTS_MAX) {
        let claim = format!("SELECT pg_try_advisory_lock({LOCK_CLASS}, {slot})");
        if client.query_one_scalar(&claim, &[]).await.map_err(failed)? {
            return Ok(slot);
        }
    }
    Err(Error::Unavailable(format!("{SLOTS_MAX} processes, the most allowed, are connected to it already")))
}
