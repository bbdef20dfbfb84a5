use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use apus_volume::record::{BLOCK_BYTES, CHECKSUM_BYTES};
use apus_volume::{CopyName, Disk, DiskId, Result};

use super::source::Source;
use crate::erasure::{HEADER_BYTES, ShardLayout};
use crate::rows::Shard;

/// One shard, read against the checksums in its trailer. A call fails only if its disk doesn't answer.
pub struct ShardFile {
    layout: ShardLayout,
    index: u8,
    source: Source,
    /// Empty until it is needed.
    trailer: Vec<u8>,
}

/// Some blocks of a shard's body, as they were read.
pub struct Blocks {
    pub index: u8,
    pub bytes: Vec<u8>,
    /// Whether each passed its checksum.
    intact: Vec<bool>,
}

impl ShardFile {
    pub fn new(layout: ShardLayout, shard: Shard, disk: Arc<dyn Disk>, timeout: Duration) -> Self {
        let source = Source::new(disk, shard.file.name(layout.volume), timeout);
        Self { layout, index: shard.index, source, trailer: Vec::new() }
    }

    /// Reads what the device holds, for whoever verifies it.
    #[must_use]
    pub fn past_cache(mut self) -> Self {
        self.source.passes_cache = true;
        self
    }

    pub(crate) fn index(&self) -> u8 {
        self.index
    }

    pub(crate) fn name(&self) -> CopyName {
        self.source.name
    }

    pub(crate) fn disk(&self) -> DiskId {
        self.source.disk.id()
    }

    pub async fn read(&mut self, blocks: Range<usize>) -> Result<Blocks> {
        self.load_trailer().await?;
        let (layout, index, body) = (self.layout, self.index, self.layout.bytes_of(&blocks));
        let offset = ShardLayout::BODY_OFFSET;
        let bytes = self.source.read(offset + body.start..offset + body.end).await?;
        let checksums = self.trailer.as_chunks::<CHECKSUM_BYTES>().0;
        let intact = blocks.zip(bytes.chunks(BLOCK_BYTES));
        let intact =
            intact.map(|(block, bytes)| layout.checksum(index, block, bytes) == checksums[block]).collect();
        Ok(Blocks { index, bytes, intact })
    }

    /// Whether it begins and ends with its header, by which salvage knows it.
    pub async fn has_headers(&mut self) -> Result<bool> {
        self.load_trailer().await?;
        let header = self.layout.header(self.index);
        Ok(self.trailer.ends_with(&header) && self.source.read(0..HEADER_BYTES as u64).await? == header)
    }

    async fn load_trailer(&mut self) -> Result<()> {
        if self.trailer.is_empty() {
            self.trailer = self.source.read(self.layout.trailer_range()).await?;
        }
        Ok(())
    }

    /// Reads all of it.
    pub async fn is_sound(&mut self) -> Result<bool> {
        for blocks in self.layout.windows() {
            if !self.read(blocks).await?.are_intact() {
                return Ok(false);
            }
        }
        self.has_headers().await
    }
}

impl Blocks {
    pub fn are_intact(&self) -> bool {
        self.intact.iter().all(|&is_intact| is_intact)
    }

    /// One of the blocks, counted from the first that was read, and whether it is intact.
    pub(super) fn get(&self, position: usize) -> (&[u8], bool) {
        let rest = &self.bytes[position * BLOCK_BYTES..];
        (&rest[..rest.len().min(BLOCK_BYTES)], self.intact[position])
    }
}
