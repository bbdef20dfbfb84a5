//! The keys of disks, volumes, contents and upkeep. The first byte says what a key names; numbers are big-endian, so that
//! they sort. Rows have small letters and counters capitals.

use std::path::Path;

use apus_catalog::Range;
use apus_volume::{CopyId, CopyName, DiskId, VolumeId};
use bytes::Bytes;

use super::{ContentId, ContentState, PolicyId, ProcessId};
use crate::{Error, Result};

/// Ends a text inside a key. It sorts before every byte that a text can hold.
pub const END: &[u8] = &[0];

// Notices lie among the jobs' leases, and have a lease's row.
const CHOSEN_COPIES: &[u8] = b"jjcopies/";
const STALL: &[u8] = b"jjstall/";
const UNREACHABLE: &[u8] = b"jjunreachable/";

pub fn key(parts: &[&[u8]]) -> Bytes {
    parts.concat().into()
}

pub fn damaged() -> Error {
    Error::Unusable("a key of the catalog is damaged; run `apus check`".into())
}

/// The id that ends `key`.
pub fn last_id<const BYTES: usize>(key: &[u8]) -> Result<[u8; BYTES]> {
    key.last_chunk().copied().ok_or_else(damaged)
}

pub fn identity() -> Bytes {
    Bytes::from_static(b"identity")
}

pub fn policies() -> Bytes {
    Bytes::from_static(b"ipolicies")
}

/// Apart from the policies, whose row the first release writes again as it knows it.
pub fn erasure_rules() -> Bytes {
    Bytes::from_static(b"ierasure")
}

pub fn repair_rate() -> Bytes {
    Bytes::from_static(b"irepair")
}

pub fn absences() -> Bytes {
    Bytes::from_static(b"jw")
}

pub fn disks_prefix() -> Bytes {
    Bytes::from_static(b"d")
}

pub fn heartbeat(node: &str) -> Bytes {
    key(&[b"h", node.as_bytes()])
}

pub fn disks() -> Range {
    Range::prefix(&disks_prefix())
}

pub fn disk(id: DiskId) -> Bytes {
    key(&[b"d", &id.0])
}

pub fn volumes() -> Range {
    Range::prefix(b"f")
}

pub fn volume(id: VolumeId) -> Bytes {
    key(&[b"f", &id.0])
}

/// Counts a volume's live bytes and live records.
pub fn volume_usage(id: VolumeId) -> Bytes {
    key(&[b"F", &id.0])
}

pub fn volume_of_usage(counter: &[u8]) -> Option<VolumeId> {
    counter.strip_prefix(b"F")?.try_into().ok().map(VolumeId)
}

/// Holds a volume's committed length.
pub fn volume_length(id: VolumeId) -> Bytes {
    key(&[b"L", &id.0])
}

pub fn contents(state: ContentState) -> Range {
    Range::prefix(&[b'n', state as u8])
}

/// The state is in the key, so that the sweeper never scans live content.
pub fn content(state: ContentState, id: ContentId) -> Bytes {
    key(&[b"n", &[state as u8], &id.0])
}

pub fn chunks() -> Range {
    Range::prefix(b"k")
}

pub fn is_chunk(key: &[u8]) -> bool {
    key.starts_with(b"k")
}

/// The content of the chunk that `key` names, and the chunk's offset in it.
pub fn chunk_place(key: &[u8]) -> Result<(ContentId, u64)> {
    let (start, offset) = key.split_last_chunk().ok_or_else(damaged)?;
    Ok((ContentId(last_id(start)?), u64::from_be_bytes(*offset)))
}

pub fn chunks_of(content: ContentId) -> Range {
    Range::prefix(&key(&[b"k", &content.0]))
}

pub fn chunk(content: ContentId, offset: u64) -> Bytes {
    key(&[b"k", &content.0, &offset.to_be_bytes()])
}

pub fn all_unfolded() -> Range {
    Range::prefix(b"jk")
}

/// Marks a content whose chunks are yet to be folded into extents.
pub fn unfolded(content: ContentId) -> Bytes {
    key(&[b"jk", &content.0])
}

pub fn audit(disk: DiskId) -> Bytes {
    key(&[b"ja", &disk.0])
}

/// Hashed, as a path can be longer than a key.
pub fn data_folder(node: &str, path: &Path) -> Bytes {
    let path: std::path::PathBuf = path.components().collect();
    let place = [node.as_bytes(), END, path.as_os_str().as_encoded_bytes()].concat();
    key(&[b"jb", &blake3::hash(&place).as_bytes()[..16]])
}

pub fn departures() -> Range {
    Range::prefix(b"jd")
}

pub fn departure(disk: DiskId) -> Bytes {
    key(&[b"jd", &disk.0])
}

pub fn damages() -> Range {
    Range::prefix(b"jf")
}

pub fn damage(volume: VolumeId) -> Bytes {
    key(&[b"jf", &volume.0])
}

pub fn job_lease(job: &str) -> Bytes {
    key(&[b"jj", job.as_bytes()])
}

/// Written to learn whether the catalog takes commits.
pub fn probe() -> Bytes {
    job_lease("probe")
}

pub fn all_chosen_copies() -> Range {
    Range::prefix(CHOSEN_COPIES)
}

/// Marks a policy whose copies a command has set.
pub fn chosen_copies(policy: PolicyId) -> Bytes {
    key(&[CHOSEN_COPIES, &[policy.0]])
}

pub fn stalls() -> Range {
    Range::prefix(STALL)
}

/// Marks a process whose uploads are stalled.
pub fn stall(process: ProcessId) -> Bytes {
    key(&[STALL, &process])
}

pub fn all_unreachable() -> Range {
    Range::prefix(UNREACHABLE)
}

/// Says that `node` can't reach the disk.
pub fn unreachable(disk: DiskId, node: &str) -> Bytes {
    key(&[UNREACHABLE, &disk.0, node.as_bytes()])
}

pub fn unreachable_place(key: &[u8]) -> Result<(DiskId, String)> {
    let (disk, node) =
        key.strip_prefix(UNREACHABLE).and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
    Ok((DiskId(*disk), String::from_utf8_lossy(node).into_owned()))
}

pub fn volume_lease(volume: VolumeId) -> Bytes {
    key(&[b"jl", &volume.0])
}

pub fn all_strays() -> Range {
    Range::prefix(b"js")
}

pub fn strays(disk: DiskId) -> Range {
    Range::prefix(&key(&[b"js", &disk.0]))
}

pub fn strays_of(disk: DiskId, volume: VolumeId) -> Range {
    Range::prefix(&key(&[b"js", &disk.0, &volume.0]))
}

pub fn stray(disk: DiskId, name: CopyName) -> Bytes {
    key(&[b"js", &disk.0, &name.volume.0, &name.copy.0])
}

pub fn stray_name(key: &[u8]) -> Result<CopyName> {
    let (start, copy) = key.split_last_chunk().ok_or_else(damaged)?;
    Ok(CopyName { volume: VolumeId(last_id(start)?), copy: CopyId(*copy) })
}

/// Holds the number of a disk's files that the catalog doesn't know.
pub fn unknown_files(disk: DiskId) -> Bytes {
    key(&[b"ju", &disk.0])
}
