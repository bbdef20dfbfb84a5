//! The catalog of a cluster: tables in PostgreSQL, which any number of processes share.

mod address;
mod batch;
mod ceilings;
mod connection;
mod failure;
mod fold;
mod level;
mod password_file;
mod processes;
mod progress;
mod readers;
mod relief;
mod replication;
mod schema;
mod session;
mod tls;
mod transfer;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::RwLock;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::AbortHandle;

use self::address::Address;
use self::connection::Connection;
use self::failure::{disconnected, failed, no_answer, within};
use self::progress::Progress;
use self::readers::{Lookup, Scan};
use self::replication::Guard;
use self::session::{Missing, Queues, Session};
use self::writer::Commit;
use crate::{
    Catalog, Direction, Epoch, Error, Export, Level, Outcome, Process, Range, Result, Rollback, Row, Tally,
    Transaction,
};

const WAITING_COMMIT_BYTES_MAX: usize = 64 << 20;
const RECONNECT_INTERVAL: Duration = Duration::from_millis(250);
const ADMIN_PATIENCE: Duration = Duration::from_secs(10);

/// While PostgreSQL is away every call fails at once, and a task looks for the primary.
pub struct Postgres {
    shared: Arc<Shared>,
    commit_budget: Arc<Semaphore>,
    supervisor: AbortHandle,
}

struct Shared {
    addresses: Vec<Address>,
    name: Option<String>,
    progress: Arc<Progress>,
    /// The session's queues, or why there is no session.
    queues: RwLock<Result<Queues>>,
}

impl Postgres {
    /// Whether a setting names a PostgreSQL catalog, and not a folder.
    pub fn is_url(text: &str) -> bool {
        ["postgres://", "postgresql://"].iter().any(|scheme| text.trim_start().starts_with(scheme))
    }

    /// Finds the primary among the URL's hosts, and creates the schema if the database has none.
    /// After `Error::Unavailable`, trying again can help.
    pub async fn connect(url: &str) -> Result<Self> {
        Self::open(url, None).await
    }

    /// As [`Postgres::connect`], for a process that others list by `name`, of which some 40 bytes are kept.
    pub async fn connect_as(url: &str, name: &str) -> Result<Self> {
        Self::open(url, Some(name.to_owned())).await
    }

    async fn open(url: &str, name: Option<String>) -> Result<Self> {
        let (addresses, progress) = (address::parse(url)?, Arc::default());
        let (session, queues) =
            Session::open(&addresses, name.as_deref(), &progress, Missing::Create).await?;
        let shared = Arc::new(Shared { addresses, name, progress, queues: RwLock::new(Ok(queues)) });
        let supervisor = tokio::spawn(supervise(shared.clone(), session)).abort_handle();
        Ok(Self { shared, commit_budget: Arc::new(Semaphore::new(WAITING_COMMIT_BYTES_MAX)), supervisor })
    }

    async fn ask<J, T>(
        &self,
        queue: fn(&Queues) -> &mpsc::Sender<J>,
        job: impl FnOnce(oneshot::Sender<Result<T>>) -> J,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        match queue(self.shared.queues.read().as_ref().map_err(Error::clone)?).try_send(job(reply)) {
            Ok(()) => {}
            Err(TrySendError::Full(_)) => return Err(overloaded()),
            Err(TrySendError::Closed(_)) => return Err(disconnected()),
        }
        replied.await.map_err(|_| disconnected())?
    }

    async fn spare_connection(&self) -> Result<Guard> {
        let session = |queues: &Queues| (queues.primary.clone(), queues.replication.clone());
        let (primary, replication) = self.shared.queues.read().as_ref().map(session).map_err(Error::clone)?;
        let connection = Arc::new(Connection::open(&primary).await?);
        within(ADMIN_PATIENCE, replication.guard(connection)).await
    }
}

async fn supervise(shared: Arc<Shared>, mut session: Session) {
    loop {
        let mut failure = session.failure().await;
        tracing::warn!("{failure}; reconnecting");
        *shared.queues.write() = Err(failure.clone());
        session.close().await;
        session = loop {
            match Session::open(&shared.addresses, shared.name.as_deref(), &shared.progress, Missing::Refuse)
                .await
            {
                Ok((session, queues)) => {
                    tracing::info!("the catalog is back, at {}", queues.primary.name);
                    *shared.queues.write() = Ok(queues);
                    break session;
                }
                Err(error) if error.to_string() != failure.to_string() => {
                    tracing::warn!("{error}");
                    *shared.queues.write() = Err(error.clone());
                    failure = error;
                }
                Err(_) => {}
            }
            tokio::time::sleep(RECONNECT_INTERVAL).await;
        };
    }
}

