//! The catalog of a single node: a log on its data disks, and an index of that log in one folder.
//!
//! Without a log, as at feature level 1, the index flushes each commit and is the only copy.

mod batch;
mod committer;
mod homes;
mod index;
mod keeper;
mod layout;
mod log;
mod opening;
mod published;
mod queue;
mod readers;
mod rebuild;
mod recovery;
mod replace;
mod session;
#[cfg(feature = "simulation")]
mod simulated;
mod status;
mod supervisor;
mod transfer;
mod tree;
mod vitals;

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use apus_volume::ClusterId;
use apus_volume::fs::RealFs;
use async_trait::async_trait;
use bytes::Bytes;

pub use self::homes::Folders;
use self::log::disks::Disks;
pub use self::log::disks::Limits;
pub use self::opening::Intent;
use self::opening::Setup;
use self::published::Answer;
use self::supervisor::{Shared, Supervisor};
use self::tree::Fjall;
use crate::{
    Catalog, DataFolder, Direction, Epoch, Error, Export, Level, LogStatus, Outcome, Range, Result, Rollback,
    Row, Tally, Transaction,
};

/// Dropping it finishes the commits that wait, and closes the folders.
pub struct Embedded {
    shared: Arc<Shared>,
    supervisor: Option<JoinHandle<()>>,
}

impl Embedded {
    /// Opens the catalog in `dir`, or creates it, with no log. Blocks while the journal is replayed.
    pub fn open(dir: &Path) -> Result<Self> {
        Self::open_on(
            Folders { catalog: Some(dir.into()), data: Vec::new() },
            Limits::default(),
            Intent::Create,
        )
    }

    /// Opens a node's catalog. Blocks while its log is replayed, or its index is rebuilt.
    ///
    /// A catalog that has no log yet begins one once [`Catalog::use_folders`] is called, at level 2 or above.
    pub fn open_on(folders: Folders, limits: Limits, intent: Intent) -> Result<Self> {
        let unstarted = |error: &dyn std::fmt::Display| Error::Unusable(format!("can't start it: {error}"));
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(|error| unstarted(&error))?;
        let setup = Setup {
            folders,
            engine: Arc::new(Fjall),
            disks: Arc::new(Disks::new(Arc::new(RealFs), limits, seed)),
        };
        // A runtime of its own, so that its flushes queue behind nothing, and a busy one delays no time-out.
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().thread_name("catalog-disk");
        let (reply, replied) = mpsc::channel();
        let supervise = move || {
            let runtime = match runtime.build() {
                Ok(runtime) => runtime,
                Err(error) => return drop(reply.send(Err(unstarted(&error)))),
            };
            match runtime.block_on(Supervisor::start(setup, intent)) {
                Ok((supervisor, shared)) => {
                    let _ = reply.send(Ok(shared));
                    runtime.block_on(supervisor.run());
                }
                Err(error) => drop(reply.send(Err(error))),
            }
            // A disk that hangs mustn't keep the process from ending.
            runtime.shutdown_background();
        };
        let thread = std::thread::Builder::new().name("catalog".into()).spawn(supervise);
        let supervisor = Some(thread.map_err(|error| unstarted(&error))?);
        Ok(Self { shared: replied.recv().map_err(|error| unstarted(&error))??, supervisor })
    }

    /// Where its index is now.
    pub async fn folder(&self) -> Result<PathBuf> {
        Ok(self.shared.session().await?.place.folder.clone())
    }

    async fn look_up<T: Answer>(&self, keys: &[Bytes]) -> Result<Vec<T>> {
        // What the cache has costs no reference to the session.
        let cached = self.shared.session.read().as_ref().ok().map(|session| session.cached(keys));
        let missed = match cached {
            Some(cached) if cached.missing.is_empty() => return Ok(cached.answers),
            missed => missed,
        };
        let session = self.shared.session().await?;
        match session.look_up(missed.unwrap_or_else(|| session.cached(keys))).await {
            // The read may be what found the damage.
            Err(_) if session.vitals.cause_of_end().is_some() => {
                drop(session);
                let session = self.shared.session().await?;
                session.look_up(session.cached(keys)).await
            }
            outcome => outcome,
        }
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        self.shared.closing.notify_one();
        let _ = self.supervisor.take().map(JoinHandle::join);
    }
}

