use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt};

use crate::{Epoch, Error, Level, Result, Tally, Write};

/// The weight of entries that a catalog reads or writes at a time.
pub(crate) const PAGE_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Row { key: Bytes, value: Bytes },
    Counter { key: Bytes, tally: Tally },
}

/// A whole catalog at one epoch, a page at a time.
///
/// A catalog gives its rows in key order, then its counters that aren't zero, in key order. An
/// import takes entries in any order and pages of any size, but each key only once.
pub struct Export {
    pub epoch: Epoch,
    /// No entry needs a higher one.
    pub level: Level,
    pages: BoxStream<'static, Result<Vec<Entry>>>,
}

impl Export {
    /// At the newest level, which is safe for any entries.
    pub fn new(epoch: Epoch, pages: impl Stream<Item = Result<Vec<Entry>>> + Send + 'static) -> Self {
        Self { epoch, level: Level::NEWEST, pages: pages.fuse().boxed() }
    }

    /// Importing it only sets the level of an empty catalog.
    pub fn empty(level: Level) -> Self {
        Self::new(0, futures_util::stream::empty()).at_level(level)
    }

    pub fn at_level(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// `None` means that everything has been given. After an error the export is incomplete.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Entry>>> {
        self.pages.try_next().await
    }
}

impl Entry {
    pub(crate) fn key(&self) -> &Bytes {
        let (Self::Row { key, .. } | Self::Counter { key, .. }) = self;
        key
    }

    /// Roughly the memory that the entry takes.
    pub(crate) fn weight(&self) -> usize {
        let value_bytes = if let Self::Row { value, .. } = self { value.len() } else { 0 };
        size_of::<Self>() + self.key().len() + value_bytes
    }

    /// The write that makes this entry in an empty catalog.
    pub(crate) fn into_write(self) -> Write {
        match self {
            Self::Row { key, value } => Write::Put { key, value },
            Self::Counter { key, tally } => Write::Add { counter: key, amounts: tally },
        }
    }
}

pub(crate) fn not_empty() -> Error {
    Error::Refused("the catalog to be filled isn't empty; give a new one".into())
}
