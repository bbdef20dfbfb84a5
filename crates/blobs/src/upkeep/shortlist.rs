use apus_volume::VolumeId;

/// The most volumes that one step takes on, before it looks again for the most urgent.
pub(super) const VOLUMES_PER_STEP: usize = 64;

/// A job that has found so many volumes to work on needn't find the very best.
const CANDIDATES_MAX: usize = 16 * VOLUMES_PER_STEP;

/// Keeps the few volumes that rank lowest, of any number.
pub(super) struct Shortlist<R> {
    best: Vec<(R, VolumeId)>,
    offered: usize,
}

impl<R: Ord + Copy> Shortlist<R> {
    pub fn new() -> Self {
        Self { best: Vec::new(), offered: 0 }
    }

    pub fn offer(&mut self, rank: R, volume: VolumeId) {
        let entry = (rank, volume);
        self.best.insert(self.best.partition_point(|other| *other < entry), entry);
        self.best.truncate(VOLUMES_PER_STEP);
        self.offered += 1;
    }

    pub fn has_seen_enough(&self) -> bool {
        self.offered >= CANDIDATES_MAX
    }

    pub fn into_ranked(self) -> Vec<(R, VolumeId)> {
        self.best
    }
}
