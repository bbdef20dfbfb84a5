//! The catalog's log: each batch as a frame, on up to three disks, with checkpoints to replay it from.
//!
//! Frames name their predecessor by its hash, so their order in a file says nothing, and one that a crash
//! left behind does no harm. The folders that hold the log are its *members*. They change with a new
//! *generation*: an opening that all of them flush, and then a confirmation. Only a confirmed generation
//! outranks an earlier one, so a start that fails half-way leaves no claim behind.

pub mod audit;
pub mod checkpoint;
pub mod disks;
pub mod files;
pub mod frame;
pub mod position;
pub mod replica;
pub mod survey;

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use apus_volume::ClusterId;
use parking_lot::Mutex;
use tokio::sync::Notify;

use self::disks::Disks;
use self::frame::{Header, Kind, Write};
use self::position::{Generation, Lineage, MEMBERS_MAX, Members, Position};
use self::replica::{Fault, Outgoing, Replica};
use crate::Epoch;

/// One task appends, and others look after the members.
pub struct Log {
    state: Mutex<State>,
    /// Wakes the task that appends.
    pub changed: Arc<Notify>,
    disks: Arc<Disks>,
}

struct State {
    head: Position,
    lineage: Lineage,
    /// Of any generation that was ever proposed.
    highest_number: u64,
    serial: u64,
    /// The frames that aren't acknowledged yet.
    pending: VecDeque<(u64, Epoch)>,
    acknowledged: (u64, Epoch),
    /// The serials of the generation's confirmation, and of the last frame that the index has taken.
    confirmation: u64,
    published: u64,
    members: Vec<Arc<Replica>>,
    /// They get every frame, and count for nothing.
    learners: Vec<Arc<Replica>>,
    /// The members that a new generation should have, if one is called for.
    next: Option<Vec<Arc<Replica>>>,
    departed: Vec<(PathBuf, Fault)>,
    bytes_since_checkpoint: u64,
    is_shut: bool,
}

/// A frame that was appended.
pub struct Ticket {
    pub serial: u64,
    pub position: Position,
}

/// Where a log goes on from.
pub struct Resumption {
    pub head: Position,
    pub lineage: Lineage,
    pub highest_number: u64,
    pub acknowledged: Epoch,
    pub bytes_since_checkpoint: u64,
}

impl Resumption {
    /// Of a log that starts from an index at `epoch`. Each generation takes epochs, so an earlier log of that
    /// catalog, as salvage leaves one, has lower numbers.
    pub fn first(owner: ClusterId, epoch: Epoch, tag: u64) -> Self {
        let generation = Generation { number: epoch, tag };
        let head = Position { owner, generation, epoch, members: Members::default(), hash: [0; 16] };
        let lineage = Lineage::default();
        Self { head, lineage, highest_number: epoch, acknowledged: epoch, bytes_since_checkpoint: 0 }
    }
}

impl Log {
    /// Nothing is acknowledged before a new generation has begun.
    pub fn new(disks: Arc<Disks>, changed: Arc<Notify>, from: Resumption) -> Self {
        let Resumption { head, lineage, highest_number, acknowledged, bytes_since_checkpoint } = from;
        let (pending, members, learners, departed) = Default::default();
        let state = State {
            head,
            lineage,
            highest_number,
            serial: 0,
            pending,
            acknowledged: (0, acknowledged),
            confirmation: 0,
            published: 0,
            members,
            learners,
            next: Some(Vec::new()),
            departed,
            bytes_since_checkpoint,
            is_shut: false,
        };
        Self { state: Mutex::new(state), changed, disks }
    }

    /// It gets every frame that is made from now on.
    pub fn add_learner(&self, replica: Arc<Replica>) {
        let mut state = self.state.lock();
        if !state.is_shut {
            state.learners.push(replica);
        }
    }

    /// Asks for a generation with these members, each of which holds a checkpoint and all that follows it.
    pub fn propose(&self, members: Vec<Arc<Replica>>) {
        assert!(members.len() <= MEMBERS_MAX, "a log has few members");
        let mut state = self.state.lock();
        state.next = Some(members).filter(|_| !state.is_shut);
        self.changed.notify_one();
    }

