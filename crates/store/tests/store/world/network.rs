use std::collections::BTreeMap;
use std::future::pending;
use std::sync::{Arc, Weak};
use std::time::Duration;

use apus_store::{Reach, Store};
use apus_volume::{
    Batch, CopyFile, CopyName, Disk, DiskId, DiskLevels, Error, Level, Purpose, Result, Space,
};
use async_trait::async_trait;
use fastrand::Rng;
use parking_lot::Mutex;
use tokio::time::sleep;

use super::Run;

/// What becomes of the messages that go one way between two nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// They are lost, and the sender finds out only by waiting.
    Silent,
    /// The sender knows.
    Refusing,
    /// They arrive, after as much as this.
    Slow(Duration),
}

/// Carries the operations of disks between simulated nodes, each of which has an address.
pub struct Network(Mutex<State>);

struct State {
    random: Rng,
    delay_max: Duration,
    serving: BTreeMap<String, (Run, Store)>,
    cuts: BTreeMap<(String, String), Cut>,
}

#[derive(Clone)]
struct DistantDisk {
    network: Weak<Network>,
    id: DiskId,
    caller: Run,
    from: String,
    to: String,
}

impl Network {
    pub fn new(seed: u64, delay_max: Duration) -> Arc<Self> {
        let (random, serving, cuts) = (Rng::with_seed(seed), BTreeMap::new(), BTreeMap::new());
        Arc::new(Self(Mutex::new(State { random, delay_max, serving, cuts })))
    }

    /// How the process at `from` gets to the others' disks.
    pub fn reach(self: &Arc<Self>, caller: &Run, from: &str) -> Reach {
        let (network, caller, from) = (Arc::downgrade(self), caller.clone(), from.to_owned());
        Arc::new(move |id, to| {
            let (network, caller, from) = (network.clone(), caller.clone(), from.clone());
            Arc::new(DistantDisk { network, id, caller, from, to: to.into() })
        })
    }

    pub fn serve(&self, address: &str, run: &Run, store: &Store) {
        let _earlier = self.0.lock().serving.insert(address.into(), (run.clone(), store.clone()));
    }

    pub fn cut(&self, from: &str, to: &str, cut: Cut) {
        self.0.lock().cuts.insert((from.into(), to.into()), cut);
    }

    pub fn mend(&self) {
        self.0.lock().cuts.clear();
    }

    fn cut_between(&self, from: &str, to: &str) -> Option<Cut> {
        self.0.lock().cuts.get(&(from.into(), to.into())).copied()
    }

    fn server(&self, address: &str) -> Option<(Run, Store)> {
        self.0.lock().serving.get(address).filter(|(run, _)| run.process.is_alive()).cloned()
    }

    async fn carry(&self, from: &str, to: &str) -> Result<()> {
        let longest = match self.cut_between(from, to) {
            Some(Cut::Silent) => pending().await,
            Some(Cut::Refusing) => return Err(refused()),
            Some(Cut::Slow(longest)) => longest,
            None => self.0.lock().delay_max,
        };
        let millis = self.0.lock().random.u64(..=2 * longest.as_millis() as u64);
        if let Some(millis @ 1..) = millis.checked_sub(longest.as_millis() as u64) {
            sleep(Duration::from_millis(millis)).await;
        }
        Ok(())
    }
}

fn refused() -> Error {
    Error::Failed("the simulated node refuses the connection".into())
}

impl DistantDisk {
    /// A request that was sent goes on, whatever becomes of its sender.
    async fn call<T: Send + 'static, F: Future<Output = Result<T>> + Send>(
        &self,
        operation: impl FnOnce(Arc<dyn Disk>) -> F + Send + 'static,
    ) -> Result<T> {
        self.caller.catalog.unpaused().await;
        let Some(network) = self.network.upgrade().filter(|_| self.caller.process.survives_call()) else {
            return pending().await;
        };
        let Self { id, from, to, .. } = self.clone();
        let exchange = tokio::spawn(async move {
            network.carry(&from, &to).await?;
            let (run, store) = network.server(&to).ok_or_else(refused)?;
            run.catalog.unpaused().await;
            let disk = store.local_disks().into_iter().find(|disk| disk.id() == id).ok_or_else(refused)?;
            let answer = operation(disk).await;
            if !run.process.is_alive() {
                return Err(refused());
            }
            network.carry(&to, &from).await?;
            answer
        });
        let answer = exchange.await.unwrap_or_else(|_| Err(refused()));
        self.caller.catalog.unpaused().await;
        answer
    }
}

#[async_trait]
impl Disk for DistantDisk {
    fn id(&self) -> DiskId {
        self.id
    }

    fn is_reachable(&self) -> bool {
        self.network.upgrade().is_some_and(|network| {
            network.cut_between(&self.from, &self.to) != Some(Cut::Refusing)
                && network.server(&self.to).is_some()
        })
    }

    async fn create(&self, name: CopyName) -> Result<()> {
        self.call(move |disk| async move { disk.create(name).await }).await
    }

    async fn append(&self, name: CopyName, offset: u64, batch: Batch, purpose: Purpose) -> Result<()> {
        self.call(move |disk| async move { disk.append(name, offset, batch, purpose).await }).await
    }

    async fn read(&self, name: CopyName, offset: u64, length: usize) -> Result<Vec<u8>> {
        self.call(move |disk| async move { disk.read(name, offset, length).await }).await
    }

    async fn seal(&self, name: CopyName) -> Result<()> {
        self.call(move |disk| async move { disk.seal(name).await }).await
    }

    async fn delete(&self, name: CopyName) -> Result<()> {
        self.call(move |disk| async move { disk.delete(name).await }).await
    }

    async fn list(&self) -> Result<Vec<CopyFile>> {
        self.call(|disk| async move { disk.list().await }).await
    }

    async fn space(&self) -> Result<Space> {
        self.call(|disk| async move { disk.space().await }).await
    }

    async fn stamp(&self, epoch: u64) -> Result<()> {
        self.call(move |disk| async move { disk.stamp(epoch).await }).await
    }

    async fn levels(&self) -> Result<DiskLevels> {
        self.call(|disk| async move { disk.levels().await }).await
    }

    async fn raise_level(&self, level: Level) -> Result<()> {
        self.call(move |disk| async move { disk.raise_level(level).await }).await
    }
}
