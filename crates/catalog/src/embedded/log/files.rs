//! The files of one copy of the log.
//!
//! | Name | Holds |
//! |---|---|
//! | `MEMBER-SEQUENCE-FLOOR.log` | A segment: frames. No earlier segment has an epoch above `FLOOR` |
//! | `MEMBER-EPOCH.checkpoint` | Every row, as it was at that epoch |
//! | `MEMBER-NUMBER.spare` | Blocks that were written before, for the next segment |
//! | `MEMBER-NUMBER.draft` | A checkpoint or a spare that is being made |

use std::io;
use std::path::{Path, PathBuf};

use apus_volume::ALIGNMENT_BYTES as PAGE_BYTES;
use apus_volume::fs::Fs;

use super::frame::{Frame, Kind};
use super::position::{MemberId, Position};
use crate::Epoch;

/// In a data folder, or in the catalog's own.
pub const LOG_FOLDER: &str = "catalog-log";
const SET_ASIDE_PREFIX: &str = "catalog-log-set-aside-";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    pub sequence: u64,
    pub floor: Epoch,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub position: Position,
    pub bytes: u64,
    /// Before compression.
    pub row_bytes: u64,
    /// What the index took then.
    pub index_bytes: u64,
}

/// Each list has its oldest first.
#[derive(Clone, Debug)]
pub struct Files {
    pub folder: PathBuf,
    pub member: MemberId,
    pub segments: Vec<Segment>,
    pub checkpoints: Vec<Checkpoint>,
    pub spares: Vec<(PathBuf, u64)>,
    /// Drafts of an earlier run, and checkpoints whose ends are damaged.
    pub litter: Vec<PathBuf>,
}

impl Files {
    pub fn new(home: &Path, member: MemberId) -> Self {
        let (segments, checkpoints, spares, litter) = Default::default();
        Self { folder: home.join(LOG_FOLDER), member, segments, checkpoints, spares, litter }
    }

    /// `None` if the folder has no file of a log.
    pub fn list(fs: &dyn Fs, home: &Path) -> io::Result<Option<Self>> {
        let mut found = None;
        for (name, bytes) in names(fs, &home.join(LOG_FOLDER))? {
            let Some((member, numbers, extension)) = parse(&name) else { continue };
            let files = found.get_or_insert_with(|| Self::new(home, member));
            let path = files.folder.join(&name);
            match (extension, &numbers[..]) {
                _ if member != files.member => {}
                ("log", &[sequence, floor]) => files.segments.push(Segment { sequence, floor, bytes }),
                ("spare", _) => files.spares.push((path, bytes)),
                ("checkpoint", _) => match read_end(fs, &path, bytes)? {
                    Some(checkpoint) => files.checkpoints.push(checkpoint),
                    None => files.litter.push(path),
                },
                _ => files.litter.push(path),
            }
        }
        if let Some(files) = &mut found {
            files.segments.sort();
            files.checkpoints.sort_by_key(|checkpoint| checkpoint.position.epoch);
        }
        Ok(found)
    }

    pub fn home(&self) -> &Path {
        self.folder.parent().expect("the log's folder is inside another")
    }

    pub fn segment_path(&self, segment: &Segment) -> PathBuf {
        self.folder.join(format!("{:016x}-{}-{}.log", self.member, segment.sequence, segment.floor))
    }

    pub fn checkpoint_path(&self, checkpoint: &Position) -> PathBuf {
        self.path(checkpoint.epoch, "checkpoint")
    }

    pub fn path(&self, number: u64, extension: &str) -> PathBuf {
        self.folder.join(format!("{:016x}-{number}.{extension}", self.member))
    }

    /// How many of the first segments hold nothing after `epoch`.
    pub fn segments_within(&self, epoch: Epoch) -> usize {
        self.segments.iter().skip(1).take_while(|next| next.floor <= epoch).count()
    }

    pub fn bytes(&self) -> u64 {
        let segments = self.segments.iter().map(|segment| segment.bytes);
        let checkpoints = self.checkpoints.iter().map(|checkpoint| checkpoint.bytes);
        segments.chain(checkpoints).chain(self.spares.iter().map(|(_, bytes)| *bytes)).sum()
    }

