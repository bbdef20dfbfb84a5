use std::sync::Arc;

use bytes::Bytes;
use fjall::{AbstractTree, Keyspace, Readable, Snapshot};
use lsm_tree::{Guard, IterGuardImpl};
use parking_lot::RwLock;
use rustix::io::Errno;

use super::witness::Witness;
use crate::embedded::index::{Cursor, View};
use crate::{Direction, Error, Range, Result};

/// Views are made only between batches: fjall moves its visible sequence number on whenever a background
/// flush ends, so a snapshot taken at another time can hold half a batch.
pub struct TreeView {
    /// The latest view's is renewed, since fjall frees no table that a snapshot may read.
    pub snapshot: RwLock<Arc<Snapshot>>,
    pub keyspace: Keyspace,
    /// fjall removes a table by its path when its last reader ends, so no other tree may be there yet.
    pub lock: Arc<Witness>,
}

impl View for TreeView {
    fn row(&self, key: &[u8]) -> Result<Option<Bytes>> {
        let snapshot = self.snapshot.read().clone();
        // A copy, since fjall's value keeps its whole block in memory.
        let value = snapshot.get(&self.keyspace, key).map_err(unreadable)?;
        Ok(value.map(|value| Bytes::copy_from_slice(&value)))
    }

    /// The tree's own iterators hold just the tables and memtables that they read. A fjall snapshot held
    /// for a whole export would also keep every later memtable in memory.
    fn rows(&self, range: &Range, direction: Direction) -> Cursor {
        let (snapshot, lock) = (self.snapshot.read().clone(), self.lock.clone());
        let rows = self.keyspace.tree.range(range.start.clone()..range.end.clone(), snapshot.seqno(), None);
        let copy = move |guard: IterGuardImpl| {
            let _held = &lock;
            let (key, value) = guard.into_inner().map_err(unreadable)?;
            let mut both = Bytes::from([&key[..], &value[..]].concat());
            Ok((both.split_to(key.len()), both))
        };
        match direction {
            Direction::Forward => Box::new(rows.map(copy)),
            Direction::Backward => Box::new(rows.rev().map(copy)),
        }
    }
}

/// Whether the error comes from a lack of descriptors, memory or room, and says nothing of the files.
pub fn is_shortage(error: &fjall::Error) -> bool {
    let (fjall::Error::Io(error) | fjall::Error::Storage(fjall::LsmError::Io(error))) = error else {
        return false;
    };
    let shortages = [Errno::MFILE, Errno::NFILE, Errno::NOMEM, Errno::NOSPC, Errno::DQUOT];
    Errno::from_io_error(error).is_some_and(|number| shortages.contains(&number))
}

fn unreadable(error: impl Into<fjall::Error>) -> Error {
    let error = error.into();
    let cause = super::failure::describe(&error);
    match is_shortage(&error) {
        true => Error::Unavailable(format!("its files can't be read: {cause}")),
        false => Error::Unusable(format!("its files are damaged ({cause})")),
    }
}
