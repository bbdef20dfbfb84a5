use apus_catalog::{Level, Transaction};
use apus_volume::{CopyName, Pointer, VolumeId};
use bytes::Bytes;

use super::{Class, CopyRow, Encoded, PolicyId, Row, VolumeState, keys, parse, v1};
use crate::Timestamp;

/// How the row of an open volume starts. Writers check it unread, so an open volume stays at version 1.
const OPEN: Bytes = Bytes::from_static(&[1, 0]);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VolumeRow {
    pub state: VolumeState,
    pub policy: PolicyId,
    pub class: Class,
    pub created: Timestamp,
    pub copies: Vec<CopyRow>,
}

impl Row for VolumeRow {
    const NAME: &'static str = "a volume's row";
    const LEVELS: &'static [Level] = &[Level::ONE];

    fn encode(&self) -> Encoded {
        let &Self { state, policy, class, created, ref copies } = self;
        let encoded =
            Encoded::new::<Self>(1, &v1::Volume { state, policy, class, created, copies: copies.into() });
        assert_eq!(encoded.bytes().starts_with(&OPEN), state == VolumeState::Open);
        encoded
    }

    fn decode(version: u8, fields: &[u8]) -> Option<Self> {
        match version {
            1 => parse(fields).map(|v1::Volume { state, policy, class, created, copies }| Self {
                state,
                policy,
                class,
                created,
                copies: copies.into_owned(),
            }),
            _ => None,
        }
    }
}

impl VolumeRow {
    /// Every file that it lists, each with its disk.
    pub fn files(&self) -> impl Iterator<Item = CopyRow> + Clone {
        self.copies.iter().copied()
    }

    /// How many more of its files it can lose, if so many are good. `None` if those are too few to read it.
    pub fn losses_to_spare(&self, good_files: usize) -> Option<usize> {
        good_files.checked_sub(1)
    }

    /// How many whole copies could take as many losses.
    pub fn copies_worth(&self, good_files: usize) -> usize {
        self.losses_to_spare(good_files).map_or(0, |losses| losses + 1)
    }
}

impl CopyRow {
    pub fn name(self, volume: VolumeId) -> CopyName {
        CopyName { volume, copy: self.id }
    }
}

/// Goes with every write that adds a pointer: the volume must still be open.
pub fn claim_record(transaction: &mut Transaction, pointer: Pointer) {
    transaction.check_starts_with(keys::volume(pointer.volume), OPEN);
    transaction.add(keys::volume_usage(pointer.volume), [pointer.stored_bytes() as i64, 1, 0]);
    transaction.raise(keys::volume_length(pointer.volume), pointer.end() as i64);
}

/// Goes with every write that removes a pointer.
pub fn release_record(transaction: &mut Transaction, pointer: Pointer) {
    transaction.add(keys::volume_usage(pointer.volume), [-(pointer.stored_bytes() as i64), -1, 0]);
}
