//! Putting one catalog's files in the place of another's.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::Embedded;
use super::witness::Witness;
use crate::{Error, Result};

impl Embedded {
    /// Whether `dir` holds a catalog. Opening any other folder makes one.
    pub fn is_in(dir: &Path) -> bool {
        dir.join("tree").is_dir()
    }

    /// Moves the closed catalog in `draft`, on the same file system, into `dir`. The one that was there,
    /// if any, goes into a folder inside `dir`, which is returned. A crash on the way leaves the old
    /// catalog, the new one, or one that is empty.
    pub fn replace(dir: &Path, draft: &Path) -> Result<Option<PathBuf>> {
        let _lock = Witness::lock(dir)?;
        swap(dir, draft).map_err(|error| {
            Error::Unusable(format!("can't replace the catalog in {}: {error}", dir.display()))
        })
    }
}

fn swap(dir: &Path, draft: &Path) -> io::Result<Option<PathBuf>> {
    let mut places = (1..).map(|number: u64| dir.join(format!("replaced-{number}")));
    let kept = places.find(|place| !place.exists()).filter(|_| Embedded::is_in(dir));
    if let Some(kept) = &kept {
        fs::create_dir(kept)?;
        for part in ["tree", "witness"] {
            fs::rename(dir.join(part), kept.join(part))?;
        }
        File::open(kept)?.sync_all()?;
    }
    for part in ["witness", "tree"] {
        fs::rename(draft.join(part), dir.join(part))?;
    }
    File::open(dir)?.sync_all()?;
    Ok(kept)
}
