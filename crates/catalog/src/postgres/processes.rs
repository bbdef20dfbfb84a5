//! Who is connected. Every release's writer holds a slot's lock, and since the first, one that names its level.
//!
//! Nothing is stored, so a process leaves the list with its connection.

use tokio_postgres::Client;

use super::failure::failed;
use super::schema::{LOCK_CLASS, SLOTS_MAX};
use crate::{Level, Process, Result};

/// The first half of the locks whose second half is a level.
const LEVEL_CLASS: i32 = i32::from_be_bytes(*b"apul");
/// Comes between a writer's application name and its version, which its name follows.
const MARK: &str = " / ";

/// Comes before the slot is claimed, so that the process never looks older than it is.
pub async fn introduce(writer: &Client, name: Option<&str>) -> Result<()> {
    let lock = format!("SELECT pg_advisory_lock_shared({LEVEL_CLASS}, {})", Level::NEWEST);
    writer.batch_execute(&lock).await.map_err(failed)?;
    let Some(name) = name else { return Ok(()) };
    // PostgreSQL keeps 63 bytes.
    let rename =
        "SELECT set_config('application_name', left(current_setting('application_name'), 16) || $1, false)";
    let suffix = format!("{MARK}{} {name}", env!("CARGO_PKG_VERSION"));
    writer.execute(rename, &[&suffix]).await.map(drop).map_err(failed)
}

pub async fn list(client: &Client) -> Result<Vec<Process>> {
    // Readers try a free slot's lock in shared mode. The connections of other roles show no address.
    let query = format!(
        "WITH locks AS MATERIALIZED (
            SELECT pid, classid::bigint AS class, objid::bigint AS id, mode FROM pg_locks
            WHERE locktype = 'advisory' AND objsubid = 2 AND granted
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        )
        SELECT (SELECT max(id) FROM locks l WHERE l.pid = s.pid AND l.class = {LEVEL_CLASS}),
            coalesce(a.application_name, ''),
            concat(
                'the process connected', ' from ' || host(a.client_addr) || ' port ' || a.client_port,
                ' since ' || to_char(a.backend_start AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS \"UTC\"'),
                ' to backend ', s.pid, ' of PostgreSQL'
            )
        FROM locks s LEFT JOIN pg_stat_activity a USING (pid)
        WHERE s.class = {LOCK_CLASS} AND s.id < {SLOTS_MAX} AND s.mode = 'ExclusiveLock' ORDER BY s.id"
    );
    let rows = client.query_typed(&query, &[]).await.map_err(failed)?;
    rows.iter().map(|row| decode(row).map_err(failed)).collect()
}

fn decode(row: &tokio_postgres::Row) -> Result<Process, tokio_postgres::Error> {
    let level = row.try_get::<_, Option<i64>>(0)?.and_then(|level| u8::try_from(level).ok()?.try_into().ok());
    let introduction = row.try_get::<_, &str>(1)?.rsplit_once(MARK).filter(|_| level.is_some());
    let (version, name) = introduction.and_then(|(_, said)| said.split_once(' ')).unzip();
    Ok(Process {
        name: name.unwrap_or(row.try_get(2)?).to_owned(),
        version: version.map(str::to_owned),
        level: level.unwrap_or(Level::ONE),
    })
}
