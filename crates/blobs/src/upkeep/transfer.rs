//! Moving records to the volumes of another storage policy.
//!
//! Compaction goes by volumes, and this by rows, since the records of one owner lie among those of others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use apus_volume::VolumeId;
use apus_volume::record::CHECKSUM_BYTES;
use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::disk_monitor::DiskMonitor;
use super::mover::{LiveRecord, Mover, RECORDS_AT_ONCE};
use super::{Lease, Share, Throttle};
use crate::rows::{self, ContentId, Pages, PolicyId, VolumeRow, keys};
use crate::{Context, Error, PointerRow, Result, Volumes};

const BYTES_AT_ONCE: usize = 16 << 20;
const READS_AT_ONCE: usize = 16;

pub struct Transfers {
    pub(super) context: Arc<Context>,
    pub(super) volumes: Arc<Volumes>,
    pub(super) monitor: Arc<DiskMonitor>,
    pub(super) mover: Arc<Mover>,
}

/// Gathers rows, and moves their records a batch at a time. The last batch moves in [`Transfer::finish`].
pub struct Transfer<'a> {
    transfers: &'a Transfers,
    policy: PolicyId,
    /// Set for bytes that others hold too, who may gain copies by the move but mustn't lose any.
    only_to_more_copies: bool,
    keys: BTreeSet<Bytes>,
}

impl Transfers {
    pub fn to(&self, policy: PolicyId, only_to_more_copies: bool) -> Transfer<'_> {
        Transfer { transfers: self, policy, only_to_more_copies, keys: BTreeSet::new() }
    }

    /// Whether bytes that are written again now would get fewer copies, for the lack of disks that aren't up.
    pub async fn would_lose_copies(&self) -> Result<bool> {
        let states = self.monitor.observe().await?;
        let staying = states.0.values().filter(|disk| disk.departure.is_none()).count();
        let wanted = self.context.policies.all().iter().map(|policy| usize::from(policy.copies)).max();
        Ok(states.usable(|_| true).len() < staying.min(wanted.unwrap_or(1)))
    }
}

impl Transfer<'_> {
    /// The record that an owner's own row points at.
    pub fn add_row(&mut self, key: Bytes) {
        self.keys.insert(key);
    }

    pub async fn add_content(&mut self, content: ContentId, lease: &mut Lease<'_>) -> Result<()> {
        let mut pages = Pages::new(self.transfers.context.catalog(), keys::chunks_of(content));
        let mut last = None;
        loop {
            let page = pages.next().await?.unwrap_or_default();
            // The rows that followed it may have been folded into its extent before they were read.
            self.keys.extend(std::mem::replace(&mut last, page.last().map(|(key, _)| key.clone())));
            if page.is_empty() {
                return Ok(());
            }
            self.keys.extend(page.into_iter().map(|(key, _)| key));
            if self.keys.len() >= Pages::ROWS {
                self.finish(lease).await?;
            }
        }
    }

    /// Returns once the rows have been read, and had no record left to move. One that is damaged stays.
    pub async fn finish(&mut self, lease: &mut Lease<'_>) -> Result<()> {
        let Transfers { context, monitor, mover, .. } = self.transfers;
        let (mut damaged, mut throttle) = (Vec::new(), Throttle::new(&context.disks, Share::Eighth));
        while !self.keys.is_empty() {
            lease.keep().await?;
            let mut misplaced = self.misplaced().await?;
            misplaced.retain(|(row, _)| !damaged.contains(&row.pointer));
            self.keys = misplaced.iter().map(|(row, _)| row.key.clone()).collect();
            let Some(copies_now) = misplaced.iter().map(|(_, copies)| *copies).max() else { break };
            // These writes could use the reserve, which compaction needs.
            let copies = usize::from(context.policy(self.policy)?.copies.min(copies_now));
            if monitor.observe().await?.usable(|disk| !disk.is_tight()).len() < copies {
                return Err(Error::Unavailable(
                    "too few disks have room to move bytes to another policy".into(),
                ));
            }
            let (mut reads, mut bytes) = (Vec::new(), 0);
            for (row, _) in misplaced.into_iter().take(RECORDS_AT_ONCE) {
                if bytes < BYTES_AT_ONCE {
                    bytes += row.pointer.stored_bytes();
                    reads.push(self.read(row));
                }
            }
            let mut live = Vec::new();
            for (pointer, read) in stream::iter(reads).buffered(READS_AT_ONCE).collect::<Vec<_>>().await {
                match read {
                    Err(error @ Error::Damaged { .. }) => {
                        tracing::warn!(%error, "a damaged record stays in its old storage policy");
                        damaged.push(pointer);
                    }
                    read => live.push(read?),
                }
            }
            mover.relocate(self.policy, live, copies).await?;
            throttle.rest().await;
        }
        Ok(())
    }

    /// The records that are to move, each with the copies that its present policy keeps.
    async fn misplaced(&self) -> Result<Vec<(PointerRow, u8)>> {
        let (context, mut misplaced) = (&self.transfers.context, Vec::new());
        let wanted_copies = context.policy(self.policy)?.copies;
        let mut policies = BTreeMap::<VolumeId, PolicyId>::new();
        for row in self.transfers.mover.pointer_rows().rows_under(Vec::from_iter(self.keys.clone())).await? {
            let volume = row.pointer.volume;
            let policy = match policies.get(&volume) {
                Some(&policy) => policy,
                None => {
                    let found: Option<VolumeRow> = rows::get(context.catalog(), keys::volume(volume)).await?;
                    found.ok_or_else(|| Error::Unavailable(format!("volume {volume} is gone")))?.policy
                }
            };
            policies.insert(volume, policy);
            let copies = context.policy(policy)?.copies;
            if policy != self.policy && (!self.only_to_more_copies || copies < wanted_copies) {
                misplaced.push((row, copies));
            }
        }
        Ok(misplaced)
    }

    async fn read(&self, holder: PointerRow) -> (apus_volume::Pointer, Result<LiveRecord>) {
        let (volumes, pointer) = (&self.transfers.volumes, holder.pointer);
        let record = async {
            let stored = Bytes::from(volumes.read_span(pointer.descriptor_span()).await?);
            let data = volumes.read(pointer, 0..pointer.data_bytes as usize, false).await?;
            Ok(LiveRecord { holder, descriptor: stored.slice(..stored.len() - CHECKSUM_BYTES), data })
        };
        (pointer, record.await)
    }
}