fn overloaded() -> Error {
    Error::Unavailable("too many requests are waiting for PostgreSQL".into())
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.supervisor.abort();
    }
}

#[async_trait]
impl Catalog for Postgres {
    async fn get(&self, keys: &[Bytes]) -> Result<Vec<Option<Bytes>>> {
        self.ask(|queues| &queues.rows, |reply| Lookup { keys: keys.to_vec(), reply }).await
    }

    async fn scan(&self, range: Range, direction: Direction, limit: usize) -> Result<Vec<Row>> {
        self.ask(|queues| &queues.scans, |reply| Scan { range: range.clamped(), direction, limit, reply })
            .await
    }

    async fn counters(&self, keys: &[Bytes]) -> Result<Vec<Tally>> {
        self.ask(|queues| &queues.counters, |reply| Lookup { keys: keys.to_vec(), reply }).await
    }

    async fn fold_counters(&self, keys: &[Bytes]) -> Result<()> {
        let control = self.shared.queues.read().as_ref().map_err(Error::clone)?.control.clone();
        within(ADMIN_PATIENCE, fold::counters(control.client(), keys)).await
    }

    async fn commit(&self, transaction: Transaction) -> Result<Outcome> {
        let weight = transaction.weigh()? as u32;
        let share = self.commit_budget.clone().try_acquire_many_owned(weight).map_err(|_| overloaded())?;
        self.ask(|queues| &queues.commits, |reply| Commit { transaction, share, reply }).await
    }

    fn epoch(&self) -> Epoch {
        self.shared.progress.epoch()
    }

    fn rollback(&self) -> Option<Rollback> {
        self.shared.progress.rollback()
    }

    async fn confirm_epoch(&self, reached: Epoch) -> Result<()> {
        if self.epoch() >= reached {
            return Ok(());
        }
        let connection = self.spare_connection().await?;
        let record = "UPDATE apus.catalog SET rollback_kept = least(rollback_kept, found.epoch),
                rollback_reached = greatest(rollback_reached, $1::bigint)
            FROM (SELECT epoch FROM apus.progress) found WHERE found.epoch < $1::bigint";
        within(ADMIN_PATIENCE, async {
            connection.client().execute(record, &[&reached.cast_signed()]).await.map_err(failed)?;
            self.shared.progress.refresh(&connection).await
        })
        .await
    }

    async fn acknowledge_rollback(&self) -> Result<()> {
        let connection = self.spare_connection().await?;
        let forget = "UPDATE apus.catalog SET rollback_kept = NULL, rollback_reached = NULL,
            epoch_base = epoch_base + greatest(0, rollback_reached - (SELECT epoch FROM apus.progress))";
        within(ADMIN_PATIENCE, async {
            connection.client().batch_execute(forget).await.map_err(failed)?;
            self.shared.progress.refresh(&connection).await
        })
        .await
    }

    fn level(&self) -> Level {
        self.shared.progress.level()
    }

    async fn raise_level(&self, level: Level) -> Result<()> {
        let connection = self.spare_connection().await?;
        let raised = tokio::time::timeout(ADMIN_PATIENCE, level::raise(connection.client(), level)).await;
        raised.map_err(|_| Error::UnknownOutcome(no_answer(ADMIN_PATIENCE)))??;
        within(ADMIN_PATIENCE, self.shared.progress.refresh(&connection)).await
    }

    async fn processes(&self) -> Result<Vec<Process>> {
        let control = self.shared.queues.read().as_ref().map_err(Error::clone)?.control.clone();
        within(ADMIN_PATIENCE, processes::list(control.client())).await
    }

    async fn export(&self) -> Result<Export> {
        transfer::export(self.spare_connection().await?).await
    }

    async fn import(&self, export: Export) -> Result<()> {
        let connection = self.spare_connection().await?;
        transfer::import(connection.client(), export).await?;
        within(ADMIN_PATIENCE, self.shared.progress.refresh(&connection)).await
    }
}
