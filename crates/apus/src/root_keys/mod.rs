//! From the settings to the root keys of encryption at rest.

pub(crate) mod file;
mod vault;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use apus_catalog::Catalog;
use apus_store::{Error, KeyService, Root, Roots, is_key_name};

use self::vault::Vault;
use crate::settings::EncryptionSettings;

const RETRY_INTERVAL: Duration = Duration::from_millis(500);

/// `None` if the settings name none. `data` are this process's data folders.
pub(crate) fn load(settings: &EncryptionSettings, data: &[PathBuf]) -> Result<Option<Roots>> {
    let vault = &settings.vault;
    let root = |file: &Option<PathBuf>, name: &Option<String>, former: &str| {
        Ok(match (file, name) {
            (None, None) => None,
            (Some(_), Some(_)) => {
                bail!("set encryption.{former}key_file or encryption.vault.{former}root_key, not both")
            }
            (Some(path), None) => {
                file::warn_if_exposed(path, data);
                Some(Root::File(file::read(path)?))
            }
            (None, Some(name)) => {
                ensure!(vault.url.is_some(), "encryption.vault.{former}root_key needs encryption.vault.url");
                ensure!(
                    is_key_name(name),
                    "encryption.vault.{former}root_key has letters, digits, -, . and _ alone"
                );
                Some(Root::Service(name.clone()))
            }
        })
    };
    let former = root(&settings.former_key_file, &vault.former_root_key, "former_")?;
    let Some(current) = root(&settings.key_file, &vault.root_key, "")? else {
        ensure!(
            former.is_none() && vault.url.is_none(),
            "the settings of encryption need a root key: set encryption.key_file or encryption.vault.root_key"
        );
        return Ok(None);
    };
    let service = Vault::new(vault)?.map(|vault| Arc::new(vault) as Arc<dyn KeyService>);
    Ok(Some(Roots { current, former, service, service_memory: vault.cache_time }))
}

/// Comes before the port opens, so that no client waits at a server that is itself waiting. Any answer will do.
pub(crate) async fn await_vault(roots: Option<&Roots>) {
    let Some(Roots { current: Root::Service(name), service: Some(vault), .. }) = roots else { return };
    let mut reported = String::new();
    while let Err(Error::Unavailable(cause)) = vault.unwrap(name, &[]).await {
        if cause != reported {
            tracing::warn!("waiting for the root key: {cause}");
            reported = cause;
        }
        tokio::time::sleep(RETRY_INTERVAL).await;
    }
}

/// Refuses a wrong or missing root before anything is written. After a power cut, Vault may come up last.
pub(crate) async fn check(roots: Option<&Roots>, catalog: &dyn Catalog) -> Result<()> {
    let mut reported = String::new();
    loop {
        match Roots::check(roots, catalog).await {
            Err(Error::Unavailable(cause)) if roots.is_some_and(|roots| roots.service.is_some()) => {
                if cause != reported {
                    tracing::warn!("waiting for the root key: {cause}");
                    reported = cause;
                }
            }
            checked => return Ok(checked?),
        }
        tokio::time::sleep(RETRY_INTERVAL).await;
    }
}
