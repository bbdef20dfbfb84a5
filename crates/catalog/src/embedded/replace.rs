//! Putting one catalog's files in the place of another's.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use apus_volume::fs::RealFs;

use super::Embedded;
use super::homes::{CATALOG_FOLDER, Folders};
use super::log::files;
use super::tree::{TREE_FOLDER, Witness};
use crate::{Error, Result};

impl Embedded {
    /// Whether `dir` holds a catalog. Opening any other folder makes one.
    pub fn is_in(dir: &Path) -> bool {
        dir.join(TREE_FOLDER).is_dir()
    }

    /// Moves the closed catalog in `draft`, on the same file system, into `dir`. The one that was there,
    /// if any, goes into a folder inside `dir`, which is returned. A crash on the way leaves the old
    /// catalog, the new one, or one that is empty.
    pub fn replace(dir: &Path, draft: &Path) -> Result<Option<PathBuf>> {
        let replace = || {
            let _lock = Witness::lock(dir)?;
            let kept = put_away(dir)?;
            for part in ["witness", TREE_FOLDER] {
                fs::rename(draft.join(part), dir.join(part))?;
            }
            File::open(dir)?.sync_all().map(|()| kept)
        };
        replace().map_err(|error| {
            Error::Unusable(format!("can't replace the catalog in {}: {error}", dir.display()))
        })
    }

    /// Moves a closed catalog's log, and every index but the one in `index`, to where no start finds them.
    /// It gives those places.
    pub fn set_aside_copies(folders: &Folders, index: &Path) -> Result<Vec<PathBuf>> {
        let mut places = Vec::new();
        for home in folders.homes().iter().filter(|home| home.is_dir()) {
            let mut set_aside = || {
                if files::member_in(&RealFs, home)?.is_some() {
                    places.push(files::set_aside(&RealFs, home)?);
                }
                let other = home.join(CATALOG_FOLDER);
                if Self::is_in(&other) && other.canonicalize().ok() != index.canonicalize().ok() {
                    let _lock = Witness::lock(&other)?;
                    places.extend(put_away(&other)?);
                }
                io::Result::Ok(())
            };
            set_aside().map_err(|error| {
                Error::Unusable(format!("can't set aside the catalog's log in {}: {error}", home.display()))
            })?;
        }
        Ok(places)
    }
}

fn put_away(dir: &Path) -> io::Result<Option<PathBuf>> {
    let mut places = (1..).map(|number: u64| dir.join(format!("replaced-{number}")));
    let kept = places.find(|place| !place.exists()).filter(|_| Embedded::is_in(dir));
    if let Some(kept) = &kept {
        fs::create_dir(kept)?;
        for part in [TREE_FOLDER, "witness"] {
            fs::rename(dir.join(part), kept.join(part))?;
        }
        File::open(kept)?.sync_all()?;
        File::open(dir)?.sync_all()?;
    }
    Ok(kept)
}
