use std::ops::Range;

use apus_volume::record::{HEADER_BYTES, HeaderError, MAGIC, Span};
use apus_volume::{ALIGNMENT_BYTES, Pointer, VolumeId};

use crate::{Error, Result};

/// Some bytes of a volume, with the same bytes of other copies to mend them from.
pub(super) struct Window<'a> {
    pub volume: VolumeId,
    pub offset: u64,
    /// Where the volume ends, which may be past the window.
    pub end: u64,
    pub bytes: &'a mut [u8],
    pub spares: &'a [Vec<u8>],
}

#[derive(Default)]
pub(super) struct Parsed {
    /// How much of the window is accounted for. The rest needs the bytes that follow it.
    pub bytes: usize,
    pub records: Vec<Found>,
    pub gaps: Vec<Range<u64>>,
}

pub(super) struct Found {
    pub pointer: Pointer,
    pub has_descriptor: bool,
    pub is_intact: bool,
}

impl Parsed {
    pub fn is_whole(&self) -> bool {
        self.gaps.is_empty() && self.records.iter().all(|record| record.is_intact)
    }

    /// The padding that is long enough to have been a record, in a window that starts at `offset`.
    pub fn roomy_padding(&self, offset: u64) -> Vec<Range<u64>> {
        let starts = [offset].into_iter().chain(self.records.iter().map(|record| record.pointer.end()));
        let ends = self.records.iter().map(|record| u64::from(record.pointer.offset));
        let between = starts.zip(ends.chain([offset + self.bytes as u64])).map(|(start, end)| start..end);
        between.filter(|range| range.end - range.start > HEADER_BYTES as u64).collect()
    }
}

impl Window<'_> {
    pub fn parse(mut self) -> Result<Parsed> {
        let length = self.bytes.len();
        // A header or padding that starts further on could be cut off.
        let is_last = self.offset + length as u64 == self.end;
        let limit = if is_last { length } else { length.saturating_sub(ALIGNMENT_BYTES + HEADER_BYTES) };
        let (mut parsed, mut at) = (Parsed::default(), 0);
        while at < limit {
            if let Some(pointer) = self.header_at(at)? {
                if at + pointer.stored_bytes() > length {
                    break;
                }
                parsed.records.push(self.mend_record(pointer));
                at += pointer.stored_bytes();
            } else if let Some(end) = self.padding_at(at) {
                self.bytes[at..end].fill(0);
                at = end;
            } else {
                let end = self.next_header(at + 1..limit).unwrap_or(limit);
                parsed.gaps.push(self.offset + at as u64..self.offset + end as u64);
                at = end;
            }
        }
        Ok(Parsed { bytes: at, ..parsed })
    }

    fn copies(&self) -> impl Iterator<Item = &[u8]> {
        [&*self.bytes].into_iter().chain(self.spares.iter().map(Vec::as_slice))
    }

    /// A record that the volume's end cuts through is none.
    fn header_in(&self, copy: &[u8], at: usize) -> Option<Result<Pointer>> {
        match Pointer::parse(self.volume, (self.offset + at as u64) as u32, &copy[at..]) {
            Ok(pointer) => (pointer.end() <= self.end).then_some(Ok(pointer)),
            Err(HeaderError::NotARecord) => None,
            Err(newer) => Some(Err(Error::Unusable(format!("volume {}: {newer}", self.volume)))),
        }
    }

    fn header_at(&mut self, at: usize) -> Result<Option<Pointer>> {
        let found = self.copies().find_map(|copy| self.header_in(copy, at)).transpose()?;
        if found.is_some() {
            self.mend(Span {
                volume: self.volume,
                offset: self.offset + at as u64,
                stored_bytes: HEADER_BYTES,
            });
        }
        Ok(found)
    }

    fn next_header(&self, within: Range<usize>) -> Option<usize> {
        let first_in = |copy: &[u8]| {
            let starts = memchr::memchr_iter(MAGIC[0], &copy[within.clone()]);
            starts.map(|at| within.start + at).find(|&at| self.header_in(copy, at).is_some())
        };
        self.copies().filter_map(first_in).min()
    }

    /// Where the zeros end that fill up a batch, if they start here. No batch starts with them.
    fn padding_at(&self, at: usize) -> Option<usize> {
        let boundary = (self.offset + at as u64).next_multiple_of(ALIGNMENT_BYTES as u64);
        let end = ((boundary - self.offset) as usize).min(self.bytes.len());
        let zeros = &[0; ALIGNMENT_BYTES][..end - at];
        let is_blank = !zeros.is_empty() && self.copies().any(|copy| copy[at..end] == *zeros);
        (is_blank && self.next_header(at..end).is_none()).then_some(end)
    }

    fn mend_record(&mut self, pointer: Pointer) -> Found {
        let has_descriptor = self.mend(pointer.descriptor_span());
        let (data, _) = pointer.data_span(0..pointer.data_bytes as usize);
        let lacking = data.blocks().filter(|(block, _)| !self.mend(*block)).count();
        Found { pointer, has_descriptor, is_intact: has_descriptor && lacking == 0 }
    }

    /// Makes one checksummed part intact if any copy has it so, and says whether it now is.
    fn mend(&mut self, part: Span) -> bool {
        let start = (part.offset - self.offset) as usize;
        let within = start..start + part.stored_bytes;
        if part.is_intact(&self.bytes[within.clone()]) {
            return true;
        }
        let spare =
            self.spares.iter().map(|spare| &spare[within.clone()]).find(|stored| part.is_intact(stored));
        spare.map(|stored| self.bytes[within.clone()].copy_from_slice(stored)).is_some()
    }
}
