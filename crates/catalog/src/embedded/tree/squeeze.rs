//! Purging on a disk that has no room for a second copy of the tree.
//!
//! lsm-tree takes no strategy of ours. But its own, told that every level is full, cuts the tombstones into
//! small tables and pushes them down a few at a time, and each step frees what the next one needs.

use fjall::AbstractTree;
use lsm_tree::compaction::Leveled;

use super::compactor::{Compactor, Merge, TABLE_BYTES};
use super::{Inner, MEMTABLE_BYTES, sizes};
use crate::embedded::index::View;
use crate::{Direction, Range};

const SLICE_BYTES: u64 = 2 << 20;
/// Left free during a step, for a memtable that fills meanwhile.
const MARGIN_BYTES: u64 = MEMTABLE_BYTES * 3 / 2 + (2 << 20);
/// Merging a larger tree in one step would leave the first level untended for too long.
const WHOLE_MERGE_BYTES_MAX: u64 = 1 << 30;

impl Compactor<'_> {
    pub(super) fn squeeze(&mut self) -> fjall::Result<()> {
        let tree = self.tree;
        tree.space.make_room(tree.bytes_to_settle());
        if !tree.has_room_to_settle() {
            return Ok(());
        }
        // The second leaves a small table, so that the tombstones are merged and cut, and not just moved.
        tree.settle()?;
        tree.settle()?;
        let narrow = Leveled::default().with_l0_threshold(2).with_table_target_size(SLICE_BYTES);
        let narrow = narrow.with_level_ratio_policy(vec![1.0]);
        while !tree.signals.is_stopped() {
            match tree.merge_alone(|| self.merge(narrow.clone(), MARGIN_BYTES))? {
                Merge::Done => {}
                Merge::LacksRoom if settling_frees_room(tree)? => {}
                Merge::LacksRoom | Merge::Needless => break,
            }
        }
        settling_frees_room(tree)?;
        let is_affordable =
            tree.keyspace.disk_space() < WHOLE_MERGE_BYTES_MAX || tree.space.is_pressing(tree);
        if tree.is_rich_in_tombstones()
            && is_affordable
            && !tree.signals.is_stopped()
            && let Some(output_bytes) = live_bytes_that_fit(tree)
        {
            tree.signals.begin_merge(tree.space.free_bytes(), output_bytes);
            let horizon = tree.database.supervisor.snapshot_tracker.get_seqno_safe_to_gc();
            tree.merge_alone(|| Ok(tree.keyspace.tree.major_compact(TABLE_BYTES, horizon)?))?;
            settling_frees_room(tree)?;
        }
        Ok(())
    }
}

fn settling_frees_room(tree: &Inner) -> fjall::Result<bool> {
    let before = tree.space.free_bytes();
    if tree.has_room_to_settle() {
        tree.settle()?;
    }
    Ok(tree.space.free_bytes() > before.saturating_add(SLICE_BYTES / 4))
}

/// A merge of everything writes only what is live, however much it reads.
fn live_bytes_that_fit(tree: &Inner) -> Option<u64> {
    let view = tree.new_view(&mut std::sync::Weak::new());
    let (mut bytes, most) = (0, tree.space.free_bytes().saturating_sub(SLICE_BYTES));
    let fits = view.rows(&Range::everything(), Direction::Forward).all(|row| {
        bytes += row.map_or(most, |(key, value)| sizes::of_row(&key, &value));
        bytes < most.saturating_sub(MARGIN_BYTES.min(most / 2))
    });
    fits.then_some(bytes)
}
