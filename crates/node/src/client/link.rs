//! One connection, shared by any number of requests. Replies come in any order.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use apus_volume::{DiskId, Level};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use crate::wire::{Failure, Frame, FrameReader, Operation, Reply, Request, Session};

/// The longest that a frozen or cut-off node stalls a request. A node whose disk is slow isn't silent.
const SILENCE_MAX: Duration = Duration::from_secs(2);
const SENDING_MAX: Duration = Duration::from_secs(30);

type Answer = Result<Vec<u8>, Failure>;

pub(super) struct Link {
    pub node_level: Level,
    /// Its callers' own budgets bound it.
    outgoing: mpsc::UnboundedSender<Frame<Request, ()>>,
    calls: Arc<Mutex<Calls>>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Calls {
    last_id: u64,
    waiting: BTreeMap<u64, oneshot::Sender<Answer>>,
    /// Why the connection ended, once it has.
    ended: Option<String>,
}

/// Forgets a call when its caller leaves.
struct Waiting<'a>(&'a Mutex<Calls>, u64);

impl Link {
    pub fn new(session: Session) -> Self {
        let node_level = session.node_level;
        let (outgoing, queue) = mpsc::unbounded_channel();
        let calls = Arc::new(Mutex::new(Calls::default()));
        let task = AbortOnDropHandle::new(tokio::spawn(run(session, queue, calls.clone())));
        Self { node_level, outgoing, calls, _task: task }
    }

    pub fn is_open(&self) -> bool {
        !self.outgoing.is_closed()
    }

    /// Waits for the connection to end.
    pub async fn ended(&self) {
        self.outgoing.closed().await;
    }

    /// The node's answer, or why there will be none.
    pub async fn call(&self, disk: DiskId, operation: Operation, payload: Bytes) -> Result<Answer, String> {
        let (answer, answered) = oneshot::channel();
        let waiting = {
            let mut calls = self.calls.lock();
            if let Some(cause) = &calls.ended {
                return Err(cause.clone());
            }
            calls.last_id += 1;
            let id = calls.last_id;
            calls.waiting.insert(id, answer);
            Waiting(&self.calls, id)
        };
        // If the connection has just ended, the wait below hears of it.
        let _ =
            self.outgoing.send(Frame { head: Request { id: waiting.1, disk, operation }, payload, held: () });
        answered.await.map_err(|_| self.calls.lock().ended.clone().unwrap_or_default())
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.lock().waiting.remove(&self.1);
    }
}

async fn run(session: Session, queue: mpsc::UnboundedReceiver<Frame<Request, ()>>, calls: Arc<Mutex<Calls>>) {
    let (reader, writer) = session.into_halves(SILENCE_MAX);
    let is_awaited = |request: &Request| calls.lock().waiting.contains_key(&request.id);
    let outcome = tokio::select! {
        biased;
        outcome = receive(reader, &calls) => outcome,
        outcome = writer.run(queue, SENDING_MAX, is_awaited) => outcome,
    };
    let mut calls = calls.lock();
    calls.ended = Some(outcome.err().map(|error| error.to_string()).unwrap_or_default());
    calls.waiting.clear();
}

async fn receive(mut reader: FrameReader, calls: &Mutex<Calls>) -> io::Result<()> {
    loop {
        let (Reply { id, outcome }, payload_bytes) = reader.head().await?;
        let payload = reader.payload(payload_bytes).await?;
        let caller = calls.lock().waiting.remove(&id);
        if let Some(caller) = caller {
            let _ = caller.send(outcome.map(|()| payload));
        }
    }
}
