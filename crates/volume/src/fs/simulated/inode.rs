use std::ops::Range;

use fastrand::Rng;

const SECTOR_BYTES: usize = 512;

/// A file's bytes as reads see them, and what of them a power cut can still undo.
#[derive(Default)]
pub(super) struct Inode {
    pub bytes: Vec<u8>,
    durable_length: usize,
    unflushed: Vec<Write>,
}

struct Write {
    offset: usize,
    /// What it covered, with zeros for what lay past the end.
    before: Vec<u8>,
    /// Linux marks pages clean when their flush fails, so a later flush succeeds without them.
    forgotten: bool,
}

impl Write {
    /// What a power cut can still undo of it, once `covered` has been written again and flushed.
    fn outside(self, covered: &Range<usize>) -> impl Iterator<Item = Self> + use<> {
        let within = |offset: usize| offset.saturating_sub(self.offset).min(self.before.len());
        let parts = [0..within(covered.start), within(covered.end)..self.before.len()];
        parts.into_iter().filter(|part| !part.is_empty()).map(move |part| Self {
            offset: self.offset + part.start,
            before: self.before[part].to_vec(),
            forgotten: self.forgotten,
        })
    }
}

impl Inode {
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        if let Some(growth) = end.checked_sub(self.bytes.len()) {
            self.bytes.extend_from_slice(&vec![0; growth]);
        }
        self.unflushed.push(Write { offset, before: self.bytes[offset..end].to_vec(), forgotten: false });
        self.bytes[offset..end].copy_from_slice(bytes);
    }

    pub fn flush(&mut self) {
        for flushed in Vec::from_iter(self.unflushed.extract_if(.., |write| !write.forgotten)) {
            let covered = flushed.offset..flushed.offset + flushed.before.len();
            self.unflushed = self.unflushed.drain(..).flat_map(|write| write.outside(&covered)).collect();
        }
        self.durable_length = self.bytes.len();
    }

    pub fn fail_flush(&mut self) {
        self.unflushed.iter_mut().for_each(|write| write.forgotten = true);
    }

    /// Each unflushed write is kept, lost or torn, whatever became of those before it.
    pub fn lose_power(&mut self, random: &mut Rng) {
        for write in self.unflushed.drain(..).rev() {
            let lost_share = [0.0, 0.5, 1.0][random.usize(..3)];
            let sectors = self.bytes[write.offset..][..write.before.len()].chunks_mut(SECTOR_BYTES);
            for (sector, before) in sectors.zip(write.before.chunks(SECTOR_BYTES)) {
                match (random.f64() < lost_share, random.u8(..8)) {
                    (false, _) => {}
                    (true, 0) => random.fill(sector),
                    (true, _) => sector.copy_from_slice(before),
                }
            }
        }
        if random.bool() {
            self.bytes.truncate(random.usize(self.durable_length..=self.bytes.len()));
        }
        self.durable_length = self.bytes.len();
    }

    pub fn truncate(&mut self, length: usize) {
        self.bytes.truncate(length);
        self.unflushed.retain(|write| write.offset + write.before.len() <= length);
        self.durable_length = self.durable_length.min(length);
    }
}
