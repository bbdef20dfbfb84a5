//! Flags that several commands take.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use apus_auth::User;

use crate::server::added_folders;
use crate::{Configuration, Settings, settings};

#[derive(clap::Args)]
pub struct SettingsFlags {
    /// A disk's folder; repeat it for each disk [default: ./apus-data]
    #[arg(long, value_name = "DIR", num_args = 1..)]
    data: Vec<PathBuf>,

    #[command(flatten)]
    rest: CatalogFlags,
}

#[derive(clap::Args)]
pub struct CatalogFlags {
    /// A cluster's postgres:// URL, or a lone node's folder for its catalog [default: in a data folder]
    #[arg(long, value_name = "URL|DIR")]
    catalog: Option<String>,

    /// A TOML file of settings. Flags beat APUS_* variables, which beat the file
    // Not a path, which clap would refuse when the variable is empty.
    #[arg(long, value_name = "FILE", env = "APUS_CONFIG")]
    config: Option<OsString>,
}

#[derive(clap::Args)]
pub struct ApiFlags {
    /// The address of the API; port 0 takes any free one [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,

    /// A PEM certificate chain, for HTTPS on that address. It is read again when it changes
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,

    /// The owner of an account; may be repeated
    // Parsed later, because clap's complaints and help would repeat the key.
    #[arg(long, value_name = "ACCOUNT:USER:KEY", env = "APUS_USER", hide_env_values = true)]
    user: Vec<String>,
}

#[derive(clap::Args)]
pub struct PlaceFlags {
    /// The region of this machine. Copies are kept far apart, and read from nearby
    #[arg(long, value_name = "R")]
    region: Option<String>,

    /// Its zone within the region: what fails together, such as a rack or a room
    #[arg(long, value_name = "Z")]
    zone: Option<String>,
}

impl SettingsFlags {
    /// The `catalog` of the settings file, which a flag or a variable may hide.
    pub fn catalog_in_file(&self) -> Result<Option<String>> {
        settings::catalog_in(self.rest.file())
    }

    pub fn load(self) -> Result<Configuration> {
        let mut settings = self.rest.load()?;
        if !self.data.is_empty() {
            settings.data = self.data;
        }
        settings.data = added_folders::with_added(&settings.data);
        Ok(settings)
    }
}

impl CatalogFlags {
    fn file(&self) -> Option<&Path> {
        self.config.as_deref().filter(|name| !name.is_empty()).map(Path::new)
    }

    pub fn load(self) -> Result<Configuration> {
        let mut settings = Configuration::load(self.file())?;
        settings.catalog = self.catalog.or(settings.catalog.take());
        Ok(settings)
    }
}

impl ApiFlags {
    pub fn apply(self, settings: &mut Settings) -> Result<()> {
        if let Some(listen) = self.listen {
            settings.listen = listen;
        }
        settings.tls.cert = self.tls_cert.or(settings.tls.cert.take());
        settings.tls.key = self.tls_key.or(settings.tls.key.take());
        let mut given = self.user.into_iter().filter(|text| !text.is_empty());
        let first = settings::given_or_in_file(given.next(), "APUS_USER")?;
        let users = first.into_iter().chain(given).map(|text| text.parse());
        let users: Vec<User> = users.collect::<Result<_, _>>().context("--user or APUS_USER")?;
        settings.users.retain(|known| users.iter().all(|user| user.name != known.name));
        settings.users.extend(users);
        Ok(())
    }
}

impl PlaceFlags {
    pub fn apply(self, settings: &mut Settings) {
        if let Some(region) = self.region {
            settings.region = region;
        }
        if let Some(zone) = self.zone {
            settings.zone = zone;
        }
    }
}
