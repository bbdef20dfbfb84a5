//! The keys of everything that has a name, beside those of `blobs`. The first byte says what a key names;
//! numbers are big-endian, so that they sort. Rows have small letters and counters capitals.

use apus_blobs::rows::keys::{END, damaged, key};
pub use apus_blobs::rows::keys::{
    all_strays, content, disks, identity, job_lease, last_id, policies, probe, stray, volume, volume_length,
    volume_usage,
};
use apus_blobs::rows::{ContentId, ProcessId};
use apus_catalog::Range;
use bytes::Bytes;

use crate::model::ContainerId;
use crate::{AccountName, ContainerName, ObjectName, PolicyId, Result, Timestamp, UploadId};

const LOCK_CONTAINER: &[u8] = b"jhlock/";
/// These notices lie among the jobs' leases, and have a lease's row.
const READ_ONLY: &[u8] = b"jjread-only/";

pub fn snapshot() -> Bytes {
    Bytes::from_static(b"isnapshot")
}

pub fn control() -> Bytes {
    Bytes::from_static(b"icontrol")
}

/// Counts the commits that call for a control snapshot.
pub fn control_changes() -> Bytes {
    Bytes::from_static(b"Icontrol")
}

pub fn amendments() -> Range {
    Range::prefix(b"iamended/")
}

/// Repeats the row of an object whose expiry, ACL or tags have changed since the last full snapshot.
pub fn amendment(content: ContentId) -> Bytes {
    key(&[b"iamended/", &content.0])
}

/// Holds back expiry, lifecycle rules and the reaper until an operator releases them.
pub fn destruction_hold() -> Bytes {
    Bytes::from_static(b"jjheld")
}

pub fn clock() -> Bytes {
    Bytes::from_static(b"iclock")
}

/// Changes whenever a user does.
pub fn users_revision() -> Bytes {
    Bytes::from_static(b"iusers")
}

/// The user that a lone node made for itself.
pub fn first_user() -> Bytes {
    Bytes::from_static(b"ifirst-user")
}

pub fn ring() -> Bytes {
    Bytes::from_static(b"iring")
}

/// Says what may still be stored in clear.
pub fn clear() -> Bytes {
    Bytes::from_static(b"iclear")
}

pub fn service_key(container: ContainerId, name: &str) -> Bytes {
    key(&[b"ikms/", &container.0, name.as_bytes()])
}

pub const USER: &[u8] = b"iuser/";
pub const ACCESS_KEY: &[u8] = b"ikey/";
pub const REMOVED: &[u8] = b"iremoved/";
pub const SUSPENDED: &[u8] = b"isuspended/";
pub const ENDED: &[u8] = b"iended/";
/// The one row of this kind has no name.
pub const SIGNING: &[u8] = b"isigning";
pub const DIRECTORY: [&[u8]; 6] = [USER, ACCESS_KEY, REMOVED, SUSPENDED, ENDED, SIGNING];

pub fn directory(kind: &[u8], name: &str) -> Bytes {
    key(&[kind, name.as_bytes()])
}

/// The kind and the name in a key of the directory.
pub fn directory_name(key: &[u8]) -> Result<(&'static [u8], String)> {
    let kind = DIRECTORY.into_iter().find(|kind| key.starts_with(kind)).ok_or_else(damaged)?;
    Ok((kind, name_in(key, kind.len())?.to_owned()))
}

pub fn directory_journal() -> Bytes {
    Bytes::from_static(b"jyusers")
}

pub fn key_use(id: &str) -> Bytes {
    key(&[b"jykey/", id.as_bytes()])
}

pub fn accounts_after(marker: &str) -> Range {
    Range::prefix(b"a").after(&key(&[b"a", marker.as_bytes()]))
}

pub fn account(name: &AccountName) -> Bytes {
    key(&[b"a", name.as_bytes()])
}

pub fn reapings() -> Range {
    Range::prefix(b"r")
}

/// Marks a deleted account for the reaper.
pub fn reaping(name: &AccountName) -> Bytes {
    key(&[b"r", name.as_bytes()])
}

pub fn account_usage(name: &AccountName, policy: PolicyId) -> Bytes {
    key(&[b"A", name.as_bytes(), END, &[policy.0]])
}

pub fn account_traffic(name: &AccountName, day: u32) -> Bytes {
    key(&[b"T", name.as_bytes(), END, &day.to_be_bytes()])
}

pub fn containers() -> Range {
    Range::prefix(b"c")
}

/// The names in a container's key.
pub fn container_names(key: &[u8]) -> Result<(AccountName, ContainerName)> {
    let names = key.get(1..).and_then(|names| str::from_utf8(names).ok()?.split_once('\0'));
    let (account, container) = names.ok_or_else(damaged)?;
    Ok((AccountName::new(account)?, ContainerName::new(container)?))
}

pub fn containers_prefix(account: &AccountName) -> Bytes {
    key(&[b"c", account.as_bytes(), END])
}

pub fn container(account: &AccountName, name: &ContainerName) -> Bytes {
    key(&[b"c", account.as_bytes(), END, name.as_bytes()])
}

