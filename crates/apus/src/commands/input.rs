//! What commands read besides their arguments.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use apus_auth::Key;
use apus_iam::POLICY_BYTES_MAX;

const SECRET_BYTES_MAX: u64 = 4096;

/// From standard input, which no process list shows.
pub fn secret() -> Result<Key> {
    let text = io::read_to_string(io::stdin().take(SECRET_BYTES_MAX)).context("cannot read the key")?;
    Ok(Key::new(text.trim_start_matches('\u{feff}').trim()))
}

/// In UTF-8, or whatever a byte order mark says.
pub fn policy(path: &Path) -> Result<String> {
    let (mut bytes, most) = (Vec::new(), 2 * POLICY_BYTES_MAX + 2);
    File::open(path)
        .and_then(|file| file.take(most as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read the policy in {}", path.display()))?;
    ensure!(
        bytes.len() <= most,
        "{} is too large: a policy has at most {POLICY_BYTES_MAX} bytes",
        path.display()
    );
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_damaged, "{} isn't UTF-8; save it as that", path.display());
    Ok(text.into_owned())
}
