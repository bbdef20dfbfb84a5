//! Reading a coded volume, or any one of its shards, from whichever shards have each block intact.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use apus_volume::record::BLOCK_BYTES;
use apus_volume::{CopyName, Disk};
use futures_util::future::join_all;

use super::shard_file::{Blocks, ShardFile};
use super::source::UNREADABLE;
use crate::Error;
use crate::erasure::{ShardLayout, derive_shard};
use crate::rows::Shard;

pub(crate) struct ShardSet {
    pub layout: ShardLayout,
    /// Those whose disks have answered so far. The first are asked first.
    files: Vec<ShardFile>,
    damaged: BTreeSet<CopyName>,
    failure: Option<Error>,
    has_lacked: bool,
}

/// Some blocks of a shard's body.
pub(crate) struct Mended {
    pub bytes: Vec<u8>,
    /// If not, some are only the best guess, in which a record may still pass its own checksums.
    pub is_whole: bool,
}

impl ShardSet {
    pub fn new(
        layout: ShardLayout,
        shards: impl IntoIterator<Item = (Shard, Arc<dyn Disk>)>,
        timeout: Duration,
    ) -> Self {
        let files = shards.into_iter().map(|(shard, disk)| ShardFile::new(layout, shard, disk, timeout));
        Self { layout, files: files.collect(), damaged: BTreeSet::new(), failure: None, has_lacked: false }
    }

    pub fn pass_cache(&mut self) {
        self.files = self.files.drain(..).map(ShardFile::past_cache).collect();
    }

    /// The files in which damage was met so far.
    pub fn damaged(&self) -> impl Iterator<Item = CopyName> {
        self.damaged.iter().copied()
    }

    /// Why a shard was left out, if one was and the others lacked something.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref().filter(|_| self.has_lacked)
    }

    /// A range of the volume. Only its records' checksums say what can be trusted.
    pub async fn read(&mut self, range: Range<u64>) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (index, within) in self.layout.pieces(range.start..range.end.min(self.layout.length)) {
            let (start, end) = (within.start as usize, within.end as usize);
            let first = start / BLOCK_BYTES;
            let mended = self.read_shard(index, first..end.div_ceil(BLOCK_BYTES)).await;
            bytes.extend_from_slice(&mended.bytes[start - first * BLOCK_BYTES..][..end - start]);
        }
        bytes.resize((range.end - range.start) as usize, UNREADABLE);
        bytes
    }

    /// Blocks of the shard `index`: its own where they are intact, and otherwise decoded from others that are.
    pub async fn read_shard(&mut self, index: u8, blocks: Range<usize>) -> Mended {
        let mut read = self.gather(index, &blocks).await;
        if let Some(own) = read.iter().position(|it| it.index == index && it.are_intact()) {
            return Mended { bytes: read.swap_remove(own).bytes, is_whole: true };
        }
        let (body, scheme) = (self.layout.bytes_of(&blocks), self.layout.scheme);
        let mut mended = Mended { bytes: vec![UNREADABLE; (body.end - body.start) as usize], is_whole: true };
        for (position, block) in mended.bytes.chunks_mut(BLOCK_BYTES).enumerate() {
            let mut inputs = inputs_at(&read, position, true);
            if self.lacking(index, &inputs) > 0 {
                (mended.is_whole, self.has_lacked) = (false, true);
                inputs = inputs_at(&read, position, false);
            }
            if let Some((_, own)) = inputs.iter().find(|(known, _)| *known == index) {
                block.copy_from_slice(own);
            } else if let Some(inputs) = inputs.get(..scheme.data.into()) {
                block.copy_from_slice(&derive_shard(scheme, inputs, index));
            }
        }
        mended
    }

    /// Reads the shard's own files, and then as many others at once as are needed, until none is or none is left.
    async fn gather(&mut self, index: u8, blocks: &Range<usize>) -> Vec<Blocks> {
        let (mut read, mut asked) = (Vec::new(), Vec::new());
        loop {
            let lacking = (0..blocks.len()).map(|at| self.lacking(index, &inputs_at(&read, at, true))).max();
            let lacking = lacking.unwrap_or(0);
            let (own, others): (Vec<_>, Vec<_>) = self
                .files
                .iter_mut()
                .filter(|it| !asked.contains(&it.name()))
                .partition(|it| it.index() == index);
            let (files, count) = if own.is_empty() { (others, lacking) } else { (own, lacking.min(1)) };
            let mut reads = Vec::new();
            for file in files.into_iter().take(count) {
                asked.push(file.name());
                reads.push(async move { (file.name(), file.disk(), file.read(blocks.clone()).await) });
            }
            if reads.is_empty() {
                return read;
            }
            for (name, disk, outcome) in join_all(reads).await {
                match outcome {
                    Ok(blocks) => {
                        self.damaged.extend((!blocks.are_intact()).then_some(name));
                        read.push(blocks);
                    }
                    Err(error) => {
                        let cause = format!("disk {disk} can't read volume {}: {error}", name.volume);
                        self.failure = Some(Error::Unavailable(cause));
                        self.files.retain(|file| file.name() != name);
                    }
                }
            }
        }
    }

    /// How many more shards it takes to know one block of the shard `index`.
    fn lacking(&self, index: u8, inputs: &[(u8, &[u8])]) -> usize {
        let has_own = inputs.iter().any(|(known, _)| *known == index);
        if has_own { 0 } else { usize::from(self.layout.scheme.data).saturating_sub(inputs.len()) }
    }
}

/// One block of each shard that has it intact. Unless `only_intact`, those follow of which anything could be read.
fn inputs_at(read: &[Blocks], position: usize, only_intact: bool) -> Vec<(u8, &[u8])> {
    let all = read.iter().map(|blocks| (blocks.index, blocks.get(position)));
    let intact = all.clone().filter(|(_, (_, is_intact))| *is_intact);
    let doubtful = all.filter(|(_, (bytes, _))| !only_intact && bytes.iter().any(|&byte| byte != UNREADABLE));
    let mut inputs: Vec<(u8, &[u8])> = Vec::new();
    for (index, (bytes, _)) in intact.chain(doubtful) {
        if inputs.iter().all(|(known, _)| *known != index) {
            inputs.push((index, bytes));
        }
    }
    inputs
}
