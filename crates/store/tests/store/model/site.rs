//! The nodes of a run, which start again whenever they die.

use std::cell::RefCell;
use std::future::pending;
use std::time::Duration;

use apus_store::{Error, Result, Store};
use fastrand::Rng;
use futures_util::future::join_all;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::plan::{DISK_BYTES, Plan};
use crate::world::{CatalogFaults, Node, Run};
use apus_volume::fs::simulated::Faults;

const RESTART_PAUSE: Duration = Duration::from_millis(300);

pub struct Site {
    pub plan: Plan,
    pub hosts: Vec<Host>,
    started: Notify,
}

pub struct Host {
    pub node: RefCell<Node>,
    session: RefCell<Option<Session>>,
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
            }
            hosts.push(Host { node: node.into(), session: None.into() });
        }
        let site = Self { plan, hosts, started: Notify::new() };
        site.hosts.iter().for_each(|host| site.soothe(host));
        site
    }

    pub fn sound_disk(&self) -> Faults {
        Faults { delay_max: self.plan.delay_max, ..Faults::default() }
    }

    pub fn sound_catalog(&self) -> CatalogFaults {
        CatalogFaults { delay_max: self.plan.delay_max, ..CatalogFaults::default() }
    }

    pub fn soothe(&self, host: &Host) {
        let node = host.node.borrow();
        node.disks.iter().for_each(|disk| node.machine.set_faults(disk, self.sound_disk()));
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

    pub async fn keep_running(&self) {
        join_all(self.hosts.iter().map(|host| async move {
            loop {
                let run = host.node.borrow_mut().start();
                run.catalog.set_faults(self.sound_catalog());
                tokio::select! {
                    biased;
                    () = run.process.died() => tracing::info!("the process died"),
                    Err(error) = self.serve(host, &run) => tracing::info!(%error, "the store didn't open"),
                }
                sleep(RESTART_PAUSE).await;
            }
        }))
        .await;
    }

    async fn serve(&self, host: &Host, run: &Run) -> Result<()> {
        let disks = host.node.borrow().disks.clone();
        let settings = self.plan.settings.clone();
        let store = Store::open_local(run.environment(), settings, run.process.clone(), &disks).await?;
        host.session.replace(Some(Session { run: run.clone(), store }));
        self.started.notify_waiters();
        pending().await
    }
}
