//! The asking side: a [`RemoteDisk`] sends to its node's peer, which keeps a link for each lane.

mod disk;
mod link;
mod peer;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use apus_volume::DiskId;
use parking_lot::Mutex;

pub use self::disk::RemoteDisk;
use self::link::Link;
use self::peer::Peer;
use crate::wire::{Lane, within_patience};
use crate::{ConnectError, Credentials, Network, Offer, Traffic};

/// The storage nodes that a process talks to. Disks at one address share its connections.
pub struct Peers {
    dialer: Arc<Dialer>,
    by_address: Mutex<BTreeMap<String, Weak<Peer>>>,
}

struct Dialer {
    network: Arc<dyn Network>,
    credentials: Credentials,
    traffic: Traffic,
}

impl Peers {
    pub fn new(network: Arc<dyn Network>, credentials: Credentials, traffic: Traffic) -> Self {
        Self { dialer: Arc::new(Dialer { network, credentials, traffic }), by_address: Mutex::default() }
    }

    /// The node is kept in touch with for as long as one of its disks is held.
    pub fn disk(&self, id: DiskId, address: &str) -> RemoteDisk {
        let mut peers = self.by_address.lock();
        let peer = peers.get(address).and_then(Weak::upgrade).unwrap_or_else(|| {
            let peer = Arc::new(Peer::new(self.dialer.clone(), address));
            peers.retain(|_, peer| peer.strong_count() > 0);
            peers.insert(address.to_owned(), Arc::downgrade(&peer));
            peer
        });
        RemoteDisk::new(id, peer)
    }

    /// The disks that the node at `address` offers for salvage.
    pub async fn offers(&self, address: &str) -> apus_volume::Result<Vec<Offer>> {
        self.disk(DiskId([0; 8]), address).offers().await
    }

    /// Whether the node at `address` answers, and agrees on the credentials.
    pub async fn probe(&self, address: &str) -> Result<(), ConnectError> {
        self.dialer.dial(address, Lane::Quick).await.map(drop)
    }
}

impl Dialer {
    async fn dial(&self, address: &str, lane: Lane) -> Result<Link, ConnectError> {
        let opening = async {
            let stream = self.network.connect(address).await?;
            self.credentials.open(stream, self.traffic, lane).await
        };
        within_patience(opening).await.map(Link::new)
    }
}
