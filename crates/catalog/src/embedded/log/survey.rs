//! Reading the copies that a start finds, and working out the history that they hold.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use apus_volume::fs::{Fs, Lock};
use apus_volume::{ALIGNMENT_BYTES as PAGE_BYTES, Batch};
use tokio::sync::Notify;

use super::disks::{Disks, hung};
use super::files::{self, Files, LOG_FOLDER, Segment};
use super::frame::{Frame, Header, Kind};
use super::position::{Hash, Lineage, Position};
use super::replica::{Replica, Tail};
use crate::{Epoch, Rollback};

/// The last segments are always read, since they tell where a copy ends.
const TAIL_SEGMENTS: usize = 2;

/// A copy of the log that this process has locked, and not changed.
pub struct Found {
    pub home: PathBuf,
    pub files: Files,
    lock: Arc<Lock>,
    /// Of the segments that were read.
    pub frames: BTreeMap<Hash, Located>,
    unread_segments: usize,
}

#[derive(Clone)]
pub struct Located {
    pub header: Header,
    pub hash: Hash,
    segment: Segment,
    offset: usize,
    pub stored_bytes: usize,
}

/// What a copy is to a history.
#[derive(Debug, PartialEq, Eq)]
pub enum Relation {
    /// It holds no acknowledged change that the history lacks.
    Contained,
    /// It is too old to tell, or from before a salvage.
    Unknown,
    Diverged(Rollback),
}

impl Located {
    pub fn position(&self) -> Position {
        self.header.position(self.hash)
    }

    pub fn is_opening(&self) -> bool {
        matches!(self.header.kind, Kind::Opening { .. })
    }
}

impl Found {
    /// It blocks, and fails with `WouldBlock` if the copy is in use.
    pub fn lock(fs: &dyn Fs, home: &Path) -> io::Result<Option<Self>> {
        if files::member_in(fs, home)?.is_none() {
            return Ok(None);
        }
        let lock = Arc::new(fs.lock_subfolder(&home.join(LOG_FOLDER))?);
        Ok(Files::list(fs, home)?.map(|files| Self {
            home: home.into(),
            unread_segments: files.segments.len(),
            files,
            lock,
            frames: BTreeMap::new(),
        }))
    }

    /// Reads the segments that may hold `epoch` or a later one.
    pub async fn read_from(&mut self, disks: &Disks, epoch: Epoch) -> io::Result<()> {
        let skipped = self.files.segments_within(epoch.saturating_sub(1));
        while self.unread_segments > skipped.min(self.files.segments.len().saturating_sub(TAIL_SEGMENTS)) {
            let frames = read_segment(disks, &self.home, &self.files, self.unread_segments - 1).await?;
            // Where a frame was written twice, the later place counts.
            for frame in frames.into_iter().rev() {
                self.frames.entry(frame.hash).or_insert(frame);
            }
            self.unread_segments -= 1;
        }
        Ok(())
    }

    /// It goes on after the last frame of its last segment.
    pub fn replica(&self, disks: Arc<Disks>, changed: Arc<Notify>) -> Arc<Replica> {
        let last = self.files.segments.last();
        let ends = self.frames.values().filter(|frame| Some(&frame.segment) == last);
        let offset = ends.map(|frame| (frame.offset + frame.stored_bytes) as u64).max().unwrap_or(0);
        let epochs = self.frames.values().map(|frame| frame.header.epoch);
        let checkpoints = self.files.checkpoints.iter().map(|checkpoint| checkpoint.position.epoch);
        let epoch = epochs.chain(checkpoints).chain(last.map(|last| last.floor)).max().unwrap_or(0);
        Replica::new(self.files.clone(), Tail::at(offset, epoch), self.lock.clone(), disks, changed)
    }

    /// Appends and flushes frames that it has already, since one whose flush failed can be read until the
    /// power is cut.
    pub async fn write_again(
        &mut self,
        disks: &Arc<Disks>,
        frames: Vec<(Position, Batch)>,
    ) -> io::Result<()> {
        let changed = Arc::new(Notify::new());
        let replica = self.replica(disks.clone(), changed.clone());
        replica.resend(frames);
        while replica.lag_bytes() > 0 && replica.fault().is_none() {
            tokio::time::timeout(disks.limits.patience, changed.notified()).await.map_err(|_| hung())?;
        }
        if let Some(fault) = replica.fault() {
            return Err(io::Error::new(fault.kind, fault.cause));
        }
        let first = self.files.segments.len().saturating_sub(1);
        self.files = replica.files.lock().clone();
        for place in first..self.files.segments.len() {
            let frames = read_segment(disks, &self.home, &self.files, place).await?;
            self.frames.extend(frames.into_iter().map(|frame| (frame.hash, frame)));
        }
        Ok(())
    }

