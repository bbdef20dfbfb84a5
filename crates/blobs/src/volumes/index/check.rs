//! Verifying the indexes against the volumes' rows, in memory that doesn't grow with the volumes.

use std::collections::BTreeMap;

use apus_catalog::{Backfill, Entry, Tally};
use apus_volume::VolumeId;
use bytes::Bytes;

use super::{IndexVolumes, add_to};
use crate::Result;
use crate::rows::index_keys::{self, COUNTERS, ENTRIES, INDEXES};
use crate::rows::{self, IndexEntry, Stage, VolumeRow, VolumeState, keys};

/// Is shown one snapshot of a catalog.
#[derive(Default)]
pub struct IndexCheck {
    is_complete: bool,
    volumes: Pairs,
    marks: Pairs,
    /// What each counter holds beyond the entries' shares.
    excess: BTreeMap<Bytes, Tally>,
}

/// Zero if everything that was added was added twice.
#[derive(Default, PartialEq, Eq)]
struct Pairs([u8; blake3::OUT_LEN]);

impl IndexCheck {
    pub fn see(&mut self, found: &Entry) -> Result<()> {
        match found {
            Entry::Counter { key, tally } if key.starts_with(COUNTERS) => {
                add_to(&mut self.excess, key.clone(), *tally)
            }
            Entry::Row { key, value } if keys::volumes().contains(key) => {
                let row: VolumeRow = rows::decode(value)?;
                self.add_volume(key, &IndexEntry::of_open(&row), row.state == VolumeState::Open)?;
            }
            Entry::Row { key, value } if key.starts_with(ENTRIES) => {
                let entry: IndexEntry = rows::decode(value)?;
                self.add_volume(key, &entry, entry.stage == Stage::Open)?;
                entry.keys(VolumeId(keys::last_id(key)?)).iter().for_each(|key| self.marks.add(key));
                entry.count(-1, &mut self.excess);
            }
            Entry::Row { key, .. } if INDEXES.iter().any(|index| key.starts_with(index)) => {
                self.marks.add(key)
            }
            Entry::Row { key, value } if *key == index_keys::backfill() => {
                self.is_complete = (&IndexVolumes as &dyn Backfill).says_done(value);
            }
            _ => {}
        }
        Ok(())
    }

    pub fn contradictions(self) -> impl Iterator<Item = String> {
        let found = [
            (
                self.is_complete && self.volumes != Pairs::default(),
                "the volumes' entries differ from their rows",
            ),
            (self.marks != Pairs::default(), "the indexes of volumes differ from their entries"),
            (self.excess.values().any(|sum| *sum != [0; 3]), "the sums of volumes differ from their entries"),
        ];
        found.into_iter().filter(|(is_found, _)| *is_found).map(|(_, text)| text.into())
    }

    fn add_volume(&mut self, key: &[u8], entry: &IndexEntry, is_open: bool) -> Result<()> {
        let mut facts = VolumeId(keys::last_id(key)?).0.to_vec();
        facts.extend([is_open.into(), entry.copies]);
        facts.extend(index_keys::form(entry.policy, entry.scheme));
        facts.extend(entry.disks.iter().flat_map(|disk| disk.0));
        self.volumes.add(&facts);
        Ok(())
    }
}

impl Pairs {
    fn add(&mut self, item: &[u8]) {
        self.0.iter_mut().zip(blake3::hash(item).as_bytes()).for_each(|(sum, byte)| *sum ^= byte);
    }
}
