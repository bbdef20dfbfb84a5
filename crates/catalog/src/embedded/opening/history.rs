//! The history to go on from: the highest end that leads back to the index or to a checkpoint.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use apus_volume::Batch;
use futures_util::future::join_all;

use super::sights::Sights;
use crate::Epoch;
use crate::embedded::homes::spread;
use crate::embedded::log::disks::Disks;
use crate::embedded::log::files::Checkpoint;
use crate::embedded::log::frame::Kind;
use crate::embedded::log::position::{Hash, MEMBERS_MAX, Members, Position};
use crate::embedded::log::replica::LAG_BYTES_MAX;
use crate::embedded::log::survey::{Found, Located, Relation, Rereader, trace};

pub struct History {
    /// `None` if it starts at the index.
    pub checkpoint: Option<Checkpoint>,
    root: Position,
    pub chain: Vec<Located>,
    pub head: Position,
}

/// A copy's place among those found, and the frames that it must be sent.
pub type Tail = (usize, Vec<(Position, Batch)>);

impl History {
    /// Reads no further back than it has to.
    pub async fn find(
        disks: &Disks,
        sights: &mut Sights,
        index: Option<&Position>,
        damaged: &BTreeSet<Hash>,
    ) -> io::Result<Self> {
        let sound = |copy: &Found| {
            let checkpoints = copy.files.checkpoints.iter().filter(|it| !damaged.contains(&it.position.hash));
            Vec::from_iter(checkpoints.cloned())
        };
        let newest = sights.copies.iter().filter_map(|copy| Some(sound(copy).pop()?.position.epoch)).max();
        let mut best = None;
        for epoch in index.map(|index| index.epoch).into_iter().chain(newest).chain([0]) {
            read_from(disks, sights, epoch).await?;
            let mut checkpoints = Vec::from_iter(sights.copies.iter().flat_map(sound));
            checkpoints.sort_by_key(|checkpoint| checkpoint.position.epoch);
            checkpoints.dedup();
            // Of those that reach the same end, the last costs least.
            let roots = checkpoints.into_iter().map(|it| (it.position.clone(), Some(it)));
            let roots = roots.chain(index.map(|index| (index.clone(), None)));
            best = roots.map(|root| Self::from(&sights.copies, root)).max_by_key(|it| it.head.rank());
            let highest = sights.copies.iter().flat_map(Found::positions).map(|it| it.rank()).max();
            if best.as_ref().is_some_and(|best| Some(best.head.rank()) >= highest) {
                break;
            }
        }
        best.ok_or_else(|| {
            io::Error::other(format!(
                "it has no index, and no checkpoint that can be read{}; mount the disks, or run `apus salvage`",
                sights.complaints()
            ))
        })
    }

    fn from(copies: &[Found], (root, checkpoint): (Position, Option<Checkpoint>)) -> Self {
        let chain = trace(copies, &root);
        Self { head: chain.last().map_or_else(|| root.clone(), Located::position), checkpoint, root, chain }
    }

    /// An index and a checkpoint hold nothing that wasn't.
    pub fn acknowledged(&self) -> Epoch {
        self.chain.last().map_or(0, |last| last.header.acknowledged).max(self.root.epoch)
    }

    /// The head's members, and those of any generation that may have been confirmed out of sight.
    pub fn memberships<'a>(&'a self, copies: &'a [Found]) -> impl Iterator<Item = &'a Members> {
        let headers = copies.iter().flat_map(|copy| copy.frames.values()).map(|frame| &frame.header);
        let proposed = headers.filter_map(|header| match &header.kind {
            Kind::Opening { members, .. } if header.generation == self.head.generation => Some(members),
            _ => None,
        });
        proposed.chain([&self.head.members])
    }

    /// Picks the next members from the copies that lack little, with the one in `anchor` first.
    pub async fn tails_for_members(
        &self,
        disks: &Disks,
        sights: &Sights,
        relations: &[Relation],
        anchor: &Path,
    ) -> io::Result<Vec<Tail>> {
        let mut candidates = Vec::new();
        for (number, copy) in sights.copies.iter().enumerate() {
            let missing = self.missing_from(copy).filter(|_| relations[number] == Relation::Contained);
            candidates.extend(
                missing.zip(sights.device(&copy.home)).map(|(missing, device)| ((number, missing), device)),
            );
        }
        candidates.sort_by_key(|((number, _), _)| {
            let copy = &sights.copies[*number];
            let seat = self.head.members.0.iter().position(|&member| member == copy.files.member);
            (copy.home != anchor, seat.unwrap_or(MEMBERS_MAX))
        });
        let mut tails = Vec::new();
        for (number, missing) in spread(&candidates, MEMBERS_MAX) {
            tails.push((number, self.frames(disks, &sights.copies, missing).await?));
        }
        Ok(tails)
    }

    /// The frames that may never have been flushed.
    pub fn doubtful(&self) -> Vec<&Located> {
        self.chain.iter().filter(|frame| frame.header.epoch > self.acknowledged()).collect()
    }

    pub async fn frames(
        &self,
        disks: &Disks,
        copies: &[Found],
        wanted: Vec<&Located>,
    ) -> io::Result<Vec<(Position, Batch)>> {
        let (mut frames, mut rereader) = (Vec::new(), Rereader::default());
        for frame in wanted {
            frames.push(rereader.copy(disks, copies, frame.hash).await?);
        }
        Ok(frames)
    }

    /// Frames that may never have been flushed count as missing. `None` if it is better to begin anew.
    fn missing_from<'a>(&'a self, copy: &'a Found) -> Option<Vec<&'a Located>> {
        let newest = &copy.files.checkpoints.last()?.position;
        let is_on_chain = newest.hash == self.root.hash || self.chain.iter().any(|it| it.hash == newest.hash);
        if !is_on_chain && !copy.frames.contains_key(&self.root.hash) {
            return None;
        }
        let is_safe = |frame: &Located| {
            frame.header.epoch <= self.acknowledged() && copy.frames.contains_key(&frame.hash)
        };
        let mut missing = copy.unvouched_up_to(self.root.hash);
        missing.extend(self.chain.iter().filter(|it| it.header.epoch > newest.epoch && !is_safe(it)));
        (missing.iter().map(|frame| frame.stored_bytes).sum::<usize>() < LAG_BYTES_MAX).then_some(missing)
    }
}

/// A copy that can't be read counts as unseen.
async fn read_from(disks: &Disks, sights: &mut Sights, epoch: Epoch) -> io::Result<()> {
    let outcomes = join_all(sights.copies.iter_mut().map(|copy| copy.read_from(disks, epoch))).await;
    for (copy, outcome) in std::mem::take(&mut sights.copies).into_iter().zip(outcomes) {
        match outcome {
            Ok(()) => sights.copies.push(copy),
            Err(error) if error.kind() == io::ErrorKind::Unsupported => return Err(error),
            Err(error) => drop(sights.unseen.insert(copy.home, error)),
        }
    }
    Ok(())
}
