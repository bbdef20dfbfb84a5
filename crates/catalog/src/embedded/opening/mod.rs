//! Finding the catalog on the disks, at a start or after its index has failed.
//!
//! | The disks show | Then |
//! |---|---|
//! | No log, and an index that never had one | The index is the truth |
//! | Enough members of the log, and an index on its history | The index catches up |
//! | Enough members, and an index that is missing, damaged or of another history | It is rebuilt |
//! | Too few members, and an index that flushed each commit | The index is the truth |
//! | Every disk, and no log on any | The same, and its witness tells whether it is behind |
//! | Anything else | It is refused, as a missing disk may have more |

mod hindsight;
mod history;
mod indexes;
mod sights;

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use apus_volume::ClusterId;
use tokio::sync::Notify;

use self::hindsight::Hindsight;
use self::history::History;
use self::indexes::{Indexes, Opened};
use self::sights::Sights;
use super::homes::{Folders, Place};
use super::index::Engine;
use super::layout;
use super::log::checkpoint::Reader;
use super::log::disks::Disks;
use super::log::survey::{Found, Relation};
use super::log::{Log, Resumption};
use super::rebuild::{Failed, Filler};
use super::recovery::Recovered;
use crate::{Epoch, Rollback};

pub struct Setup {
    pub folders: Folders,
    pub engine: Arc<dyn Engine>,
    pub disks: Arc<Disks>,
}

/// What may be done to get a catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// Folders that hold nothing get a new one.
    Create,
    Existing,
    /// As `Existing`, only to look. A start outranks the disks that it misses, so most of the log's must be named.
    Inspect,
    /// The best that the disks hold is taken. If a missing disk may have more, that counts as a rollback.
    Remains,
}

/// An index that isn't to be used again.
#[derive(Clone, Debug)]
pub enum Suspect {
    Damaged(PathBuf),
    /// Nor is its disk.
    Failing(PathBuf),
}

pub struct Attempt {
    pub intent: Intent,
    pub suspect: Option<Suspect>,
    /// What this process knows from its last session.
    pub earlier: Option<Earlier>,
}

#[derive(Clone)]
pub struct Earlier {
    pub owner: Option<ClusterId>,
    pub acknowledged: Epoch,
    pub index: PathBuf,
}

/// To be put away once the new generation has begun.
#[derive(Default)]
pub struct Leftovers {
    pub diverged: Vec<Found>,
    pub indexes: Vec<PathBuf>,
    pub was_rebuilt: bool,
}

/// A failing disk may show a frame that no other has, and then withhold it. The others are judged without it.
pub async fn open(setup: &Setup, attempt: &Attempt) -> io::Result<(Recovered, Leftovers)> {
    let mut hindsight = Hindsight::default();
    match open_once(setup, attempt, &mut hindsight).await {
        // A salvage would settle for less than that disk may give at another try.
        Err(error) if attempt.intent != Intent::Remains && hindsight.blames_a_copy_for(&error) => {
            open_once(setup, attempt, &mut hindsight).await
        }
        outcome => outcome,
    }
}

async fn open_once(
    setup: &Setup,
    attempt: &Attempt,
    hindsight: &mut Hindsight,
) -> io::Result<(Recovered, Leftovers)> {
    let mut sights = Sights::take(setup, attempt).await?;
    let mut indexes = Indexes::find(setup, attempt, &sights).await?;
    if !hindsight.is_second_try() && sights.copies.is_empty() && indexes.position().is_none() {
        return Ok((indexes.open_alone(&sights).await?, Leftovers::default()));
    }
    hindsight.leave_out_unsteady(&mut sights);
    let outcome = open_with_log(setup, attempt, sights, &mut indexes, hindsight).await;
    if let Some(unused) = indexes.take() {
        unused.close(&setup.disks).await;
    }
    outcome
}

