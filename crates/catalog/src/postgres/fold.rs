//! Making one row of the rows that several writers have for a counter.

use bytes::Bytes;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::batch::Lockable;
use super::failure::failed;
use super::schema::GATE_LOCK;
use crate::Result;

/// It takes the locks that clearing a counter does, and passes over a counter rather than wait. A row that changed
/// between the snapshot and the lock is deleted as it is now. No writer has the slot -1. Since no sum changes,
/// nothing is lost with the commit, so it needn't keep writers waiting for a flush.
const FOLD: &str = "
    WITH taken AS (
        SELECT key FROM unnest($1, $2) AS wanted (key, lock_id)
        WHERE CASE
            WHEN (SELECT count(*) FROM apus.counters c WHERE c.key = wanted.key) < 2 THEN false
            WHEN pg_try_advisory_xact_lock_shared($3) THEN pg_try_advisory_xact_lock(lock_id)
        END
    ), shares AS (
        DELETE FROM apus.counters WHERE key = ANY (ARRAY(SELECT key FROM taken))
        RETURNING key, first, second, third, raised, set_config('synchronous_commit', 'off', true)
    )
    INSERT INTO apus.counters (key, slot, first, second, third, raised)
    SELECT key, -1, sum(first), sum(second), sum(third), max(raised) FROM shares GROUP BY key";

pub async fn counters(client: &Client, keys: &[Bytes]) -> Result<()> {
    let (keys, locks): (Vec<_>, Vec<_>) =
        keys.iter().map(|key| (&key[..], Lockable::Counter(key).id())).unzip();
    let parameters =
        [(&keys as _, Type::BYTEA_ARRAY), (&locks as _, Type::INT8_ARRAY), (&GATE_LOCK as _, Type::INT8)];
    client.query_typed(FOLD, &parameters).await.map(drop).map_err(failed)
}
