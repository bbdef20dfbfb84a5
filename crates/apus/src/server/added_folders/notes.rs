//! The note, in each of a node's data folders, that lists the added ones.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use apus_volume::Label;
use apus_volume::fs::RealFs;
use tempfile::NamedTempFile;

use crate::server::promptly::ask_each;

const FILE_NAME: &str = "added-folders";
/// Begins the line that names the note's own folder.
const ORIGIN: &str = "# Written in ";

pub(super) type Folders = BTreeSet<PathBuf>;

/// `data`, and then the folders that its notes list. One that holds no disk is left out, so that a note never
/// turns a bare mount point into a disk.
pub(crate) fn with_added(data: &[PathBuf]) -> Vec<PathBuf> {
    let seen = ask_each(data, |folder| Some((folder.canonicalize().ok()?, read(folder).unwrap_or_default())));
    let (given, notes): (Folders, Vec<_>) = seen.into_iter().unzip();
    let noted = Vec::from_iter(Folders::from_iter(notes.into_iter().flatten()).difference(&given).cloned());
    let added = ask_each(&noted, |folder| holds_a_disk(folder).then(|| folder.to_owned()));
    let added = Folders::from_iter(added).into_iter().filter(|folder| !data.contains(folder));
    data.iter().cloned().chain(added).collect()
}

pub(super) fn holds_a_disk(folder: &Path) -> bool {
    folder.join(Label::FILE_NAME).exists()
}

/// A copy of a data folder lists nothing, since the folders in its note are those of the original's node.
pub(super) fn read(folder: &Path) -> io::Result<Folders> {
    let bytes = match fs::read(folder.join(FILE_NAME)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read?,
    };
    let text = String::from_utf8_lossy(&bytes);
    let origin = text.lines().find_map(|line| line.strip_prefix(ORIGIN));
    if origin.is_some_and(|origin| is_copy_of(folder, Path::new(origin))) {
        return Ok(Folders::new());
    }
    Ok(text.lines().map(PathBuf::from).filter(|path| path.is_absolute()).collect())
}

/// A disk that was only moved is no longer at its `origin`.
fn is_copy_of(folder: &Path, origin: &Path) -> bool {
    let inode = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    let disk =
        |path: &Path| Label::read_with_level(&RealFs, path).ok().flatten().map(|(label, _)| label.disk);
    inode(folder) != inode(origin) && disk(origin).is_some_and(|id| disk(folder) == Some(id))
}

pub(super) fn write(folder: &Path, added: &Folders) -> io::Result<()> {
    let mut text = format!("{ORIGIN}{}\n", folder.canonicalize()?.display());
    text.extend(added.iter().map(|path| format!("{}\n", path.display())));
    draft(folder, &text)?.persist(folder.join(FILE_NAME))?;
    File::open(folder)?.sync_all()
}

/// A flushed file that anybody may read, as the command and the node may run as different users.
pub(super) fn draft(folder: &Path, text: &str) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(Permissions::from_mode(0o644))?;
    file.as_file().sync_all()?;
    Ok(file)
}