    pub fn needs_generation(&self) -> bool {
        let state = self.state.lock();
        state.next.is_some() || state.members.iter().any(|member| member.fault().is_some())
    }

    /// Whether no folder holds the log, and none is about to.
    pub fn is_unused(&self) -> bool {
        let state = self.state.lock();
        state.head.members.0.is_empty() && state.next.as_ref().is_none_or(Vec::is_empty)
    }

    /// Begins a generation without the members that failed. `record` gives the writes of its confirmation.
    /// `None` if the log is shut.
    pub async fn begin_generation(
        &self,
        record: impl Fn(&Lineage) -> Vec<Write>,
    ) -> Option<(Ticket, Vec<Write>)> {
        loop {
            let (members, generation, opening) = self.open_generation()?;
            let have_flushed =
                |members: &[Arc<Replica>]| members.iter().all(|it| it.has_flushed(opening.serial));
            while !have_flushed(&members) && members.iter().all(|member| member.fault().is_none()) {
                self.changed.notified().await;
            }
            let mut state = self.state.lock();
            if state.is_shut {
                return None;
            }
            if !have_flushed(&members) {
                continue;
            }
            let epoch = opening.position.epoch + 1;
            state.lineage.push(generation, epoch);
            let writes = record(&state.lineage);
            let header = Header::after(&opening.position, Kind::Confirmation);
            let header = Header { generation, epoch, members: ids(&members), ..header };
            state.seat(members);
            let (ticket, frame) = state.extend(header, &writes);
            state.confirmation = ticket.serial;
            state.send_to_all(&frame);
            return Some((ticket, writes));
        }
    }

    /// The head doesn't move, so a second opening takes the place of one that failed.
    fn open_generation(&self) -> Option<(Vec<Arc<Replica>>, Generation, Ticket)> {
        let mut state = self.state.lock();
        if state.is_shut {
            return None;
        }
        let mut members = state.next.clone().unwrap_or_else(|| state.members.clone());
        members.retain(|member| member.fault().is_none());
        state.highest_number += 1;
        let generation = Generation { number: state.highest_number, tag: self.disks.random() };
        let kind = Kind::Opening { number: generation.number, members: ids(&members) };
        let header = Header { epoch: state.head.epoch + 1, ..Header::after(&state.head, kind) };
        let (opening, frame) = state.encode(header, &[]);
        // Learners need it too, as the confirmation's predecessor.
        let others = state.learners.iter().filter(|it| !holds(&members, it));
        members.iter().chain(others).for_each(|replica| replica.send(frame.clone()));
        Some((members, generation, opening))
    }

    /// If the log's only copy is in `own`, the caller's thread writes it, and blocks until that is flushed.
    pub fn append(&self, writes: &[Write], epoch_min: Epoch, own: Option<&Path>) -> Ticket {
        let mut state = self.state.lock();
        let epoch = epoch_min.max(state.head.epoch + 1);
        let header = Header { epoch, ..Header::after(&state.head, Kind::Changes) };
        let (ticket, frame) = state.extend(header, writes);
        match (&state.members[..], &state.learners[..]) {
            ([only], []) if own == Some(only.home.as_path()) => {
                let claimed = only.enqueue(frame).then(|| only.clone());
                drop(state);
                claimed.inspect(|only| only.write_queue());
            }
            _ => state.send_to_all(&frame),
        }
        ticket
    }

    /// The serial of the last frame that needs no more of the members. With none, the index must flush it.
    pub fn acknowledged(&self) -> u64 {
        let mut state = self.state.lock();
        while let Some(&(serial, epoch)) = state.pending.front().filter(|_| !state.is_shut) {
            // A generation's members have all that came before it, but count only once it is confirmed.
            let needed = serial.max(state.confirmation);
            let holds = Vec::from_iter(state.members.iter().map(|member| member.has_flushed(needed)));
            if !holds.is_empty() && !Members::are_enough_to_acknowledge(&holds) {
                break;
            }
            state.acknowledged = (serial, if holds.is_empty() { state.acknowledged.1 } else { epoch });
            state.pending.pop_front();
        }
        state.acknowledged.0
    }

