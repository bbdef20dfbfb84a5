//! Opening a lone node on its own folders, and giving a node more.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use apus_volume::DiskId;
use apus_volume::fs::Fs;

use crate::data_folders::Claims;
use crate::policy::{self, COPIES_BY_DEFAULT};
use crate::rows::FailureDomain;
use crate::{Blobs, Environment, Error, IndexVolumes, Owners, Result, Settings, listed_disks};

impl Blobs {
    /// Opens a lone node whose disks are the folders at `paths`. Blank folders become disks.
    pub async fn open_local(
        environment: Environment,
        settings: Settings,
        fs: Arc<dyn Fs>,
        paths: &[PathBuf],
        owners: Arc<dyn Owners>,
    ) -> Result<Self> {
        let known = environment.cluster().await?;
        let (catalog, timeout) = (&*environment.catalog, settings.disk_timeout);
        let claims =
            Claims::make(catalog, known.as_ref(), (&fs, paths), &FailureDomain::default(), timeout).await?;
        claims.require_a_disk(catalog).await?;
        let identity = match known {
            Some(identity) => identity,
            None => environment.create_cluster(&IndexVolumes).await?,
        };
        // An added disk that has died is not among the `paths`, and mustn't keep the node from starting.
        let listed = BTreeSet::from_iter(listed_disks(catalog).await?.into_iter().map(|disk| disk.path));
        let folders = paths.len().max(listed.len());
        for policy in &settings.policies {
            if let Some(copies) = policy.copies.filter(|&copies| usize::from(copies) > folders) {
                return Err(Error::Unusable(format!(
                    "the storage policy {:?} keeps {copies} copies, which takes as many data folders, \
                     and there are {folders}; add folders, or lower its copies in the settings and with `apus policy set`",
                    policy.name
                )));
            }
        }
        let default_copies = paths.len().clamp(1, COPIES_BY_DEFAULT) as u8;
        let policies = policy::register(catalog, &settings.policies, default_copies).await?;
        let blobs = Self::without_disks(environment, settings, identity, policies, owners)?;
        blobs.folders.open(claims).await?;
        blobs.folders.spread_log().await?;
        Ok(blobs)
    }

    /// Takes one more data folder into use. A lone node's policies grow as they would at a start with it.
    pub async fn add_disk(&self, path: &Path) -> Result<DiskId> {
        let (context, count_before) = (&self.context, self.folders.count());
        let disk = self.folders.add(path).await?;
        if context.is_lone() && count_before < self.folders.count().min(COPIES_BY_DEFAULT) {
            let copies = self.folders.count().min(COPIES_BY_DEFAULT) as u8;
            // The disk is in use by now, so the caller mustn't take this for a refusal.
            match policy::register(context.catalog(), &context.settings.policies, copies).await {
                Ok(policies) => context.policies.replace(policies),
                Err(error) => tracing::warn!(%error, "the policies get their further copy at the next start"),
            }
        }
        if let Err(error) = self.folders.spread_log().await {
            tracing::debug!(%error, "the catalog's log is left for upkeep to spread");
        }
        Ok(disk)
    }
}
