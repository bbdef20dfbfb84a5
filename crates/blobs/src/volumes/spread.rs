//! Keeping one process's writers on different disks.
//!
//! A volume's disks follow from its id, and random ids leave some disks with four writers and others with none.
//! So a writer draws several ids, and takes the one whose disks have least to do.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_volume::{DiskId, VolumeId};
use parking_lot::Mutex;

use crate::Context;
use crate::disks::placement;
use crate::rows::Class;

/// Each draw scores every disk.
const SCORES_MAX: usize = 4096;
const DRAWS_MAX: usize = 128;

/// How many of the volumes that take batches are on each disk.
#[derive(Clone, Default)]
pub(super) struct Spread(Arc<Mutex<BTreeMap<(Class, DiskId), usize>>>);

/// One volume's part in that, until it is dropped.
pub(super) struct Seat {
    spread: Spread,
    class: Class,
    disks: Vec<DiskId>,
}

impl Spread {
    pub fn draw(&self, context: &Context, class: Class, copies: usize) -> (VolumeId, Seat) {
        let mut disks = context.disks.all();
        disks.retain(|member| !member.is_shunned());
        let draws = if disks.len() > copies { (SCORES_MAX / disks.len()).clamp(2, DRAWS_MAX) } else { 1 };
        let mut loads = self.0.lock();
        let draw = || {
            let (id, mut chosen) = (VolumeId(context.entropy.bytes()), Vec::new());
            placement::choose(id, &disks, &mut chosen, copies);
            // By capacity, so that the disks still fill evenly.
            let costs = chosen.iter().map(|member| {
                let load = loads.get(&(class, member.disk.id())).copied().unwrap_or(0);
                (load as f64 / member.row.capacity_bytes.max(1) as f64).powi(2)
            });
            (costs.sum::<f64>(), id, chosen)
        };
        let mut best = draw();
        for _ in 1..draws {
            if best.0 == 0.0 {
                break;
            }
            best = std::cmp::min_by(best, draw(), |left, right| left.0.total_cmp(&right.0));
        }
        let (_, id, chosen) = best;
        let disks = Vec::from_iter(chosen.iter().map(|member| member.disk.id()));
        disks.iter().for_each(|&disk| *loads.entry((class, disk)).or_default() += 1);
        (id, Seat { spread: self.clone(), class, disks })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut loads = self.spread.0.lock();
        for &disk in &self.disks {
            loads.entry((self.class, disk)).and_modify(|load| *load -= 1);
        }
    }
}
