//! What the catalog tells of its log.

use super::supervisor::Shared;
use crate::{CopyState, LogCopy, LogStatus};

impl Shared {
    /// `None` while there is no log.
    pub fn status(&self) -> Option<LogStatus> {
        let (session, findings) = (self.session.read().clone(), self.notes.findings.lock());
        let mut status = LogStatus {
            wanted_copies: findings.wanted_copies,
            set_aside: findings.set_aside.clone(),
            checkpoints: findings.checkpoints,
            rebuilds: findings.rebuilds,
            ..LogStatus::default()
        };
        let session = match session {
            Ok(session) => session,
            Err(cause) => return Some(LogStatus { outage: Some(cause), ..status }),
        };
        let (log, folder) = (session.log.get()?, &session.place.folder);
        status.generation = log.history().0.generation.number;
        status.index.clone_from(folder);
        status.displaced_from = self.setup.folders.catalog.clone().filter(|named| named != folder);
        status.is_index_a_copy = log.needs_a_copy_beside(&session.place.home());
        let (members, learners) = (log.members(), log.learners());
        for (place, replica) in members.iter().chain(&learners).enumerate() {
            let state = match replica.fault() {
                Some(fault) => CopyState::Lost { cause: fault.cause },
                None if place >= members.len() => CopyState::Filling,
                None if replica.waited() >= session.disks.limits.patience / 5 => CopyState::Behind,
                None => CopyState::InStep,
            };
            if state == CopyState::InStep {
                let files = replica.files.lock();
                status.newest_checkpoint =
                    files.checkpoints.last().map(|it| files.checkpoint_path(&it.position));
            }
            let (bytes, lag_bytes) = (replica.files.lock().bytes(), replica.lag_bytes() as u64);
            status.copies.push(LogCopy { folder: replica.home.clone(), state, bytes, lag_bytes });
        }
        // A disk that fails is no loss to the log once another has taken its place.
        if status.copies.iter().filter(|copy| copy.state == CopyState::InStep).count() < status.wanted_copies
        {
            for (folder, cause) in &findings.faults {
                if status.copies.iter().all(|copy| copy.folder != *folder) {
                    let state = CopyState::Lost { cause: cause.clone() };
                    status.copies.push(LogCopy { folder: folder.clone(), state, bytes: 0, lag_bytes: 0 });
                }
            }
        }
        Some(status)
    }
}
