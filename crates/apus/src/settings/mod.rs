//! What the operator can set. A field of [`Settings`], at any depth, is a key of the TOML file and an
//! `APUS_*` variable, with nothing more to register.

mod layers;
mod shape;
mod spelling;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;

use layers::VARIABLE_PREFIX;

#[derive(Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The address of the API, as `HOST:PORT`.
    pub listen: String,
    /// One folder for each disk.
    pub data: Vec<PathBuf>,
    /// The catalog's folder, if not inside the first data folder.
    pub catalog: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Settings { listen: "127.0.0.1:8080".to_owned(), data: vec!["apus-data".into()], catalog: None }
    }
}

impl Settings {
    /// The defaults, overlaid with the file and then with the process's `APUS_*` variables.
    pub fn load(file: Option<&Path>) -> Result<Settings> {
        let read = |path: &Path| {
            std::fs::read_to_string(path)
                .with_context(|| format!("cannot read the settings in {}", path.display()))
        };
        let text = file.map(read).transpose()?;
        layers::read(file.zip(text.as_deref()), &variables()?, &crate::commands::flag_variables())
    }
}

/// An empty variable counts as unset, since that is what a template or `VAR=$OTHER` makes of one.
fn variables() -> Result<Vec<(String, String)>> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
        .filter(|(name, value)| name.starts_with(VARIABLE_PREFIX) && !value.is_empty())
        .map(|(name, value)| match value.into_string() {
            Ok(value) => Ok((name, value)),
            Err(_) => Err(anyhow!("{name} is not UTF-8")),
        })
        .collect()
}
