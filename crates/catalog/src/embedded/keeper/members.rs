//! Which folders hold the log.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::{Findings, Home, Keeper};
use crate::Epoch;
use crate::embedded::homes::spread;
use crate::embedded::index::Room;
use crate::embedded::log::Log;
use crate::embedded::log::files::{self, Files};
use crate::embedded::log::position::MEMBERS_MAX;
use crate::embedded::log::replica::{Replica, Tail};
use crate::embedded::log::survey::{Found, Relation};

/// A folder that fails again and again waits ever longer, since each return costs a checkpoint.
const RETRY_MIN: Duration = Duration::from_millis(500);
const RETRY_MAX: Duration = Duration::from_secs(300);
/// A stale log that can't be read in so many rounds is set aside unread.
const UNREAD_ROUNDS_MAX: u32 = 30;

impl Findings {
    fn note_fault(&mut self, home: &Path, cause: String) {
        if self.faults.get(home) != Some(&cause) {
            tracing::error!(folder = ?home, "it holds no copy of the catalog's log: {cause}");
            self.faults.insert(home.into(), cause);
        }
    }

    fn back_off(&mut self, home: &Path, cause: String) {
        let (now, last) = (Instant::now(), self.retries.get(home));
        let pause = last
            .filter(|(at, _)| now < *at + RETRY_MAX)
            .map_or(RETRY_MIN, |(_, pause)| RETRY_MAX.min(2 * *pause));
        self.retries.insert(home.into(), (now + pause, pause));
        self.note_fault(home, cause);
    }
}

pub(super) fn lacks_room() -> io::Error {
    io::Error::new(io::ErrorKind::StorageFull, "its disk has too little room")
}

