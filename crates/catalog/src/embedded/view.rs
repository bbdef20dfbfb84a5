use bytes::Bytes;
use fjall::{Keyspace, Readable, Snapshot};

use super::layout;
use crate::changes::Committed;
use crate::{Direction, Epoch, Error, Range, Result, Row, Tally};

/// The catalog as one batch left it. Its reads may wait for the disk.
///
/// Only the committer makes views, between batches: fjall moves its visible sequence number on
/// whenever a background flush ends, so a snapshot taken by another thread can hold half a batch.
pub struct View {
    pub snapshot: Snapshot,
    pub keyspace: Keyspace,
    pub epoch: Epoch,
}

impl View {
    pub fn scan(&self, range: &Range, direction: Direction, limit: usize) -> Result<Vec<Row>> {
        let copy = |guard: fjall::Guard| {
            let (key, value) = guard.into_inner().map_err(unreadable)?;
            let mut both = Bytes::from([&key[..], &value[..]].concat());
            Ok((both.split_to(key.len()), both))
        };
        match direction {
            Direction::Forward => self.range(range).take(limit).map(copy).collect(),
            Direction::Backward => self.range(range).rev().take(limit).map(copy).collect(),
        }
    }

    fn range(&self, range: &Range) -> fjall::Iter {
        self.snapshot.range(&self.keyspace, &range.start[..]..&range.end[..])
    }
}

impl Committed for View {
    fn row(&self, key: &[u8]) -> Result<Option<Bytes>> {
        // A copy, since fjall's value keeps its whole block in memory.
        let value = self.snapshot.get(&self.keyspace, key).map_err(unreadable)?;
        Ok(value.map(|value| Bytes::copy_from_slice(&value)))
    }

    fn counter(&self, key: &[u8]) -> Result<Tally> {
        let value = self.row(&layout::counter_key(key))?;
        value.map_or(Ok(Tally::default()), |value| layout::decode_tally(&value))
    }

    fn any_row(&self, range: &Range, counts: impl Fn(&[u8]) -> bool) -> Result<bool> {
        for guard in self.range(range) {
            if counts(&guard.key().map_err(unreadable)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub fn unreadable(error: impl Into<fjall::Error>) -> Error {
    match error.into() {
        fjall::Error::Io(error) | fjall::Error::Storage(fjall::LsmError::Io(error)) => {
            Error::Unavailable(format!("its files can't be read: {error}"))
        }
        error => Error::Unusable(format!("its files are damaged ({error:?}); `apus salvage` rebuilds it")),
    }
}