    pub fn note_published(&self, serial: u64) {
        self.state.lock().published = serial;
    }

    /// Whether the log has fewer than two members, and none in `home`.
    pub fn needs_a_copy_beside(&self, home: &Path) -> bool {
        let members = &self.state.lock().members;
        members.len() < 2 && members.iter().all(|member| member.home != home)
    }

    pub fn members(&self) -> Vec<Arc<Replica>> {
        self.state.lock().members.clone()
    }

    pub fn learners(&self) -> Vec<Arc<Replica>> {
        self.state.lock().learners.clone()
    }

    /// Forgets the learners that failed, and gives every fault since the last call.
    pub fn take_departures(&self) -> Vec<(PathBuf, Fault)> {
        let state = &mut *self.state.lock();
        if state.next.is_none() {
            let failed = state.learners.extract_if(.., |learner| learner.fault().is_some());
            state
                .departed
                .extend(failed.filter_map(|learner| Some((learner.home.clone(), learner.fault()?))));
        }
        std::mem::take(&mut state.departed)
    }

    /// Whether a former member may still hold a frame that the log counts on.
    pub fn is_changing(&self) -> bool {
        self.state.lock().is_changing()
    }

    pub fn history(&self) -> (Position, Lineage) {
        let state = self.state.lock();
        (state.head.clone(), state.lineage.clone())
    }

    pub fn bytes_since_checkpoint(&self) -> u64 {
        self.state.lock().bytes_since_checkpoint
    }

    pub fn note_checkpoint(&self, covered_bytes: u64) {
        self.state.lock().bytes_since_checkpoint -= covered_bytes;
    }

    /// Ends all writing. Each folder is free once its jobs end.
    pub fn shut(&self) {
        let state = &mut *self.state.lock();
        (state.is_shut, state.next) = (true, None);
        for replica in state.members.drain(..).chain(state.learners.drain(..)) {
            replica.fail(&io::Error::other("the log is shut"));
        }
    }
}

impl State {
    /// Makes the frame that becomes the head.
    fn extend(&mut self, header: Header, writes: &[Write]) -> (Ticket, Outgoing) {
        let (ticket, frame) = self.encode(header, writes);
        self.pending.push_back((ticket.serial, ticket.position.epoch));
        self.head = ticket.position.clone();
        (ticket, frame)
    }

    fn send_to_all(&self, frame: &Outgoing) {
        self.members.iter().chain(&self.learners).for_each(|replica| replica.send(frame.clone()));
    }

    fn encode(&mut self, header: Header, writes: &[Write]) -> (Ticket, Outgoing) {
        let header = Header { acknowledged: self.acknowledged.1, ..header };
        let (hash, bytes) = header.encode(&frame::encode_writes(writes));
        self.serial += 1;
        self.bytes_since_checkpoint += bytes.bytes().len() as u64;
        let outgoing = Outgoing { serial: self.serial, epoch: header.epoch, hash, bytes };
        (Ticket { serial: self.serial, position: header.position(hash) }, outgoing)
    }

    fn seat(&mut self, members: Vec<Arc<Replica>>) {
        self.learners.retain(|learner| !holds(&members, learner));
        // A proposal that came while the opening was flushed still stands.
        self.next.take_if(|next| next.iter().all(|it| holds(&members, it) || it.fault().is_some()));
        for former in std::mem::replace(&mut self.members, members) {
            if !holds(&self.members, &former) {
                self.departed.extend(former.fault().map(|fault| (former.home.clone(), fault)));
                former.fail(&io::Error::other("it is no member any more"));
            }
        }
    }

    fn is_changing(&self) -> bool {
        let is_waiting =
            self.next.as_ref().is_some_and(|next| !next.is_empty() || !self.head.members.0.is_empty());
        is_waiting || self.published < self.confirmation
    }
}

fn ids(members: &[Arc<Replica>]) -> Members {
    Members(members.iter().map(|member| member.id).collect())
}

fn holds(replicas: &[Arc<Replica>], replica: &Arc<Replica>) -> bool {
    replicas.iter().any(|other| Arc::ptr_eq(other, replica))
}