#[async_trait]
impl Catalog for Embedded {
    async fn get(&self, keys: &[Bytes]) -> Result<Vec<Option<Bytes>>> {
        self.look_up(keys).await
    }

    async fn scan(&self, range: Range, direction: Direction, limit: usize) -> Result<Vec<Row>> {
        let range = range.clamped();
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let session = self.shared.session().await?;
        match session.scan(range.clone(), direction, limit).await {
            Err(_) if session.vitals.cause_of_end().is_some() => {
                drop(session);
                self.shared.session().await?.scan(range, direction, limit).await
            }
            outcome => outcome,
        }
    }

    async fn counters(&self, keys: &[Bytes]) -> Result<Vec<Tally>> {
        self.look_up(keys).await
    }

    async fn commit(&self, transaction: Transaction) -> Result<Outcome> {
        let weight = transaction.weigh()?;
        self.shared.session().await?.commit(transaction, weight, 0).await
    }

    fn epoch(&self) -> Epoch {
        self.shared.facts.epoch()
    }

    fn rollback(&self) -> Option<Rollback> {
        *self.shared.facts.rollback.lock()
    }

    async fn confirm_epoch(&self, reached: Epoch) -> Result<()> {
        let kept = self.epoch();
        if kept >= reached {
            return Ok(());
        }
        self.shared.session().await?.record_rollback(Rollback { kept, reached }).await
    }

    async fn acknowledge_rollback(&self) -> Result<()> {
        let mut transaction = Transaction::default();
        transaction.delete(Bytes::from_static(layout::ROLLBACK_KEY));
        let reached = self.rollback().map_or(0, |rollback| rollback.reached);
        let _ = self.shared.session().await?.commit(transaction, 1, reached).await?;
        *self.shared.facts.rollback.lock() = None;
        Ok(())
    }

    fn level(&self) -> Level {
        self.shared.facts.level()
    }

    async fn raise_level(&self, level: Level) -> Result<()> {
        loop {
            let current = self.level();
            if current >= level {
                return Ok(());
            }
            let mut transaction = Transaction::freeing_space();
            transaction.check(Bytes::from_static(layout::FORMAT_KEY), Some(layout::encode_level(current)));
            transaction.put(Bytes::from_static(layout::FORMAT_KEY), layout::encode_level(level));
            let _ = self.shared.session().await?.commit(transaction, 1, 0).await?;
        }
    }

    fn use_folders(&self, owner: ClusterId, folders: Vec<DataFolder>) {
        if !self.shared.setup.folders.data.is_empty()
            && *self.shared.facts.owner.get_or_init(|| owner) == owner
        {
            self.shared
                .notes
                .folders
                .send_if_modified(|(told, _)| told.replace(folders.clone()) != Some(folders));
        }
    }

    async fn await_copies(&self) {
        let (notes, mut request) = (&self.shared.notes, 0);
        notes.folders.send_modify(|(_, requests)| {
            *requests += 1;
            request = *requests;
        });
        let _ = notes.served.subscribe().wait_for(|&served| served >= request).await;
    }

    fn log_status(&self) -> Option<LogStatus> {
        self.shared.status()
    }

    async fn audit_log(&self) -> Result<Vec<String>> {
        Ok(keeper::audit_once(&*self.shared.session().await?, &self.shared.notes, u64::MAX).await)
    }

    fn damage(&self) -> Option<String> {
        self.shared.session.read().as_ref().ok()?.damage.get().cloned()
    }

    async fn export(&self) -> Result<Export> {
        transfer::export(&self.shared.session().await?).await
    }

    async fn import(&self, export: Export) -> Result<()> {
        transfer::import(&*self.shared.session().await?, export).await
    }
}