    pub async fn set_aside(self, disks: &Disks) -> io::Result<()> {
        let folder = disks
            .run_long(&self.home.clone(), move |fs| files::set_aside(fs, &self.home).inspect(|_| drop(self)))
            .await?;
        tracing::warn!(?folder, "a log of the catalog that isn't its own history is set aside");
        Ok(())
    }

    /// The ends of its frames and checkpoints. An opening is none: it counts only once it is confirmed.
    pub fn positions(&self) -> impl Iterator<Item = Position> {
        let frames = self.frames.values().filter(|frame| !frame.is_opening()).map(Located::position);
        frames.chain(self.files.checkpoints.iter().map(|checkpoint| checkpoint.position.clone()))
    }

    /// The highest epoch that it knows to have been acknowledged.
    pub fn acknowledged(&self) -> Epoch {
        let checkpoints = self.files.checkpoints.iter().map(|checkpoint| checkpoint.position.epoch);
        self.frames.values().map(|frame| frame.header.acknowledged).chain(checkpoints).max().unwrap_or(0)
    }

    /// Its frames that lead to `end`, as far back as no later one says that the log acknowledged them. An index
    /// can have a frame whose flush failed here, by standing in for the log or by a start that failed.
    pub fn unvouched_up_to(&self, end: Hash) -> Vec<&Located> {
        // An opening is written before what it speaks of has been flushed again.
        let claims = self.frames.values().filter(|it| !it.is_opening()).map(|it| it.header.acknowledged);
        let vouched = claims.chain(self.files.checkpoints.last().map(|it| it.position.epoch)).max();
        let earlier = std::iter::successors(self.frames.get(&end), |it| self.frames.get(&it.header.previous));
        let mut frames = Vec::from_iter(earlier.take_while(|it| Some(it.header.epoch) > vouched));
        frames.reverse();
        frames
    }

    pub fn highest_number(&self) -> u64 {
        let proposed = self.frames.values().filter_map(|frame| match frame.header.kind {
            Kind::Opening { number, .. } => Some(number),
            _ => None,
        });
        proposed.chain(self.positions().map(|position| position.generation.number)).max().unwrap_or(0)
    }

    pub fn relation_to(&self, head: &Position, lineage: &Lineage) -> Relation {
        // A change is made only in a generation that serves, so there even the last may be acknowledged.
        let frames = self.frames.values().map(|Located { header, .. }| {
            (header.generation, header.acknowledged, (header.kind == Kind::Changes).then_some(header.epoch))
        });
        let checkpoints = self.files.checkpoints.iter().map(|checkpoint| &checkpoint.position);
        let claims = frames.chain(checkpoints.map(|it| (it.generation, it.epoch, Some(it.epoch))));
        let (mut lost, mut is_placed, mut has_claims) = (None, false, false);
        for (generation, acknowledged, changed) in claims {
            let loss = match (lineage.end_of(generation, head.epoch), lineage.shared_with(generation)) {
                (Some(end), _) => {
                    (acknowledged > end).then_some(Rollback { kept: end, reached: acknowledged })
                }
                (None, Some(shared)) => {
                    changed.map(|reached| Rollback { kept: shared.min(reached.saturating_sub(1)), reached })
                }
                (None, None) => {
                    has_claims = true;
                    continue;
                }
            };
            (is_placed, lost) = (true, loss.map(|loss| loss.and(lost)).or(lost));
        }
        match lost {
            Some(rollback) => Relation::Diverged(rollback),
            None if is_placed || !has_claims => Relation::Contained,
            None => Relation::Unknown,
        }
    }
}

