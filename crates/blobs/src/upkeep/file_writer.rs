//! Writing a closed volume's new files from start to end.

use std::time::Duration;

use apus_volume::record::BLOCK_BYTES;
use apus_volume::{ALIGNMENT_BYTES, Batch, CopyName, Purpose};

use crate::erasure::ShardLayout;
use crate::{Context, Error, Member, Result};

pub(super) struct FileWriter<'a> {
    member: &'a Member,
    name: CopyName,
    timeout: Duration,
    offset: u64,
}

/// Puts the head and the trailer around a shard's body.
pub(super) struct ShardWriter<'a> {
    file: FileWriter<'a>,
    layout: ShardLayout,
    index: u8,
    checksums: Vec<[u8; 4]>,
}

impl<'a> FileWriter<'a> {
    pub async fn create(context: &Context, member: &'a Member, name: CopyName) -> Result<Self> {
        let writer = Self { member, name, timeout: context.settings.disk_timeout, offset: 0 };
        writer.watch(member.disk.create(name)).await?;
        Ok(writer)
    }

    /// Returns once the batch is flushed.
    pub async fn append(&mut self, batch: Batch) -> Result<()> {
        let offset = self.offset;
        assert!(offset.is_multiple_of(ALIGNMENT_BYTES as u64), "no two batches share a page");
        self.offset += batch.bytes().len() as u64;
        self.watch(self.member.disk.append(self.name, offset, batch, Purpose::Compaction)).await
    }

    pub async fn seal(self) -> Result<()> {
        self.watch(self.member.disk.seal(self.name)).await
    }

    async fn watch(&self, operation: impl Future<Output = apus_volume::Result<()>>) -> Result<()> {
        self.member.watch(self.timeout, operation).await.map_err(|error| match error {
            apus_volume::Error::Full => Error::Full,
            error => Error::Unavailable(format!("disk {} can't take a file: {error}", self.member.disk.id())),
        })
    }
}

impl<'a> ShardWriter<'a> {
    pub async fn begin(mut file: FileWriter<'a>, layout: ShardLayout, index: u8) -> Result<Self> {
        file.append(Batch::copied_from(&layout.header(index))).await?;
        Ok(Self { file, layout, index, checksums: Vec::new() })
    }

    /// Takes the body some blocks at a time.
    pub async fn append(&mut self, blocks: Vec<u8>) -> Result<()> {
        if blocks.is_empty() {
            return Ok(());
        }
        let written_bytes = (self.checksums.len() * BLOCK_BYTES) as u64;
        assert_eq!(
            self.file.offset,
            ShardLayout::BODY_OFFSET + written_bytes,
            "only the last block is short"
        );
        for block in blocks.chunks(BLOCK_BYTES) {
            self.checksums.push(self.layout.checksum(self.index, self.checksums.len(), block));
        }
        let batch = Batch::adopt(blocks.into());
        self.file.append(batch).await
    }

    pub async fn finish(mut self) -> Result<()> {
        let trailer = self.layout.trailer(self.index, self.checksums.as_flattened());
        self.file.append(Batch::copied_from(&trailer)).await?;
        assert_eq!(self.file.offset, self.layout.file_bytes());
        self.file.seal().await
    }
}
