use std::sync::Arc;
use std::time::Duration;

use apus_catalog::{Backfill, Catalog, Level, Outcome, Transaction};
use apus_volume::ClusterId;
use apus_volume::record::DATA_BYTES_MAX;
use tokio_util::task::TaskTracker;

use crate::activity::WatchedCatalog;
use crate::erasure::CodingActivity;
use crate::hints::Hints;
use crate::policy::Policies;
use crate::progress::Progress;
use crate::rows::{self, ClusterRow, LeaseRow, Policy, PolicyId, ProcessId, PutRow, keys};
use crate::{
    Activity, Clock, Counter, Disks, Entropy, Error, Result, Settings, SystemClock, Timestamp, contended,
};

const SKEW_MAX: Duration = Duration::from_hours(2);

/// What the store takes from the world around it, so that a simulation can supply its own.
pub struct Environment {
    pub catalog: Arc<dyn Catalog>,
    pub clock: Arc<dyn Clock>,
    pub entropy: Entropy,
}

/// What every layer needs.
pub struct Context {
    pub catalog: Arc<dyn Catalog>,
    pub clock: Arc<dyn Clock>,
    pub entropy: Entropy,
    pub settings: Settings,
    pub cluster: ClusterRow,
    pub policies: Policies,
    pub disks: Disks,
    pub activity: Arc<Activity>,
    pub progress: Progress,
    pub coding: CodingActivity,
    pub(crate) hints: Arc<Hints>,
    /// Names this process in leases and notices.
    pub process: ProcessId,
    /// Work that outlives the request that began it, and that closing waits for.
    pub tasks: TaskTracker,
}

impl Environment {
    /// With the machine's own clock and randomness.
    pub fn real(catalog: Arc<dyn Catalog>) -> Result<Self> {
        Ok(Self { catalog, clock: Arc::new(SystemClock), entropy: Entropy::from_system()? })
    }

    pub(crate) async fn cluster(&self) -> Result<Option<ClusterRow>> {
        rows::get(&*self.catalog, keys::identity()).await
    }

    /// Gives an empty catalog its identity. Of processes that race to, all get the winner's.
    /// `needless` is work that a catalog with no volume can do without.
    pub(crate) async fn create_cluster(&self, needless: &dyn Backfill) -> Result<ClusterRow> {
        let identity = ClusterRow { cluster: ClusterId(self.entropy.bytes()), secret: self.entropy.bytes() };
        let mut transaction = Transaction::default();
        transaction.check(keys::identity(), None);
        transaction.put_row(keys::identity(), &identity);
        if self.catalog.level() >= needless.level() {
            needless.skip(&mut transaction);
        }
        match self.catalog.commit(transaction).await? {
            Outcome::Committed => Ok(identity),
            Outcome::Conflict => self.cluster().await?.ok_or_else(contended),
        }
    }
}

impl Context {
    pub(crate) fn new(
        environment: Environment,
        settings: Settings,
        cluster: ClusterRow,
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
        let (activity, hints) = (Arc::<Activity>::default(), Arc::<Hints>::default());
        Ok(Self {
            catalog: Arc::new(WatchedCatalog { catalog, activity: activity.clone(), hints: hints.clone() }),
            clock,
            process: entropy.bytes(),
            entropy,
            settings,
            cluster,
            policies: Policies::new(policies),
            disks: Disks::default(),
            activity,
            progress: Progress::default(),
            coding: CodingActivity::default(),
            hints,
            tasks: TaskTracker::new(),
        })
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// For a wait that only spares work or a reader. A time far ahead is that of a clock which was wrong, and waiting
    /// for it could keep space from coming back for years.
    pub fn has_waited(&self, since: Timestamp, period: Duration) -> bool {
        let now = self.now();
        now.since(since) >= period || since.since(now) > SKEW_MAX
    }

    pub fn catalog(&self) -> &dyn Catalog {
        &*self.catalog
    }

    /// Whether the transaction's checks held.
    pub async fn commit(&self, transaction: Transaction) -> Result<bool> {
        Ok(self.catalog.commit(transaction).await? == Outcome::Committed)
    }

    /// Whether no other process shares the catalog.
    pub fn is_lone(&self) -> bool {
        self.disks.here().is_none()
    }

    /// A catalog that went backwards is wrong about what is garbage, and about how long volumes are.
    pub fn is_rolled_back(&self) -> bool {
        self.catalog.rollback().is_some()
    }

    pub fn count(&self, counter: Counter, amount: u64) {
        self.progress.add(counter, amount);
    }

    /// The row of a notice: a lease that only says who posted it, and when.
    pub fn notice(&self) -> LeaseRow {
        LeaseRow { holder: self.process, renewed: self.now() }
    }

    /// Fails with [`Error::NEEDS_UPGRADE`] unless the catalog has reached `level`.
    pub async fn require_level(&self, level: Level) -> Result<()> {
        if self.catalog.level() >= level {
            return Ok(());
        }
        // The catalog knows of a raise that this process hasn't heard of.
        let mut question = Transaction::freeing_space();
        question.need_level(level);
        self.commit(question).await.map(drop)
    }

    pub fn policy(&self, id: PolicyId) -> Result<&Policy> {
        let unknown = || Error::Unavailable("a storage policy is newer than this process; try again".into());
        self.policies.all().get(usize::from(id.0)).ok_or_else(unknown)
    }

    /// For what the store keeps of itself.
    pub fn safest_policy(&self) -> PolicyId {
        let offered = self.policies.all().iter().filter(|policy| !policy.retired);
        offered.max_by_key(|policy| (policy.copies, policy.default)).map_or(PolicyId(0), |policy| policy.id)
    }

    /// Runs `work` in the background. Without a runtime, as in its last moments, it is left undone.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            self.tasks.spawn_on(work, &runtime);
        }
    }
}
