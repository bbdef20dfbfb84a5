//! The user that `apus serve` makes when it is given none.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use apus_auth::User;

const FILE_NAME: &str = "first-user";
const NAME: &str = "admin:admin";

pub(super) struct FirstUser {
    pub user: User,
    /// Holds `ACCOUNT:USER:KEY`.
    file: PathBuf,
    is_new: bool,
}

impl FirstUser {
    /// Reads the user from whichever data folder has it, so that reordering the folders keeps the key.
    pub fn find_or_create(folders: &[PathBuf]) -> Result<FirstUser> {
        for file in folders.iter().map(|folder| folder.join(FILE_NAME)) {
            match fs::read_to_string(&file) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                read => {
                    let text = read.with_context(|| format!("cannot read {}", file.display()))?;
                    return FirstUser::parse(text.trim_start_matches('\u{feff}').trim(), file, false);
                }
            }
        }
        let folder = folders.first().context("there is no data folder")?;
        let mut key = [0; 16];
        getrandom::fill(&mut key)?;
        let (text, file) = (format!("{NAME}:{}", hex::encode(key)), folder.join(FILE_NAME));
        write_privately(folder, &file, &text).with_context(|| format!("cannot write {}", file.display()))?;
        FirstUser::parse(&text, file, true)
    }

    fn parse(text: &str, file: PathBuf, is_new: bool) -> Result<FirstUser> {
        let mut user: User = text.parse().with_context(|| {
            format!("{} holds no user; mend it, or delete it for a new key", file.display())
        })?;
        user.groups.push(".reseller_admin".to_owned());
        Ok(FirstUser { user, file: std::path::absolute(file)?, is_new })
    }

    /// Lines to paste into a shell. Only the first start shows the key, and not to systemd's journal.
    pub fn instructions(&self, scheme: &str, address: SocketAddr) -> String {
        let address = crate::address::from_this_machine(address);
        let (name, file) = (shell_word(&self.user.name), shell_word(&self.file.to_string_lossy()));
        let news = if self.is_new { "made one" } else { "uses the one that it made" };
        let key = match self.is_new && std::env::var_os("JOURNAL_STREAM").is_none() {
            true => self.user.key.reveal().to_owned(),
            false => format!("\"$(cut -d: -f3- {file})\""),
        };
        format!(
            "
No user is set, so Apus {news}. Its key is in {file}. To try it:

  export ST_AUTH={scheme}://{address}/auth/v1.0 ST_USER={name} ST_KEY={key}
  swift stat
  curl -i -H \"X-Auth-User: $ST_USER\" -H \"X-Auth-Key: $ST_KEY\" \"$ST_AUTH\"

Or sign in to the console, at {scheme}://{address}/
"
        )
    }
}

/// The file appears whole or not at all, and a temporary file is its owner's alone from the start.
fn write_privately(folder: &Path, path: &Path, line: &str) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{line}")?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    File::open(folder)?.sync_all()
}

fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "/:._-".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
