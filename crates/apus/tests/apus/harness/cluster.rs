//! PostgreSQL, storage nodes and proxies, each a process of its own.

use std::fs;
use std::path::PathBuf;

use super::{Client, KEY, Launch, Node, USER, eventually};

pub const SECRET: &str = "the secret of a cluster under test";

pub struct Cluster {
    pub proxies: Vec<Node>,
    /// Each in a zone of its own, with one disk.
    pub storage: Vec<Node>,
    pub postgres: apus_test_postgres::Server,
    variables: Vec<(&'static str, String)>,
}

impl Cluster {
    /// PostgreSQL alone. Every process gets the `variables`.
    pub fn empty(variables: &[(&'static str, &str)]) -> Cluster {
        let postgres = apus_test_postgres::Server::start();
        let url = postgres.url();
        // Without a cache, every read meets a storage node.
        let own = [("APUS_CATALOG", &*url), ("APUS_CLUSTER_SECRET", SECRET), ("APUS_STORE_CACHE_SIZE", "0")];
        let variables = own.iter().chain(variables).map(|&(name, value)| (name, value.to_owned())).collect();
        Cluster { proxies: Vec::new(), storage: Vec::new(), postgres, variables }
    }

    /// With a container `/c`. The storage nodes all start at once, on an empty database.
    pub fn start(storage: usize, proxies: usize, variables: &[(&'static str, &str)]) -> Cluster {
        let mut cluster = Cluster::empty(variables);
        let start_all = |launches: Vec<Launch>| {
            std::thread::scope(|scope| {
                let starts: Vec<_> = launches.iter().map(|launch| scope.spawn(|| launch.start())).collect();
                starts.into_iter().map(|start| start.join().unwrap()).collect()
            })
        };
        cluster.storage = start_all((0..storage).map(|zone| cluster.storage_in(zone)).collect());
        cluster.proxies = start_all((0..proxies).map(|_| cluster.proxy()).collect());
        cluster.client(0).put("/c").expect(201);
        cluster
    }

    /// `launch`, with the cluster's variables.
    pub fn member(&self, launch: Launch) -> Launch {
        self.variables.iter().fold(launch, |launch, (name, value)| launch.env(name, value))
    }

    pub fn storage_in(&self, zone: usize) -> Launch {
        let arguments = ["--listen", "127.0.0.1:0", "--data", "disk", "--zone", &format!("z{zone}")];
        self.member(Launch::new("storage").args(arguments))
    }

    pub fn proxy(&self) -> Launch {
        self.member(Launch::new("proxy").args([
            "--listen",
            "127.0.0.1:0",
            "--user",
            &format!("{USER}:{KEY}"),
        ]))
    }

    pub fn client(&self, proxy: usize) -> Client {
        self.proxies[proxy].client()
    }

    /// The files of the copies on a storage node's disk.
    pub fn copies_on(&self, node: usize) -> Vec<PathBuf> {
        let files = fs::read_dir(self.storage[node].launch().path("disk/volumes")).unwrap();
        files.map(|file| file.unwrap().path()).collect()
    }

    /// Waits until every proxy has noticed what changed among the nodes, and writes.
    pub fn wait_for_writes(&self) {
        for proxy in 0..self.proxies.len() {
            let put = self.client(proxy).put("/c/ready").body("ready");
            eventually("writes work", || (put.send().status == 201).then_some(()));
        }
    }
}
