//! The archive that `mc admin cluster iam export` writes.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, Result, anyhow, ensure};
use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const FILE_BYTES_MAX: u64 = 256 << 20;

/// Each part is by name. It holds secrets, so it has no `Debug`.
pub struct Export {
    pub(super) policies: BTreeMap<String, Value>,
    pub(super) users: BTreeMap<String, User>,
    pub(super) groups: BTreeMap<String, Group>,
    pub(super) service_accounts: BTreeMap<String, ServiceAccount>,
    pub(super) user_mappings: BTreeMap<String, Mapping>,
    pub(super) group_mappings: BTreeMap<String, Mapping>,
    /// Of those who sign in with LDAP or OpenID Connect.
    pub(super) outside_mappings: BTreeMap<String, Mapping>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct User {
    pub secret_key: String,
    pub status: String,
}

#[derive(Deserialize)]
pub(super) struct Group {
    pub status: String,
    pub members: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ServiceAccount {
    pub parent: String,
    pub secret_key: String,
    pub status: String,
    #[serde(default)]
    pub session_policy: Value,
    pub expiration: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Mapping {
    /// Names, with commas between them.
    pub policy: String,
}

impl Export {
    pub fn read(zip: &[u8]) -> Result<Self> {
        let files = unpack(zip).context("it isn't a ZIP archive that can be read")?;
        ensure!(
            files.contains_key("users.json"),
            "it has no users.json, as `mc admin cluster iam export` writes"
        );
        Ok(Self {
            policies: parse(&files, "policies.json")?,
            users: parse(&files, "users.json")?,
            groups: parse(&files, "groups.json")?,
            service_accounts: parse(&files, "svcaccts.json")?,
            user_mappings: parse(&files, "user_mappings.json")?,
            group_mappings: parse(&files, "group_mappings.json")?,
            outside_mappings: parse(&files, "stsuser_mappings.json")?,
        })
    }
}

fn unpack(zip: &[u8]) -> Result<BTreeMap<String, Vec<u8>>> {
    let (archive, mut files, mut room) = (ZipArchive::from_slice(zip)?, BTreeMap::new(), FILE_BYTES_MAX);
    for record in archive.entries() {
        let record = record?;
        let path = record.file_path().try_normalize()?;
        let path: &str = path.as_ref();
        let (entry, mut bytes) = (archive.get_entry(record.wayfinder())?, Vec::new());
        let inflated: Box<dyn Read> = match record.compression_method() {
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
            _ => Box::new(entry.data()),
        };
        room -= entry.verifying_reader(inflated).take(room).read_to_end(&mut bytes)? as u64;
        ensure!(room > 0, "it holds more than {FILE_BYTES_MAX} bytes");
        files.insert(path.rsplit('/').next().unwrap_or(path).to_owned(), bytes);
    }
    Ok(files)
}

fn parse<T: DeserializeOwned>(files: &BTreeMap<String, Vec<u8>>, name: &str) -> Result<BTreeMap<String, T>> {
    let Some(bytes) = files.get(name) else { return Ok(BTreeMap::new()) };
    // The parser's own message could quote a secret.
    let unreadable = |error: serde_json::Error| anyhow!("{name} can't be read at column {}", error.column());
    Ok(serde_json::from_slice::<Option<_>>(bytes).map_err(unreadable)?.unwrap_or_default())
}
