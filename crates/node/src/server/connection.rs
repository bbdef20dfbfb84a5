//! One connection's requests, and the memory that they may hold.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinSet;

use super::Disks;
use crate::Traffic;
use crate::wire::{Frame, FrameReader, Lane, PAYLOAD_BYTES_MAX, Reply, Request, Session};

/// How long a frozen or cut-off process keeps its connection, and the memory that goes with it.
const SILENCE_MAX: Duration = Duration::from_secs(10);
/// What a request costs beyond its payload and its reply's.
const REQUEST_BYTES: usize = 2048;
/// No connection can take all of its lane's memory, so one that stalls holds up no other.
const CONNECTION_BYTES: usize = PAYLOAD_BYTES_MAX + REQUEST_BYTES;
const LANE_BYTES: usize = 3 * CONNECTION_BYTES;

/// A budget for each lane of each kind of traffic. Past it the node stops reading that lane's sockets.
pub(super) struct Memory([[Arc<Semaphore>; Lane::ALL.len()]; Traffic::ALL.len()]);

/// A connection's own budget, and the one that it shares.
pub(super) struct Allowance([Arc<Semaphore>; 2]);

type Loan = [OwnedSemaphorePermit; 2];

impl Memory {
    pub fn new() -> Self {
        Self(Traffic::ALL.map(|_| Lane::ALL.map(|_| Arc::new(Semaphore::new(LANE_BYTES)))))
    }

    pub fn allowance(&self, traffic: Traffic, lane: Lane) -> Allowance {
        Allowance([
            Arc::new(Semaphore::new(CONNECTION_BYTES)),
            self.0[traffic as usize][lane as usize].clone(),
        ])
    }
}

impl Allowance {
    async fn borrow(&self, bytes: usize) -> io::Result<Loan> {
        if bytes > PAYLOAD_BYTES_MAX {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                "a request is larger than the protocol allows",
            ));
        }
        let [own, shared] = self.0.clone().map(|it| it.acquire_many_owned((bytes + REQUEST_BYTES) as u32));
        Ok([own.await.map_err(io::Error::other)?, shared.await.map_err(io::Error::other)?])
    }
}

pub(super) async fn serve(session: Session, disks: &Arc<Disks>, allowance: Allowance) -> io::Result<()> {
    let (reader, writer) = session.into_halves(SILENCE_MAX);
    // Each reply holds a loan, which bounds the queue.
    let (replies, queue) = mpsc::unbounded_channel();
    tokio::select! {
        biased;
        outcome = receive(reader, disks, allowance, replies) => outcome,
        outcome = writer.run(queue, SILENCE_MAX, |_| true) => outcome,
    }
}

async fn receive(
    mut reader: FrameReader,
    disks: &Arc<Disks>,
    allowance: Allowance,
    replies: mpsc::UnboundedSender<Frame<Reply, Loan>>,
) -> io::Result<()> {
    let mut running = JoinSet::new();
    loop {
        let (Request { id, disk, operation }, payload_bytes) = reader.head().await?;
        let held = allowance.borrow(payload_bytes + operation.reply_bytes()).await?;
        let payload = reader.aligned_payload(payload_bytes).await?;
        let (disks, replies) = (disks.clone(), replies.clone());
        running.spawn(async move {
            let (outcome, payload) = match disks.perform(disk, operation, payload).await {
                Ok(payload) => (Ok(()), payload),
                Err(error) => (Err(error.into()), Vec::new()),
            };
            let _ = replies.send(Frame { head: Reply { id, outcome }, payload: payload.into(), held });
        });
        while running.try_join_next().is_some() {}
    }
}