/// Every frame of a segment that the copy's checkpoints still need. A recycled file holds others too.
pub async fn read_segment(
    disks: &Disks,
    home: &Path,
    files: &Files,
    place: usize,
) -> io::Result<Vec<Located>> {
    let segment = files.segments[place];
    let (path, spent) = (files.segment_path(&segment), files.checkpoints.first().map(|it| it.position.epoch));
    let judge = move |bytes: &[u8]| {
        let (mut frames, mut offset, mut is_sound) = (Vec::new(), 0, true);
        while let Some(page) = bytes.get(offset..offset + PAGE_BYTES) {
            let Some(Frame { header, hash, stored_bytes, .. }) = Frame::decode(&bytes[offset..])? else {
                is_sound &= page == [0; PAGE_BYTES];
                offset += PAGE_BYTES;
                continue;
            };
            if Some(header.epoch) > spent {
                frames.push(Located { header, hash, segment, offset, stored_bytes });
            }
            offset += stored_bytes;
        }
        Ok((is_sound, frames))
    };
    disks.run(home, move |fs| files::read_steadily(fs, &path, 0, segment.bytes as usize, judge)).await
}

/// The frames that lead from `root` to its highest descendant, whichever copies hold them.
pub fn trace(copies: &[Found], root: &Position) -> Vec<Located> {
    let mut frames = Vec::from_iter(copies.iter().flat_map(|copy| copy.frames.values()));
    frames.retain(|frame| frame.header.epoch > root.epoch);
    frames.sort_by_key(|frame| frame.header.epoch);
    let mut descendants = BTreeMap::new();
    for frame in frames {
        if frame.header.previous == root.hash || descendants.contains_key(&frame.header.previous) {
            descendants.insert(frame.hash, frame);
        }
    }
    let ends = descendants.values().filter(|frame| !frame.is_opening());
    let head = ends.max_by_key(|frame| (frame.header.generation.number, frame.header.epoch)).copied();
    let chain = std::iter::successors(head, |frame| descendants.get(&frame.header.previous).copied());
    let mut chain = Vec::from_iter(chain.cloned());
    chain.reverse();
    chain
}

/// The cause of an error, if every copy that showed a frame then failed to give it.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Unsteady {
    pub homes: Vec<PathBuf>,
    cause: io::Error,
}

/// Reads frames again, a segment at a time, each from any copy that has it whole.
#[derive(Default)]
pub struct Rereader {
    loaded: Option<(usize, Segment, Vec<u8>)>,
    failed: BTreeSet<(usize, Segment)>,
}

impl Rereader {
    pub async fn read(&mut self, disks: &Disks, copies: &[Found], hash: Hash) -> io::Result<Frame> {
        let mut holders =
            Vec::from_iter((0..copies.len()).filter(|&copy| copies[copy].frames.contains_key(&hash)));
        holders.sort_by_key(|&copy| self.loaded.as_ref().is_none_or(|(loaded, ..)| *loaded != copy));
        let mut error = io::Error::other("a frame of its log can't be read again");
        for &copy in holders.iter().chain(&holders) {
            let Found { home, files, frames, .. } = &copies[copy];
            let Located { segment, offset, .. } = frames[&hash];
            if self.failed.contains(&(copy, segment)) {
                continue;
            }
            if self.loaded.as_ref().is_none_or(|loaded| (loaded.0, loaded.1) != (copy, segment)) {
                let path = files.segment_path(&segment);
                match disks.run(home, move |fs| fs.read_stored(&path, 0, segment.bytes as usize)).await {
                    Ok(bytes) => self.loaded = Some((copy, segment, bytes)),
                    Err(failure) => {
                        self.failed.insert((copy, segment));
                        error = failure;
                        continue;
                    }
                }
            }
            let frame =
                self.loaded.as_ref().map(|(.., bytes)| Frame::decode(&bytes[offset..])).transpose()?;
            match frame.flatten().filter(|frame| frame.hash == hash) {
                Some(frame) => return Ok(frame),
                None => self.loaded = None,
            }
        }
        let homes = holders.iter().map(|&copy| copies[copy].home.clone()).collect();
        Err(io::Error::new(error.kind(), Unsteady { homes, cause: error }))
    }

    pub async fn copy(
        &mut self,
        disks: &Disks,
        copies: &[Found],
        hash: Hash,
    ) -> io::Result<(Position, Batch)> {
        let Frame { header, payload, .. } = self.read(disks, copies, hash).await?;
        let (encoded, bytes) = header.encode(&payload);
        assert_eq!(encoded, hash, "a frame has one encoding");
        Ok((header.position(hash), bytes))
    }
}
