use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::fs::Fs;
use crate::{ALIGNMENT_BYTES, Batch, ClusterId, DiskId, Error, Level, Result};

const FILE_NAME: &str = "apus-disk";
const DRAFT_NAME: &str = "apus-disk.new";
const MAGIC: &str = "apus-disk";

/// Says whose disk a folder is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pub cluster: ClusterId,
    pub disk: DiskId,
    /// An epoch that the catalog once reached. A catalog behind it has gone backwards.
    pub epoch: u64,
}

impl Label {
    /// The file in a folder that makes it a disk.
    pub const FILE_NAME: &str = FILE_NAME;

    /// Stands for one that can't be read. It is never written.
    pub fn unknown(disk: DiskId) -> Self {
        Self { cluster: ClusterId([0; 16]), disk, epoch: 0 }
    }

    pub fn if_known(self) -> Option<Self> {
        Some(self).filter(|label| label.cluster != Self::unknown(self.disk).cluster)
    }

    pub(super) fn read(fs: &dyn Fs, folder: &Path) -> Result<Option<Self>> {
        Ok(Self::read_with_level(fs, folder)?.map(|(label, _)| label))
    }

    /// A label's version is the feature level of its disk. `None` if the folder has none. It blocks.
    pub fn read_with_level(fs: &dyn Fs, folder: &Path) -> Result<Option<(Self, Level)>> {
        let path = folder.join(FILE_NAME);
        let file = match fs.open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let mut bytes = [0; ALIGNMENT_BYTES];
        let parsed = match file.read_at(0, &mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => None,
            outcome => outcome.map(|()| Self::parse_with_level(&bytes))?,
        };
        let damaged = || Err(Error::Failed(format!("the label {} is damaged", path.display())));
        parsed.unwrap_or_else(damaged).map(Some)
    }

    /// `None` if the bytes are damaged.
    pub fn parse(bytes: &[u8]) -> Option<Result<Self>> {
        Some(Self::parse_with_level(bytes)?.map(|(label, _)| label))
    }

    fn parse_with_level(bytes: &[u8]) -> Option<Result<(Self, Level)>> {
        let (fields, checksum) = str::from_utf8(bytes).ok()?.lines().next()?.rsplit_once(' ')?;
        if checksum != Self::checksum(fields) {
            return None;
        }
        let mut words = fields.strip_prefix(MAGIC)?.split_whitespace();
        let version: u32 = words.next()?.parse().ok()?;
        let Some(level) = Level::known(version) else {
            return Some(Err(Error::Unusable(format!(
                "its label has format {version}, and this version of Apus reads up to {}; upgrade Apus",
                Level::NEWEST
            ))));
        };
        let label = Self {
            cluster: words.next()?.parse().ok()?,
            disk: words.next()?.parse().ok()?,
            epoch: words.next()?.parse().ok()?,
        };
        Some(Ok((label, level)))
    }

    /// Replaces the label by a rename, so that a crash leaves the old one or the new.
    pub(super) fn write(self, level: Level, fs: &dyn Fs, folder: &Path) -> Result<()> {
        if self.if_known().is_none() {
            return Err(Error::Failed("the disk's own label can't be read".into()));
        }
        let fields = format!("{MAGIC} {level} {} {} {}", self.cluster, self.disk, self.epoch);
        let line = format!("{fields} {}\n", Self::checksum(&fields));
        let draft = folder.join(DRAFT_NAME);
        match fs.remove(&draft) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            outcome => outcome?,
        }
        let file = fs.create(&draft)?;
        file.write_at(0, Batch::copied_from(line.as_bytes()).bytes())?;
        file.flush()?;
        fs.rename(&draft, &folder.join(FILE_NAME))?;
        Ok(fs.flush_folder(folder)?)
    }

    fn checksum(fields: &str) -> String {
        format!("{:08x}", crc_fast::crc32_iscsi(fields.as_bytes()))
    }
}
