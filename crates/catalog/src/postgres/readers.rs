//! The tasks that read: point reads share round trips, and scans have connections of their own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio_postgres::{Client, Statement};

use super::failure::{disconnected, failed, within};
use super::replication::Guard;
use super::schema::Revision;
use crate::transaction::is_key;
use crate::{Direction, Error, Range, Result, Row, Tally};

/// Longer than the server's own limit on a statement, so it only ends waits for a dead backend.
const PATIENCE: Duration = Duration::from_secs(35);
const KEYS_AT_ONCE: usize = 1024;

/// A queue that several tasks take from.
pub type Jobs<T> = Arc<Mutex<mpsc::Receiver<T>>>;

pub struct Lookup<T> {
    pub keys: Vec<Bytes>,
    pub reply: oneshot::Sender<Result<Vec<T>>>,
}

pub struct Scan {
    pub range: Range,
    pub direction: Direction,
    pub limit: usize,
    pub reply: oneshot::Sender<Result<Vec<Row>>>,
}

/// What a point read finds.
pub trait Found: Clone + Default + Send + Sync + 'static {
    /// Gives one row, with one array: an item for each key.
    fn query(revision: Revision) -> &'static str;

    fn decode(row: &tokio_postgres::Row) -> std::result::Result<Vec<Self>, tokio_postgres::Error>;
}

impl Found for Option<Bytes> {
    fn query(_: Revision) -> &'static str {
        "SELECT ARRAY(
            SELECT (SELECT value FROM apus.rows WHERE key = wanted)
            FROM unnest($1::bytea[]) WITH ORDINALITY AS k (wanted, place) ORDER BY place)"
    }

    fn decode(row: &tokio_postgres::Row) -> std::result::Result<Vec<Self>, tokio_postgres::Error> {
        let values: Vec<Option<&[u8]>> = row.try_get(0)?;
        Ok(values.into_iter().map(|value| value.map(Bytes::copy_from_slice)).collect())
    }
}

impl Found for Tally {
    fn query(revision: Revision) -> &'static str {
        match revision {
            Revision::First => {
                "SELECT ARRAY(
                    SELECT unnest(coalesce((SELECT tally FROM apus.tallies WHERE key = wanted), '{0,0,0}'))
                    FROM unnest($1::bytea[]) WITH ORDINALITY AS k (wanted, place) ORDER BY place)"
            }
            Revision::Generations => include_str!("tallies.sql"),
        }
    }

    fn decode(row: &tokio_postgres::Row) -> std::result::Result<Vec<Self>, tokio_postgres::Error> {
        Ok(row.try_get::<_, Vec<i64>>(0)?.as_chunks().0.to_vec())
    }
}

/// Runs until the connection is of no more use, and says why. Lookups are gathered before their
/// query is sent and never after, as one that joined later could miss an acknowledged write.
pub async fn serve_lookups<T: Found>(guard: Guard, jobs: Jobs<Lookup<T>>) -> Error {
    let connection = guard.client();
    let statement = match connection.prepare(T::query(guard.revision())).await {
        Ok(statement) => statement,
        Err(error) => return failed(error),
    };
    while let Some(lookups) = gather(&jobs).await {
        let (mut keys, mut places) = (Vec::new(), HashMap::new());
        for key in lookups.iter().flat_map(|lookup| &lookup.keys).filter(|key| is_key(key)) {
            places.entry(&key[..]).or_insert_with(|| {
                keys.push(&key[..]);
                keys.len() - 1
            });
        }
        let query =
            async { connection.query_one(&statement, &[&keys]).await.and_then(|row| T::decode(&row)) };
        let found = match within(PATIENCE, guard.vouch_for(query)).await {
            Ok(found) => found.map_err(failed),
            Err(error) => {
                lookups.into_iter().for_each(|lookup| drop(lookup.reply.send(Err(error.clone()))));
                return error;
            }
        };
        let answer = |lookup: &Lookup<T>| {
            let found = found.as_ref().map_err(Error::clone)?;
            let item = |key: &Bytes| places.get(&key[..]).and_then(|&place| found.get(place)).cloned();
            Ok(lookup.keys.iter().map(|key| item(key).unwrap_or_default()).collect())
        };
        let answers: Vec<_> = lookups.iter().map(answer).collect();
        for (lookup, answer) in lookups.into_iter().zip(answers) {
            let _ = lookup.reply.send(answer);
        }
        if connection.is_closed() {
            break;
        }
    }
    disconnected()
}

async fn gather<T>(jobs: &Jobs<Lookup<T>>) -> Option<Vec<Lookup<T>>> {
    let mut jobs = jobs.lock().await;
    let first = jobs.recv().await?;
    // The other tasks that are ready join the round trip.
    tokio::task::yield_now().await;
    let (mut keys, mut lookups) = (first.keys.len(), vec![first]);
    while keys < KEYS_AT_ONCE
        && let Ok(lookup) = jobs.try_recv()
    {
        keys += lookup.keys.len();
        lookups.push(lookup);
    }
    Some(lookups)
}

/// Runs until the connection is of no more use, and says why.
pub async fn serve_scans(guard: Guard, jobs: Jobs<Scan>) -> Error {
    let connection = guard.client();
    let query = |order| {
        format!("SELECT key, value FROM apus.rows WHERE key >= $1 AND key < $2 ORDER BY key {order} LIMIT $3")
    };
    let (forward, backward) = (query("ASC"), query("DESC"));
    let (forward, backward) =
        match tokio::try_join!(connection.prepare(&forward), connection.prepare(&backward)) {
            Ok(statements) => statements,
            Err(error) => return failed(error),
        };
    while !connection.is_closed() {
        let Some(scan) = jobs.lock().await.recv().await else { break };
        if scan.reply.is_closed() {
            continue;
        }
        let statement = if scan.direction == Direction::Forward { &forward } else { &backward };
        match within(PATIENCE, guard.vouch_for(read_range(connection, statement, &scan))).await {
            Ok(rows) => drop(scan.reply.send(rows)),
            Err(error) => {
                let _ = scan.reply.send(Err(error.clone()));
                return error;
            }
        }
    }
    disconnected()
}

async fn read_range(connection: &Client, statement: &Statement, scan: &Scan) -> Result<Vec<Row>> {
    let (start, end) = (&scan.range.start[..], &scan.range.end[..]);
    let limit = i64::try_from(scan.limit).unwrap_or(i64::MAX);
    let rows = connection.query(statement, &[&start, &end, &limit]).await.map_err(failed)?;
    rows.iter().map(|row| Ok((bytes_in(row, 0)?, bytes_in(row, 1)?))).collect()
}

pub fn bytes_in(row: &tokio_postgres::Row, column: usize) -> Result<Bytes> {
    row.try_get(column).map(Bytes::copy_from_slice).map_err(failed)
}
