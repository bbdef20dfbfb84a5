//! A root key in a file, as 64 hexadecimal digits.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use apus_store::Secret;

/// Enough to tell that a file holds more than a key.
const READ_BYTES_MAX: u64 = 256;

pub(super) fn read(path: &Path) -> Result<Secret> {
    let mut text = Vec::new();
    File::open(path)
        .and_then(|file| file.take(READ_BYTES_MAX).read_to_end(&mut text))
        .with_context(|| format!("cannot read the root key in {}", path.display()))?;
    let (digits, mut key) = (text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).trim_ascii(), [0; 32]);
    // The cause would quote a digit.
    hex::decode_to_slice(digits, &mut key).map_err(|_| {
        anyhow!("{} must hold 64 hexadecimal digits, as `apus encryption keygen` writes them", path.display())
    })?;
    Ok(Secret(key))
}

/// It never replaces a file, whose key some store may need.
pub(crate) fn generate(path: &Path) -> Result<()> {
    let mut key = [0; 32];
    getrandom::fill(&mut key)?;
    let mut file = match File::options().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{} exists, and a store may need its key; name a new file", path.display())
        }
        opened => opened.with_context(|| format!("cannot make {}", path.display()))?,
    };
    let mut write = || {
        writeln!(file, "{}", hex::encode(key))?;
        file.sync_all()?;
        File::open(std::path::absolute(path)?.parent().unwrap_or(Path::new("/")))?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub(super) fn warn_if_exposed(path: &Path, data: &[PathBuf]) {
    let Ok(key) = fs::metadata(path) else { return };
    // A data folder may not exist yet.
    let device = |folder: &PathBuf| {
        std::path::absolute(folder).ok()?.ancestors().find_map(|it| fs::metadata(it).ok()).map(|it| it.dev())
    };
    if let Some(folder) = data.iter().find(|folder| device(folder) == Some(key.dev())) {
        tracing::warn!(
            "the root key in {} is on the same disk as the data folder {}, so whoever takes that disk can read it \
             all; keep the key on another",
            path.display(),
            folder.display()
        );
    }
    if key.mode() & 0o004 != 0 {
        tracing::warn!(
            "every user of this machine may read the root key in {}; run `chmod o-r` on it",
            path.display()
        );
    }
}
