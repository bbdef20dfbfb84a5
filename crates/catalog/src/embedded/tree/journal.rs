//! fjall's journal, which takes the writes that are flushed.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use fjall::{Database, Keyspace, PersistMode, Slice};
use memchr::memmem;

use crate::embedded::layout;

/// fjall starts a new journal at the first flush of a memtable after this many bytes.
pub const JOURNAL_BYTES: u64 = 64_000_000;
/// Ends each batch.
const TRAILER: &[u8] = b"FJL\x03";

fn paths(tree: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(tree)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "jnl"));
    paths.sort_by_key(|path| path.file_stem().and_then(|stem| stem.to_str()?.parse::<u64>().ok()));
    Ok(paths)
}

pub fn used_bytes(tree: &Path) -> io::Result<u64> {
    Ok(paths(tree)?.iter().flat_map(|path| path.metadata()).map(|file| file.blocks() * 512).sum())
}

/// Fills the journal to the size at which fjall replaces it, as nothing else makes it do so.
/// The padding is one value written again and again, so it costs no memory and no table space.
pub fn retire(tree: &Path, database: &Database, keyspace: &Keyspace) -> fjall::Result<()> {
    // fjall compresses values from 4,096 bytes up.
    const VALUE_BYTES: usize = 4000;
    const VALUES_AT_ONCE: usize = 250;
    let value = Slice::from(vec![0; VALUE_BYTES]);
    let journals = paths(tree)?;
    for _ in 0..=JOURNAL_BYTES as usize / (VALUE_BYTES * VALUES_AT_ONCE) {
        let mut batch = database.batch().durability(Some(PersistMode::SyncData));
        (0..VALUES_AT_ONCE).for_each(|_| batch.insert(keyspace, layout::PADDING_KEY, value.clone()));
        batch.commit()?;
        if paths(tree)?.iter().any(|journal| !journals.contains(journal)) {
            break;
        }
    }
    Ok(())
}

/// Tries `open` without the journal's last batch, and puts that back if it doesn't help.
///
/// fjall drops a last batch that lacks its end, but refuses one whose end reached the disk and whose middle
/// didn't. Whether the batch had been acknowledged is for the witness to say.
pub fn without_last_batch<T>(tree: &Path, open: impl FnOnce() -> fjall::Result<T>) -> fjall::Result<T> {
    let path = paths(tree)?.pop().ok_or(fjall::Error::Unrecoverable)?;
    let bytes = fs::read(&path)?;
    let end = bytes.iter().rposition(|&byte| byte != 0).ok_or(fjall::Error::Unrecoverable)?;
    let start = memmem::rfind(&bytes[..end], TRAILER).map_or(0, |trailer| trailer + TRAILER.len());
    let file = File::options().write(true).open(&path)?;
    file.set_len(start as u64)?;
    open().or_else(|error| {
        file.write_all_at(&bytes[start..=end], start as u64).map_err(Into::into).and(Err(error))
    })
}
