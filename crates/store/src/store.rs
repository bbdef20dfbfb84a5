use std::path::PathBuf;
use std::sync::Arc;

use apus_blobs::{Blobs, ConflictQueue, Context, Uploads};
use apus_catalog::{Catalog, Outcome, Transaction};
use apus_volume::ClusterId;
use apus_volume::fs::Fs;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::hasher::Hasher;
use crate::keyring::Keyring;
use crate::name_locks::NameLocks;
use crate::owners::ObjectRows;
use crate::read_only::ReadOnlyHolds;
use crate::readiness::Probe;
use crate::snapshots::Snapshots;
use crate::trusted_clock::{TrustedClock, TrustedTime};
use crate::{Activity, Environment, Error, FoundDisk, Membership, NodeRole, Result, Settings, Timestamp};

/// A handle on the store. Clones share it.
#[derive(Clone)]
pub struct Store(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub blobs: Blobs,
    pub hasher: Arc<Hasher>,
    pub keyring: Keyring,
    pub archiving: NameLocks,
    pub conflicts: ConflictQueue,
    pub read_only: Arc<ReadOnlyHolds>,
    pub probe: Arc<Probe>,
    pub snapshots: Snapshots,
    pub clock: TrustedClock,
    /// Ends the `loops` of upkeep.
    pub stop: CancellationToken,
    pub loops: TaskTracker,
}

impl Store {
    /// Opens a store whose disks are the folders at `paths`. Blank folders become disks.
    pub async fn open_local(
        environment: Environment,
        settings: Settings,
        fs: Arc<dyn Fs>,
        paths: &[PathBuf],
    ) -> Result<Self> {
        Self::serving(Blobs::open_local(environment, settings, fs, paths, Arc::new(ObjectRows)).await?, false)
            .await
    }

    /// Joins the cluster of the environment's catalog, or founds it. From then on a task follows the
    /// other members, and vouches for this one's disks, until the store is dropped.
    pub async fn join(environment: Environment, settings: Settings, membership: Membership) -> Result<Self> {
        let is_blind = matches!(membership.role, NodeRole::Storage | NodeRole::Visitor);
        Self::serving(Blobs::join(environment, settings, membership, Arc::new(ObjectRows)).await?, is_blind)
            .await
    }

    /// Opens a store only to [`Store::check`] it.
    pub async fn inspect(environment: Environment, settings: Settings, disks: &[FoundDisk]) -> Result<Self> {
        Blobs::inspect(environment, settings, disks, Arc::new(ObjectRows)).await.map(Self::on)
    }

    /// The first request already has the catalog's opinion on the time.
    async fn serving(blobs: Blobs, is_blind: bool) -> Result<Self> {
        let store = Self::assemble(blobs, is_blind);
        store.0.keyring.refresh().await?;
        match store.0.clock.fresh_bounds().await {
            // Upkeep reports a damaged row, and it takes an open store to write a new one.
            Ok(_) | Err(Error::Unusable(_)) => Ok(store),
            Err(error) => Err(error),
        }
    }

    /// For work that needs no key.
    pub(crate) fn on(blobs: Blobs) -> Self {
        Self::assemble(blobs, true)
    }

    fn assemble(blobs: Blobs, is_blind: bool) -> Self {
        let hasher = Arc::new(Hasher::new());
        Self(Arc::new(Inner {
            keyring: Keyring::new(&blobs, hasher.clone(), is_blind),
            archiving: NameLocks::default(),
            conflicts: ConflictQueue::default(),
            read_only: Arc::new(ReadOnlyHolds::new(blobs.context.clone())),
            probe: Arc::new(Probe::new(blobs.context.clone(), blobs.uploads.clone(), blobs.volumes.clone())),
            snapshots: Snapshots::new(&blobs, hasher.clone()),
            clock: TrustedClock::new(blobs.context.clone()),
            stop: CancellationToken::new(),
            loops: TaskTracker::new(),
            hasher,
            blobs,
        }))
    }

    /// Stops upkeep, closes the open volumes and stamps the disks. A crash in its place loses nothing.
    pub async fn close(&self) {
        self.0.stop.cancel();
        self.0.loops.close();
        self.0.loops.wait().await;
        self.0.blobs.close().await;
    }

    pub fn activity(&self) -> &Activity {
        &self.context().activity
    }

    pub fn now(&self) -> Timestamp {
        self.0.clock.now()
    }

    /// For whatever is destroyed or protected by the time of day. It needs no round trip.
    #[doc(hidden)]
    pub fn trusted_time(&self) -> TrustedTime {
        self.0.clock.bounds()
    }

    /// Ends any doubt about this process's clock, whose time it gives. What is due by that is then destroyed.
    #[doc(hidden)]
    pub async fn accept_clock(&self) -> Result<Timestamp> {
        self.0.clock.accept().await
    }

    pub fn cluster_id(&self) -> ClusterId {
        self.context().cluster.cluster
    }

    /// The key that signs tokens. It is the same for every process of the cluster, and every run.
    pub fn token_secret(&self) -> [u8; 32] {
        self.context().cluster.secret
    }

    /// Whether no other process shares the catalog.
    pub(crate) fn is_lone(&self) -> bool {
        self.context().is_lone()
    }

    pub(crate) fn context(&self) -> &Context {
        &self.0.blobs.context
    }

    pub(crate) fn keyring(&self) -> &Keyring {
        &self.0.keyring
    }

    pub(crate) fn uploads(&self) -> &Arc<Uploads> {
        &self.0.blobs.uploads
    }

    pub(crate) fn catalog(&self) -> &dyn Catalog {
        &*self.context().catalog
    }

    /// Whether the transaction's checks held.
    pub(crate) async fn commit(&self, mut transaction: Transaction) -> Result<bool> {
        crate::rows::count_control_change(&mut transaction, self.catalog().level());
        Ok(self.catalog().commit(transaction).await? == Outcome::Committed)
    }
}
