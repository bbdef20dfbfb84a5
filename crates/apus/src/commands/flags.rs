//! The flags that every command on a node's folders takes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::Settings;

#[derive(clap::Args)]
pub struct SettingsFlags {
    /// A disk's folder; repeat it for each disk [default: ./apus-data]
    #[arg(long, value_name = "DIR")]
    data: Vec<PathBuf>,

    /// The catalog's folder, best on an SSD [default: inside the first data folder]
    #[arg(long, value_name = "DIR")]
    catalog: Option<String>,

    /// A TOML file of settings. Flags beat APUS_* variables, which beat the file
    // Not a path, which clap would refuse when the variable is empty.
    #[arg(long, value_name = "FILE", env = "APUS_CONFIG")]
    config: Option<OsString>,
}

impl SettingsFlags {
    pub fn load(self) -> Result<Settings> {
        let file = self.config.as_deref().filter(|name| !name.is_empty());
        let mut settings = Settings::load(file.map(Path::new))?;
        if !self.data.is_empty() {
            settings.data = self.data;
        }
        settings.catalog = self.catalog.or(settings.catalog);
        Ok(settings)
    }
}
