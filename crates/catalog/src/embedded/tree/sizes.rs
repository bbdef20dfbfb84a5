//! What tables take of the disk. lsm-tree's own figures leave out their indexes, which repeat a key for
//! each block, and so reach half of the data when keys are long.

use lsm_tree::Table;

const BLOCK_BYTES: u64 = 4096;
/// What a table spends on an entry, beyond its key and value.
const ENTRY_BYTES: u64 = 24;

/// Only a few hundred bytes follow the start of the metadata.
pub fn of_table(table: &Table) -> u64 {
    *table.regions.metadata.offset()
}

/// The most that a table's rows take in a merge's output, where the index gains an index of its own.
pub fn once_merged(table: &Table) -> u64 {
    of_table(table) + of_table(table).saturating_sub(table.metadata.file_size) / 2
}

/// The most that a memtable takes as a table.
pub fn once_flushed(memtable_bytes: u64, key_bytes: u64) -> u64 {
    memtable_bytes + memtable_bytes * key_bytes / BLOCK_BYTES
}

/// The most that a row takes in a merge's output.
pub fn of_row(key: &[u8], value: &[u8]) -> u64 {
    once_flushed((key.len() + value.len()) as u64 + ENTRY_BYTES, key.len() as u64 * 3 / 2)
}
