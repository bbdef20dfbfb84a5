//! Looking after a session's log: who holds it, its checkpoints, and its files.

mod checkpoints;
mod members;
pub mod watchdog;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::{join_all, join3};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::homes::{Folders, Sight};
use super::log::Log;
use super::log::audit::audit;
use super::log::position::MemberId;
use super::session::Session;
use super::vitals::Blame;
use crate::{DataFolder, Level};

const ROUND_INTERVAL: Duration = Duration::from_secs(1);
const FIRST_AUDIT_AFTER: Duration = Duration::from_secs(10);
const AUDIT_INTERVAL: Duration = Duration::from_secs(300);

/// What the keeper is told and what it has found. It outlasts sessions.
#[derive(Default)]
pub struct Notes {
    /// `None` until the store has checked the folders. The number counts requests for a round.
    pub folders: watch::Sender<(Option<Vec<DataFolder>>, u64)>,
    /// The last request that a round has served.
    pub served: watch::Sender<u64>,
    pub findings: Mutex<Findings>,
}

#[derive(Default)]
pub struct Findings {
    /// Why these folders hold no copy.
    pub faults: BTreeMap<PathBuf, String>,
    pub wanted_copies: usize,
    pub set_aside: Vec<PathBuf>,
    pub checkpoints: u64,
    pub rebuilds: u64,
    /// When a folder may get a copy again, and the pause before that.
    retries: BTreeMap<PathBuf, (Instant, Duration)>,
    /// The members whose files the auditor has found damaged.
    damaged: BTreeSet<MemberId>,
}

pub struct Keeper<'a> {
    session: &'a Arc<Session>,
    notes: &'a Notes,
    /// The catalog's own folder, if it was given one.
    named: Option<PathBuf>,
    checkpoint_after: Instant,
    /// How often in a row the stale log in each folder couldn't be read.
    unread: BTreeMap<PathBuf, u32>,
}

/// A folder in one round.
struct Home {
    path: PathBuf,
    sight: io::Result<Sight>,
    /// It is the owner's, so its files may be touched.
    is_ours: bool,
    is_leaving: bool,
}

impl<'a> Keeper<'a> {
    /// Never returns.
    pub async fn run(session: &'a Arc<Session>, notes: &'a Notes, named: Option<PathBuf>) {
        let keeper =
            Self { session, notes, named, checkpoint_after: Instant::now(), unread: BTreeMap::new() };
        join3(keeper.make_rounds(), make_spares(session), audit_members(session, notes)).await;
    }

    async fn make_rounds(mut self) {
        let (session, mut told) = (self.session, self.notes.folders.subscribe());
        loop {
            let (folders, request) = told.borrow_and_update().clone();
            self.check_index().await;
            if let Some(folders) = folders.filter(|_| session.facts.level() >= Level::TWO) {
                if session.log.get().is_none() {
                    let _ = session.pass(false).await;
                }
                if let Some(log) = session.log.get() {
                    let homes = self.look(folders).await;
                    self.tend(log, &homes).await;
                }
            }
            self.notes.served.send_replace(request);
            let cramped = async {
                loop {
                    sleep(session.disks.limits.tick()).await;
                    if session.lacks_room.load(Ordering::Relaxed) {
                        return;
                    }
                }
            };
            let _ = timeout(ROUND_INTERVAL, async {
                tokio::select! { biased; _ = told.changed() => {}, () = cramped => {} }
            })
            .await;
        }
    }

    /// So that an index whose disk has gone is noticed before the next write.
    async fn check_index(&self) {
        let (session, index) = (self.session, self.session.index.clone());
        let Some(log) = session.log.get() else { return };
        match session.disks.run(&session.place.folder, move |_| index.check()).await {
            Err(error) if error.kind() != io::ErrorKind::TimedOut => session.vitals.end(error.to_string()),
            Err(error) if watchdog::has_member_elsewhere(session, log) => {
                session.vitals.end_by(Blame::Hang, error.to_string());
            }
            _ => {}
        }
    }

    async fn look(&self, told: Vec<DataFolder>) -> Vec<Home> {
        let session = self.session;
        let folders =
            Folders { catalog: self.named.clone(), data: told.iter().map(|it| it.path.clone()).collect() };
        let look = async |path: PathBuf| {
            let (home, told) = (path.clone(), told.iter().find(|told| told.path == path));
            let sight = session.disks.run(&path, move |fs| Sight::of(fs, &home)).await;
            let is_ours = sight.as_ref().is_ok_and(|it| {
                told.is_none() || (it.owner.as_ref() == session.facts.owner.get() && it.level >= Level::TWO)
            });
            Home { path, sight, is_ours, is_leaving: told.is_some_and(|told| told.is_leaving) }
        };
        let homes = join_all(folders.homes().into_iter().map(look)).await;
        session
            .place
            .note_devices(&folders, homes.iter().filter_map(|home| Some((&home.path, home.device()?))));
        let set_aside = homes.iter().flat_map(|home| &home.sight).flat_map(|sight| sight.set_aside.clone());
        self.notes.findings.lock().set_aside = set_aside.collect();
        homes
    }
}

impl Home {
    fn device(&self) -> Option<u64> {
        self.sight.as_ref().ok().map(|sight| sight.device)
    }
}

/// Keeps a segment or two ready, so that no commit waits for blocks to be allocated.
async fn make_spares(session: &Session) {
    let limits = session.disks.limits;
    loop {
        sleep(limits.tick()).await;
        let wanting =
            session.log.get().map(Log::members).unwrap_or_default().into_iter().filter_map(|member| {
                let (spares, segments, bytes) = {
                    let files = member.files.lock();
                    (files.spares.len(), files.segments.len(), limits.segment_bytes(files.row_bytes()))
                };
                // The index's reserve is left on every disk, as which of them it shares isn't known here.
                let needed_bytes = 2 * bytes + session.index.reserve_bytes();
                let make = async move {
                    let make = member.run(move |member, fs| {
                        match fs.space(&member.home)?.free_bytes >= needed_bytes {
                            true => member.make_spare(fs, bytes),
                            false => Ok(()),
                        }
                    });
                    make.await
                };
                (spares < segments.min(2)).then_some(make)
            });
        join_all(Vec::from_iter(wanting)).await;
    }
}

async fn audit_members(session: &Session, notes: &Notes) {
    if session.disks.limits.audit_bytes_per_second == 0 {
        return;
    }
    sleep(FIRST_AUDIT_AFTER).await;
    loop {
        audit_once(session, notes, session.disks.limits.audit_bytes_per_second).await;
        sleep(AUDIT_INTERVAL).await;
    }
}

/// Gives the folders whose copies are damaged, each with its fault. The next checkpoint replaces them.
pub async fn audit_once(session: &Session, notes: &Notes, bytes_per_second: u64) -> Vec<String> {
    let audits = session.log.get().map(Log::members).unwrap_or_default().into_iter().map(|member| async move {
        let (id, folder) = (member.id, member.home.clone());
        let error = audit(&session.disks, member, bytes_per_second).await.err()?;
        tracing::error!(?folder, %error, "a copy of the catalog's log is damaged, and will be made again");
        notes.findings.lock().damaged.insert(id);
        Some(format!("{}: {error}", folder.display()))
    });
    join_all(audits).await.into_iter().flatten().collect()
}
