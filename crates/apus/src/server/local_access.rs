//! How commands on a node's own machine find its admin API. Whoever can read the data folders has every
//! object already, so a file there stands in for an admin's key.

use std::fs;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use super::address;

const FILE_NAME: &str = "admin-access";

/// Holds a URL and a token, a line each, and is removed when this is dropped.
pub(super) struct LocalAccess(PathBuf);

impl LocalAccess {
    /// Takes the first folder that has room. A node with none still serves.
    pub fn publish(folders: &[PathBuf], scheme: &str, address: SocketAddr, token: &str) -> Option<Self> {
        folders.iter().for_each(|folder| drop(fs::remove_file(folder.join(FILE_NAME))));
        let text = format!("{scheme}://{}\n{token}\n", address::from_this_machine(address));
        folders.iter().find_map(|folder| {
            let written = write(folder, &text);
            written.inspect_err(|error| tracing::warn!(?folder, %error, "cannot write {FILE_NAME}")).ok()
        })
    }
}

/// A temporary file is its owner's alone from the start.
fn write(folder: &Path, text: &str) -> io::Result<LocalAccess> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    let path = folder.join(FILE_NAME);
    file.persist(&path)?;
    Ok(LocalAccess(path))
}

impl Drop for LocalAccess {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// The URL and token of the node that runs on these folders.
pub(crate) fn find(folders: &[PathBuf]) -> Option<(String, String)> {
    let text = folders.iter().find_map(|folder| fs::read_to_string(folder.join(FILE_NAME)).ok())?;
    let (url, token) = text.trim().split_once('\n')?;
    Some((url.to_owned(), token.to_owned()))
}
