//! Reading volumes' rows together with their counts and known damage.

use apus_catalog::{Catalog, Range, Row, Transaction};
use apus_volume::{ALIGNMENT_BYTES, VolumeId};
use bytes::Bytes;

use super::Volumes;
use crate::rows::{self, DamageRow, Pages, VolumeRow, VolumeState, keys};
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
}

/// Every volume, in order of id.
pub struct VolumeScan<'a> {
    catalog: &'a dyn Catalog,
    pages: Pages<'a>,
    page: std::vec::IntoIter<VolumeSummary>,
}

impl<'a> VolumeScan<'a> {
    pub fn new(catalog: &'a dyn Catalog) -> Self {
        Self::within(catalog, keys::volumes())
    }

    pub fn within(catalog: &'a dyn Catalog, range: Range) -> Self {
        Self { catalog, pages: Pages::new(catalog, range), page: Vec::new().into_iter() }
    }

    pub async fn next(&mut self) -> Result<Option<VolumeSummary>> {
        if self.page.len() == 0
            && let Some(rows) = self.pages.next().await?
        {
            self.page = complete(self.catalog, rows).await?.into_iter();
        }
        Ok(self.page.next())
    }
}

async fn complete(catalog: &dyn Catalog, rows: Vec<Row>) -> Result<Vec<VolumeSummary>> {
    let ids = rows.iter().map(|(key, _)| keys::last_id(key).map(VolumeId)).collect::<Result<Vec<_>>>()?;
    let counters: Vec<_> =
        ids.iter().flat_map(|&id| [keys::volume_usage(id), keys::volume_length(id)]).collect();
    let tallies = catalog.counters(&counters).await?;
    let damages = catalog.get(&ids.iter().map(|&id| keys::damage(id)).collect::<Vec<_>>()).await?;
    let amount = |count: i64| u64::try_from(count).unwrap_or(0);
    let parts = ids.into_iter().zip(rows).zip(tallies.as_chunks().0).zip(damages);
    parts
        .map(|(((id, (_, stored)), &[[bytes, records, _], [length, ..]]), stored_damage)| {
            Ok(VolumeSummary {
                id,
                row: rows::decode(&stored)?,
                stored,
                length: amount(length),
                live_bytes: amount(bytes),
                live_records: amount(records),
                is_empty: (bytes, records) == (0, 0),
                damage: stored_damage.as_deref().map(rows::decode).transpose()?.unwrap_or_default(),
                stored_damage,
            })
        })
        .collect()
}

impl VolumeSummary {
    pub async fn read(catalog: &dyn Catalog, id: VolumeId) -> Result<Option<Self>> {
        let key = keys::volume(id);
        let Some(stored) = rows::get_raw(catalog, key.clone()).await? else { return Ok(None) };
        Ok(complete(catalog, vec![(key, stored)]).await?.pop())
    }

    pub fn is_open(&self) -> bool {
        self.row.state == VolumeState::Open
    }

    pub(crate) fn copies_wanted(&self, context: &Context) -> usize {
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

impl Volumes {
    /// Ends commits into every volume that is open now, whoever writes it. Writers go on in new ones.
    pub async fn close_all(&self) -> Result<()> {
        let mut scan = VolumeScan::new(self.context.catalog());
        while let Some(volume) = scan.next().await? {
            if volume.is_open() {
                self.close(volume.id).await?;
            }
        }
        Ok(())
    }

    /// Closes a volume and reads what is then final. `None` if it is gone.
    pub(crate) async fn close(&self, id: VolumeId) -> Result<Option<VolumeSummary>> {
        super::open_volume::close(&self.context, id).await?;
        self.retire(id);
        Ok(VolumeSummary::read(self.context.catalog(), id).await?.filter(|volume| !volume.is_open()))
    }
}
