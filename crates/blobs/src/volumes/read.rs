//! Verified reads of records, from the cache or from whichever copy has each block intact.

use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;

use apus_volume::record::{self, Span};
use apus_volume::{CopyName, Pointer, VolumeId};
use bytes::Bytes;
use futures_util::future::{Either, select};
use quick_cache::Weighter;
use tokio::time::{Instant, timeout};

use super::Volumes;
use crate::disks::Distance;
use crate::memory::{PIECE_BYTES, backed_by};
use crate::rows::{self, CopyRow, VolumeRow, keys};
use crate::{Error, Member, Result};

/// What an entry costs beyond its data.
const ENTRY_OVERHEAD_BYTES: u64 = 192;
/// How often one read follows a volume whose files keep changing.
const RELOCATIONS_MAX: usize = 3;

#[derive(Clone)]
pub(super) struct RecordWeigher;

impl Weighter<Pointer, Bytes> for RecordWeigher {
    fn weight(&self, _: &Pointer, data: &Bytes) -> u64 {
        // The allocator rounds a buffer up by as much as a quarter.
        data.len() as u64 * 5 / 4 + ENTRY_OVERHEAD_BYTES
    }
}

/// A volume's row, as a read last found it.
pub(super) struct Location {
    pub row: VolumeRow,
    pub found: Instant,
}

/// A file on a disk that this process knows.
pub(super) struct Source {
    pub member: Arc<Member>,
    pub name: CopyName,
    /// Whether it is shunned, whether it lags, and how far it is. The least is asked first.
    pub rank: (bool, bool, Distance),
}

type Fetched<'a> = (&'a Source, apus_volume::Result<Vec<u8>>);

/// A span as it is pieced together from copies.
pub(super) struct SpanRead {
    pub span: Span,
    stored: Vec<u8>,
    /// The blocks that no copy has yet supplied intact. `None` until one has answered at all.
    lacking: Option<Vec<(Span, Range<usize>)>>,
}

impl Volumes {
    pub fn cached(&self, pointer: Pointer, range: Range<usize>) -> Option<Bytes> {
        let data = self.cache.get(&pointer)?;
        assert_eq!(data.len(), pointer.data_bytes as usize, "only whole records are cached");
        self.context.activity.cache_hits.add(1);
        Some(if range.len() == data.len() { data } else { data.slice(range) })
    }

    /// Reads `range` of a record's data. With `keep`, a record that is read whole enters the cache.
    pub async fn read(&self, pointer: Pointer, range: Range<usize>, keep: bool) -> Result<Bytes> {
        self.context.activity.cache_misses.add(keep.into());
        let (span, within) = pointer.data_span(range);
        if !pointer.is_within_limits() {
            return Err(Error::Damaged { volume: span.volume, offset: span.offset });
        }
        let mut stored = self.read_span(span).await?;
        assert_eq!(stored.len(), span.stored_bytes);
        record::strip_checksums(&mut stored);
        let is_whole = keep && stored.len() == pointer.data_bytes as usize;
        let is_small = stored.len() <= PIECE_BYTES;
        let reservation =
            (is_whole && !is_small).then(|| self.cache_memory.try_reserve(stored.len())).flatten();
        let is_kept = reservation.is_some() || (is_whole && is_small);
        let data = if reservation.is_some() { backed_by(stored, reservation) } else { Bytes::from(stored) };
        if is_kept {
            self.cache.insert(pointer, data.clone());
        }
        Ok(data.slice(within))
    }

    /// The span's stored bytes, every block verified.
    pub async fn read_span(&self, span: Span) -> Result<Vec<u8>> {
        let mut partial = SpanRead { span, stored: Vec::new(), lacking: None };
        let mut location = match self.locations.get(&span.volume) {
            Some(remembered) => remembered,
            None => self.locate(span.volume).await?,
        };
        let mut outcome = self.read_at(&mut partial, &location).await;
        // Even a row that was just read is old if this process stalled, so a failure counts only if the row stands.
        for _ in 0..RELOCATIONS_MAX {
            if outcome.is_ok() {
                break;
            }
            let tried = std::mem::replace(&mut location, self.locate(span.volume).await?);
            if tried.row.files().eq(location.row.files()) {
                break;
            }
            outcome = self.read_at(&mut partial, &location).await;
        }
        if matches!(outcome, Err(Error::Unavailable(_))) && self.learns_of_any(&location.row).await {
            outcome = self.read_at(&mut partial, &location).await;
        }
        outcome.map(|()| partial.stored)
    }

    /// Whether the catalog knows a place for one of the volume's disks that this process didn't.
    async fn learns_of_any(&self, row: &VolumeRow) -> bool {
        let disks = &self.context.disks;
        let place = |file: CopyRow| disks.get(file.disk).map(|member| member.row.place.clone());
        let known: Vec<_> = row.files().map(place).collect();
        disks.recheck().await && !row.files().map(place).eq(known)
    }

    async fn locate(&self, volume: VolumeId) -> Result<Arc<Location>> {
        let row: Option<VolumeRow> = rows::get(&*self.context.catalog, keys::volume(volume)).await?;
        let row = row.ok_or_else(|| Error::Unavailable(format!("volume {volume} is gone")))?;
        let location = Arc::new(Location { row, found: Instant::now() });
        self.locations.insert(volume, location.clone());
        Ok(location)
    }

