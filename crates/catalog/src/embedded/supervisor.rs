//! Keeps a session running: starts one, looks after it, and replaces it when its index fails.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use apus_volume::ClusterId;
use parking_lot::RwLock;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::index::Engine;
use super::keeper::{Keeper, Notes, watchdog};
use super::opening::{self, Attempt, Earlier, Intent, Leftovers, Setup, Suspect};
use super::recovery::{IndexState, cause_of};
use super::session::{Facts, Session};
use super::vitals::Blame;
use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(5);
const RETRY_MAX: Duration = Duration::from_secs(5);
/// An index that fails again within this time has a failing disk.
const RELAPSE_WITHIN: Duration = Duration::from_secs(600);
/// Sessions that end as they start, before a first start is given up.
const FALSE_STARTS_MAX: usize = 3;

/// What the catalog's callers share with its supervisor.
pub struct Shared {
    /// Or why there is none for now.
    pub session: RwLock<Result<Arc<Session>, String>>,
    pub resumed: Notify,
    pub closing: Notify,
    pub facts: Arc<Facts>,
    pub notes: Notes,
    pub setup: Setup,
}

pub struct Supervisor {
    shared: Arc<Shared>,
    /// What to hold against an index in the next attempts, each weaker than the one before.
    suspects: Vec<Suspect>,
    last_failure: Option<(PathBuf, Instant)>,
    earlier: Option<Earlier>,
}

impl Shared {
    /// A short rebuild is waited for, so that callers never see it.
    pub async fn session(&self) -> Result<Arc<Session>> {
        let current = || self.session.read().clone().ok().filter(|it| it.vitals.cause_of_end().is_none());
        if let Some(session) = current() {
            return Ok(session);
        }
        let resumed = self.resumed.notified();
        if current().is_none() {
            let _ = timeout(self.setup.disks.limits.patience / 2, resumed).await;
        }
        self.session.read().clone().map_err(Error::Unavailable)
    }

    /// With the data folders that were added since the start, as the log may have spread to them.
    fn present_setup(&self) -> Setup {
        let mut folders = self.setup.folders.clone();
        let told = self.notes.folders.borrow().0.clone();
        for folder in told.unwrap_or_default() {
            if !folders.data.contains(&folder.path) {
                folders.data.push(folder.path);
            }
        }
        Setup { folders, engine: self.setup.engine.clone(), disks: self.setup.disks.clone() }
    }
}

impl Supervisor {
    pub async fn start(setup: Setup, intent: Intent) -> Result<(Self, Arc<Shared>)> {
        let (resumed, closing, facts, notes) = Default::default();
        let session = RwLock::new(Err("it is opening".into()));
        let shared = Arc::new(Shared { session, resumed, closing, facts, notes, setup });
        let mut supervisor =
            Self { shared: shared.clone(), suspects: Vec::new(), last_failure: None, earlier: None };
        let mut false_starts = 0;
        loop {
            let had_suspect = !supervisor.suspects.is_empty();
            match supervisor.begin_session(intent).await {
                Ok(()) => return Ok((supervisor, shared)),
                Err(_)
                    if false_starts < FALSE_STARTS_MAX
                        && (had_suspect || supervisor.last_failure.is_some()) =>
                {
                    false_starts += 1;
                }
                Err(cause) => return Err(Error::Unusable(cause)),
            }
        }
    }

    /// Returns once the catalog is closed.
    pub async fn run(mut self) {
        let shared = self.shared.clone();
        loop {
            let Ok(session) = shared.session.read().clone() else { return };
            let is_closing = tokio::select! {
                biased;
                () = shared.closing.notified() => true,
                () = watchdog::watch(&session) => false,
                () = Keeper::run(&session, &shared.notes, shared.setup.folders.catalog.clone()) => false,
            };
            if is_closing {
                return self.close(session).await;
            }
            let cause = session.vitals.cause_of_end().unwrap_or_default().to_owned();
            tracing::error!(folder = ?session.place.folder, "the catalog's index has failed: {cause}");
            *shared.session.write() = Err(format!("its index is being opened again, as {cause}"));
            let (owner, index) =
                (session.log.get().map(|log| log.history().0.owner), session.place.folder.clone());
            self.retire(session).await;
            self.earlier = Some(Earlier { owner, index, acknowledged: shared.facts.epoch() });
            tokio::select! {
                biased;
                () = shared.closing.notified() => return,
                () = self.reopen() => tracing::info!("the catalog serves again"),
            }
        }
    }

    async fn reopen(&mut self) {
        let mut pause = 10 * POLL;
        while let Err(cause) = self.begin_session(Intent::Existing).await {
            let complaint = format!("its index has failed, and {cause}");
            let earlier = std::mem::replace(&mut *self.shared.session.write(), Err(complaint.clone()));
            if earlier.err() != Some(complaint) {
                tracing::error!("the catalog can't be opened again yet: {cause}");
            }
            sleep(pause).await;
            pause = RETRY_MAX.min(2 * pause);
        }
    }

    async fn begin_session(&mut self, intent: Intent) -> Result<(), String> {
        let (setup, facts) = (self.shared.present_setup(), self.shared.facts.clone());
        let attempt = Attempt { intent, suspect: self.suspects.pop(), earlier: self.earlier.clone() };
        let (recovered, leftovers) =
            opening::open(&setup, &attempt).await.map_err(|error| error.to_string())?;
        let session = Session::start(recovered, facts, setup.disks.clone(), setup.engine.is_simulated());
        let session = Unstarted(Some(session.map_err(cause_of)?));
        if let Err(error) = watched(session.get(), session.get().pass(false)).await {
            self.retire(session.release()).await;
            return Err(cause_of(error));
        }
        let owner = session.get().log.get().map(|log| log.history().0.owner);
        self.put_away(leftovers, owner).await;
        self.suspects.clear();
        *self.shared.session.write() = Ok(session.release());
        self.shared.resumed.notify_waiters();
        Ok(())
    }

