//! Reading a volume from start to end, through damage, taking each part from whichever copy has it intact.

mod shard_file;
mod shard_set;
mod source;
mod window;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use apus_volume::record::{self, CHECKSUM_BYTES, Span};
use apus_volume::{CopyName, Disk, Pointer, VolumeId};
use bytes::Bytes;

pub use self::shard_file::ShardFile;
pub(crate) use self::shard_set::ShardSet;
pub(super) use self::source::Source;
use self::window::{Parsed, Window};
use crate::{Error, Result};

const READ_BYTES: usize = 4 << 20;
/// More stretches of padding than this are fetched in one read.
const PADDING_READS_MAX: usize = 8;

pub struct Scanner {
    volume: VolumeId,
    /// The first is read throughout, and the others only where there is damage.
    sources: Vec<Input>,
    end: u64,
    /// How much is read at once. A stretch may be longer, by a record that the last read cut through.
    pub(crate) read_bytes: usize,
    /// Where `carried` starts.
    position: u64,
    /// The beginning of a record that the last read cut through.
    carried: Vec<u8>,
    /// Zeroed bytes can pass for padding, so after any damage every copy is consulted.
    has_met_damage: bool,
    doubts_padding: bool,
    damaged: Vec<CopyName>,
    failure: Option<Error>,
}

/// Something that holds all of a volume's bytes.
enum Input {
    Copy(Source),
    Shards(ShardSet),
}

/// The next bytes of the volume, mended as far as the copies allow. No record crosses its ends.
pub struct Stretch {
    pub offset: u64,
    pub bytes: Bytes,
    pub records: Vec<Scanned>,
    /// Where no copy shows a record or padding.
    pub gaps: Vec<Range<u64>>,
}

/// A record whose header is intact.
pub struct Scanned {
    pub pointer: Pointer,
    /// `None` if it is damaged.
    pub descriptor: Option<Bytes>,
    /// Whether the descriptor and every block passed their checksums.
    pub is_intact: bool,
}

impl Scanner {
    /// Scans the first `end` bytes of the volume whose copies are `sources`.
    pub fn new(
        volume: VolumeId,
        sources: Vec<(Arc<dyn Disk>, CopyName)>,
        end: u64,
        timeout: Duration,
    ) -> Self {
        Self {
            volume,
            sources: sources
                .into_iter()
                .map(|(disk, name)| Input::Copy(Source::new(disk, name, timeout)))
                .collect(),
            end: end.min(u32::MAX.into()),
            read_bytes: READ_BYTES,
            position: 0,
            carried: Vec::new(),
            has_met_damage: false,
            doubts_padding: false,
            damaged: Vec::new(),
            failure: None,
        }
    }

    /// Reads what the devices hold. The page cache would hide rot, and lose its clients' pages to the scan.
    #[must_use]
    pub fn past_cache(mut self) -> Self {
        for input in &mut self.sources {
            match input {
                Input::Copy(source) => source.passes_cache = true,
                Input::Shards(shards) => shards.pass_cache(),
            }
        }
        self
    }

    /// Has a second copy confirm all padding, for a caller that is about to replace every copy.
    pub(crate) fn doubting_padding(self) -> Self {
        Self { doubts_padding: true, ..self }
    }

    /// Adds a coded volume's shards, which together serve as one more copy.
    pub(crate) fn with_shards(mut self, shards: ShardSet) -> Self {
        self.sources.push(Input::Shards(shards));
        self
    }

    /// The shards, if it reads nothing else.
    pub(crate) fn shards(&mut self) -> Option<&mut ShardSet> {
        if let [Input::Shards(shards)] = &mut self.sources[..] { Some(shards) } else { None }
    }

    /// Fails only if no copy's disk answers, or a record is of a newer format. Shards whose disks don't
    /// answer leave gaps.
    pub async fn next(&mut self) -> Result<Option<Stretch>> {
        while self.position < self.end {
            let mut bytes = self.read_on().await?;
            let parsed = self.parse(&mut bytes).await?;
            self.carried = bytes.split_off(parsed.bytes);
            if !bytes.is_empty() {
                let stretch = Stretch::new(self.position, bytes.into(), parsed);
                self.position += stretch.bytes.len() as u64;
                assert!(self.position <= self.end);
                assert!(stretch.records.iter().all(|record| record.pointer.end() <= self.position));
                return Ok(Some(stretch));
            }
        }
        Ok(None)
    }

    /// The files in which damage was met so far.
    pub fn damaged(&self) -> Vec<CopyName> {
        self.shard_sets().flat_map(ShardSet::damaged).chain(self.damaged.iter().copied()).collect()
    }

    fn shard_sets(&self) -> impl Iterator<Item = &ShardSet> {
        self.sources
            .iter()
            .filter_map(|input| if let Input::Shards(shards) = input { Some(shards) } else { None })
    }

