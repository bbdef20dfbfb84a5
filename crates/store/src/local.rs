//! Opening the store of a lone node, on its own folders.

use std::path::PathBuf;
use std::sync::Arc;

use apus_volume::fs::Fs;

use crate::berths::Claims;
use crate::rows::Place;
use crate::{Environment, Error, Result, Settings, Store};

pub(crate) const COPIES_BY_DEFAULT: usize = 3;

impl Store {
    /// Opens a store whose disks are the folders at `paths`. Blank folders become disks.
    pub async fn open_local(
        environment: Environment,
        settings: Settings,
        fs: Arc<dyn Fs>,
        paths: &[PathBuf],
    ) -> Result<Self> {
        let known = environment.identity().await?;
        let (catalog, timeout) = (&*environment.catalog, settings.disk_timeout);
        let claims = Claims::make(catalog, known.as_ref(), (&fs, paths), &Place::default(), timeout).await?;
        claims.require_a_disk(catalog).await?;
        let identity = match known {
            Some(identity) => identity,
            None => environment.found_cluster().await?,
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
        let store = Self::assemble(environment, settings, identity, default_copies).await?;
        store.occupy(claims).await?;
        Ok(store)
    }
}
