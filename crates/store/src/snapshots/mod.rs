//! A snapshot of the catalog is content like an object's, so it is copied, audited and repaired like one.

mod control;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use apus_blobs::rows::{ContentState, PutRow, Row};
use apus_blobs::{Blobs, Context, Uploads, Volumes, contended};
use apus_catalog::{Entry, Epoch, Export, Transaction};
use bytes::{BufMut, Bytes};
use futures_util::{Stream, stream};

use crate::hasher::Hasher;
use crate::rows::{self, Descriptor, Key, Role, SnapshotPage, SnapshotRow, keys};
use crate::{Error, Length, Result, Timestamp};

/// Snapshots of a big catalog come further apart, so that they average no more than this.
const BYTES_PER_SECOND: u64 = 256 << 10;
const INTERVAL_MAX: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) struct Snapshots {
    context: Arc<Context>,
    volumes: Arc<Volumes>,
    uploads: Arc<Uploads>,
    hasher: Arc<Hasher>,
    /// From when the first snapshot is awaited.
    started: OnceLock<Timestamp>,
}

impl Snapshots {
    pub fn new(blobs: &Blobs, hasher: Arc<Hasher>) -> Self {
        let (context, volumes, uploads) =
            (blobs.context.clone(), blobs.volumes.clone(), blobs.uploads.clone());
        Self { context, volumes, uploads, hasher, started: OnceLock::new() }
    }

    /// Whether the interval has passed since the last snapshot, or since this was first asked if there is none.
    pub async fn is_due(&self) -> Result<bool> {
        let last: Option<SnapshotRow> = rows::get(self.context.catalog(), keys::snapshot()).await?;
        let (since, size) = last.map_or((self.started(), 0), |last| (last.taken, last.size));
        Ok(self.is_on() && self.has_rested(since, size, self.context.settings.snapshot_interval))
    }

    pub fn is_on(&self) -> bool {
        !self.context.settings.snapshot_interval.is_zero()
    }

    fn started(&self) -> Timestamp {
        *self.started.get_or_init(|| self.context.now())
    }

    fn has_rested(&self, since: Timestamp, size: u64, interval: Duration) -> bool {
        let stretched = Duration::from_secs(size / BYTES_PER_SECOND).min(INTERVAL_MAX);
        // Either way, so that a clock which once ran ahead doesn't end the snapshots.
        self.context.now().since_epoch().abs_diff(since.since_epoch()) >= interval.max(stretched)
    }

    /// Writes the whole catalog to the data disks, in place of the last snapshot.
    pub async fn take(&self) -> Result<()> {
        if let Some(rollback) = self.context.catalog().rollback() {
            return Err(Error::Unusable(format!("{rollback}, and salvage needs the snapshot from before")));
        }
        // Whatever commits after the snapshot then lies in a volume that it doesn't know as closed,
        // which is how salvage tells a newer record from a deleted one.
        self.volumes.close_all().await?;
        let (replaced, stored) =
            rows::get_with_bytes::<SnapshotRow>(self.context.catalog(), keys::snapshot()).await?.unzip();
        let (taken, changes) = (self.context.now(), self.control_changes().await?);
        let export = self.context.catalog().export().await?;
        let (epoch, pages) = (export.epoch, stream::try_unfold(export, next_page));
        let own = move |transaction: &mut Transaction, row: SnapshotRow| {
            transaction.check(keys::snapshot(), stored);
            transaction.put_row(keys::snapshot(), &row);
        };
        self.write(pages, (epoch, taken), replaced, own).await?;
        self.supersede_control(changes, taken).await
    }

    /// `own` adds the row that owns the new content to the commit that makes it live.
    async fn write(
        &self,
        pages: impl Stream<Item = Result<Bytes>>,
        (epoch, taken): (Epoch, Timestamp),
        replaced: Option<SnapshotRow>,
        own: impl FnOnce(&mut Transaction, SnapshotRow),
    ) -> Result<()> {
        let (mut staged, _) = self
            .uploads
            .stage(self.context.safest_policy(), Length::AtMost(u64::MAX), pages, self.hasher.begin())
            .await?;

        let (content, size) = (staged.content, staged.size);
        let offset = staged.tail_offset();
        let role = Role::Snapshot { size, epoch, taken };
        let placed =
            self.uploads.write_tail(&staged, &Descriptor { content, offset, epoch, role }.encode()).await?;

        let mut transaction = Transaction::default();
        placed.claim(&mut transaction);
        staged.make_live(&mut transaction, placed.pointer, taken);
        self.release(&mut transaction, replaced);
        own(&mut transaction, SnapshotRow { content, size, taken });
        if self.uploads.commit(&mut [&mut staged], transaction).await? {
            return Ok(());
        }
        self.volumes.is_closed(&placed).await?;
        Err(contended())
    }

    fn release(&self, transaction: &mut Transaction, snapshot: Option<SnapshotRow>) {
        if let Some(SnapshotRow { content, .. }) = snapshot {
            ContentState::Live.change_to(ContentState::Dead, transaction, content, self.context.now());
        }
    }
}

async fn next_page(mut export: Export) -> Result<Option<(Bytes, Export)>> {
    let Some(entries) = export.next_page().await? else { return Ok(None) };
    Ok(Some((framed(entries.into_iter().filter_map(saved).collect())?, export)))
}

fn framed(rows: Vec<(Bytes, Bytes)>) -> Result<Bytes> {
    let page = SnapshotPage(rows).encode().into_bytes();
    let length =
        u32::try_from(page.len()).map_err(|_| Error::Unusable("a page of the catalog is too big".into()))?;
    let mut framed = Vec::with_capacity(size_of::<u32>() + page.len());
    framed.put_u32_le(length);
    framed.put_slice(&page);
    Ok(framed.into())
}

pub(crate) fn saved(entry: Entry) -> Option<(Bytes, Bytes)> {
    let Entry::Row { key, value } = entry else { return None };
    Key::is_worth_saving(&key).then_some((key, value))
}
