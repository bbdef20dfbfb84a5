//! The user that `apus serve` makes when it is given none.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use apus_auth::User;
use apus_store::{FirstUserNote, Store};
use apus_volume::DiskId;

use crate::settings::ADMIN;

const FILE_NAME: &str = "first-user";
/// What the file holds in an encrypted store, whose data disks must have no key.
const IN_CATALOG: &str = "This user's key is encrypted in the catalog. Delete this file for a new one.";

pub(super) struct FirstUser {
    pub user: User,
    /// Holds `ACCOUNT:USER:KEY`.
    file: PathBuf,
    is_new: bool,
    is_in_file: bool,
}

impl FirstUser {
    /// Reads the user from whichever data folder has it, so that reordering the folders keeps the key. If its
    /// disk is lost, the catalog has it. If only the file is gone, the operator wants a new key.
    pub async fn find_or_create(store: &Store, folders: &[PathBuf]) -> Result<FirstUser> {
        let noted = store.first_user().await?;
        let mut disks =
            Vec::from_iter(folders.iter().filter_map(|folder| Some((folder, store.disk_in(folder)?))));
        let is_noted = |disk: DiskId| noted.as_ref().is_some_and(|noted| noted.disk == disk);
        disks.sort_by_key(|&(_, disk)| !is_noted(disk));
        let mut is_withdrawn = false;
        let mut found = None;
        for &(folder, disk) in &disks {
            let file = folder.join(FILE_NAME);
            match fs::read_to_string(&file) {
                Ok(text) if !is_withdrawn => {
                    found = Some((text.trim_start_matches('\u{feff}').trim().to_owned(), file, disk));
                    break;
                }
                // A disk that was away has brought back the key that is being withdrawn.
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::NotFound => is_withdrawn |= is_noted(disk),
                Err(error) if noted.is_some() => tracing::warn!(?file, %error, "cannot read the first user"),
                Err(error) => return Err(error).with_context(|| format!("cannot read {}", file.display())),
            }
        }
        // A cluster has a note only if it grew from a lone node. Otherwise its nodes keep their files.
        let is_in_file = !(store.is_encrypted() && (store.keeps_first_user() || noted.is_some()));
        let kept = noted.map(|noted| noted.line).filter(|line| !is_withdrawn && !line.is_empty());
        let is_new = found.as_ref().is_none_or(|(text, ..)| text == IN_CATALOG) && kept.is_none();
        let is_replaced = !is_in_file && found.as_ref().is_some_and(|(text, ..)| text != IN_CATALOG);
        let (line, file, disk) = match found {
            Some((text, file, disk)) if text == IN_CATALOG => (kept.map_or_else(new_line, Ok)?, file, disk),
            Some(found) => found,
            None => {
                let line = kept.map_or_else(new_line, Ok)?;
                let mut writes = disks.iter().map(|&(folder, disk)| {
                    let file = folder.join(FILE_NAME);
                    let written = write_privately(folder, &file, if is_in_file { &line } else { IN_CATALOG });
                    written.with_context(|| format!("cannot write {}", file.display())).map(|()| (file, disk))
                });
                let first = writes.next().context("there is no data folder")?;
                let (file, disk) = first.or_else(|error| writes.flatten().next().ok_or(error))?;
                (line, file, disk)
            }
        };
        let user = FirstUser { is_in_file, ..FirstUser::parse(&line, file, is_new)? };
        match (store.note_first_user(&FirstUserNote { disk, line }).await, user.file.parent()) {
            (Err(error), _) => {
                tracing::warn!(%error, "the first user isn't in the catalog, and would be lost with its disk")
            }
            (Ok(()), Some(folder)) if is_replaced => write_privately(folder, &user.file, IN_CATALOG)
                .with_context(|| format!("cannot write {}", user.file.display()))?,
            (Ok(()), _) => {}
        }
        Ok(user)
    }

    /// For a proxy, which has no file: the user of the lone node that its cluster grew from.
    pub async fn inherited(store: &Store) -> Result<Option<User>> {
        let noted = store.first_user().await?.filter(|noted| !noted.line.is_empty());
        noted.map(|noted| admin_of(&noted.line)).transpose()
    }

    /// For a node whose settings name users. It takes the key out of the catalog, so that no proxy inherits it.
    pub async fn displace(store: &Store, folders: &[PathBuf]) -> apus_store::Result<()> {
        let Some(FirstUserNote { disk, .. }) = store.first_user().await? else { return Ok(()) };
        if store.keeps_first_user() || folders.iter().any(|folder| store.disk_in(folder) == Some(disk)) {
            store.note_first_user(&FirstUserNote { disk, line: String::new() }).await?;
        }
        Ok(())
    }

    fn parse(text: &str, file: PathBuf, is_new: bool) -> Result<FirstUser> {
        let user = admin_of(text).with_context(|| {
            format!("{} holds no user; mend it, or delete it for a new key", file.display())
        })?;
        Ok(FirstUser { user, file: std::path::absolute(file)?, is_new, is_in_file: true })
    }

    /// Lines to paste into a shell. Only the first start shows the key, and not to systemd's journal.
    pub fn instructions(&self, scheme: &str, address: SocketAddr, region: &str) -> String {
        let address = crate::address::from_this_machine(address);
        let (name, file) = (shell_word(&self.user.name), shell_word(&self.file.to_string_lossy()));
        let news = if self.is_new { "made one" } else { "uses the one that it made" };
        let key = match self.is_new && std::env::var_os("JOURNAL_STREAM").is_none() {
            true => self.user.key.reveal().to_owned(),
            false if self.is_in_file => format!("\"$(cut -d: -f3- {file})\""),
            false => {
                return format!(
                    "\nNo user is set, so Apus {news}, {name}, whose key is encrypted. To get another user, run\n\
                     `apus user add` on this machine.\n"
                );
            }
        };
        let place = if self.is_in_file { format!("is in {file}") } else { "is shown only this once".into() };
        format!(
            "
No user is set, so Apus {news}. Its key {place}. To try it with S3:

  export AWS_ENDPOINT_URL={scheme}://{address} AWS_REGION={region} AWS_DEFAULT_REGION={region}
  export AWS_ACCESS_KEY_ID={name} AWS_SECRET_ACCESS_KEY={key}
  aws s3 ls

Or with Swift:

  export ST_AUTH={scheme}://{address}/auth/v1.0 ST_USER={name} ST_KEY={key}
  swift stat
  curl -i -H \"X-Auth-User: $ST_USER\" -H \"X-Auth-Key: $ST_KEY\" \"$ST_AUTH\"

Or sign in to the console, at {scheme}://{address}/
"
        )
    }
}

fn admin_of(line: &str) -> Result<User> {
    let mut user: User = line.parse()?;
    user.groups.push(".reseller_admin".to_owned());
    Ok(user)
}

fn new_line() -> Result<String> {
    let mut key = [0; 16];
    getrandom::fill(&mut key)?;
    Ok(format!("{ADMIN}:{}", hex::encode(key)))
}

/// The file appears whole or not at all, and a temporary file is its owner's alone from the start.
fn write_privately(folder: &Path, path: &Path, line: &str) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{line}")?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "/:._-".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