async fn open_with_log(
    setup: &Setup,
    attempt: &Attempt,
    mut sights: Sights,
    indexes: &mut Indexes<'_>,
    hindsight: &mut Hindsight,
) -> io::Result<(Recovered, Leftovers)> {
    let folders = setup.folders.data.len() + usize::from(setup.folders.catalog.is_some());
    let (mut damaged, disks) = (BTreeSet::new(), &*setup.disks);
    loop {
        let history = History::find(disks, &mut sights, indexes.position(), &damaged).await?;
        let members = history.head.members.0.len();
        if attempt.intent == Intent::Inspect && folders < members && 2 * sights.copies.len() <= members {
            return Err(io::Error::other(format!(
                "its log is in {members} folders, and the others may have later commits; give all the node's \
                 folders, even one whose disk is lost"
            )));
        }
        hindsight.weigh(&history, &sights, indexes.witnessed())?;
        let rollback = judge(&history, attempt, &sights, indexes)?;
        let copies = &sights.copies[..];
        let opened = if let Some(checkpoint) = &history.checkpoint {
            // The old index goes only for a checkpoint that is known to be whole.
            if let Err(error) =
                Reader::from_copies(checkpoint, copies.iter().map(|it| &it.files)).verify(disks).await
            {
                tracing::error!(%error, "a checkpoint of the catalog can't be read");
                damaged.insert(checkpoint.position.hash);
                continue;
            }
            // It may hold the only flushed copy of the last commits.
            if sights.copies.len() == 1 && indexes.witnessed() > history.acknowledged() {
                let tail = history.frames(disks, copies, history.doubtful()).await?;
                sights.copies[0].write_again(&setup.disks, tail).await?;
            }
            indexes.rebuild(&sights, checkpoint, &history.chain).await?
        } else {
            let opened = indexes.take().expect("the history starts at its position");
            let is_flushed = opened.state.stamp.as_ref().is_some_and(|stamp| stamp.is_flushed);
            let filler = Filler { disks, copies, index: &opened.index, folder: &opened.folder };
            match filler.replay(opened.state.epoch(), &history.chain, is_flushed).await {
                Ok(()) => opened,
                Err(Failed::Log(error)) => {
                    opened.close(disks).await;
                    return Err(error);
                }
                Err(Failed::Index(error)) => {
                    indexes.give_up(opened, error).await;
                    continue;
                }
            }
        };
        let opened = opened.reread(disks).await?;
        if let Err(error) = vouch_for(&opened, &history, (&sights, indexes.witnessed()), disks).await {
            indexes.give_up(opened, io::Error::other(error.to_string())).await;
            return Err(error);
        }
        let mut leftovers = Leftovers { indexes: indexes.others(&opened), ..Leftovers::default() };
        leftovers.was_rebuilt = history.checkpoint.is_some();
        return Ok((resume(setup, sights, &history, opened, rollback, &mut leftovers).await?, leftovers));
    }
}

/// Sees that the index holds the whole history, and that no later start settles for less.
async fn vouch_for(
    opened: &Opened,
    history: &History,
    (sights, witnessed): (&Sights, Epoch),
    disks: &Disks,
) -> io::Result<()> {
    if opened.state.position() != Some(&history.head) {
        return Err(io::Error::other(format!(
            "its index in {} lost what was just written to it; see that its disk stays mounted",
            opened.folder.display()
        )));
    }
    // Readers are about to see commits that only the index may hold, so the log mustn't pass for the whole later.
    let (epoch, index) = (history.head.epoch, opened.index.clone());
    if witnessed < epoch && sights.copies.iter().flat_map(Found::positions).all(|it| it.epoch < epoch) {
        disks.run(&opened.folder, move |_| index.witness(epoch, true)).await?;
    }
    Ok(())
}

