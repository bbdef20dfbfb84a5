//! Opening a lone node, on its own folders.

use std::path::PathBuf;
use std::sync::Arc;

use apus_volume::fs::Fs;

use crate::data_folders::Claims;
use crate::policy::{self, COPIES_BY_DEFAULT};
use crate::rows::FailureDomain;
use crate::{Blobs, Environment, Error, IndexVolumes, Owners, Result, Settings};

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
        for policy in &settings.policies {
            if let Some(copies) = policy.copies.filter(|&copies| usize::from(copies) > paths.len()) {
                return Err(Error::Unusable(format!(
                    "the storage policy {:?} keeps {copies} copies, which takes as many data folders, \
                     and there are {}; add folders, or lower its copies in the settings and with `apus policy set`",
                    policy.name,
                    paths.len()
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
}
