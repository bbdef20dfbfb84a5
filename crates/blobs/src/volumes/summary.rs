//! Reading volumes' rows together with their counts and known damage.

use std::collections::BTreeSet;

use apus_catalog::{Catalog, Range, Row, Transaction};
use apus_volume::{ALIGNMENT_BYTES, VolumeId};
use bytes::Bytes;

use crate::erasure::ShardLayout;
use crate::rows::{self, DamageRow, IndexEntry, Pages, VolumeRow, VolumeState, index_keys, keys};
use crate::{Context, Result};

/// A volume as the catalog had it. The counts are read after the row, so if that says closed, the length
/// is final and the live counts can only have fallen since.
#[derive(Clone, Debug)]
pub struct VolumeSummary {
    pub id: VolumeId,
    pub row: VolumeRow,
    pub stored: Bytes,
    /// The committed length.
    pub length: u64,
    pub live_bytes: u64,
    pub live_records: u64,
    /// Whether both counts are exactly zero. A negative one is doubtful evidence.
    pub is_empty: bool,
    pub damage: DamageRow,
    pub stored_damage: Option<Bytes>,
    /// With the bytes that it was read from, which was before the counts.
    pub(crate) entry: Option<(IndexEntry, Bytes)>,
}

/// Volumes, read a page at a time.
pub struct VolumeScan<'a> {
    catalog: &'a dyn Catalog,
    source: Source<'a>,
    page: std::vec::IntoIter<VolumeSummary>,
}

