//! A store that shares its catalog with other processes, and reaches their disks over a network.
//!
//! The catalog is the only register of members: a node joins by writing its disks' rows, and every
//! process reads them.

mod address;
mod heartbeat;
mod members;

use std::path::PathBuf;
use std::sync::Arc;

use apus_catalog::Catalog;
use apus_volume::fs::Fs;
use apus_volume::{Disk, DiskId};

pub use self::heartbeat::{node_times, vouched_disks};
use self::members::MemberWatch;
use crate::data_folders::Claims;
use crate::policy::{self, COPIES_BY_DEFAULT};
use crate::rows::{DiskRow, FailureDomain};
use crate::{Blobs, Environment, Error, IndexVolumes, Owners, Result, Settings};

/// Gives the disk with this id, on the node at this address, without waiting for the node.
pub type Reach = Arc<dyn Fn(DiskId, &str) -> Arc<dyn Disk> + Send + Sync>;

/// What a process brings to a cluster.
pub struct Membership {
    pub role: NodeRole,
    /// `node` is the address at which the others reach this process's disks.
    pub place: FailureDomain,
    pub reach: Reach,
    pub fs: Arc<dyn Fs>,
    /// The process's own disks. Blank folders become disks.
    pub folders: Vec<PathBuf>,
}

/// Whoever serves clients registers its storage policies, and the others follow the catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeRole {
    Proxy,
    Storage,
    ProxyAndStorage,
    /// A command, which needs a cluster that exists.
    Visitor,
}

/// A disk as the catalog lists it.
#[derive(Clone, Debug)]
pub struct ListedDisk {
    pub id: DiskId,
    pub place: FailureDomain,
    pub path: String,
}

/// Every disk that a catalog knows, whether or not it can be reached.
pub async fn listed_disks(catalog: &dyn Catalog) -> Result<Vec<ListedDisk>> {
    let rows = members::disk_rows(catalog).await?.into_iter();
    Ok(rows.map(|(id, DiskRow { place, path, .. })| ListedDisk { id, place, path }).collect())
}

impl Blobs {
    /// Joins the cluster of the environment's catalog, or founds it. From then on a task follows the
    /// other members, and vouches for this one's disks, until the store is dropped.
    pub async fn join(
        environment: Environment,
        settings: Settings,
        membership: Membership,
        owners: Arc<dyn Owners>,
    ) -> Result<Self> {
        let Membership { role, place, reach, fs, folders } = membership;
        let known = environment.cluster().await?;
        let (catalog, timeout) = (&*environment.catalog, settings.disk_timeout);
        let claims = Claims::make(catalog, known.as_ref(), (&fs, &folders), &place, timeout).await?;
        let identity = match known {
            Some(identity) => identity,
            None if role == NodeRole::Visitor => {
                return Err(Error::Unusable(
                    "the catalog is empty; check its URL, or start the cluster's first node".into(),
                ));
            }
            None => environment.create_cluster(&IndexVolumes).await?,
        };

        if !folders.is_empty() {
            address::claim(&environment, &place.node, claims.labels().map(|label| label.disk).collect())
                .await?;
        }

        let mut policies = policy::registered(catalog).await?;
        let default_copies = match role {
            NodeRole::Proxy => Some(COPIES_BY_DEFAULT as u8),
            NodeRole::ProxyAndStorage => {
                let listed = members::disk_rows(catalog).await?.len();
                Some(copies_for(listed + claims.new_disks()))
            }
            NodeRole::Storage | NodeRole::Visitor => None,
        };
        if let Some(copies) = default_copies {
            policies = policy::register(catalog, &settings.policies, copies).await?;
        }

        let blobs = Self::without_disks(environment, settings, identity, policies, owners)?;
        let context = &blobs.context;
        context.disks.locate_process(place.clone());
        blobs.folders.open(claims).await?;
        let mut watch = MemberWatch::new(reach, default_copies);
        watch.refresh(context).await?;

        if blobs.folders.has_any() {
            heartbeat::forget_departed(context).await?;
            heartbeat::start(context, place.node).await;
        }
        tokio::spawn(watch.follow(Arc::downgrade(context), context.disks.take_rechecks()));
        Ok(blobs)
    }
}

/// A node that grows into a cluster keeps a copy on each disk, up to the default.
fn copies_for(disks: usize) -> u8 {
    disks.clamp(1, COPIES_BY_DEFAULT) as u8
}