    /// Why a file was left out, if one was. It may have had what the others lack.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref().or_else(|| self.shard_sets().find_map(ShardSet::failure))
    }

    /// What was carried over, and the first copy's next bytes.
    async fn read_on(&mut self) -> Result<Vec<u8>> {
        let start = self.position + self.carried.len() as u64;
        while let Some(source) = self.sources.first_mut() {
            match source.read(start..self.end.min(start + self.read_bytes as u64)).await {
                Ok(bytes) if self.carried.is_empty() => return Ok(bytes),
                Ok(bytes) => return Ok([&self.carried[..], &bytes].concat()),
                Err(error) => self.leave_out(0, error),
            }
        }
        let away = || Error::Unavailable(format!("no copy of volume {} is within reach", self.volume));
        Err(self.failure.clone().unwrap_or_else(away))
    }

    async fn parse(&mut self, bytes: &mut [u8]) -> Result<Parsed> {
        let (volume, offset, end) = (self.volume, self.position, self.end);
        if !self.has_met_damage {
            let parsed = Window { volume, offset, end, bytes, spares: &[] }.parse()?;
            if parsed.is_whole() && !(self.doubts_padding && self.padding_differs(&parsed, bytes).await) {
                return Ok(parsed);
            }
            self.has_met_damage = true;
        }
        let mut spares = Vec::new();
        while let Some(source) = self.sources.get_mut(spares.len() + 1) {
            match source.read(offset..offset + bytes.len() as u64).await {
                Ok(spare) => spares.push(spare),
                Err(error) => self.leave_out(spares.len() + 1, error),
            }
        }
        let first = bytes.to_vec();
        let parsed = Window { volume, offset, end, bytes, spares: &spares }.parse()?;
        for (source, own) in self.sources.iter().zip([&first].into_iter().chain(&spares)) {
            let Input::Copy(source) = source else { continue };
            let is_sound = parsed.is_whole() && own[..parsed.bytes] == bytes[..parsed.bytes];
            if !is_sound && !self.damaged.contains(&source.name) {
                self.damaged.push(source.name);
            }
        }
        // What is carried over stays the first copy's own, so that its damage is noticed there too.
        bytes[parsed.bytes..].copy_from_slice(&first[parsed.bytes..]);
        Ok(parsed)
    }

    /// A copy that can't be read counts as differing, so that the others are asked.
    async fn padding_differs(&mut self, parsed: &Parsed, own: &[u8]) -> bool {
        let (offset, mut ranges) = (self.position, parsed.roomy_padding(self.position));
        if ranges.len() > PADDING_READS_MAX {
            ranges = Vec::from_iter(Some(offset..offset + parsed.bytes as u64));
        }
        let Some(Input::Copy(second)) = self.sources.get_mut(1) else { return false };
        for range in ranges {
            let own = &own[(range.start - offset) as usize..(range.end - offset) as usize];
            if !second.read(range).await.is_ok_and(|theirs| theirs == own) {
                return true;
            }
        }
        false
    }

    fn leave_out(&mut self, index: usize, error: apus_volume::Error) {
        let Input::Copy(source) = self.sources.remove(index) else { return };
        let (volume, disk) = (self.volume, source.disk.id());
        self.failure = Some(Error::Unavailable(format!("disk {disk} can't read volume {volume}: {error}")));
    }
}

impl Input {
    async fn read(&mut self, range: Range<u64>) -> apus_volume::Result<Vec<u8>> {
        match self {
            Self::Copy(source) => source.read(range).await,
            Self::Shards(shards) => Ok(Box::pin(shards.read(range)).await),
        }
    }
}

impl Stretch {
    fn new(offset: u64, bytes: Bytes, parsed: Parsed) -> Self {
        let mut stretch = Self { offset, bytes, records: Vec::new(), gaps: parsed.gaps };
        for found in parsed.records {
            let stored = stretch.stored(found.pointer.descriptor_span());
            let descriptor = found.has_descriptor.then(|| stored.slice(..stored.len() - CHECKSUM_BYTES));
            stretch.records.push(Scanned { pointer: found.pointer, descriptor, is_intact: found.is_intact });
        }
        stretch
    }

    pub fn is_whole(&self) -> bool {
        self.gaps.is_empty() && self.records.iter().all(|record| record.is_intact)
    }

    /// The data of one of this stretch's records. Only an intact record's can be trusted.
    pub fn data(&self, record: &Scanned) -> Bytes {
        let (span, _) = record.pointer.data_span(0..record.pointer.data_bytes as usize);
        let mut data = self.stored(span).to_vec();
        record::strip_checksums(&mut data);
        assert_eq!(data.len(), record.pointer.data_bytes as usize);
        data.into()
    }

    fn stored(&self, span: Span) -> Bytes {
        let start = (span.offset - self.offset) as usize;
        self.bytes.slice(start..start + span.stored_bytes)
    }
}
