//! Reading a span of a coded volume. Each way is tried only if the one before it has failed:
//!
//! 1. From the data shard that holds it, at the cost of a read from a copy.
//! 2. Decoded from the same bytes of other shards.
//! 3. Mended block by block, where the shards' own checksums tell which of them is wrong.
//!
//! Whichever way they came, the bytes have to pass their record's checksums.

use std::ops::Range;
use std::pin::pin;

use apus_volume::record::{BLOCK_BYTES, Span};
use futures_util::StreamExt;
use futures_util::future::{Either, select};
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, timeout};

use super::read::{Source, SpanRead};
use super::{DECODING_BYTES_MAX, ShardSet, Volumes};
use crate::Result;
use crate::erasure::{ShardLayout, derive_shard};
use crate::memory::Reservation;
use crate::rows::Coding;

/// Decoding takes a read from each of several disks, so a late disk gets this much longer than among copies.
const PATIENCE_TIMES: u32 = 4;

/// The part of a span that lies in one data shard.
#[derive(Clone, Copy)]
struct Piece<'a> {
    coding: &'a Coding,
    /// When the catalog said so.
    located: Instant,
    index: u8,
    /// With the offset that it has in each shard's file.
    span: Span,
}

impl Volumes {
    pub(super) async fn read_shards(
        &self,
        partial: &mut SpanRead,
        coding: &Coding,
        located: Instant,
    ) -> Result<()> {
        let (span, mut stored) = (partial.span, Vec::new());
        let range = span.offset..span.offset + span.stored_bytes as u64;
        for (index, within) in ShardLayout::of(span.volume, coding).pieces(range.clone()) {
            let (offset, stored_bytes) = (ShardLayout::BODY_OFFSET + within.start, within.end - within.start);
            let span = Span { volume: span.volume, offset, stored_bytes: stored_bytes as usize };
            match self.read_piece(Piece { coding, located, index, span }).await {
                Some(bytes) if stored.is_empty() => stored = bytes,
                Some(bytes) => stored.extend(bytes),
                None => break,
            }
        }
        if stored.len() == span.stored_bytes && partial.take_from(stored) {
            return Ok(());
        }
        Box::pin(self.mend(partial, coding, range)).await
    }

    async fn read_piece(&self, piece: Piece<'_>) -> Option<Vec<u8>> {
        let decode = || Box::pin(self.decode(piece));
        let own = piece.coding.shards.iter().filter(|shard| shard.index == piece.index);
        let own = own.filter_map(|shard| self.source(piece.span.volume, shard.file)).min_by_key(|it| it.rank);
        let Some(own) = own else { return decode().await };
        let (is_shunned, is_lagging, _) = own.rank;
        if is_shunned || is_lagging {
            return match decode().await {
                None => self.fetch_shard(piece.index, &own, piece.span).await.1,
                decoded => decoded,
            };
        }
        let mut direct = pin!(self.fetch_shard(piece.index, &own, piece.span));
        let patience = PATIENCE_TIMES * own.member.latency.patience(piece.span.stored_bytes);
        match timeout(patience, &mut direct).await {
            Ok((_, None)) => decode().await,
            Ok((_, read)) => read,
            Err(_) => match select(direct, decode()).await {
                Either::Left(((_, None), decoding)) => decoding.await,
                Either::Left(((_, read), _)) => read,
                Either::Right((None, direct)) => direct.await.1,
                Either::Right((decoded, _)) => {
                    own.member.latency.note_overtaken();
                    decoded
                }
            },
        }
    }

    /// Asks just enough of the other shards, and one more whenever one fails or all are late.
    async fn decode(&self, Piece { coding, located, index, span }: Piece<'_>) -> Option<Vec<u8>> {
        // Repair may have made the shard again, which no read would find out while decoding works.
        if located.elapsed() > self.context.settings.upkeep_interval {
            self.forget_location(span.volume);
        }
        let others = coding.shards.iter().filter(|shard| shard.index != index);
        let mut others: Vec<_> =
            others.filter_map(|shard| Some((shard.index, self.source(span.volume, shard.file)?))).collect();
        others.sort_by_key(|(_, source)| source.rank);
        let needed = usize::from(coding.scheme.data);
        let patience = PATIENCE_TIMES * others.get(needed - 1)?.1.member.latency.patience(span.stored_bytes);

        let _memory = self.reserve_for_decoding(coding, span.stored_bytes).await;
        let (mut unasked, mut reads) = (others.iter(), FuturesUnordered::new());
        let (mut inputs, mut to_ask) = (Vec::<(u8, Vec<u8>)>::new(), needed);
        while inputs.len() < needed {
            for (index, source) in unasked.by_ref().take(to_ask) {
                reads.push(self.fetch_shard(*index, source, span));
            }
            to_ask = match timeout(patience, reads.next()).await {
                Ok(None) => return None,
                Ok(Some((index, Some(bytes)))) if inputs.iter().all(|(known, _)| *known != index) => {
                    inputs.push((index, bytes));
                    0
                }
                Ok(Some(_)) | Err(_) => 1,
            };
        }
        self.context.coding.degraded_reads.add(1);
        let inputs = Vec::from_iter(inputs.iter().map(|(index, bytes)| (*index, &bytes[..])));
        Some(derive_shard(coding.scheme, &inputs, index))
    }

    async fn fetch_shard(&self, index: u8, source: &Source, span: Span) -> (u8, Option<Vec<u8>>) {
        match self.fetch(source, span).await.1 {
            Ok(bytes) if bytes.len() == span.stored_bytes => return (index, Some(bytes)),
            Ok(_) | Err(apus_volume::Error::Missing) => drop(self.suspects.lock().insert(source.name)),
            Err(_) => {}
        }
        (index, None)
    }

    async fn mend(&self, partial: &mut SpanRead, coding: &Coding, range: Range<u64>) -> Result<()> {
        let (volume, mut unreachable, mut sources) = (partial.span.volume, None, Vec::new());
        for shard in &coding.shards {
            match self.source(volume, shard.file).filter(|source| source.member.disk.is_reachable()) {
                None => unreachable = Some(format!("disk {} is away", shard.file.disk)),
                Some(source) => sources.push((source.rank, *shard, source.member.disk.clone())),
            }
        }
        sources.sort_by_key(|(rank, ..)| *rank);
        let sources = sources.into_iter().map(|(_, shard, disk)| (shard, disk));
        let timeout = self.context.settings.disk_timeout;
        let mut shards = ShardSet::new(ShardLayout::of(volume, coding), sources, timeout);
        let _memory = self.reserve_for_decoding(coding, partial.span.stored_bytes + 2 * BLOCK_BYTES).await;
        let stored = shards.read(range).await;
        self.suspects.lock().extend(shards.damaged());
        if partial.take_from(stored) {
            self.context.coding.degraded_reads.add(1);
            return Ok(());
        }
        Err(self.failure_of(partial, unreachable.or(shards.failure().map(ToString::to_string))))
    }

    /// Whoever holds some waits only for disks, so the wait for it ends.
    async fn reserve_for_decoding(&self, coding: &Coding, bytes: usize) -> Reservation {
        self.decoding_memory
            .reserve((bytes * usize::from(coding.scheme.shards())).min(DECODING_BYTES_MAX))
            .await
    }
}
