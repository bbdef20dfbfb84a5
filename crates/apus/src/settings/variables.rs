//! The process's `APUS_*` variables, with secrets that are in files read from there.

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::layers::VARIABLE_PREFIX;

const FILE_SUFFIX: &str = "_FILE";

/// The settings that are or hold secrets.
const SECRET_SETTINGS: [&str; 13] = [
    "APUS_ACCESS_KEY",
    "APUS_AUTH_KEYSTONE_APPLICATION_CREDENTIAL_SECRET",
    "APUS_AUTH_KEYSTONE_PASSWORD",
    "APUS_CATALOG",
    "APUS_CLUSTER_ACCEPTED_SECRET",
    "APUS_CLUSTER_SECRET",
    "APUS_METRICS_TOKEN",
    "APUS_OIDC",
    "APUS_REMOTES",
    "APUS_SECRET_KEY",
    "APUS_SYNC_REALMS",
    "APUS_USERS",
    "APUS_WEBHOOKS",
];

/// The same for flags. The command that has the flag reads the file.
const SECRET_FLAGS: [&str; 4] = ["APUS_ADMIN", "APUS_FROM_KEY", "APUS_TO_KEY", "APUS_USER"];

pub(super) fn file_forms() -> impl Iterator<Item = String> {
    SECRET_SETTINGS.iter().chain(&SECRET_FLAGS).map(|name| format!("{name}{FILE_SUFFIX}"))
}

/// An empty variable counts as unset, since that is what a template or `VAR=$OTHER` makes of one.
pub(super) fn read() -> Result<Vec<(String, String)>> {
    let mut variables = Vec::new();
    for (name, value) in std::env::vars_os() {
        let Some(name) = name.to_str().filter(|name| name.starts_with(VARIABLE_PREFIX)) else { continue };
        let value = value.into_string().map_err(|_| anyhow!("{name} is not UTF-8"))?;
        if !value.is_empty() && !describes_a_service(name, &value) {
            variables.push((name.to_owned(), value));
        }
    }
    for name in SECRET_SETTINGS {
        variables.extend(secret_in_file(name)?.map(|secret| (name.to_owned(), secret)));
    }
    Ok(variables)
}

/// Kubernetes sets such variables for every Service, and names them after it, as for one called `apus-catalog`.
fn describes_a_service(name: &str, value: &str) -> bool {
    name.ends_with("_SERVICE_HOST")
        || name.contains("_SERVICE_PORT")
        || name.ends_with("_PORT") && value.contains("://")
        || name.split("_PORT_").skip(1).any(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
}

/// What the file holds that `NAME_FILE` names, without the spaces and line ends around it.
pub(crate) fn secret_in_file(name: &str) -> Result<Option<String>> {
    let value_of = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
    let variable = format!("{name}{FILE_SUFFIX}");
    let Some(path) = value_of(&variable) else { return Ok(None) };
    if value_of(name).is_some() {
        bail!("{name} and {variable} are both set; leave one of them out");
    }
    // The path isn't repeated, in case it is the secret itself.
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read the file that {variable} names"))?;
    let secret = text.trim_start_matches('\u{feff}').trim();
    ensure!(!secret.is_empty(), "the file that {variable} names is empty");
    Ok(Some(secret.to_owned()))
}

/// A secret that a flag or its variable gave, or else the one in that variable's file.
pub(crate) fn given_or_in_file(given: Option<String>, variable: &str) -> Result<Option<String>> {
    match given.filter(|text| !text.is_empty()) {
        Some(text) => Ok(Some(text)),
        None => secret_in_file(variable),
    }
}
