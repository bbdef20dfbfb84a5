//! Which row, if any, points at a record.

use apus_catalog::{Catalog, Transaction};
use apus_volume::Pointer;
use bytes::Bytes;

use super::{Described, Owners};
use crate::Result;
use crate::rows::{self, ContentId, PutRow, keys};

/// The one row that points at a live record: a chunk's, or an owner's.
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
    pub(crate) async fn holders_after_moves(
        self,
        records: &[(Pointer, Bytes)],
    ) -> Result<Vec<Option<PointerRow>>> {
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
        for key_of in [owner_key, chunk_key] {
            let sought = described.iter().enumerate().filter(|(index, _)| found[*index].is_none());
            let (indexes, keys): (Vec<_>, Vec<_>) =
                sought.filter_map(|(index, described)| Some((index, key_of(described)?))).unzip();
            let values = self.catalog.get(&keys).await?;
            for ((index, key), stored) in indexes.into_iter().zip(keys).zip(values) {
                let Some(stored) = stored else { continue };
                found[index] =
                    self.decode(key, stored)?.filter(|row| matches(row, records[index].0, &described[index]));
            }
        }
        Ok(found)
    }

    /// Reads a chunk's or an owner's row. `None` if it holds no pointer.
    pub fn decode(self, key: Bytes, stored: Bytes) -> Result<Option<PointerRow>> {
        let found = match keys::is_chunk(&key) {
            true => Some((keys::chunk_place(&key)?.0, rows::decode(&stored)?)),
            false => self.owners.pointer_in(&stored)?,
        };
        Ok(found.map(|(content, pointer)| PointerRow { key, stored, content, pointer }))
    }

    /// Points the row at a copy of its record, on condition that the row hasn't changed.
    pub(crate) fn swap(self, row: &PointerRow, moved: Pointer) -> Result<Transaction> {
        assert_eq!(moved.data_bytes, row.pointer.data_bytes, "a record moves whole");
        let mut transaction = Transaction::freeing_space();
        transaction.check(row.key.clone(), Some(row.stored.clone()));
        match keys::is_chunk(&row.key) {
            true => transaction.put_row(row.key.clone(), &moved),
            false => self.owners.repoint(&mut transaction, row, moved)?,
        }
        rows::claim_record(&mut transaction, moved);
        rows::release_record(&mut transaction, row.pointer);
        Ok(transaction)
    }
}

fn owner_key(described: &Described) -> Option<Bytes> {
    described.row_key.clone()
}

fn chunk_key(described: &Described) -> Option<Bytes> {
    Some(keys::chunk(described.content, described.offset))
}
