//! Taking checkpoints, and dropping what they make needless.

use std::io;
use std::sync::Arc;

use futures_util::future::join;
use tokio::time::Instant;

use super::members::lacks_room;
use super::{Home, Keeper};
use crate::embedded::layout::{self, Stamp};
use crate::embedded::log::Log;
use crate::embedded::log::checkpoint::{Encoder, Writer};
use crate::embedded::log::files::Files;
use crate::embedded::log::replica::Replica;
use crate::embedded::session::Session;
use crate::embedded::transfer::Pages;
use crate::{Direction, Error, Range, Result};

impl Keeper<'_> {
    /// Each of the `recruits` then has one, or has failed.
    pub(super) async fn checkpoint_if_due(&mut self, log: &Log, homes: &[Home], recruits: &[Arc<Replica>]) {
        let (limits, members) = (self.session.disks.limits, log.members());
        let damaged = self.notes.findings.lock().damaged.clone();
        let index_bytes = self.session.index.bytes();
        let is_due = |member: &Arc<Replica>| {
            let files = member.files.lock();
            // After many deletes the old checkpoints take far more room than a new one would.
            let has_shrunk = |it: u64| it > 2 * index_bytes + limits.log_bytes_min / 4;
            log.bytes_since_checkpoint() >= limits.log_bytes(files.row_bytes())
                || files.checkpoints.first().is_none_or(|oldest| has_shrunk(oldest.index_bytes))
                || damaged.contains(&member.id)
        };
        if recruits.is_empty() && (Instant::now() < self.checkpoint_after || !members.iter().any(is_due)) {
            return;
        }
        let mut targets = recruits.to_vec();
        for member in &members {
            if self.make_room(log, homes, member, index_bytes).await {
                targets.push(member.clone());
            }
        }
        let covered_bytes = log.bytes_since_checkpoint();
        let holders = match targets.is_empty() {
            true => Ok(Vec::new()),
            false => self.checkpoint(targets, index_bytes).await,
        };
        let holders = holders.unwrap_or_else(|error| {
            tracing::warn!(%error, "can't take a checkpoint of the catalog");
            recruits.iter().for_each(|recruit| recruit.fail(&io::Error::other(error.clone())));
            Vec::new()
        });
        if holders.is_empty() {
            self.checkpoint_after = Instant::now() + limits.patience;
        } else {
            log.note_checkpoint(covered_bytes);
            self.notes.findings.lock().checkpoints += 1;
        }
        for member in &members {
            let has_it = holders.iter().any(|holder| holder.id == member.id);
            let was_damaged = has_it && self.notes.findings.lock().damaged.remove(&member.id);
            self.trim(log, member, was_damaged).await;
            // A log that is never cut short would take the room that the volumes' compaction needs.
            let is_overgrown = |files: &Files| files.log_bytes() > 2 * limits.log_bytes(files.row_bytes());
            if !has_it && is_overgrown(&member.files.lock()) {
                member.fail(&lacks_room());
            }
        }
    }

    /// Says whether the member's disk can take another checkpoint.
    async fn make_room(&self, log: &Log, homes: &[Home], member: &Arc<Replica>, index_bytes: u64) -> bool {
        let home = homes.iter().find(|home| home.path == member.home);
        let needed_bytes = index_bytes + home.map_or(0, |home| self.reserve_bytes(homes, home));
        let free_bytes =
            async || member.run(|member, fs| Ok(fs.space(&member.home)?.free_bytes)).await.unwrap_or(0);
        if free_bytes().await < needed_bytes {
            self.trim(log, member, true).await;
        }
        free_bytes().await >= needed_bytes
    }

    /// Gives the replicas that hold it.
    async fn checkpoint(&self, targets: Vec<Arc<Replica>>, index_bytes: u64) -> Result<Vec<Arc<Replica>>> {
        let (session, disks) = (self.session, &*self.session.disks);
        // The recruits have every frame from this one on.
        session.pass(true).await?;
        let (mut encoder, pages) = session.on_scanner(begin).await?;
        let mut writer = Writer::begin(disks, targets).await;
        let mut ready = None;
        while !writer.is_futile() {
            let pages = pages.clone();
            let encode = session.on_scanner(move |_| {
                let rows = pages.next()?;
                let is_last = rows.is_empty();
                let rows = rows.into_iter().filter(|(key, _)| !layout::is_local(key));
                let frame = (!is_last)
                    .then(|| encoder.rows(&Vec::from_iter(rows.map(|(key, value)| (key, Some(value))))));
                Ok((encoder, frame))
            });
            let write = async {
                if let Some(frame) = ready.take() {
                    writer.write(frame, false).await;
                }
            };
            (encoder, ready) = join(encode, write).await.0?;
            if ready.is_none() {
                break;
            }
        }
        drop(pages);
        let holders = writer.finish(disks, encoder, index_bytes).await;
        for (replica, error) in writer.failed {
            if error.kind() != io::ErrorKind::StorageFull || replica.files.lock().checkpoints.is_empty() {
                replica.fail(&error);
            }
        }
        // An index that is behind the log's start would have to be rebuilt after a crash.
        let index = session.index.clone();
        let _ = disks.run_long(&session.place.folder, move |_| index.flush()).await;
        Ok(holders)
    }

    /// Keeps two checkpoints, or one if it is `sparing`, and always one that two members have verified.
    pub(super) async fn trim(&self, log: &Log, member: &Arc<Replica>, sparing: bool) {
        let lists =
            Vec::from_iter(log.members().iter().map(|member| member.files.lock().checkpoints.clone()));
        let files = member.files.lock().clone();
        let is_safe = |it| lists.iter().filter(|list| list.contains(it)).count() >= lists.len().min(2);
        let needed = files.checkpoints.iter().rev().position(is_safe).map_or(usize::MAX, |newer| newer + 1);
        let (checkpoints, spare_bytes) = match sparing {
            true => (needed, 0),
            false => (needed.max(2), self.session.disks.limits.log_bytes(files.row_bytes())),
        };
        let is_trim =
            files.checkpoints.len() <= checkpoints && files.spares.is_empty() && files.litter.is_empty();
        if !(sparing && is_trim)
            && let Err(error) = member.run(move |member, fs| member.trim(fs, checkpoints, spare_bytes)).await
        {
            member.fail(&error);
        }
    }
}

fn begin(session: &Session) -> Result<(Encoder, Pages)> {
    let view = session.view();
    let stamp = view.row(layout::STAMP_KEY)?.ok_or_else(|| Error::Unusable("its stamp is gone".into()))?;
    let Stamp { position, .. } = layout::decode_record(&stamp)?;
    Ok((Encoder::new(position), Pages::new(session, view.rows(&Range::everything(), Direction::Forward))))
}
