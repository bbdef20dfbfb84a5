//! Verifying one shard, and making one again.

use std::time::Duration;

use apus_volume::CopyName;
use futures_util::future::join;
use tokio::time::{Instant, sleep_until};

use super::brakes::Pace;
use super::damage::DamageReports;
use super::file_writer::{FileWriter, ShardWriter};
use super::{Lease, Share, Throttle};
use crate::erasure::ShardLayout;
use crate::rows::Shard;
use crate::volumes::ShardSet;
use crate::{Context, Counter, Member, Result, ShardFile};

/// Takes each block from the shard's old file if that has it intact, and otherwise decodes it from blocks that
/// are. False if the shards together lack one.
pub(super) async fn remake_shard(
    (context, pace): (&Context, &Pace),
    (target, name, index): (&Member, CopyName, u8),
    shards: &mut ShardSet,
    lease: &mut Lease<'_>,
    share: Share,
) -> Result<bool> {
    let (layout, mut throttle) = (shards.layout, Throttle::new(&context.disks, share));
    let mut writer =
        ShardWriter::begin(FileWriter::create(context, target, name).await?, layout, index).await?;
    // Each slice is written while the next is read.
    let (mut slice, files) = (Vec::new(), usize::from(layout.scheme.data) + 1);
    for window in layout.windows() {
        let bytes = layout.length_of(&window);
        for blocks in throttle.slices(window, files) {
            let (appended, read) = join(writer.append(slice), shards.read_shard(index, blocks)).await;
            appended?;
            if !read.is_whole {
                return shards.failure().cloned().map_or(Ok(false), Err);
            }
            slice = read.bytes;
        }
        context.count(Counter::CopiedBytes, bytes as u64);
        throttle.worked(files * bytes);
        pace.spend(bytes as u64).await;
        lease.keep().await?;
        throttle.rest().await;
    }
    writer.append(slice).await?;
    writer.finish().await.map(|()| true)
}

impl DamageReports {
    /// As [`DamageReports::verify_copy`]. Parity has no records, so a shard is read against its own checksums.
    pub(super) async fn verify_shard(
        &self,
        member: &Member,
        layout: ShardLayout,
        shard: Shard,
        bytes_per_second: u64,
    ) -> Result<bool> {
        let timeout = self.context.settings.disk_timeout;
        let file = ShardFile::new(layout, shard, member.disk.clone(), timeout).past_cache();
        let is_sound = match self.read_at_leisure(file, layout, bytes_per_second).await {
            Ok(is_sound) => is_sound,
            // A disk that still answers, but not for this shard, mustn't hold the pass up for ever.
            Err(_) if member.watch(timeout, member.disk.space()).await.is_ok() => false,
            Err(error) => {
                let cause = format!("disk {} can't read volume {}: {error}", shard.file.disk, layout.volume);
                return Err(crate::Error::Unavailable(cause));
            }
        };
        if !is_sound {
            self.flag(layout.volume, &[shard.file.id]).await?;
        }
        Ok(is_sound)
    }

    async fn read_at_leisure(
        &self,
        mut file: ShardFile,
        layout: ShardLayout,
        bytes_per_second: u64,
    ) -> apus_volume::Result<bool> {
        for window in layout.windows() {
            let (mut throttle, began) = (Throttle::new(&self.context.disks, Share::Eighth), Instant::now());
            let blocks = file.read(window).await?;
            if !blocks.are_intact() {
                return Ok(false);
            }
            let bytes = blocks.bytes.len() as u64;
            self.context.count(Counter::AuditedBytes, bytes);
            throttle.rest().await;
            let micros = (bytes * 1_000_000).checked_div(bytes_per_second).unwrap_or(0);
            sleep_until(began + Duration::from_micros(micros)).await;
        }
        file.has_headers().await
    }
}
