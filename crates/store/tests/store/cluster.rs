//! What the members of a cluster tell each other through the catalog.

use std::sync::Arc;
use std::time::Duration;

use apus_store::{ContainerName, DiskState, Error, Membership, NodeRole, Place, Settings, Store};
use tokio::time::sleep;

use crate::fixture::{DISK_BYTES, account, pattern, small_settings};
use crate::world::{Cut, Network, Node};

const REPAIR_DELAY: Duration = Duration::from_secs(20);

/// Nodes named by their numbers, each with one disk and its upkeep running.
async fn cluster(nodes: u64) -> (Arc<Network>, Vec<Store>) {
    let settings = Settings { upload_memory_bytes: 8192, repair_delay: REPAIR_DELAY, ..small_settings() };
    let (network, catalog, mut stores) = (Network::new(0, Duration::ZERO), Arc::default(), Vec::new());
    for number in 0..nodes {
        let mut node = Node::new(number, 1, DISK_BYTES, settings.clone());
        node.catalog = Arc::clone(&catalog);
        let (run, address) = (node.start(), number.to_string());
        let membership = Membership {
            role: NodeRole::ProxyAndStorage,
            place: Place { node: address.clone(), ..Place::default() },
            reach: network.reach(&run, &address),
            fs: run.process.clone(),
            folders: node.disks,
        };
        let store = Store::join(run.environment(), settings.clone(), membership).await.unwrap();
        network.serve(&address, &run, &store);
        store.start_upkeep();
        stores.push(store);
    }
    sleep(REPAIR_DELAY).await;
    (network, stores)
}

/// The nodes that each store has given up.
async fn lost_nodes(stores: &[Store]) -> Vec<String> {
    let mut lost = Vec::new();
    for store in stores {
        let disks = store.status().await.unwrap().disks.into_iter();
        lost.push(disks.filter(|disk| disk.state == DiskState::Lost).map(|disk| disk.node).collect());
    }
    lost
}

#[tokio::test(start_paused = true)]
async fn only_a_node_that_most_others_cannot_reach_is_given_up() {
    // A cut loses the requests of one node and the answers to the other.
    for (ways, lost) in [("01", ""), ("02 03 12 13", ""), ("01 02 03", "0")] {
        let (network, stores) = cluster(4).await;
        ways.split(' ').for_each(|way| network.cut(&way[..1], &way[1..], Cut::Silent));
        sleep(REPAIR_DELAY / 2).await;
        assert_eq!(lost_nodes(&stores).await, [""; 4], "{ways}");
        sleep(2 * REPAIR_DELAY).await;
        assert_eq!(lost_nodes(&stores).await, [lost; 4], "{ways}");
        network.mend();
        sleep(REPAIR_DELAY).await;
        assert_eq!(lost_nodes(&stores).await, [""; 4], "{ways}");
    }
}

#[tokio::test(start_paused = true)]
async fn uploads_that_stall_in_one_process_show_in_anothers_status() {
    let (_network, stores) = cluster(3).await;
    let (account, name) = (account(), ContainerName::new("container").unwrap());
    let written = stores[0].put_container(&account, &name, None, |_, _| Ok::<_, Error>(())).await.unwrap();
    let stage = async |seed| stores[0].stage_bytes(&written.container, pattern(seed, 4096)).await.unwrap();
    let hoard = [stage(0).await, stage(1).await];
    let watch = async {
        sleep(Duration::from_mins(1)).await;
        assert_eq!(stores[1].health().await.problems[0].kind, "uploads_stalled");
        assert!(stores[1].readiness().await.is_ready());
        drop(hoard);
    };
    tokio::join!(stage(2), watch);
    sleep(Duration::from_secs(10)).await;
    assert!(stores[1].health().await.healthy);
}
