use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use apus_trust::Verifier;
use rustls::ClientConfig;

/// Which servers to believe over HTTPS. The default is those that the system's authorities vouch for.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Trust {
    /// Trust the certificates in this PEM file in place of the system's
    // Not a path, which clap would refuse when the variable is empty.
    #[arg(long, visible_alias = "os-cacert", env = "OS_CACERT", value_name = "FILE")]
    pub cacert: Option<OsString>,
    /// Accept any certificate
    #[arg(long)]
    pub insecure: bool,
}

impl Trust {
    pub fn client_config(&self) -> Result<Arc<ClientConfig>> {
        let file = self.cacert.as_deref().filter(|path| !path.is_empty()).map(Path::new);
        let verifier = match self.insecure {
            true => Verifier::accepting_any(),
            false => Verifier::trusting(file)
                .context("found no certificate to trust; name a PEM file with --cacert")?,
        };
        Ok(Arc::new(verifier.into_builder()?.with_no_client_auth()))
    }
}
