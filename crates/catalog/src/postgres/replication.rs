//! Keeps a commit from being shown before the synchronous standby has it.
//!
//! PostgreSQL hides a commit while its backend waits for the standby. If that wait is cut short, by a
//! restart, a cancel or the backend's end, the commit shows at once, and a failover can still lose it.
//! In each case the writer's session ends, which frees its slot. So the batches of a slot without a
//! writer are in doubt until the standby has confirmed a later commit, a *barrier*. A new session
//! doubts every slot, and takes one for itself only after its barrier.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Statement};

use super::connection::Connection;
use super::failure::{disconnected, failed};
use super::schema::{LOCK_CLASS, Revision};
use crate::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(3);
/// The row's lock lets only one backend at a time get stuck on a standby that is away.
const BARRIER: &str = "UPDATE apus.catalog SET format = format";

/// Slots, and how many batches each has committed.
type Batches = Vec<(i16, i64)>;

pub struct Replication {
    control: Arc<Connection>,
    primary: String,
    revision: Revision,
    /// Without a synchronous standby nothing is in doubt, and reads ask nothing more.
    is_synchronous: AtomicBool,
    /// Set once this session's own writer may have left such a commit.
    is_ended: AtomicBool,
    confirmed: Mutex<BTreeMap<i16, i64>>,
    /// Held during a barrier, so that readers with the same doubt share one.
    turn: tokio::sync::Mutex<()>,
}

/// Vouches for the reads on one connection.
#[derive(Clone)]
pub struct Guard {
    replication: Arc<Replication>,
    connection: Arc<Connection>,
    writerless: Statement,
    /// The statement that reads the catalog's progress, once this connection has needed it.
    pub progress: Arc<OnceCell<Statement>>,
}

impl Replication {
    /// Returns once the standby has everything that shows on the primary now.
    pub async fn confirm_all(control: Arc<Connection>, primary: &str) -> Result<Self> {
        let (is_synchronous, is_ended, confirmed, turn) = Default::default();
        let (primary, revision) = (primary.to_owned(), Revision::First);
        let replication = Self { control, primary, revision, is_synchronous, is_ended, confirmed, turn };
        if replication.review_settings().await? {
            // An import adds to the epoch's base, which here stands in as a slot.
            let all = "SELECT slot, batches FROM apus.slots
                UNION ALL SELECT -1::smallint, epoch_base FROM apus.catalog";
            replication.confirm(batches(replication.control.query_typed(all, &[]).await)?).await?;
        }
        Ok(replication)
    }

    pub fn on(self, revision: Revision) -> Arc<Self> {
        Arc::new(Self { revision, ..self })
    }

    fn is_synchronous(&self) -> bool {
        self.is_synchronous.load(Ordering::Relaxed)
    }

    /// Learns whether commits wait for a standby, which a reload can change.
    pub async fn review_settings(&self) -> Result<bool> {
        let query = "SELECT current_setting('synchronous_standby_names') <> '',
            current_setting('max_wal_senders') <> '0'";
        let row = self.control.query_typed_one(query, &[]).await.map_err(failed)?;
        let (is_synchronous, has_senders): (bool, bool) =
            (row.try_get(0).map_err(failed)?, row.try_get(1).map_err(failed)?);
        if is_synchronous && !has_senders {
            return Err(Error::Unusable(format!(
                "{} names a synchronous standby, but with max_wal_senders = 0 it waits for none; \
                 raise that, or clear synchronous_standby_names",
                self.primary
            )));
        }
        if self.is_synchronous.swap(is_synchronous, Ordering::Relaxed) && !is_synchronous {
            tracing::warn!(
                "{} no longer waits for a standby: a failover can lose acknowledged writes",
                self.primary
            );
        }
        Ok(is_synchronous)
    }

    /// The connection mustn't be a writer's, to which its own slot would look free.
    pub async fn guard(self: &Arc<Self>, connection: Arc<Connection>) -> Result<Guard> {
        let query = format!(
            "SELECT slot, batches FROM {} WHERE CASE WHEN pg_try_advisory_lock_shared({LOCK_CLASS}, slot)
                THEN pg_advisory_unlock_shared({LOCK_CLASS}, slot) END",
            self.revision.slots()
        );
        let writerless = connection.prepare(&query).await.map_err(failed)?;
        Ok(Guard { replication: self.clone(), connection, writerless, progress: Arc::default() })
    }

    async fn confirm(&self, shown: Batches) -> Result<()> {
        let is_confirmed = || {
            let confirmed = self.confirmed.lock();
            shown.iter().all(|(slot, batches)| confirmed.get(slot).unwrap_or(&0) >= batches)
        };
        if is_confirmed() {
            return Ok(());
        }
        let barrier = async {
            let _turn = self.turn.lock().await;
            if !is_confirmed() {
                self.control.batch_execute(BARRIER).await?;
                self.confirmed.lock().extend(shown.iter().copied());
            }
            Ok::<_, tokio_postgres::Error>(())
        };
        match tokio::time::timeout(PATIENCE, barrier).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(error)) if error.code() != Some(&SqlState::LOCK_NOT_AVAILABLE) => Err(failed(error)),
            _ => Err(Error::Unavailable(format!(
                "{} may hold commits that its synchronous standby lacks, and that standby confirms nothing; \
                 bring it back, or name another in synchronous_standby_names",
                self.primary
            ))),
        }
    }
}

impl Guard {
    pub fn client(&self) -> &Client {
        &self.connection
    }

    pub fn revision(&self) -> Revision {
        self.replication.revision
    }

    /// Gives the answer of `read` once it is safe to show. `read` must send its query on this guard's
    /// connection when it is first polled: the guard's own then follows it in the same round trip.
    pub async fn vouch_for<T>(&self, read: impl Future<Output = T>) -> Result<T> {
        let (answer, vouched) = tokio::join!(biased; read, self.vouch());
        vouched.map(|()| answer)
    }

    /// Returns once everything that was read before is safe to show.
    pub async fn vouch(&self) -> Result<()> {
        if !self.replication.is_synchronous() {
            return Ok(());
        }
        let writerless = batches(self.connection.query(&self.writerless, &[]).await)?;
        if self.replication.is_ended.load(Ordering::Relaxed) {
            return Err(disconnected());
        }
        self.replication.confirm(writerless).await
    }

    /// Vouches for nothing more in this session, without waiting for PostgreSQL to free its slot.
    pub fn end_session(&self) {
        self.replication.is_ended.store(true, Ordering::Relaxed);
    }
}

fn batches(rows: std::result::Result<Vec<tokio_postgres::Row>, tokio_postgres::Error>) -> Result<Batches> {
    let decode = |row: &tokio_postgres::Row| Ok((row.try_get(0)?, row.try_get(1)?));
    rows.and_then(|rows| rows.iter().map(decode).collect()).map_err(failed)
}