    async fn read_at(&self, partial: &mut SpanRead, location: &Location) -> Result<()> {
        match &location.row.coding {
            None => self.read_copies(partial, &location.row.copies).await,
            // Boxed, so that a read of copies doesn't carry its state around.
            Some(coding) => Box::pin(self.read_shards(partial, coding, location.found)).await,
        }
    }

    /// `None` if this process doesn't know the file's disk.
    pub(super) fn source(&self, volume: VolumeId, file: CopyRow) -> Option<Source> {
        let member = self.context.disks.get(file.disk)?;
        let rank = (member.is_shunned(), member.latency.is_lagging(), member.distance);
        Some(Source { member, name: file.name(volume), rank })
    }

    /// Asks the nearest sound copy, and the next one too if that is late.
    async fn read_copies(&self, partial: &mut SpanRead, copies: &[CopyRow]) -> Result<()> {
        let volume = partial.span.volume;
        let mut unreachable = None;
        let mut sources = Vec::with_capacity(copies.len());
        for &copy in copies {
            match self.source(volume, copy) {
                None => unreachable = Some(format!("disk {} is away", copy.disk)),
                Some(source) => sources.push(source),
            }
        }
        // Equals keep the catalog's order, so all proxies read a volume from one disk's page cache.
        sources.sort_by_key(|source| source.rank);

        let span = partial.span;
        let mut completes = |(source, read): Fetched| {
            self.take_answer(partial, source, read).unwrap_or_else(|error| {
                unreachable = Some(error.to_string());
                false
            })
        };
        let mut sources = sources.iter().peekable();
        while let Some(first) = sources.next() {
            let mut read = pin!(self.fetch(first, span));
            let fetched = match sources.peek().copied() {
                None => read.await,
                Some(second) => {
                    match timeout(first.member.latency.patience(span.stored_bytes), &mut read).await {
                        Ok(fetched) => fetched,
                        Err(_) => {
                            sources.next();
                            match select(read, Box::pin(self.fetch(second, span))).await {
                                Either::Left((fetched, hedge)) => {
                                    if completes(fetched) {
                                        return Ok(());
                                    }
                                    hedge.await
                                }
                                Either::Right((fetched, read)) => {
                                    if completes(fetched) {
                                        first.member.latency.note_overtaken();
                                        return Ok(());
                                    }
                                    read.await
                                }
                            }
                        }
                    }
                }
            };
            if completes(fetched) {
                return Ok(());
            }
        }
        Err(self.failure_of(partial, unreachable))
    }

    /// Why a read got no further. `unreachable` is set if a disk that might have helped didn't answer.
    pub(super) fn failure_of(&self, partial: &SpanRead, unreachable: Option<String>) -> Error {
        let volume = partial.span.volume;
        match unreachable {
            Some(cause) => Error::Unavailable(format!("no copy of volume {volume} can be read: {cause}")),
            None if self.context.catalog.rollback().is_some() => Error::Unavailable(
                "the catalog went backwards, and these bytes may have moved since; run `apus check`".into(),
            ),
            None => {
                let first = partial.lacking.iter().flatten().next().map_or(partial.span, |(block, _)| *block);
                Error::Damaged { volume, offset: first.offset }
            }
        }
    }

    pub(super) async fn fetch<'a>(&self, source: &'a Source, span: Span) -> Fetched<'a> {
        let (Source { member, name, .. }, began) = (source, Instant::now());
        let read = member.disk.read(*name, span.offset, span.stored_bytes);
        let read = member.watch(self.context.settings.disk_timeout, read).await;
        let took = began.elapsed();
        member.latency.note_read(took);
        if matches!(read, Err(apus_volume::Error::Failed(_))) && took < self.context.settings.disk_timeout {
            self.note_failed_read(member, *name, span);
        }
        (source, read)
    }

    /// Takes from one copy's answer what the read lacks, and says whether that completes it.
    fn take_answer(
        &self,
        partial: &mut SpanRead,
        source: &Source,
        read: apus_volume::Result<Vec<u8>>,
    ) -> apus_volume::Result<bool> {
        let (span, member, name) = (partial.span, &source.member, source.name);
        let complete = match read {
            Ok(stored) if stored.len() == span.stored_bytes => partial.take_from(stored),
            Ok(_) | Err(apus_volume::Error::Missing) => false,
            Err(error) => return Err(error),
        };
        if !complete && self.suspects.lock().insert(name) {
            tracing::debug!(volume = %name.volume, disk = %member.disk.id(), offset = span.offset, "a copy is damaged");
        }
        Ok(complete)
    }
}

impl SpanRead {
    /// Whether every block is now intact.
    pub fn take_from(&mut self, stored: Vec<u8>) -> bool {
        assert_eq!(stored.len(), self.span.stored_bytes);
        match &mut self.lacking {
            None => {
                let damaged =
                    self.span.blocks().filter(|(block, within)| !block.is_intact(&stored[within.clone()]));
                self.lacking = Some(damaged.collect());
                self.stored = stored;
            }
            Some(lacking) => lacking.retain(|(block, within)| {
                let intact = block.is_intact(&stored[within.clone()]);
                if intact {
                    self.stored[within.clone()].copy_from_slice(&stored[within.clone()]);
                }
                !intact
            }),
        }
        self.lacking.as_ref().is_some_and(Vec::is_empty)
    }
}

/// `None` if no copy within reach has the bytes. A bad sector fails a read as an absent disk does.
pub fn unless_unreadable<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(Error::Damaged { .. } | Error::Unavailable(_)) => Ok(None),
        read => read.map(Some),
    }
}