pub fn lock_containers() -> Range {
    Range::prefix(LOCK_CONTAINER)
}

pub fn lock_containers_of(account: &AccountName) -> Range {
    Range::prefix(&key(&[LOCK_CONTAINER, account.as_bytes(), END]))
}

/// Marks a container that has object lock.
pub fn lock_container(account: &AccountName, name: &ContainerName) -> Bytes {
    key(&[LOCK_CONTAINER, account.as_bytes(), END, name.as_bytes()])
}

/// As `ACCOUNT/CONTAINER`.
pub fn lock_container_name(key: &[u8]) -> String {
    String::from_utf8_lossy(key.strip_prefix(LOCK_CONTAINER).unwrap_or(key)).replacen('\0', "/", 1)
}

pub fn container_usage(id: ContainerId) -> Bytes {
    key(&[b"C", &id.0])
}

pub fn objects_prefix(container: ContainerId) -> Bytes {
    key(&[b"o", &container.0])
}

pub fn object(container: ContainerId, name: &ObjectName) -> Bytes {
    key(&[b"o", &container.0, name.as_bytes()])
}

pub fn versions_prefix(container: ContainerId) -> Bytes {
    key(&[b"v", &container.0])
}

/// One name's versions, the newest first.
pub fn versions_of(container: ContainerId, name: &str) -> Range {
    Range::prefix(&key(&[b"v", &container.0, name.as_bytes(), END]))
}

pub fn version(container: ContainerId, name: &str, id: Timestamp) -> Bytes {
    key(&[b"v", &container.0, name.as_bytes(), END, &(!id.ticks()).to_be_bytes()])
}

/// Lists an object or version under the second in which it expires. Its value holds the names.
pub fn expiry(seconds: u64, content: ContentId) -> Bytes {
    key(&[b"x", &seconds.to_be_bytes(), &content.0])
}

/// What expires in this second or before.
pub fn expiries_until(seconds: u64) -> Range {
    Range::prefix(b"x").before(key(&[b"x", &seconds.saturating_add(1).to_be_bytes()]))
}

pub fn uploads_prefix(container: ContainerId) -> Bytes {
    key(&[b"u", &container.0])
}

pub fn upload(container: ContainerId, name: &ObjectName, id: UploadId) -> Bytes {
    key(&[b"u", &container.0, name.as_bytes(), END, &id.0])
}

/// Counts the bytes of an unfinished upload's parts.
pub fn upload_usage(upload: UploadId) -> Bytes {
    key(&[b"P", &upload.0])
}

/// Counts the same for all of a container's uploads.
pub fn container_parts(id: ContainerId) -> Bytes {
    key(&[b"U", &id.0])
}

pub fn account_parts(name: &AccountName, policy: PolicyId) -> Bytes {
    key(&[b"V", name.as_bytes(), END, &[policy.0]])
}

/// Whether the counter is one of the two above.
pub fn counts_parts(counter: &[u8]) -> bool {
    matches!(counter.first(), Some(b'U' | b'V'))
}

pub fn parts_of(upload: UploadId) -> Range {
    Range::prefix(&key(&[b"p", &upload.0]))
}

pub fn part(upload: UploadId, number: u16) -> Bytes {
    key(&[b"p", &upload.0, &number.to_be_bytes()])
}

pub fn all_leftovers() -> Range {
    Range::prefix(b"w")
}

/// Marks an upload's parts, or some of them, to be freed.
pub fn leftovers(upload: UploadId) -> Bytes {
    key(&[b"w", &upload.0])
}

pub fn lifecycles() -> Range {
    Range::prefix(b"l")
}

pub fn lifecycle(container: ContainerId) -> Bytes {
    key(&[b"l", &container.0])
}

/// Holds the account whose container answers to this name when no account is given.
pub fn public_name(name: &ContainerName) -> Bytes {
    key(&[b"b", name.as_bytes()])
}

pub fn namesake(name: &ContainerName, account: &AccountName) -> Bytes {
    key(&[b"b", name.as_bytes(), END, account.as_bytes()])
}

pub fn namesakes(name: &ContainerName) -> Range {
    Range::prefix(&key(&[b"b", name.as_bytes(), END]))
}

pub fn read_only_holds() -> Range {
    Range::prefix(READ_ONLY)
}

pub fn read_only(process: ProcessId, entry: &[u8]) -> Bytes {
    key(&[READ_ONLY, &process, entry])
}

/// The process and the entry.
pub fn read_only_place(key: &Bytes) -> Result<(ProcessId, Bytes)> {
    let (process, entry) =
        key.strip_prefix(READ_ONLY).and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
    Ok((*process, key.slice_ref(entry)))
}

/// The name that starts at `start` of a key.
pub fn name_in(key: &[u8], start: usize) -> Result<&str> {
    let name = key.get(start..).and_then(|rest| rest.split(|&byte| byte == 0).next());
    name.and_then(|name| str::from_utf8(name).ok()).ok_or_else(damaged)
}