impl Keeper<'_> {
    pub(super) async fn tend(&mut self, log: &Log, homes: &[Home]) {
        self.review(log, homes).await;
        if log.needs_generation() {
            let _ = self.session.pass(false).await;
        }
        for (home, fault) in log.take_departures() {
            self.notes.findings.lock().back_off(&home, fault.cause);
        }
        if log.is_changing() {
            return;
        }
        let members = log.members();
        let is_member = |home: &Home| members.iter().any(|member| member.home == home.path);
        let mut free = Vec::new();
        for home in homes.iter().filter(|home| !is_member(home)) {
            if self.clear(log, home).await {
                free.push(home);
            }
        }
        let chosen = self.choose(homes, &members, &free);
        let enlisting = chosen.iter().filter(|home| !is_member(home)).map(|home| self.enlist(log, home));
        let recruits = Vec::from_iter(join_all(enlisting).await.into_iter().flatten());
        self.checkpoint_if_due(log, homes, &recruits).await;

        let all = Vec::from_iter(members.iter().chain(&recruits).filter(|it| it.fault().is_none()));
        let mut next =
            Vec::from_iter(chosen.iter().filter_map(|home| all.iter().find(|it| it.home == home.path)));
        // A member stays until its replacement is in.
        if next.len() < chosen.len().max(1) {
            let others = Vec::from_iter(all.iter().filter(|it| next.iter().all(|chosen| chosen.id != it.id)));
            next.extend(others.into_iter().take(MEMBERS_MAX - next.len()));
        }
        if !next.iter().map(|it| it.id).eq(members.iter().map(|it| it.id)) {
            log.propose(next.into_iter().map(|it| Arc::clone(it)).collect());
            let _ = self.session.pass(false).await;
        }
        for member in log.members() {
            if self.notes.findings.lock().faults.remove(&member.home).is_some() {
                tracing::info!(folder = ?member.home, "it holds a copy of the catalog's log again");
            }
        }
    }

    /// Fails the members whose folders are gone, and those whose room the index needs.
    async fn review(&self, log: &Log, homes: &[Home]) {
        let (session, members) = (self.session, log.members());
        let home_of = |member: &Replica| homes.iter().find(|home| home.path == member.home);
        for member in &members {
            match home_of(member).map(|home| &home.sight) {
                Some(Ok(sight)) if sight.member != Some(member.id) => {
                    member.fail(&io::Error::other("it was removed or unmounted"))
                }
                // A hang is the watchdog's to judge, and a lack of descriptors is no fault of the disk.
                Some(Err(error)) if error.kind() != io::ErrorKind::TimedOut && !is_shortage(error) => {
                    member.fail(error)
                }
                _ => {}
            }
        }
        let device = self.index_device(homes);
        let (beside, apart): (Vec<_>, Vec<_>) = (members.iter().filter(|member| member.fault().is_none()))
            .partition(|member| device.is_some() && home_of(member).and_then(Home::device) == device);
        let is_cramped = session.lacks_room.swap(false, Ordering::Relaxed);
        if beside.is_empty() || self.index_room().await == Room::Plenty {
            return;
        }
        // An index that flushes each commit is a copy too, and a smaller one.
        if is_cramped || !apart.is_empty() {
            beside.iter().for_each(|member| member.fail(&lacks_room()));
        } else {
            join_all(beside.into_iter().map(|member| self.trim(log, member, true))).await;
        }
    }

    async fn index_room(&self) -> Room {
        let (session, index) = (self.session, self.session.index.clone());
        let room = session.disks.run(&session.place.folder, move |_| Ok(index.room(0, false))).await;
        room.ok().filter(|&room| room != Room::Stuck).unwrap_or(Room::Plenty)
    }

    fn index_device(&self, homes: &[Home]) -> Option<u64> {
        let own = self.session.place.home();
        homes.iter().find(|home| home.path == own)?.device()
    }

    /// What must stay free in `home`, beyond the log's own needs.
    pub(super) fn reserve_bytes(&self, homes: &[Home], home: &Home) -> u64 {
        if home.device() == self.index_device(homes) { self.session.index.reserve_bytes() } else { 0 }
    }

    /// Gets rid of a log that is no member's, and says whether the folder can take a new one.
    async fn clear(&mut self, log: &Log, home: &Home) -> bool {
        let fault = match &home.sight {
            Ok(sight) if home.is_ours && sight.member.is_none() => return true,
            Ok(_) if home.is_ours => match self.dismiss(log, &home.path).await {
                Ok(()) => return true,
                // The last job of the copy that was here hasn't ended.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return false,
                Err(error) => error.to_string(),
            },
            Ok(_) => "it holds no disk of this store".into(),
            Err(error) => error.to_string(),
        };
        if !home.is_leaving {
            self.notes.findings.lock().note_fault(&home.path, fault);
        }
        false
    }

    async fn dismiss(&mut self, log: &Log, home: &Path) -> io::Result<()> {
        let (disks, path) = (&self.session.disks, home.to_owned());
        let Some(mut found) = disks.run(home, move |fs| Found::lock(fs, &path)).await? else { return Ok(()) };
        let unread = self.unread.entry(home.into()).or_default();
        let relation = match found.read_from(disks, Epoch::MAX).await {
            Ok(()) => {
                let (head, lineage) = log.history();
                found.relation_to(&head, &lineage)
            }
            Err(_) if *unread >= UNREAD_ROUNDS_MAX => Relation::Unknown,
            Err(error) => {
                *unread += 1;
                return Err(error);
            }
        };
        self.unread.remove(home);
        if let Relation::Diverged(rollback) = relation {
            tracing::error!(folder = ?home, "it went on without the other disks: {rollback}");
            self.session.record_rollback(rollback).await.map_err(io::Error::other)?;
        }
        if relation == Relation::Contained {
            return disks
                .run_long(home, move |fs| files::remove(fs, &found.home).map(|()| drop(found)))
                .await;
        }
        found.set_aside(disks).await
    }

    /// The index's disk comes first, and then the present members.
    fn choose<'h>(&self, homes: &'h [Home], members: &[Arc<Replica>], free: &[&'h Home]) -> Vec<&'h Home> {
        let (session, mut findings) = (self.session, self.notes.findings.lock());
        let (limits, index_bytes) = (session.disks.limits, session.index.bytes());
        let mut candidates =
            Vec::from_iter(members.iter().filter_map(|it| homes.iter().find(|home| home.path == it.home)));
        for &home in free.iter().filter(|home| !home.is_leaving) {
            // Beside the index it needs room to grow too, or it would soon have to go again.
            let growth_bytes = match self.reserve_bytes(homes, home) {
                0 => 0,
                reserve_bytes => reserve_bytes + limits.log_bytes(2 * index_bytes),
            };
            let needed_bytes = index_bytes + 2 * limits.segment_bytes(0) + growth_bytes;
            if home.sight.as_ref().is_ok_and(|sight| sight.free_bytes < needed_bytes) {
                findings.note_fault(&home.path, lacks_room().to_string());
            } else if findings.retries.get(&home.path).is_none_or(|(at, _)| *at <= Instant::now()) {
                candidates.push(home);
            }
        }
        let anchor = session.place.home();
        // The catalog's own folder counts only as a device of its own.
        let is_twin = |home: &Home| {
            Some(&home.path) == self.named.as_ref()
                && homes
                    .iter()
                    .any(|other| other.path != home.path && other.is_ours && other.device() == home.device())
        };
        let stays = |home: &&Home| !home.is_leaving && !is_twin(home);
        let apart = |homes: Vec<&'h Home>| {
            let devices =
                homes.into_iter().filter(stays).map(|home| (home, home.device().unwrap_or(u64::MAX)));
            spread(&Vec::from_iter(devices), MEMBERS_MAX)
        };
        // One that can't be seen is taken for a disk of its own.
        let (seen, unseen): (Vec<_>, Vec<_>) = homes.iter().partition(|home| home.is_ours);
        findings.wanted_copies =
            MEMBERS_MAX.min(apart(seen).len() + unseen.into_iter().filter(stays).count());
        candidates.sort_by_key(|home| home.path != anchor);
        apart(candidates)
    }

    async fn enlist(&self, log: &Log, home: &Home) -> Option<Arc<Replica>> {
        let (disks, changed) = (self.session.disks.clone(), log.changed.clone());
        let files = Files::new(&home.path, disks.random());
        let create = self.session.disks.run(&home.path, move |fs| {
            // The folder may have vanished since it was looked at, and mustn't be made again.
            fs.space(files.home())?;
            fs.create_folder(&files.folder)?;
            let (lock, bytes) = (Arc::new(fs.lock_subfolder(&files.folder)?), disks.limits.segment_bytes(0));
            let replica = Replica::new(files, Tail::default(), lock, disks, changed);
            replica.make_spare(fs, bytes).map(|()| replica)
        });
        let created = create
            .await
            .inspect_err(|error| self.notes.findings.lock().back_off(&home.path, error.to_string()));
        created.ok().inspect(|replica| log.add_learner(replica.clone()))
    }
}

fn is_shortage(error: &io::Error) -> bool {
    use rustix::io::Errno;
    Errno::from_io_error(error)
        .is_some_and(|number| [Errno::MFILE, Errno::NFILE, Errno::NOMEM].contains(&number))
}
