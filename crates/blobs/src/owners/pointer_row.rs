//! Which row, if any, points at a record.

use std::collections::BTreeSet;

use apus_catalog::{Catalog, Transaction};
use apus_volume::Pointer;
use bytes::Bytes;

use super::{Described, Owners};
use crate::Result;
use crate::rows::{self, Chunk, ChunkRow, ContentId, PutRow, keys};

/// The one row that points at a live record: an owner's, a chunk's, or an extent, which points at others too.
#[derive(Clone, Debug)]
pub struct PointerRow {
    pub key: Bytes,
    pub stored: Bytes,
    pub content: ContentId,
    pub pointer: Pointer,
}

/// Finds and changes the rows that point at records.
#[derive(Clone, Copy)]
pub struct PointerRows<'a> {
    pub catalog: &'a dyn Catalog,
    pub owners: &'a dyn Owners,
}

impl PointerRows<'_> {
    /// For each record and its descriptor, in order, the row that points at it: `None` for garbage.
    pub async fn holders(self, records: &[(Pointer, Bytes)]) -> Result<Vec<Option<PointerRow>>> {
        self.find(records, |row, pointer, _| row.pointer == pointer).await
    }

    /// The row that points at each record's bytes now, wherever they have moved: `None` for garbage.
    pub async fn holders_after_moves(self, records: &[(Pointer, Bytes)]) -> Result<Vec<Option<PointerRow>>> {
        // A content id and an offset name the same bytes for ever.
        let has_same_bytes = |row: &PointerRow, pointer: Pointer, described: &Described| {
            described.is_data
                && row.pointer.data_bytes == pointer.data_bytes
                && row.content == described.content
        };
        self.find(records, has_same_bytes).await
    }

    async fn find(
        self,
        records: &[(Pointer, Bytes)],
        matches: impl Fn(&PointerRow, Pointer, &Described) -> bool,
    ) -> Result<Vec<Option<PointerRow>>> {
        let described =
            records.iter().map(|(_, stored)| self.owners.describe(stored)).collect::<Result<Vec<_>>>()?;
        let mut found = vec![None; records.len()];
        // A pointer moves from an owner's row to a chunk's row and never back, hence this order.
        let owned = described.iter().enumerate().filter_map(|(index, it)| Some((index, it.row_key.clone()?)));
        let (indexes, keys): (Vec<_>, Vec<_>) = owned.unzip();
        let values = self.catalog.get(&keys).await?;
        let is_match = |index: usize, row: &PointerRow| matches(row, records[index].0, &described[index]);
        for ((index, key), stored) in indexes.into_iter().zip(keys).zip(values) {
            let Some(stored) = stored else { continue };
            found[index] = self.decode(key, stored)?.pop().filter(|row| is_match(index, row));
        }

        let rest = described.iter().enumerate().filter(|(index, _)| found[*index].is_none());
        let (indexes, places): (Vec<_>, Vec<_>) =
            rest.map(|(index, it)| (index, (it.content, it.offset))).unzip();
        for (index, chunk) in indexes.into_iter().zip(Chunk::find_all(self.catalog, &places).await?) {
            let content = described[index].content;
            let row = chunk.map(|(pointer, (key, stored))| PointerRow { key, stored, content, pointer });
            found[index] = row.filter(|row| is_match(index, row));
        }
        Ok(found)
    }

    /// Reads a row, and gives it once for each pointer that it holds.
    pub fn decode(self, key: Bytes, stored: Bytes) -> Result<Vec<PointerRow>> {
        let found = match keys::is_chunk(&key) {
            true => {
                Chunk::all_in(&key, &stored)?.iter().map(|chunk| (chunk.content, chunk.pointer)).collect()
            }
            false => Vec::from_iter(self.owners.pointer_in(&stored)?),
        };
        let row =
            |(content, pointer)| PointerRow { key: key.clone(), stored: stored.clone(), content, pointer };
        Ok(found.into_iter().map(row).collect())
    }

    /// The pointers in the rows under `keys`, and in the extents that those may have been folded into.
    pub(crate) async fn pointers_under(self, keys: Vec<Bytes>) -> Result<Vec<Pointer>> {
        Ok(self.rows_under(keys).await?.iter().map(|row| row.pointer).collect())
    }

    /// The same, each with its row. Extents are read last, so that no fold makes a pointer go unseen.
    pub(crate) async fn rows_under(self, keys: Vec<Bytes>) -> Result<Vec<PointerRow>> {
        let places = keys.iter().filter(|key| keys::is_chunk(key)).map(|key| keys::chunk_place(key));
        let extents = places.map(|place| place.map(|(content, offset)| rows::extent_key(content, offset)));
        let (extents, mut found) = (extents.collect::<Result<BTreeSet<_>>>()?, Vec::new());
        let others = Vec::from_iter(keys.into_iter().filter(|key| !extents.contains(key)));
        for keys in [others, Vec::from_iter(extents)].into_iter().filter(|keys| !keys.is_empty()) {
            let values = self.catalog.get(&keys).await?;
            for (key, stored) in keys.into_iter().zip(values).filter_map(|(key, stored)| Some((key, stored?)))
            {
                found.extend(self.decode(key, stored)?);
            }
        }
        Ok(found)
    }

    /// Points one row at copies of some of its records, on condition that it hasn't changed.
    pub(crate) fn swap(self, moves: &[(&PointerRow, Pointer)]) -> Result<Transaction> {
        let (mut transaction, (row, first_copy)) = (Transaction::freeing_space(), moves[0]);
        transaction.check(row.key.clone(), Some(row.stored.clone()));
        let mut chunks =
            keys::is_chunk(&row.key).then(|| rows::decode::<ChunkRow>(&row.stored)).transpose()?;
        for &(from, copy) in moves {
            assert!(from.key == row.key && from.stored == row.stored, "one check vouches for all the moves");
            assert_eq!(copy.data_bytes, from.pointer.data_bytes, "a record moves whole");
            let held = chunks.iter_mut().flat_map(ChunkRow::pointers_mut).find(|held| **held == from.pointer);
            match held {
                Some(held) => *held = copy,
                None if !keys::is_chunk(&row.key) && copy == first_copy => {
                    self.owners.repoint(&mut transaction, row, copy)?
                }
                // The same record was offered twice, and this copy of it stays garbage.
                None => continue,
            }
            rows::claim_record(&mut transaction, copy);
            rows::release_record(&mut transaction, from.pointer);
        }
        chunks.iter().for_each(|chunks| transaction.put_row(row.key.clone(), chunks));
        Ok(transaction)
    }
}
