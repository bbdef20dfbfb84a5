//! The rows that say where a content's chunks lie.
//!
//! A chunk starts in a row of its own, under its offset. Later the chunks that begin in one *window* of their
//! content are folded into an *extent*, under the window's offset. A pointer never moves back.

use apus_catalog::{Catalog, Direction, Level, ROUTINE_KEYS_MAX, Range, Transaction};
use apus_volume::Pointer;
use bytes::Bytes;

use super::{ContentId, Encoded, PutRow, Row, decode, keys, parse, release_record, v2};
use crate::Result;

const WINDOW_BYTES: u64 = 64 << 20;
/// A routine commit can fold, move or free so many. Any more in a window keep their own rows.
pub const EXTENT_CHUNKS_MAX: usize = ROUTINE_KEYS_MAX - 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChunkRow {
    Single(Pointer),
    /// Chunks that follow one another, from the offset `first` of their content.
    Extent {
        first: u64,
        pointers: Vec<Pointer>,
    },
}

/// One record of a content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chunk {
    pub content: ContentId,
    pub offset: u64,
    pub pointer: Pointer,
}

impl Row for ChunkRow {
    const NAME: &'static str = "a chunk's row";
    const LEVELS: &'static [Level] = &[Level::ONE, Level::TWO];

    fn encode(&self) -> Encoded {
        match self {
            Self::Single(pointer) => Encoded::new::<Self>(1, pointer),
            Self::Extent { first, pointers } => {
                Encoded::new::<Self>(2, &v2::Extent { first: *first, pointers: pointers.clone() })
            }
        }
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        if version == 1 {
            return parse(fields).map(Self::Single);
        }
        let v2::Extent { first, pointers } = parse(fields)?;
        (1..=EXTENT_CHUNKS_MAX).contains(&pointers.len()).then_some(Self::Extent { first, pointers })
    }
}

impl ChunkRow {
    pub fn pointers_mut(&mut self) -> &mut [Pointer] {
        match self {
            Self::Single(pointer) => std::slice::from_mut(pointer),
            Self::Extent { pointers, .. } => pointers,
        }
    }
}

impl Chunk {
    pub fn end(&self) -> u64 {
        self.offset.saturating_add(self.pointer.data_bytes.into())
    }

    /// The chunks that a row holds, in order.
    pub fn all_in(key: &[u8], stored: &[u8]) -> Result<Vec<Self>> {
        let (content, offset) = keys::chunk_place(key)?;
        let (mut offset, pointers) = match decode(stored)? {
            ChunkRow::Single(pointer) => return Ok(vec![Self { content, offset, pointer }]),
            ChunkRow::Extent { first, pointers } => (first, pointers),
        };
        let chunks = pointers.into_iter().map(|pointer| {
            let chunk = Self { content, offset, pointer };
            offset = chunk.end();
            chunk
        });
        Ok(chunks.collect())
    }

    pub async fn last(catalog: &dyn Catalog, content: ContentId) -> Result<Option<Self>> {
        let last = catalog.scan(keys::chunks_of(content), Direction::Backward, 1).await?.pop();
        Ok(last.map(|(key, stored)| Self::all_in(&key, &stored)).transpose()?.and_then(|mut all| all.pop()))
    }

    /// The pointer of the chunk that begins at this offset.
    pub async fn find(catalog: &dyn Catalog, content: ContentId, offset: u64) -> Result<Option<Pointer>> {
        Ok(Self::find_all(catalog, &[(content, offset)]).await?.pop().flatten().map(|(pointer, _)| pointer))
    }

    /// The same for each of several places, with the row that holds the pointer.
    pub async fn find_all(
        catalog: &dyn Catalog,
        places: &[(ContentId, u64)],
    ) -> Result<Vec<Option<(Pointer, apus_catalog::Row)>>> {
        let mut found = vec![None; places.len()];
        // In the order in which a pointer moves.
        for in_extent in [false, true] {
            let sought =
                places.iter().enumerate().filter_map(|(index, &(content, offset))| match in_extent {
                    false => Some((index, keys::chunk(content, offset))),
                    true if found[index].is_some() || offset.is_multiple_of(WINDOW_BYTES) => None,
                    true => Some((index, extent_key(content, offset))),
                });
            let (indexes, keys): (Vec<_>, Vec<_>) = sought.unzip();
            let values = if keys.is_empty() { Vec::new() } else { catalog.get(&keys).await? };
            for ((index, key), stored) in indexes.into_iter().zip(keys).zip(values) {
                let Some(stored) = stored else { continue };
                let chunk = Self::all_in(&key, &stored)?.into_iter().find(|it| it.offset == places[index].1);
                found[index] = chunk.map(|chunk| (chunk.pointer, (key, stored)));
            }
        }
        Ok(found)
    }
}

/// The key of the extent that the chunk at `offset` may be in.
pub fn extent_key(content: ContentId, offset: u64) -> Bytes {
    keys::chunk(content, offset - offset % WINDOW_BYTES)
}

/// The content's rows beyond the window of `offset`.
pub fn later_windows(content: ContentId, offset: u64) -> Range {
    keys::chunks_of(content).after(&keys::chunk(content, offset | (WINDOW_BYTES - 1)))
}

/// Makes the record at `pointer` the chunk at `offset` of `content`. The record has to be claimed too.
pub fn put_chunk(transaction: &mut Transaction, content: ContentId, offset: u64, pointer: Pointer) {
    transaction.put_row(keys::chunk(content, offset), &ChunkRow::Single(pointer));
}

/// Adds the steps that make an extent of a window's first `rows`, unless it has one or needs none.
pub fn fold_chunks(transaction: &mut Transaction, rows: &[apus_catalog::Row]) -> Result<()> {
    let mut run = Vec::<Chunk>::new();
    for (key, stored) in rows.iter().take(EXTENT_CHUNKS_MAX) {
        match Chunk::all_in(key, stored)?[..] {
            [chunk] if run.last().is_none_or(|last| last.end() == chunk.offset) => run.push(chunk),
            _ => break,
        }
    }
    let [first, _, ..] = run[..] else { return Ok(()) };
    for (key, stored) in &rows[..run.len()] {
        transaction.check(key.clone(), Some(stored.clone()));
        transaction.delete(key.clone());
    }
    let key = extent_key(first.content, first.offset);
    if key != rows[0].0 {
        transaction.check(key.clone(), None);
    }
    let pointers = run.iter().map(|chunk| chunk.pointer).collect();
    transaction.put_row(key, &ChunkRow::Extent { first: first.offset, pointers });
    Ok(())
}

/// Adds the steps that free the content's first chunks, and says whether those are all. A routine commit has
/// room for a few more keys.
pub async fn release_chunks(
    catalog: &dyn Catalog,
    content: ContentId,
    transaction: &mut Transaction,
) -> Result<bool> {
    // Each row is a key, and each chunk may be in another volume, with a counter of its own.
    let (mut room, rows_max) = (EXTENT_CHUNKS_MAX + 1, EXTENT_CHUNKS_MAX / 2);
    let rows = catalog.scan(keys::chunks_of(content), Direction::Forward, rows_max).await?;
    let is_last = rows.len() < rows_max;
    for (key, stored) in rows {
        let chunks = Chunk::all_in(&key, &stored)?;
        let Some(left) = room.checked_sub(1 + chunks.len()) else { return Ok(false) };
        room = left;
        chunks.iter().for_each(|chunk| release_record(transaction, chunk.pointer));
        // Compaction may be moving the chunks, or they may be being folded.
        transaction.check(key.clone(), Some(stored));
        transaction.delete(key);
    }
    Ok(is_last)
}
