use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use apus_volume::{DiskId, Error, Level, Result};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{Dialer, Link};
use crate::ConnectError;
use crate::wire::{Lane, Operation, PAYLOAD_BYTES_MAX};

const REDIAL_INTERVAL: Duration = Duration::from_millis(500);

/// One storage node. A task keeps its quick lane open, which tells whether it can be reached; the
/// other lanes open when first used.
pub(super) struct Peer {
    links: Arc<Links>,
    _watcher: AbortOnDropHandle<()>,
}

struct Links {
    dialer: Arc<Dialer>,
    address: String,
    lanes: [Slot; Lane::ALL.len()],
    reachable: AtomicBool,
}

#[derive(Default)]
struct Slot {
    link: Mutex<Option<Arc<Link>>>,
    /// Held while dialling. It keeps the last attempt's failure, which all who waited for it share.
    dialling: tokio::sync::Mutex<Option<ConnectError>>,
    attempts: AtomicU64,
}

impl Peer {
    pub fn new(dialer: Arc<Dialer>, address: &str) -> Self {
        let (address, reachable) = (address.to_owned(), AtomicBool::new(true));
        let links = Arc::new(Links { dialer, address, lanes: Default::default(), reachable });
        Self { _watcher: AbortOnDropHandle::new(tokio::spawn(links.clone().watch())), links }
    }

    pub fn is_reachable(&self) -> bool {
        self.links.reachable.load(Ordering::Relaxed)
    }

    /// Tries even a node that seems unreachable, since the caller may have no other.
    pub async fn call(&self, disk: DiskId, operation: Operation, payload: Bytes) -> Result<Vec<u8>> {
        let failed = |cause| self.failed(cause);
        if payload.len().max(operation.reply_bytes()) > PAYLOAD_BYTES_MAX {
            return Err(failed(format!("a request may move at most {PAYLOAD_BYTES_MAX} bytes")));
        }
        let link = self.link(operation.lane(payload.len())).await?;
        if link.node_level < operation.level() {
            return Err(failed("it runs an earlier Apus; upgrade it".into()));
        }
        Ok(link.call(disk, operation, payload).await.map_err(failed)??)
    }

    /// The highest level that the node knows.
    pub async fn level(&self) -> Result<Level> {
        Ok(self.link(Lane::Quick).await?.node_level)
    }

    async fn link(&self, lane: Lane) -> Result<Arc<Link>> {
        match self.links.lanes[lane as usize].open() {
            Some(link) => Ok(link),
            // Boxed, so that the usual case doesn't carry a handshake's state around.
            None => Box::pin(self.links.link(lane)).await.map_err(|error| self.failed(error.to_string())),
        }
    }

    fn failed(&self, cause: String) -> Error {
        Error::Failed(format!("the storage node {}: {cause}", self.links.address))
    }
}

impl Slot {
    fn open(&self) -> Option<Arc<Link>> {
        self.link.lock().clone().filter(|link| link.is_open())
    }
}

impl Links {
    async fn link(&self, lane: Lane) -> std::result::Result<Arc<Link>, ConnectError> {
        let slot = &self.lanes[lane as usize];
        let attempts_before = slot.attempts.load(Ordering::Relaxed);
        let mut failure = slot.dialling.lock().await;
        if let Some(link) = slot.open() {
            return Ok(link);
        }
        if let Some(error) =
            failure.clone().filter(|_| slot.attempts.load(Ordering::Relaxed) > attempts_before)
        {
            return Err(error);
        }
        let outcome = self.dialer.dial(&self.address, lane).await.map(Arc::new);
        *slot.link.lock() = outcome.clone().ok();
        *failure = outcome.clone().err();
        slot.attempts.fetch_add(1, Ordering::Relaxed);
        outcome
    }

    async fn watch(self: Arc<Self>) {
        let (node, mut reported) = (&self.address, None);
        loop {
            let outcome = self.link(Lane::Quick).await;
            self.reachable.store(outcome.is_ok(), Ordering::Relaxed);
            match outcome {
                Ok(link) => {
                    if reported.take().is_some() {
                        tracing::info!(%node, "the storage node can be reached again");
                    }
                    let calm = tokio::time::sleep(REDIAL_INTERVAL);
                    link.ended().await;
                    self.reachable.store(false, Ordering::Relaxed);
                    calm.await;
                }
                Err(error) => {
                    if reported.as_ref() != Some(&error) {
                        tracing::warn!(%node, "the storage node can't be reached: {error}");
                    }
                    reported = Some(error);
                    tokio::time::sleep(REDIAL_INTERVAL).await;
                }
            }
        }
    }
}
