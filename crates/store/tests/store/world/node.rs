use std::path::PathBuf;
use std::sync::Arc;

use apus_catalog::Memory;
use apus_store::{Entropy, Environment, Result, Root, Roots, Secret, Settings, Store};
use apus_volume::fs::simulated::{Machine, Process};
use fastrand::Rng;

use super::{FaultyCatalog, TokioClock};

/// All of a lone node that outlasts a crash.
pub struct Node {
    pub machine: Machine,
    pub disks: Vec<PathBuf>,
    pub catalog: Arc<Memory>,
    pub clock: Arc<TokioClock>,
    pub settings: Settings,
    /// Set if it starts with a root key.
    pub roots: Option<Roots>,
    random: Rng,
}

/// One run of a node.
#[derive(Clone)]
pub struct Run {
    pub process: Arc<Process>,
    pub catalog: FaultyCatalog,
    clock: Arc<TokioClock>,
    seed: u64,
}

impl Node {
    pub fn new(seed: u64, disks: usize, disk_bytes: u64, settings: Settings) -> Self {
        let mut random = Rng::with_seed(seed);
        let machine = Machine::new(random.u64(..));
        let disks = (0..disks).map(|_| machine.add_disk(disk_bytes)).collect();
        let (catalog, clock) = (Arc::new(Memory::new()), Arc::new(TokioClock::new()));
        Self { machine, disks, catalog, clock, settings, roots: None, random }
    }

    /// Starts a process, killing the one before it.
    pub fn start(&mut self) -> Run {
        let process = self.machine.start();
        let catalog = FaultyCatalog::new(self.catalog.clone(), process.clone(), self.random.u64(..));
        Run { process, catalog, clock: self.clock.clone(), seed: self.random.u64(..) }
    }

    pub async fn open(&self, run: &Run) -> Result<Store> {
        let store =
            Store::open_local(run.environment(), self.settings.clone(), run.process.clone(), &self.disks)
                .await?;
        if let Some(roots) = self.roots.clone() {
            store.unlock(roots).await?;
        }
        Ok(store)
    }

    /// Has it start with a root key that is made of this byte, and perhaps with a former one.
    pub fn set_root(&mut self, current: u8, former: Option<u8>) {
        let root = |byte| Root::File(Secret([byte; 32]));
        let (current, former) = (root(current), former.map(root));
        self.roots = Some(Roots { current, former, service: None, service_memory: Default::default() });
    }
}

impl Run {
    pub fn environment(&self) -> Environment {
        let (catalog, clock) = (Arc::new(self.catalog.clone()), self.clock.clone());
        Environment { catalog, clock, entropy: Entropy::from_seed(self.seed) }
    }
}