enum Source<'a> {
    Rows(Pages<'a>),
    /// The last is read first. Several may name a volume.
    Indexes(Vec<Pages<'a>>, BTreeSet<VolumeId>),
    Ids(std::vec::IntoIter<VolumeId>),
}

impl<'a> VolumeScan<'a> {
    /// Every volume, in order of id.
    pub fn new(catalog: &'a dyn Catalog) -> Self {
        Self::from(catalog, Source::Rows(Pages::new(catalog, keys::volumes())))
    }

    pub(crate) fn after(catalog: &'a dyn Catalog, last: VolumeId) -> Self {
        Self::from(catalog, Source::Rows(Pages::new(catalog, keys::volumes().after(&keys::volume(last)))))
    }

    /// Those of them that still exist.
    pub(crate) fn of(catalog: &'a dyn Catalog, ids: Vec<VolumeId>) -> Self {
        Self::from(catalog, Source::Ids(ids.into_iter()))
    }

    /// The volumes whose ids end the keys in these ranges.
    pub(super) fn of_indexes(catalog: &'a dyn Catalog, ranges: Vec<Range>) -> Self {
        let indexes = ranges.into_iter().rev().map(|range| Pages::new(catalog, range));
        Self::from(catalog, Source::Indexes(indexes.collect(), BTreeSet::new()))
    }

    fn from(catalog: &'a dyn Catalog, source: Source<'a>) -> Self {
        Self { catalog, source, page: Vec::new().into_iter() }
    }

    pub async fn next(&mut self) -> Result<Option<VolumeSummary>> {
        while self.page.len() == 0
            && let Some(page) = self.next_page().await?
        {
            self.page = page.into_iter();
        }
        Ok(self.page.next())
    }

    async fn next_page(&mut self) -> Result<Option<Vec<VolumeSummary>>> {
        let mut ids = Vec::new();
        match &mut self.source {
            Source::Rows(pages) => {
                let Some(rows) = pages.next().await? else { return Ok(None) };
                return VolumeSummary::of_rows(self.catalog, rows).await.map(Some);
            }
            Source::Indexes(indexes, seen) => {
                let Some(index) = indexes.last_mut() else { return Ok(None) };
                match index.next().await? {
                    Some(marks) => ids = ids_in(&marks)?,
                    None => drop(indexes.pop()),
                }
                ids.retain(|&id| seen.insert(id));
            }
            Source::Ids(rest) if rest.len() == 0 => return Ok(None),
            Source::Ids(rest) => ids.extend(rest.take(Pages::ROWS)),
        }
        VolumeSummary::read_all(self.catalog, &ids).await.map(Some)
    }
}

fn ids_in(rows: &[Row]) -> Result<Vec<VolumeId>> {
    rows.iter().map(|(key, _)| keys::last_id(key).map(VolumeId)).collect()
}

impl VolumeSummary {
    pub async fn read(catalog: &dyn Catalog, id: VolumeId) -> Result<Option<Self>> {
        Ok(Self::read_all(catalog, &[id]).await?.pop())
    }

    /// Those that exist, in the same order.
    pub(crate) async fn read_all(catalog: &dyn Catalog, ids: &[VolumeId]) -> Result<Vec<Self>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let keys = Vec::from_iter(ids.iter().map(|&id| keys::volume(id)));
        let stored = catalog.get(&keys).await?;
        let rows = keys.into_iter().zip(stored).filter_map(|(key, stored)| Some((key, stored?)));
        Self::of_rows(catalog, rows.collect()).await
    }

    pub(super) async fn of_rows(catalog: &dyn Catalog, rows: Vec<Row>) -> Result<Vec<Self>> {
        let ids = ids_in(&rows)?;
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let noted = ids.iter().flat_map(|&id| [keys::damage(id), index_keys::entry(id)]);
        let notes = catalog.get(&Vec::from_iter(noted)).await?;
        let counters = ids.iter().flat_map(|&id| [keys::volume_usage(id), keys::volume_length(id)]);
        let tallies = catalog.counters(&Vec::from_iter(counters)).await?;
        let amount = |count: i64| u64::try_from(count).unwrap_or(0);
        let parts = ids.into_iter().zip(rows).zip(tallies.as_chunks().0).zip(notes.as_chunks().0);
        parts
            .map(|(((id, (_, stored)), &[[bytes, records, _], [length, ..]]), [damage, entry])| {
                Ok(Self {
                    id,
                    row: rows::decode(&stored)?,
                    stored,
                    length: amount(length),
                    live_bytes: amount(bytes),
                    live_records: amount(records),
                    is_empty: (bytes, records) == (0, 0),
                    damage: damage.as_deref().map(rows::decode).transpose()?.unwrap_or_default(),
                    stored_damage: damage.clone(),
                    entry: entry.as_deref().map(rows::decode).transpose()?.zip(entry.clone()),
                })
            })
            .collect()
    }

    /// The least length that each of its files has.
    pub fn file_bytes(&self) -> u64 {
        self.layout().map_or(self.length, ShardLayout::file_bytes)
    }

    /// Set if it is coded.
    pub fn layout(&self) -> Option<ShardLayout> {
        self.row.coding.as_ref().map(|coding| ShardLayout::of(self.id, coding))
    }

    pub fn is_open(&self) -> bool {
        self.row.state == VolumeState::Open
    }

    /// What its files are worth while none is missing.
    pub(crate) fn copies_wanted(&self, context: &Context) -> usize {
        self.row
            .scheme()
            .map_or_else(|| self.copies_of_policy(context), |scheme| scheme.copies_worth().into())
    }

    pub(crate) fn copies_of_policy(&self, context: &Context) -> usize {
        context.policy(self.row.policy).map_or(self.row.copies.len(), |policy| policy.copies.into()).max(1)
    }

    pub fn garbage_bytes(&self) -> u64 {
        self.length.saturating_sub(self.live_bytes)
    }

    /// Leaves out a page of padding, which even a volume that was just compacted can have.
    pub(crate) fn garbage_percent(&self) -> u64 {
        100 * self.garbage_bytes().saturating_sub(ALIGNMENT_BYTES as u64) / self.length.max(1)
    }

    /// A transaction that holds only if the row and the known damage are as they were seen.
    pub(crate) fn guarded(&self) -> Transaction {
        let mut transaction = Transaction::freeing_space();
        transaction.check(keys::volume(self.id), Some(self.stored.clone()));
        transaction.check(keys::damage(self.id), self.stored_damage.clone());
        transaction
    }
}
