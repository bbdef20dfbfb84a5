//! The folders that can hold the log and the index.

use std::io;
use std::path::{Path, PathBuf};

use apus_volume::fs::Fs;
use apus_volume::{ClusterId, Label, Level};
use parking_lot::Mutex;

use super::log::files;
use super::log::position::MemberId;

/// In a data folder, for the index.
pub const CATALOG_FOLDER: &str = "catalog";

#[derive(Clone, Debug, Default)]
pub struct Folders {
    /// Where the operator wants the index. Without it, that is `catalog` in a data folder.
    pub catalog: Option<PathBuf>,
    pub data: Vec<PathBuf>,
}

impl Folders {
    /// The data folders, and the catalog's own if it lies in none of them. With no data folder there is no log.
    pub(crate) fn homes(&self) -> Vec<PathBuf> {
        let own =
            self.catalog.iter().filter(|own| !self.data.is_empty() && self.data_folder_of(own).is_none());
        self.data.iter().chain(own).cloned().collect()
    }

    pub(crate) fn data_folder_of(&self, index: &Path) -> Option<&PathBuf> {
        let index = std::path::absolute(index).ok()?;
        let holds =
            |folder: &&PathBuf| std::path::absolute(folder).is_ok_and(|folder| index.starts_with(folder));
        self.data.iter().find(holds)
    }
}

/// Where an index is.
pub struct Place {
    pub folder: PathBuf,
    /// The folder for the log that shares its disk.
    home: Mutex<PathBuf>,
}

impl Place {
    pub fn new(folders: &Folders, folder: PathBuf) -> Self {
        Self { home: Mutex::new(folders.data_folder_of(&folder).unwrap_or(&folder).clone()), folder }
    }

    pub fn home(&self) -> PathBuf {
        self.home.lock().clone()
    }

    /// The catalog's own folder needs no copy of the log if it shares a device with a data folder.
    pub fn note_devices<'a>(
        &self,
        folders: &Folders,
        homes: impl Iterator<Item = (&'a PathBuf, u64)> + Clone,
    ) {
        let own = homes.clone().find(|(home, _)| **home == self.folder && !folders.data.contains(home));
        if let Some((twin, _)) = own.and_then(|(_, own)| homes.clone().find(|(_, device)| *device == own)) {
            twin.clone_into(&mut self.home.lock());
        }
    }
}

/// What one look at a home shows.
#[derive(Clone, Debug)]
pub struct Sight {
    /// `None` without a label that can be read. Nothing is begun in a data folder that has none, as it may be
    /// a bare mount point.
    pub owner: Option<ClusterId>,
    /// Of the label, which must shut the first release out before the disk gets a log.
    pub level: Level,
    pub device: u64,
    pub free_bytes: u64,
    pub member: Option<MemberId>,
    pub set_aside: Vec<PathBuf>,
}

impl Sight {
    /// It blocks. A label of a newer format is `Unsupported`.
    pub fn of(fs: &dyn Fs, home: &Path) -> io::Result<Self> {
        let free_bytes =
            fs.space(home).map(|it| if it.capacity_bytes == 0 { u64::MAX } else { it.free_bytes })?;
        let label = match Label::read_with_level(fs, home) {
            Err(apus_volume::Error::Unusable(cause)) => {
                return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
            }
            label => label.ok().flatten(),
        };
        let (owner, level) =
            (label.map(|(label, _)| label.cluster), label.map_or(Level::ONE, |(_, level)| level));
        let (member, set_aside) = (files::member_in(fs, home)?, files::list_set_aside(fs, home)?);
        Ok(Self { owner, level, device: fs.device(home)?, free_bytes, member, set_aside })
    }
}

/// Picks up to `most` of the `candidates`, in their order, each on a device of its own. Folders share a device
/// only if there is no other, as two of them would pass for two copies.
pub fn spread<T: Clone>(candidates: &[(T, u64)], most: usize) -> Vec<T> {
    let is_first =
        |place: usize| candidates[..place].iter().all(|(_, device)| *device != candidates[place].1);
    let has_one_device = (1..candidates.len()).all(|place| !is_first(place));
    let places = (0..candidates.len()).filter(|&place| has_one_device || is_first(place));
    places.take(most).map(|place| candidates[place].0.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_share_a_device_only_if_there_is_no_other() {
        assert_eq!(spread(&[('a', 1), ('b', 1), ('c', 1), ('d', 1)], 3), ['a', 'b', 'c']);
        assert_eq!(spread(&[('a', 1), ('b', 1), ('c', 2)], 3), ['a', 'c']);
        assert_eq!(spread(&[('a', 1), ('b', 2), ('c', 2), ('d', 3), ('e', 4)], 3), ['a', 'b', 'd']);
    }
}
