use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;

use super::address::Address;
use super::connection::Connection;
use super::failure::{disconnected, failed, within};
use super::progress::{Progress, replaced};
use super::readers::{Jobs, Lookup, Scan, serve_lookups, serve_scans};
use super::relief::Relief;
use super::replication::{Guard, Replication};
use super::writer::{Commit, WAITING_MAX, Writer};
use super::{level, processes, schema};
use crate::{Error, Result, Tally};

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
const HEARTBEAT_PATIENCE: Duration = Duration::from_secs(4);
const SET_UP_PATIENCE: Duration = Duration::from_secs(30);

/// The connections to one primary, and the tasks that use them. When one fails they all go, so that
/// nothing is read from a deposed primary while its successor is written to.
pub struct Session {
    tasks: JoinSet<Error>,
}

/// How callers reach a session. Whatever waits in a queue when the session ends is dropped.
pub struct Queues {
    pub commits: mpsc::Sender<Commit>,
    pub rows: mpsc::Sender<Lookup<Option<Bytes>>>,
    pub counters: mpsc::Sender<Lookup<Tally>>,
    pub scans: mpsc::Sender<Scan>,
    /// For cheap questions.
    pub control: Guard,
    pub primary: Address,
    pub replication: Arc<Replication>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    Create,
    /// An empty database in the place of a catalog that was in use is a fault, not a new cluster.
    Refuse,
}

impl Session {
    pub async fn open(
        addresses: &[Address],
        name: Option<&str>,
        progress: &Arc<Progress>,
        missing: Missing,
    ) -> Result<(Self, Queues)> {
        let (control, primary) = Connection::find_primary(addresses).await?;
        let control = Arc::new(control);
        within(SET_UP_PATIENCE, async {
            match missing {
                Missing::Create => schema::create_if_missing(&control).await?,
                Missing::Refuse if !schema::exists(&control).await? => return Err(replaced()),
                Missing::Refuse => {}
            }
            level::read(&control).await?;
            let replication = Replication::confirm_all(control.clone(), &primary.name).await?;
            let replication = replication.on(schema::revise(&control).await?);
            warn_of_risks(&control, primary, addresses.len() > 1).await?;
            let control = replication.guard(control).await?;
            progress.resume(&control).await?;
            Self::start(control, replication, primary, name, progress).await
        })
        .await
    }

    /// Waits for the first task to fail.
    pub async fn failure(&mut self) -> Error {
        self.tasks.join_next().await.and_then(std::result::Result::ok).unwrap_or_else(disconnected)
    }

    pub async fn close(mut self) {
        self.tasks.shutdown().await;
    }

    async fn start(
        control: Guard,
        replication: Arc<Replication>,
        primary: &Address,
        name: Option<&str>,
        progress: &Arc<Progress>,
    ) -> Result<(Self, Queues)> {
        let open = async || replication.guard(Arc::new(Connection::open(primary).await?)).await;
        let (writing, first_lookups, second_lookups, first_scans, second_scans) =
            tokio::try_join!(Connection::open(primary), open(), open(), open(), open())?;
        processes::introduce(&writing, name).await?;
        let slot = schema::claim_slot(&writing, progress.last_slot()).await?;
        let writer = Writer::new(writing, slot, control.clone(), progress.clone()).await?;
        let mut relief = Relief::new(primary.clone(), control.clone(), progress.clone(), slot);
        let (commits, waiting_commits) = mpsc::channel(WAITING_MAX);
        let ((rows, waiting_rows), (counters, waiting_counters), (scans, waiting_scans)) =
            (queue(), queue(), queue());

        let mut tasks = JoinSet::new();
        tasks.spawn(writer.run(waiting_commits, Some(Box::new(move |backlog| relief.relieve(backlog)))));
        tasks.spawn(serve_lookups(first_lookups, waiting_rows.clone()));
        tasks.spawn(serve_lookups(second_lookups.clone(), waiting_rows));
        tasks.spawn(serve_lookups(second_lookups, waiting_counters));
        tasks.spawn(serve_scans(first_scans, waiting_scans.clone()));
        tasks.spawn(serve_scans(second_scans, waiting_scans));
        tasks.spawn(heartbeat(control.clone(), replication.clone(), progress.clone()));
        Ok((
            Self { tasks },
            Queues { commits, rows, counters, scans, control, primary: primary.clone(), replication },
        ))
    }
}

async fn warn_of_risks(control: &Connection, primary: &Address, has_standbys: bool) -> Result<()> {
    let setting = async |name: &str| {
        control.query_one_scalar::<String, _>("SELECT current_setting($1)", &[&name]).await.map_err(failed)
    };
    for name in ["fsync", "full_page_writes"] {
        if setting(name).await? == "off" {
            tracing::warn!(
                "{} runs with {name} off: a power cut there can destroy the catalog",
                primary.name
            );
        }
    }
    if has_standbys && setting("synchronous_standby_names").await?.is_empty() {
        tracing::warn!(
            "{} waits for no standby: a failover can lose acknowledged writes; turn on synchronous replication",
            primary.name
        );
    }
    Ok(())
}

fn queue<T>() -> (mpsc::Sender<T>, Jobs<T>) {
    let (sender, receiver) = mpsc::channel(WAITING_MAX);
    (sender, Arc::new(Mutex::new(receiver)))
}

/// Tells a frozen server from a slow query, by asking something cheap on an idle connection.
async fn heartbeat(control: Guard, replication: Arc<Replication>, progress: Arc<Progress>) -> Error {
    loop {
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        let beat = async {
            replication.review_settings().await?;
            progress.refresh(&control).await
        };
        if let Err(error) = within(HEARTBEAT_PATIENCE, beat).await {
            return error;
        }
    }
}
