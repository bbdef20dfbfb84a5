//! Writing all of a closed volume's files anew, as shards or as copies. Its row is the caller's to swap.

use std::ops::Range;

use apus_volume::{Batch, VolumeId};
use bytes::{Buf, Bytes};
use futures_util::future::{join, join_all, try_join_all};

use super::file_writer::{FileWriter, ShardWriter};
use super::{Lease, Throttle};
use crate::erasure::{ShardLayout, derive_shard};
use crate::{Context, Error, Result, Scanner, ShardFile};

pub(super) struct Rewrite<'a, 'lease> {
    pub context: &'a Context,
    pub lease: &'a mut Lease<'lease>,
    pub throttle: Throttle<'a>,
}

/// A volume's bytes as far as they are whole, and then zeros.
pub(super) struct WholeBytes {
    volume: VolumeId,
    pub scanner: Scanner,
    unread: Bytes,
    /// How many records have passed.
    pub records: u64,
}

impl Rewrite<'_, '_> {
    pub async fn as_copies(
        &mut self,
        source: &mut WholeBytes,
        length: u64,
        mut files: Vec<FileWriter<'_>>,
    ) -> Result<()> {
        for start in (0..length).step_by(ShardLayout::WINDOW_BYTES) {
            let count = ((length - start) as usize).min(ShardLayout::WINDOW_BYTES);
            let slice_bytes = self.throttle.slice_bytes(files.len() + 1);
            source.scanner.read_bytes = slice_bytes;
            for taken in (0..count).step_by(slice_bytes) {
                let batch = Batch::copied_from(&source.take(slice_bytes.min(count - taken)).await?);
                let mut appends = Vec::new();
                for file in &mut files {
                    appends.push(file.append(batch.clone()));
                }
                try_join_all(appends).await?;
            }
            self.pause_after(count, count * files.len()).await?;
        }
        for file in files {
            file.seal().await?;
        }
        Ok(())
    }

    /// `writers` and `readers` are of the same files, in the order of their indexes.
    pub async fn as_shards(
        &mut self,
        source: &mut WholeBytes,
        layout: ShardLayout,
        writers: Vec<FileWriter<'_>>,
        mut readers: Vec<ShardFile>,
    ) -> Result<()> {
        assert!([writers.len(), readers.len()] == [usize::from(layout.scheme.shards()); 2]);
        let mut heads = Vec::new();
        for (index, file) in (0..).zip(writers) {
            heads.push(ShardWriter::begin(file, layout, index));
        }
        let mut data = try_join_all(heads).await?;
        let parity = data.split_off(layout.scheme.data.into());
        self.write_data(source, layout, data).await?;
        self.write_parity(layout, &mut readers[..layout.scheme.data.into()], parity).await?;
        self.read_back(layout, &mut readers).await
    }

    /// Each slice is written while the next is read.
    async fn write_data(
        &mut self,
        source: &mut WholeBytes,
        layout: ShardLayout,
        writers: Vec<ShardWriter<'_>>,
    ) -> Result<()> {
        for mut writer in writers {
            let mut slice = Vec::new();
            for window in layout.windows() {
                let bytes = layout.length_of(&window);
                source.scanner.read_bytes = self.throttle.slice_bytes(2);
                for blocks in self.throttle.slices(window, 2) {
                    let next = source.take(layout.length_of(&blocks));
                    let (appended, read) = join(writer.append(slice), next).await;
                    slice = appended.and(read)?;
                }
                self.pause_after(bytes, bytes).await?;
            }
            writer.append(slice).await?;
            writer.finish().await?;
        }
        Ok(())
    }

    /// The data shards are contiguous, so parity needs bytes from all over the volume. It takes them from the disks.
    async fn write_parity(
        &mut self,
        layout: ShardLayout,
        data: &mut [ShardFile],
        mut writers: Vec<ShardWriter<'_>>,
    ) -> Result<()> {
        for window in layout.windows() {
            let bytes = layout.length_of(&window);
            for blocks in self.throttle.slices(window, data.len() + writers.len()) {
                let read = self.read_intact(data, &blocks).await?;
                let (inputs, mut appends) = (with_indexes(0, &read), Vec::new());
                for (index, writer) in (layout.scheme.data..).zip(&mut writers) {
                    appends.push(writer.append(derive_shard(layout.scheme, &inputs, index)));
                }
                try_join_all(appends).await?;
            }
            self.pause_after(bytes * data.len(), bytes * writers.len()).await?;
        }
        for writer in writers {
            writer.finish().await?;
        }
        Ok(())
    }