/// Refuses a history that a missing disk may outdo, and otherwise says what it is known to lack.
fn judge(
    history: &History,
    attempt: &Attempt,
    sights: &Sights,
    indexes: &Indexes,
) -> io::Result<Option<Rollback>> {
    let kept = history.head.epoch;
    let seen = Vec::from_iter(sights.copies.iter().map(|copy| copy.files.member));
    let is_whole = history.memberships(&sights.copies).all(|members| members.are_enough_to_start(&seen))
        || (history.checkpoint.is_none() && (indexes.is_flushed() || sights.show_no_log()));
    let doubt = if attempt.earlier.as_ref().is_some_and(|earlier| kept < earlier.acknowledged) {
        Some("the disks that answer lack its latest commits".into())
    } else if !is_whole {
        let found = Vec::from_iter(sights.copies.iter().map(|copy| copy.home.display().to_string()));
        let found = if found.is_empty() {
            "none was found".into()
        } else {
            format!("there is one in {}", found.join(", "))
        };
        Some(format!(
            "too few copies of its log can be read ({found}), and the others may have later commits"
        ))
    } else {
        indexes.doubt(kept, sights)
    };
    if let Some(doubt) = doubt.as_ref().filter(|_| attempt.intent != Intent::Remains) {
        return Err(io::Error::other(format!(
            "{doubt}{}; mount the disks and give the node all its data folders, or if they are lost, run \
             `apus salvage`",
            sights.complaints()
        )));
    }
    let reached = sights.acknowledged().max(indexes.witnessed()).max(kept + Epoch::from(doubt.is_some()));
    Ok((kept < reached).then_some(Rollback { kept, reached }))
}

/// Sends the members what they lack, and proposes them for the next generation.
async fn resume(
    setup: &Setup,
    sights: Sights,
    history: &History,
    opened: Opened,
    mut rollback: Option<Rollback>,
    leftovers: &mut Leftovers,
) -> io::Result<Recovered> {
    let (place, head) = (Place::new(&setup.folders, opened.folder.clone()), &history.head);
    place.note_devices(&setup.folders, sights.seen.iter().map(|(home, sight)| (home, sight.device)));
    let relations =
        Vec::from_iter(sights.copies.iter().map(|copy| copy.relation_to(head, &opened.state.lineage)));
    let mut tails = match history.tails_for_members(&setup.disks, &sights, &relations, &place.home()).await {
        Ok(tails) => tails,
        Err(error) => {
            opened.close(&setup.disks).await;
            return Err(error);
        }
    };
    let Opened { index, mut state, .. } = opened;
    let highest_number =
        sights.copies.iter().map(Found::highest_number).fold(head.generation.number, u64::max);
    let bytes_since_checkpoint = tails.first().map_or(0, |(copy, _)| sights.copies[*copy].files.log_bytes());
    let (lineage, acknowledged, wake) =
        (state.lineage.clone(), history.acknowledged(), Arc::new(Notify::new()));
    let from =
        Resumption { head: head.clone(), lineage, highest_number, acknowledged, bytes_since_checkpoint };
    let log = Log::new(setup.disks.clone(), wake.clone(), from);

    let mut members = Vec::new();
    for (number, (copy, relation)) in sights.copies.into_iter().zip(relations).enumerate() {
        if let Relation::Diverged(loss) = relation {
            rollback = Some(loss.and(rollback));
            leftovers.diverged.push(copy);
        } else if let Some(rank) = tails.iter().position(|(member, _)| *member == number) {
            let replica = copy.replica(setup.disks.clone(), wake.clone());
            replica.resend(std::mem::take(&mut tails[rank].1));
            log.add_learner(replica.clone());
            members.push((rank, replica));
        }
    }
    members.sort_by_key(|(rank, _)| *rank);
    log.propose(members.into_iter().map(|(_, replica)| replica).collect());
    let rollback = rollback.map(|rollback| rollback.and(state.rollback));
    state.rollback = rollback.or(state.rollback);
    if state.rollback.is_some() {
        leftovers.indexes.clear();
    }
    let first_writes =
        Vec::from_iter(rollback.map(|it| layout::put(layout::ROLLBACK_KEY, layout::encode_rollback(it))));
    Ok(Recovered { index, place, state, log: Some(log), wake, first_writes })
}
