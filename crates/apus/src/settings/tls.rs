use std::path::PathBuf;

use anyhow::{Result, bail};
use apus_gateway::Tls;
use serde::Deserialize;

/// With both files, the API's port speaks HTTPS.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TlsSettings {
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl TlsSettings {
    pub(crate) fn scheme(&self) -> &'static str {
        if self.cert.is_some() { "https" } else { "http" }
    }

    pub(crate) fn open(&self) -> Result<Option<Tls>> {
        match (&self.cert, &self.key) {
            (Some(cert), Some(key)) => Ok(Some(Tls::open(cert, key)?)),
            (None, None) => Ok(None),
            _ => bail!("HTTPS needs both --tls-cert and --tls-key"),
        }
    }
}
