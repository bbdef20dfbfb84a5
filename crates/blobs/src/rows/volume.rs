use std::collections::BTreeSet;

use apus_catalog::{Level, Transaction};
use apus_volume::{CopyName, Pointer, VolumeId};
use bytes::Bytes;

use super::erasure::CodedVolume;
use super::{Class, Coding, CopyRow, Encoded, PolicyId, Row, Scheme, Shard, VolumeState, keys, parse, v1};
use crate::Timestamp;

/// How the row of an open volume starts. Writers check it unread, so an open volume stays at version 1.
const OPEN: Bytes = Bytes::from_static(&[1, 0]);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VolumeRow {
    pub state: VolumeState,
    pub policy: PolicyId,
    pub class: Class,
    pub created: Timestamp,
    /// Whole copies only, so a coded volume has none.
    pub copies: Vec<CopyRow>,
    pub coding: Option<Coding>,
}

impl Row for VolumeRow {
    const NAME: &'static str = "a volume's row";
    const LEVELS: &'static [Level] = &[Level::ONE, Level::TWO];

    fn encode(&self) -> Encoded {
        let &Self { state, policy, class, created, ref copies, ref coding } = self;
        if let Some(coding) = coding.clone() {
            let (VolumeState::Closed { since }, []) = (state, &copies[..]) else {
                unreachable!("a coded volume is closed, and lists no copy");
            };
            let fields = CodedVolume { is_closed: true, since, policy, class, created, coding };
            return Encoded::new::<Self>(2, &fields);
        }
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
                coding: None,
            }),
            _ => {
                let CodedVolume { is_closed, since, policy, class, created, coding } = parse(fields)?;
                let (state, copies) = (VolumeState::Closed { since }, Vec::new());
                let is_valid = is_closed && coding.is_valid();
                is_valid.then_some(Self { state, policy, class, created, copies, coding: Some(coding) })
            }
        }
    }
}

impl VolumeRow {
    /// Every file that it lists, each with its disk.
    pub fn files(&self) -> impl Iterator<Item = CopyRow> + Clone {
        self.copies.iter().copied().chain(self.shards().iter().map(|shard| shard.file))
    }

    pub fn lists(&self, file: CopyRow) -> bool {
        self.files().any(|listed| listed == file)
    }

    /// Empty unless it is coded.
    pub fn shards(&self) -> &[Shard] {
        self.coding.as_ref().map_or(&[], |coding| &coding.shards)
    }

    pub fn scheme(&self) -> Option<Scheme> {
        self.coding.as_ref().map(|coding| coding.scheme)
    }

    /// The index of a listed shard.
    pub fn index_of(&self, file: CopyRow) -> Option<u8> {
        self.shards().iter().find(|shard| shard.file == file).map(|shard| shard.index)
    }

    /// A coded volume takes a file with its `index`, and any other takes one without.
    pub fn list(&mut self, file: CopyRow, index: Option<u8>) {
        assert_eq!(self.coding.is_some(), index.is_some(), "copies and shards are never listed together");
        match self.coding.as_mut().zip(index) {
            Some((coding, index)) => coding.shards.push(Shard { index, file }),
            None => self.copies.push(file),
        }
    }

    pub fn unlist(&mut self, file: CopyRow) {
        self.copies.retain(|&copy| copy != file);
        if let Some(coding) = &mut self.coding {
            coding.shards.retain(|shard| shard.file != file);
        }
    }

    /// How many more disks it can lose, with only the files that are good. `None` if those are too few to read it.
    pub fn losses_to_spare(&self, is_good: impl Fn(CopyRow) -> bool) -> Option<usize> {
        let Some(scheme) = self.scheme() else {
            return self.files().filter(|&file| is_good(file)).count().checked_sub(1);
        };
        let good = self.shards().iter().filter(|shard| is_good(shard.file));
        let (indexes, disks): (BTreeSet<_>, BTreeSet<_>) =
            good.map(|shard| (shard.index, shard.file.disk)).unzip();
        let needed = usize::from(scheme.data);
        Some(indexes.len().checked_sub(needed)?.min(disks.len().saturating_sub(needed)))
    }

    /// How many whole copies could take as many losses.
    pub fn copies_worth(&self, is_good: impl Fn(CopyRow) -> bool) -> usize {
        self.losses_to_spare(is_good).map_or(0, |losses| losses + 1)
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
