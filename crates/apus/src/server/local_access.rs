//! How commands on a node's own machine find its admin API. Whoever can read the data folders has every
//! object already, so a file there stands in for an admin's key.

use std::fs;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::promptly::ask_each;
use crate::address;

const FILE_NAME: &str = "admin-access";

/// Files that hold a URL and a token, a line each, and are removed when this is dropped.
pub(super) struct LocalAccess(Vec<PathBuf>);

impl LocalAccess {
    /// Uses every folder, since commands matter most once a disk has failed. A node with no room still serves.
    pub fn publish(folders: &[PathBuf], scheme: &str, address: SocketAddr, token: &str) -> Self {
        let text = format!("{scheme}://{}\n{token}\n", address::from_this_machine(address));
        let files = folders.iter().filter_map(|folder| {
            let written = write(folder, &text);
            written.inspect_err(|error| tracing::warn!(?folder, %error, "cannot write {FILE_NAME}")).ok()
        });
        Self(files.collect())
    }
}

/// A temporary file is its owner's alone from the start.
fn write(folder: &Path, text: &str) -> io::Result<PathBuf> {
    let path = folder.join(FILE_NAME);
    let _ = fs::remove_file(&path);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.persist(&path)?;
    Ok(path)
}

impl Drop for LocalAccess {
    fn drop(&mut self) {
        for file in &self.0 {
            let _ = fs::remove_file(file);
        }
    }
}

/// The URL and token of the node that runs on these folders. The newest file counts, because a disk that was
/// away may bring back an earlier run's.
pub(crate) fn find(folders: &[PathBuf]) -> Option<(String, String)> {
    let (_, text) = ask_each(folders, |folder| read(&folder.join(FILE_NAME)).ok()).into_iter().max()?;
    let (url, token) = text.trim().split_once('\n')?;
    Some((url.to_owned(), token.to_owned()))
}

fn read(file: &Path) -> io::Result<(SystemTime, String)> {
    Ok((fs::metadata(file)?.modified()?, fs::read_to_string(file)?))
}