    /// What fails here is found again, by the keeper or the next start.
    async fn put_away(
        &self,
        Leftovers { diverged, indexes, was_rebuilt }: Leftovers,
        owner: Option<ClusterId>,
    ) {
        let Setup { disks, engine, .. } = &self.shared.setup;
        self.shared.notes.findings.lock().rebuilds += u64::from(was_rebuilt);
        for found in diverged {
            let _ = found.set_aside(disks).await;
        }
        for folder in indexes.into_iter().filter(|_| self.earlier.is_none()) {
            let (engine, doomed) = (engine.clone(), folder.clone());
            if let Err(error) = disks.run(&folder, move |_| remove_if_own(&*engine, &doomed, owner)).await {
                tracing::warn!(?folder, %error, "a catalog that isn't in use is left alone; move it elsewhere");
            }
        }
    }

    /// Lets the commits that wait finish, and leaves an index that needs no log to be whole.
    async fn close(mut self, session: Arc<Session>) {
        let disks = &session.disks;
        let finish = async {
            session.pass(false).await?;
            let members = session.log.get().map(|log| log.members()).unwrap_or_default();
            while members.iter().any(|member| member.lag_bytes() > 0 && member.fault().is_none()) {
                sleep(POLL).await;
            }
            let index = session.index.clone();
            match disks.run(&session.place.folder, move |_| index.flush()).await {
                Err(error) if error.kind() == ErrorKind::TimedOut => {
                    session.vitals.end_by(Blame::Hang, error.to_string())
                }
                Err(error) => tracing::warn!(%error, "closing the catalog without flushing its index"),
                Ok(()) => {}
            }
            Ok(())
        };
        if watched(&session, finish).await.is_err() && session.vitals.require_alive().is_err() {
            session.vitals.end_by(Blame::Hang, "it is closed");
        }
        *self.shared.session.write() = Err("it is closed".into());
        self.retire(session).await;
    }

    /// Waits for the session's folders to be free, unless they hang.
    async fn retire(&mut self, session: Arc<Session>) {
        let (disks, folder) = (session.disks.clone(), session.place.folder.clone());
        let replicas =
            session.log.get().map(|log| [log.members(), log.learners()].concat()).unwrap_or_default();
        let prompt = replicas.into_iter().filter(|replica| replica.waited() < disks.limits.patience / 2);
        let lives = Vec::from_iter(prompt.map(|replica| replica.life()));
        session.stop();
        let blame = session.vitals.blame().unwrap_or(Blame::Failure);
        let is_relapse = self
            .last_failure
            .as_ref()
            .is_some_and(|(last, at)| *last == folder && at.elapsed() < RELAPSE_WITHIN);
        self.last_failure = Some((folder.clone(), Instant::now()));
        self.suspects = Vec::from_iter((blame == Blame::Damage).then(|| Suspect::Damaged(folder.clone())));
        self.suspects.extend((blame == Blame::Hang || is_relapse).then(|| Suspect::Failing(folder.clone())));

        let is_held = || {
            let is_awaited = blame != Blame::Hang && Arc::strong_count(&session) > 1;
            is_awaited || lives.iter().any(|life| life.strong_count() > 0)
        };
        let release = async {
            while is_held() {
                sleep(POLL).await;
            }
        };
        let _ = timeout(disks.limits.patience, release).await;
        let cursors = std::mem::take(&mut *session.cursors.lock());
        let cursors =
            Vec::from_iter(cursors.iter().filter_map(|cursor| cursor.upgrade()?.try_lock()?.take()));
        let is_shared = Arc::strong_count(&session) > 1 && !session.is_simulated;
        // Closing the index waits for its disk, so the last to let go of it mustn't be a request.
        let disposal = async move {
            while is_shared && Arc::strong_count(&session) > 1 {
                sleep(10 * POLL).await;
            }
            disks.dispose(&folder, (cursors, session)).await;
        };
        if is_shared {
            tokio::spawn(disposal);
        } else {
            let _ =
                timeout(if blame == Blame::Hang { Duration::ZERO } else { Duration::MAX }, disposal).await;
        }
    }
}

/// Any index but one of `owner`'s log may be all that another store has of its catalog. It blocks.
fn remove_if_own(engine: &dyn Engine, folder: &Path, owner: Option<ClusterId>) -> io::Result<()> {
    if engine.look(folder)?.is_some_and(|sighting| sighting.has_index) {
        let index = engine.open(folder)?;
        let state = IndexState::read(&*index.view(), folder)?;
        let is_own = state.stamp.as_ref().is_some_and(|stamp| Some(stamp.position.owner) == owner);
        if !(is_own || state.is_blank || state.is_half_built) {
            return Err(io::Error::other("it belongs to another cluster, or is from before the log began"));
        }
    }
    engine.remove(folder, false)
}

async fn watched(session: &Session, work: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::select! {
        biased;
        outcome = work => outcome,
        () = watchdog::watch(session) => session.vitals.require_alive(),
    }
}

/// Stops a session whose start is cut short, as its threads would otherwise keep it.
struct Unstarted(Option<Arc<Session>>);

impl Unstarted {
    fn get(&self) -> &Session {
        self.0.as_ref().expect("only `release` takes it")
    }

    fn release(mut self) -> Arc<Session> {
        self.0.take().expect("it is released once")
    }
}

impl Drop for Unstarted {
    fn drop(&mut self) {
        self.0.iter().for_each(|session| session.stop());
    }
}