    /// Roughly what has been appended since the newest checkpoint.
    pub fn log_bytes(&self) -> u64 {
        let spent = self.checkpoints.last().map_or(0, |newest| self.segments_within(newest.position.epoch));
        self.segments.iter().skip(spent + 1).map(|segment| segment.bytes).sum()
    }

    pub fn row_bytes(&self) -> u64 {
        self.checkpoints.last().map_or(0, |checkpoint| checkpoint.row_bytes)
    }
}

/// Removes the log in `home`. The checkpoints go first, so that what a crash leaves passes for no copy.
pub fn remove(fs: &dyn Fs, home: &Path) -> io::Result<()> {
    let folder = home.join(LOG_FOLDER);
    for is_checkpoint in [true, false] {
        for (name, _) in names(fs, &folder)? {
            if parse(&name).is_some_and(|(.., extension)| (extension == "checkpoint") == is_checkpoint) {
                fs.remove(&folder.join(name))?;
            }
        }
        fs.flush_folder(&folder)?;
    }
    Ok(())
}

/// Moves the log in `home` to a folder beside its own, which it returns.
pub fn set_aside(fs: &dyn Fs, home: &Path) -> io::Result<PathBuf> {
    let (folder, taken) = (home.join(LOG_FOLDER), list_set_aside(fs, home)?);
    let mut places = (1..).map(|number: u64| home.join(format!("{SET_ASIDE_PREFIX}{number}")));
    let place = places.find(|place| !taken.contains(place)).expect("some number is free");
    fs.create_folder(&place)?;
    for (name, _) in names(fs, &folder)? {
        fs.rename(&folder.join(&name), &place.join(&name))?;
    }
    fs.flush_folder(&place)?;
    fs.flush_folder(&folder)?;
    Ok(place)
}

pub fn list_set_aside(fs: &dyn Fs, home: &Path) -> io::Result<Vec<PathBuf>> {
    let names = names(fs, home)?.into_iter().filter(|(name, _)| name.starts_with(SET_ASIDE_PREFIX));
    Ok(names.map(|(name, _)| home.join(name)).collect())
}

/// Whose files the log's folder in `home` holds, if any.
pub fn member_in(fs: &dyn Fs, home: &Path) -> io::Result<Option<MemberId>> {
    Ok(names(fs, &home.join(LOG_FOLDER))?.iter().find_map(|(name, _)| Some(parse(name)?.0)))
}

fn names(fs: &dyn Fs, folder: &Path) -> io::Result<Vec<(String, u64)>> {
    match fs.list(folder) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(Vec::new())
        }
        listed => listed,
    }
}

fn parse(name: &str) -> Option<(MemberId, Vec<u64>, &str)> {
    let (stem, extension) = name.split_once('.')?;
    let (member, numbers) = stem.split_once('-')?;
    let numbers = numbers.split('-').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    Some((MemberId::from_str_radix(member, 16).ok()?, numbers, extension))
}

fn read_end(fs: &dyn Fs, path: &Path, bytes: u64) -> io::Result<Option<Checkpoint>> {
    let Some(offset) = bytes.checked_sub(PAGE_BYTES as u64) else { return Ok(None) };
    let judge = |page: &[u8]| Frame::decode(page).map(|frame| (frame.is_some(), frame));
    let Some(Frame { header, .. }) = read_steadily(fs, path, offset, PAGE_BYTES, judge)? else {
        return Ok(None);
    };
    let Kind::End { hash, row_bytes, index_bytes } = header.kind else { return Ok(None) };
    Ok(Some(Checkpoint { position: header.position(hash), bytes, row_bytes, index_bytes }))
}

/// Reads until `judge` finds the bytes sound, or two reads agree. So a fault on the way from the disk isn't
/// taken for the end of the log.
pub fn read_steadily<T>(
    fs: &dyn Fs,
    path: &Path,
    offset: u64,
    length: usize,
    judge: impl Fn(&[u8]) -> io::Result<(bool, T)>,
) -> io::Result<T> {
    let mut earlier = None;
    for _ in 0..4 {
        let bytes = fs.read_stored(path, offset, length)?;
        let (is_sound, found) = judge(&bytes)?;
        if is_sound || earlier.as_ref() == Some(&bytes) {
            return Ok(found);
        }
        earlier = Some(bytes);
    }
    Err(io::Error::other(format!("{} reads differently each time", path.display())))
}
