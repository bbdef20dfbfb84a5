//! What the operator can set. A field of [`Configuration`], at any depth, is a key of the TOML file and an
//! `APUS_*` variable, with nothing more to register.

mod cluster;
mod configuration;
mod encryption;
mod first_access;
mod layers;
mod machine;
mod shape;
mod spelling;
mod store;
mod tls;
mod variables;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;

pub use self::cluster::ClusterSettings;
use self::configuration::Added;
pub use self::configuration::Configuration;
pub(crate) use self::encryption::{EncryptionSettings, VaultSettings};
pub(crate) use self::first_access::ADMIN;
use self::layers::Split;
pub use self::store::StoreSettings;
pub use self::tls::TlsSettings;
pub(crate) use self::variables::given_or_in_file;

/// These stand for a flag of some command, and are no misspelt settings.
pub(crate) const FLAG_VARIABLES: [&str; 6] =
    ["APUS_ADMIN", "APUS_CONFIG", "APUS_FROM_KEY", "APUS_TO_KEY", "APUS_URL", "APUS_USER"];

#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The address of the API, as `HOST:PORT`.
    pub listen: String,
    /// One folder for each disk.
    pub data: Vec<PathBuf>,
    /// A cluster's postgres:// URL, or the catalog's folder if that is not inside a data folder.
    pub catalog: Option<String>,
    pub region: String,
    pub zone: String,
    /// Where other nodes reach this one's disks, as `HOST` or `HOST:PORT`.
    pub advertise: Option<String>,
    pub cluster: ClusterSettings,
    /// How long running requests may go on once the server is told to stop.
    #[serde(with = "humantime_serde")]
    pub shutdown_timeout: Duration,
    /// How long a disk may be away before its copies are made again elsewhere.
    #[serde(with = "humantime_serde")]
    pub repair_delay: Duration,
    pub users: Vec<apus_auth::User>,
    pub policies: Vec<apus_store::PolicySettings>,
    pub access_log: apus_admin::AccessLogSettings,
    pub console: apus_admin::ConsoleSettings,
    pub metrics: apus_admin::MetricsSettings,
    pub auth: apus_auth::Settings,
    pub http: apus_gateway::Settings,
    pub tls: TlsSettings,
    pub s3: apus_s3::Settings,
    pub store: StoreSettings,
    pub swift: apus_swift::Settings,
    pub wsgi: apus_wsgi::Settings,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            listen: "127.0.0.1:8080".to_owned(),
            data: vec!["apus-data".into()],
            catalog: None,
            region: String::new(),
            zone: String::new(),
            advertise: None,
            cluster: Default::default(),
            shutdown_timeout: Duration::from_mins(5),
            repair_delay: apus_store::Settings::default().repair_delay,
            users: Vec::new(),
            policies: Vec::new(),
            access_log: Default::default(),
            console: Default::default(),
            metrics: Default::default(),
            auth: Default::default(),
            http: Default::default(),
            tls: Default::default(),
            s3: Default::default(),
            store: Default::default(),
            swift: Default::default(),
            wsgi: Default::default(),
        }
    }
}

impl Settings {
    pub(crate) fn for_store(&self) -> apus_store::Settings {
        apus_store::Settings { repair_delay: self.repair_delay, ..self.store.with_policies(&self.policies) }
    }

    /// The accounts whose clients may not delete, and in which upkeep then doesn't either.
    pub(crate) fn read_only_accounts(&self) -> apus_store::ReadOnlyAccounts {
        match self.swift.read_only.clone() {
            mode if mode.allow_deletes => apus_store::ReadOnlyAccounts::default(),
            mode => apus_store::ReadOnlyAccounts {
                all: mode.enabled,
                except: mode.writable_accounts,
                named: mode.accounts,
            },
        }
    }

    /// As [`Configuration::load`], but it refuses a setting that only that type can hold.
    pub fn load(file: Option<&Path>) -> Result<Settings> {
        match read(file)? {
            Split { beyond_first: Some(origin), .. } => {
                Err(anyhow!("{origin} is newer than apus::Settings; load it with apus::Configuration"))
            }
            split => Ok(split.first),
        }
    }
}

/// The `catalog` that a file sets, whatever the variables say.
pub(crate) fn catalog_in(file: Option<&Path>) -> Result<Option<String>> {
    Ok(read_with(file, &[])?.first.catalog)
}

fn read(file: Option<&Path>) -> Result<Split<Settings, Added>> {
    read_with(file, &variables::read()?)
}

fn read_with(file: Option<&Path>, variables: &[(String, String)]) -> Result<Split<Settings, Added>> {
    let read = |path: &Path| {
        std::fs::read_to_string(path)
            .with_context(|| format!("cannot read the settings in {}", path.display()))
    };
    let text = file.map(read).transpose()?;
    let others = Vec::from_iter(FLAG_VARIABLES.map(String::from).into_iter().chain(variables::file_forms()));
    layers::read(file.zip(text.as_deref()), variables, &others)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::layers::variable_for;
    use super::shape::Shape;
    use super::{Added, Settings, layers};

    const MANUAL: &str = include_str!("../../../../docs/settings.md");

    fn names() -> BTreeSet<String> {
        Shape::of::<Settings>()
            .joined(Shape::of::<Added>())
            .settings()
            .into_iter()
            .map(|(name, _)| name)
            .collect()
    }

    #[test]
    fn the_manual_lists_exactly_the_settings_that_exist() {
        let (_, reference) = MANUAL.split_once("\n## Reference\n").unwrap();
        let rows = reference.split("\n## ").next().unwrap().lines().filter_map(|it| it.strip_prefix("| `"));
        let listed: BTreeSet<_> = rows.map(|row| row.split('`').next().unwrap().to_owned()).collect();
        let names = names();
        let differing: Vec<_> = listed.symmetric_difference(&names).collect();
        assert!(differing.is_empty(), "docs/settings.md and the code differ on {differing:?}");
    }

    #[test]
    fn the_manuals_examples_are_valid() {
        let examples: Vec<_> =
            MANUAL.split("```toml\n").skip(1).filter_map(|it| it.split("```").next()).collect();
        assert!(!examples.is_empty());
        for example in examples {
            layers::read::<Settings, Added>(Some(("example".as_ref(), example)), &[], &[]).unwrap();
        }
    }

    #[test]
    fn the_packages_settings_are_valid_with_every_example_in_use() {
        let file =
            include_str!("../../../../packaging/apus.toml").replace("\n#", "\n").replace("\n ", "\n# ");
        let (_, file) = file.split_once('\n').unwrap();
        let settings =
            layers::read::<Settings, Added>(Some(("apus.toml".as_ref(), file)), &[], &[]).unwrap().first;
        assert_eq!((&*settings.listen, &*settings.zone), ("0.0.0.0:8080", "rack-1"));
    }

    #[test]
    fn the_manual_lists_each_variable_that_names_a_secrets_file() {
        let settings = Vec::from_iter(names().iter().map(|name| variable_for(name)));
        for variable in super::variables::file_forms() {
            let plain = variable.trim_end_matches("_FILE");
            assert!(
                settings.iter().any(|it| it == plain) || super::FLAG_VARIABLES.contains(&plain),
                "{plain}"
            );
            assert!(MANUAL.contains(&format!("`{variable}`")), "docs/settings.md lacks {variable}");
        }
    }

    #[test]
    fn no_two_settings_share_a_variable() {
        let variables: BTreeSet<_> = names().iter().map(|name| variable_for(name)).collect();
        assert_eq!(variables.len(), names().len());
    }
}
