//! The nodes of a run, which start again whenever they die.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use apus_catalog::{Level, Memory};
use apus_store::{Error, Membership, NodeRole, Place, PolicySettings, Result, Store};
use apus_volume::fs::simulated::{Faults, Machine};
use fastrand::Rng;
use futures_util::future::join_all;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::logged::LogDisks;
use super::plan::{DISK_BYTES, Plan, Upkeep};
use crate::world::{CatalogFaults, Network, Node, Run};

const ROSTER_LAG: Duration = Duration::from_secs(3);
const RESTART_PAUSE: Duration = Duration::from_millis(300);

pub struct Site {
    pub plan: Plan,
    pub hosts: Vec<Host>,
    pub network: Arc<Network>,
    pub log: Option<LogDisks>,
    pub stall_share: Cell<f64>,
    /// The most copies that the policy has had.
    copies_promised: Cell<u8>,
    started: Notify,
}

pub struct Host {
    pub address: String,
    pub node: RefCell<Node>,
    pub changes: Cell<Changes>,
    session: RefCell<Option<Session>>,
}

/// How a node's settings differ from the plan's at its next start.
#[derive(Clone, Copy, Debug, Default)]
pub struct Changes {
    pub copies: Option<u8>,
    pub folders: Option<usize>,
}

/// One run of a node, once its store is open.
#[derive(Clone)]
pub struct Session {
    pub run: Run,
    pub store: Store,
}

impl Session {
    /// A request that the process doesn't live to answer has an unknown outcome.
    pub async fn ask<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        let died = || Err(Error::UnknownOutcome("the process died".into()));
        tokio::select! {
            biased;
            answer = request => if self.run.process.is_alive() { answer } else { died() },
            () = self.run.process.died() => died(),
        }
    }
}

impl Host {
    pub fn session(&self) -> Option<Session> {
        self.session.borrow().clone().filter(|session| session.run.process.is_alive())
    }
}

impl Site {
    pub fn new(plan: Plan, random: &mut Rng) -> Self {
        let mut hosts: Vec<Host> = Vec::new();
        for &disks in plan.nodes {
            let mut node = Node::new(random.u64(..), disks, DISK_BYTES, plan.settings.clone());
            if let Some(first) = hosts.first() {
                node.catalog = first.node.borrow().catalog.clone();
            } else if plan.upgrade_after.is_some() {
                node.catalog = Arc::new(Memory::at_level(Level::ONE));
            }
            if plan.encrypts_after == Some(Duration::ZERO) {
                node.set_root(1, None);
            }
            node.machine.limit_descriptors(plan.descriptors_per_disk);
            node.clock.jump(random.i64(-plan.skew_seconds_max..=plan.skew_seconds_max));
            hosts.push(Host {
                address: format!("node-{}", hosts.len()),
                node: node.into(),
                changes: Cell::default(),
                session: None.into(),
            });
        }
        let network = Network::new(random.u64(..), plan.delay_max);
        let (stall_share, copies_promised) = (plan.stall_share.into(), Cell::default());
        let log = plan.logged.map(|logged| LogDisks::new(logged, &hosts[0].node.borrow(), random));
        let site = Self { log, stall_share, plan, hosts, network, copies_promised, started: Notify::new() };
        site.hosts.iter().for_each(|host| site.soothe(host));
        site
    }

    pub fn sound_disk(&self) -> Faults {
        Faults { delay_max: self.plan.delay_max, ..Faults::default() }
    }

    pub fn sound_catalog(&self) -> CatalogFaults {
        let (stall_share, stall_max) = (self.stall_share.get(), Duration::from_secs(1));
        CatalogFaults { delay_max: self.plan.delay_max, stall_share, stall_max, ..CatalogFaults::default() }
    }

    pub fn soothe(&self, host: &Host) {
        let node = host.node.borrow();
        let disks = node.disks.iter().chain(self.log.as_ref().map(|log| &log.victim));
        disks.for_each(|disk| node.machine.set_faults(disk, self.sound_disk()));
    }

    pub fn disks(&self) -> Vec<(Machine, PathBuf)> {
        let of_node = |node: &Node| {
            node.disks.iter().map(|disk| (node.machine.clone(), disk.clone())).collect::<Vec<_>>()
        };
        self.hosts.iter().flat_map(|host| of_node(&host.node.borrow())).collect()
    }

    /// The latest second that any clock has shown.
    pub fn latest_second(&self) -> u64 {
        self.hosts.iter().map(|host| host.node.borrow().clock.latest().seconds()).max().unwrap()
    }

    /// Waits until the host is up.
    pub async fn session(&self, host: usize) -> Session {
        loop {
            let started = self.started.notified();
            match self.hosts[host].session() {
                Some(session) => return session,
                None => started.await,
            }
        }
    }

    /// Waits until every node is up, and has heard of the others.
    pub async fn assembled(&self) {
        for host in 0..self.hosts.len() {
            self.session(host).await;
        }
        if self.hosts.len() > 1 {
            sleep(ROSTER_LAG).await;
        }
    }

    pub async fn keep_running(&self) {
        join_all(self.hosts.iter().map(|host| async move {
            loop {
                let run = host.node.borrow_mut().start();
                run.catalog.set_faults(self.sound_catalog());
                tokio::select! {
                    biased;
                    () = run.process.died() => tracing::info!(host.address, "the process died"),
                    Err(error) = self.serve(host, &run) => tracing::info!(%error, "the store didn't open"),
                }
                sleep(RESTART_PAUSE).await;
            }
        }))
        .await;
    }

    async fn serve(&self, host: &Host, run: &Run) -> Result<()> {
        let (mut disks, mut settings) = (host.node.borrow().disks.clone(), self.plan.settings.clone());
        let (Changes { copies, folders }, promised) = (host.changes.get(), self.copies_promised.get());
        match &self.log {
            Some(log) => disks.retain(|disk| folders.is_none() || *disk != log.victim),
            None => drop(disks.drain(..disks.len() - folders.unwrap_or(disks.len()))),
        }
        let run = &match &self.log {
            Some(log) => log.open(run, &disks, &settings).await?,
            None => run.clone(),
        };
        if copies.is_some() {
            settings.policies =
                vec![PolicySettings { name: "Policy-0".into(), copies, ..Default::default() }];
        }
        let (environment, fs) = (run.environment(), run.process.clone());
        let store = if self.hosts.len() == 1 {
            Store::open_local(environment, settings, fs, &disks).await?
        } else {
            let role = if disks.is_empty() { NodeRole::Proxy } else { NodeRole::ProxyAndStorage };
            let place = Place { node: host.address.clone(), ..Place::default() };
            let reach = self.network.reach(run, &host.address);
            Store::join(environment, settings, Membership { role, place, reach, fs, folders: disks }).await?
        };
        let roots = host.node.borrow().roots.clone();
        if let Some(roots) = roots {
            store.unlock(roots).await?;
        }
        let copies = store.policies()[0].copies;
        assert!(copies >= promised, "a start lowered the copies from {promised} to {copies}");
        self.copies_promised.update(|promised| promised.max(copies));
        if matches!(self.plan.upkeep, Upkeep::ByItself) {
            store.start_upkeep();
        }
        self.network.serve(&host.address, run, &store);
        host.session.replace(Some(Session { run: run.clone(), store }));
        self.started.notify_waiters();
        pending().await
    }
}
