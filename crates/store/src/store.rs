use std::sync::{Arc, OnceLock};

use apus_catalog::{Catalog, Outcome, Transaction};
use apus_volume::ClusterId;
use apus_volume::record::DATA_BYTES_MAX;
use tokio_util::task::TaskTracker;

use crate::activity::{Activity, TimedCatalog};
use crate::berths::Berth;
use crate::health::Probe;
use crate::name_queue::NameQueue;
use crate::policy::Policies;
use crate::rows::{self, Identity, keys};
use crate::transfer::{Budget, DownloadMemory, Hasher};
use crate::turns::{Turns, contended};
use crate::upkeep::Upkeep;
use crate::volumes::{Disks, Volumes};
use crate::{Clock, Entropy, Error, Policy, PolicyId, Result, Settings, SystemClock, Timestamp, policy};

/// What the store takes from the world around it, so that a simulation can supply its own.
pub struct Environment {
    pub catalog: Arc<dyn Catalog>,
    pub clock: Arc<dyn Clock>,
    pub entropy: Entropy,
}

/// A handle on the store. Clones share it.
#[derive(Clone)]
pub struct Store(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    pub context: Arc<Context>,
    pub volumes: Arc<Volumes>,
    pub hasher: Arc<Hasher>,
    pub upload_memory: Budget,
    pub download_memory: DownloadMemory,
    pub archiving: NameQueue,
    pub turns: Turns,
    pub berths: OnceLock<Vec<Berth>>,
    pub upkeep: Upkeep,
    pub probe: Probe,
}

/// What every layer of the store needs.
pub(crate) struct Context {
    pub catalog: Arc<dyn Catalog>,
    pub clock: Arc<dyn Clock>,
    pub entropy: Entropy,
    pub settings: Settings,
    pub identity: Identity,
    pub policies: Policies,
    pub disks: Disks,
    pub activity: Arc<Activity>,
    /// Work that outlives the request that began it, and that closing waits for.
    pub tasks: TaskTracker,
}

impl Environment {
    /// With the machine's own clock and randomness.
    pub fn real(catalog: Arc<dyn Catalog>) -> Result<Self> {
        Ok(Self { catalog, clock: Arc::new(SystemClock), entropy: Entropy::from_system()? })
    }

    pub(crate) async fn identity(&self) -> Result<Option<Identity>> {
        rows::get(&*self.catalog, keys::identity()).await
    }

    /// Gives an empty catalog its identity. Of processes that race to, all get the winner's.
    pub(crate) async fn found_cluster(&self) -> Result<Identity> {
        let identity = Identity { cluster: ClusterId(self.entropy.bytes()), secret: self.entropy.bytes() };
        let mut transaction = Transaction::default();
        transaction.check(keys::identity(), None);
        transaction.put(keys::identity(), rows::encode(&identity));
        match self.catalog.commit(transaction).await? {
            Outcome::Committed => Ok(identity),
            Outcome::Conflict => self.identity().await?.ok_or_else(contended),
        }
    }
}

impl Context {
    pub fn policy(&self, id: PolicyId) -> Result<&Policy> {
        let unknown = || Error::Unavailable("a storage policy is newer than this process; try again".into());
        self.policies.all().get(usize::from(id.0)).ok_or_else(unknown)
    }

    /// Runs `work` in the background. Without a runtime, as in its last moments, it is left undone.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            self.tasks.spawn_on(work, &runtime);
        }
    }
}

impl Store {
    /// A store with no disks yet.
    pub(crate) async fn assemble(
        environment: Environment,
        settings: Settings,
        identity: Identity,
        default_copies: u8,
    ) -> Result<Self> {
        let policies = policy::register(&*environment.catalog, &settings.policies, default_copies).await?;
        Self::with_policies(environment, settings, identity, policies)
    }

    /// A store with no disks yet, on policies that the catalog has already.
    pub(crate) fn with_policies(
        environment: Environment,
        settings: Settings,
        identity: Identity,
        policies: Vec<Policy>,
    ) -> Result<Self> {
        if !(1..=DATA_BYTES_MAX.min(settings.upload_memory_bytes / 2)).contains(&settings.chunk_bytes) {
            return Err(Error::Unusable(format!(
                "the memory for uploads must hold two chunks of {} bytes; raise it",
                settings.chunk_bytes
            )));
        }
        if settings.upkeep_interval.is_zero() || settings.grace.is_zero() {
            return Err(Error::Unusable(
                "the interval of upkeep and the grace period must be above zero".into(),
            ));
        }
        let Environment { catalog, clock, entropy } = environment;
        let activity = Arc::<Activity>::default();
        let catalog = Arc::new(TimedCatalog { catalog, activity: activity.clone() });
        let policies = Policies::new(policies);
        let (disks, tasks) = (Disks::default(), TaskTracker::new());
        let context = Arc::new(Context {
            catalog,
            clock,
            entropy,
            settings,
            identity,
            policies,
            disks,
            activity,
            tasks,
        });
        Ok(Self(Arc::new(Parts {
            volumes: Arc::new(Volumes::new(context.clone())),
            hasher: Arc::new(Hasher::new()),
            upload_memory: Budget::new(context.settings.upload_memory_bytes),
            download_memory: DownloadMemory::new(context.settings.download_memory_bytes),
            archiving: NameQueue::default(),
            turns: Turns::new(),
            berths: OnceLock::new(),
            upkeep: Upkeep::new(&context.entropy),
            probe: Probe::default(),
            context,
        })))
    }

    /// Stops upkeep, closes the open volumes and stamps the disks. A crash in its place loses nothing.
    pub async fn close(&self) {
        let context = self.context();
        self.stop_upkeep().await;
        self.0.volumes.retire_idle(std::time::Duration::ZERO);
        context.tasks.close();
        context.tasks.wait().await;
        context.disks.stamp(context.catalog.epoch(), context.settings.disk_timeout).await;
    }

    pub fn now(&self) -> Timestamp {
        self.context().clock.now()
    }

    pub fn cluster_id(&self) -> ClusterId {
        self.context().identity.cluster
    }

    /// The key that signs tokens. It is the same for every process of the cluster, and every run.
    pub fn token_secret(&self) -> [u8; 32] {
        self.context().identity.secret
    }

    /// Every policy that a container may have, retired ones too.
    pub fn policies(&self) -> &[Policy] {
        self.context().policies.all()
    }

    pub fn policy(&self, id: PolicyId) -> Option<&Policy> {
        self.context().policy(id).ok()
    }

    /// The policy that a new container can get by this name or alias, in any letter case.
    pub fn policy_named(&self, name: &str) -> Option<&Policy> {
        self.policies().iter().find(|policy| !policy.retired && policy.is_named(name))
    }

    /// Whether no other process shares the catalog.
    pub(crate) fn is_lone(&self) -> bool {
        self.context().disks.here().is_none()
    }

    pub(crate) fn context(&self) -> &Context {
        &self.0.context
    }

    pub(crate) fn catalog(&self) -> &dyn Catalog {
        &*self.context().catalog
    }

    /// Whether the transaction's checks held.
    pub(crate) async fn commit(&self, transaction: Transaction) -> Result<bool> {
        Ok(self.catalog().commit(transaction).await? == Outcome::Committed)
    }
}