    /// Proves that the shards on the disks can stand in for the copies: each is intact, and the first of them
    /// come out right when they are decoded from the last, which takes the parity.
    async fn read_back(&mut self, layout: ShardLayout, files: &mut [ShardFile]) -> Result<()> {
        for window in layout.windows() {
            let bytes = layout.length_of(&window);
            for blocks in self.throttle.slices(window, files.len()) {
                self.check_decoding(layout, &self.read_intact(files, &blocks).await?)?;
            }
            self.pause_after(bytes * files.len(), 0).await?;
        }
        for file in files {
            match file.has_headers().await {
                Ok(true) => {}
                outcome => return Err(self.not_as_written(file, outcome.err())),
            }
        }
        Ok(())
    }

    fn check_decoding(&self, layout: ShardLayout, read: &[Vec<u8>]) -> Result<()> {
        let ShardLayout { volume, scheme, .. } = layout;
        let inputs = with_indexes(scheme.parity, &read[scheme.parity.into()..]);
        if (0..scheme.parity).all(|index| derive_shard(scheme, &inputs, index) == read[usize::from(index)]) {
            return Ok(());
        }
        self.context.coding.failed_read_backs.add(1);
        tracing::error!(%volume, "new shards don't decode, and are given up; test this machine's memory");
        Err(Error::Unavailable(format!("the new shards of volume {volume} don't decode")))
    }

    async fn read_intact(&self, files: &mut [ShardFile], blocks: &Range<usize>) -> Result<Vec<Vec<u8>>> {
        let (mut reads, mut intact) = (Vec::new(), Vec::new());
        for file in &mut *files {
            reads.push(file.read(blocks.clone()));
        }
        let outcomes = join_all(reads).await;
        for (file, outcome) in files.iter().zip(outcomes) {
            match outcome {
                Ok(blocks) if blocks.are_intact() => intact.push(blocks.bytes),
                outcome => return Err(self.not_as_written(file, outcome.err())),
            }
        }
        Ok(intact)
    }

    fn not_as_written(&self, file: &ShardFile, error: Option<apus_volume::Error>) -> Error {
        let (disk, volume) = (file.disk(), file.name().volume);
        if let Some(error) = error {
            return Error::Unavailable(format!("disk {disk} can't read a new shard: {error}"));
        }
        self.context.coding.failed_read_backs.add(1);
        tracing::warn!(%volume, %disk, "a new shard doesn't read as it was written, and is given up");
        Error::Unavailable(format!(
            "disk {disk} didn't keep a new shard of volume {volume} as it was written"
        ))
    }

    async fn pause_after(&mut self, read_bytes: usize, written_bytes: usize) -> Result<()> {
        self.throttle.worked(read_bytes + written_bytes);
        self.context.coding.written_bytes.add(written_bytes as u64);
        self.lease.keep().await?;
        self.throttle.rest().await;
        Ok(())
    }
}

fn with_indexes(first: u8, shards: &[Vec<u8>]) -> Vec<(u8, &[u8])> {
    (first..).zip(shards.iter().map(Vec::as_slice)).collect()
}

impl WholeBytes {
    pub fn new(volume: VolumeId, scanner: Scanner) -> Self {
        Self { volume, scanner, unread: Bytes::new(), records: 0 }
    }

    async fn take(&mut self, count: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(count);
        while bytes.len() < count {
            if self.unread.is_empty() {
                let Some(stretch) = self.scanner.next().await? else { break };
                if !stretch.is_whole() {
                    let damaged = Error::Damaged { volume: self.volume, offset: stretch.offset };
                    return Err(self.scanner.failure().cloned().unwrap_or(damaged));
                }
                self.records += stretch.records.len() as u64;
                self.unread = stretch.bytes;
            }
            let taken = self.unread.len().min(count - bytes.len());
            bytes.extend_from_slice(&self.unread[..taken]);
            self.unread.advance(taken);
        }
        bytes.resize(count, 0);
        Ok(bytes)
    }
}
