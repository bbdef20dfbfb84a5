use apus_volume::VolumeId;

/// The most volumes that one step takes on, before it looks again for the most urgent.
pub(super) const VOLUMES_PER_STEP: usize = 64;

/// Keeps the few volumes that rank lowest, of any number.
pub(super) struct Shortlist<R>(Vec<(R, VolumeId)>);

impl<R: Ord + Copy> Shortlist<R> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn offer(&mut self, rank: R, volume: VolumeId) {
        let entry = (rank, volume);
        self.0.insert(self.0.partition_point(|other| *other < entry), entry);
        self.0.truncate(VOLUMES_PER_STEP);
    }

    pub fn into_ranked(self) -> Vec<(R, VolumeId)> {
        self.0
    }
}
