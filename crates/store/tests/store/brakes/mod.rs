//! What holds repair and destruction back, and what releases them.

mod clock;
mod repair;

use std::sync::Arc;
use std::time::Duration;

use apus_store::{
    Condition, ContainerName, Error, Job, Membership, NewObject, NodeRole, Place, Settings, Store,
};
use tokio::time::sleep;

use crate::fixture::{DISK_BYTES, account, name, pattern, small_settings};
use crate::world::{Network, Node};

const REPAIR_DELAY: Duration = Duration::from_secs(10);

/// Nodes with one disk each, whose upkeep runs only when it is told to.
struct Site {
    members: Vec<(Node, Store)>,
    _network: Arc<Network>,
}

fn settings() -> Settings {
    let snapshot_interval = Duration::ZERO;
    Settings { repair_delay: REPAIR_DELAY, audit_bytes_per_second: 0, snapshot_interval, ..small_settings() }
}

/// The kinds of the brakes that are on.
async fn brakes_of(store: &Store) -> Vec<&'static str> {
    store.health().await.brakes().into_iter().filter(|(_, is_on)| *is_on).map(|(kind, _)| kind).collect()
}

impl Site {
    /// A node in the zone of each letter.
    async fn in_zones(zones: &str) -> Self {
        let (network, catalog, mut members) = (Network::new(0, Duration::ZERO), Arc::default(), Vec::new());
        for (number, zone) in (0..).zip(zones.chars()) {
            let mut node = Node::new(number, 1, DISK_BYTES, settings());
            node.catalog = Arc::clone(&catalog);
            let (run, address) = (node.start(), number.to_string());
            let place = Place { zone: zone.into(), node: address.clone(), ..Place::default() };
            let (reach, fs, folders) =
                (network.reach(&run, &address), run.process.clone(), node.disks.clone());
            let membership = Membership { role: NodeRole::ProxyAndStorage, place, reach, fs, folders };
            let store = Store::join(run.environment(), settings(), membership).await.unwrap();
            network.serve(&address, &run, &store);
            members.push((node, store));
        }
        sleep(REPAIR_DELAY).await;
        Self { members, _network: network }
    }

    fn store(&self) -> &Store {
        &self.members[0].1
    }

    /// A volume for each object.
    async fn fill(&self, count: u64, new: &NewObject) {
        let (store, account, container) = (self.store(), account(), ContainerName::new("container").unwrap());
        let written = store.put_container(&account, &container, None, |_, _| Ok::<_, Error>(())).await;
        let container = written.unwrap().container;
        for number in 0..count {
            let staged = store.stage_bytes(&container, pattern(number, 3000)).await.unwrap();
            let name = name(&number.to_string());
            store.publish(&container, &name, staged, new.clone(), Condition::default()).await.unwrap();
            store.close_open_volumes().await.unwrap();
        }
    }

    /// Each node does each job until it has no more to do.
    async fn run(&self, jobs: &[Job]) {
        for (_, store) in self.members.iter().chain(&self.members) {
            for &job in jobs {
                while store.upkeep(job).await.unwrap() {}
            }
        }
    }
}
