//! Cutting a body into chunks as it arrives, and writing all but the last.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, sleep_until};

use super::pending::Pending;
use super::pieces::{SEALED_PIECE_BYTES, Sealer, TAG_BYTES};
use super::{StagedBytes, Uploads};
use crate::memory::{Reservation, backed_by};
use crate::rows::{ContentId, PolicyId};
use crate::{Error, Result};

/// A chunk younger than this isn't flushed early: its client is probably still sending.
const PATIENCE: Duration = Duration::from_millis(50);

/// What is known of a body's length beforehand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Exactly(u64),
    AtMost(u64),
}

/// Sees a body's chunks in order as they are cut, and so needs no buffer of its own.
pub trait Digest: Send {
    type Output;

    /// It may return before it is done with `chunk`.
    fn update(&mut self, chunk: Bytes) -> impl Future<Output = Result<()>> + Send;

    fn finish(&mut self) -> impl Future<Output = Result<Self::Output>> + Send;
}

impl Length {
    pub(super) fn limit_bytes(self) -> u64 {
        let (Self::Exactly(bytes) | Self::AtMost(bytes)) = self;
        bytes
    }

    pub(super) fn exceeded(self) -> Error {
        match self {
            Self::Exactly(_) => Error::WrongLength,
            Self::AtMost(limit_bytes) => Error::TooLarge { limit_bytes },
        }
    }
}

pub(super) struct Intake<'a, D> {
    uploads: &'a Arc<Uploads>,
    content: ContentId,
    policy: PolicyId,
    length: Length,
    chunk_bytes: usize,
    /// The buffer grows by multiples of this.
    step_bytes: u64,
    /// The bytes before the buffer, which are on their way to the disks.
    flushed_bytes: u64,
    /// Frames are copied here, as a few bytes of one can pin a socket's whole buffer.
    buffer: Vec<u8>,
    reservation: Option<Reservation>,
    buffer_begun: Instant,
    digest: D,
    pending: Option<Box<Pending>>,
}

impl<'a, D: Digest> Intake<'a, D> {
    pub fn new(
        uploads: &'a Arc<Uploads>,
        content: ContentId,
        policy: PolicyId,
        length: Length,
        digest: D,
    ) -> Self {
        Self {
            uploads,
            content,
            policy,
            length,
            chunk_bytes: uploads.context.settings.chunk_bytes,
            step_bytes: 1,
            flushed_bytes: 0,
            buffer: Vec::new(),
            reservation: None,
            buffer_begun: Instant::now(),
            digest,
            pending: None,
        }
    }

    /// Has every chunk end where a sealed piece does, if a chunk can hold one.
    pub fn cut_in_pieces(&mut self, chunk_bytes: usize) {
        (self.chunk_bytes, self.step_bytes) = (chunk_bytes, SEALED_PIECE_BYTES as u64);
    }

    pub async fn run<E: From<Error>>(
        mut self,
        mut frame: Option<Bytes>,
        mut body: Pin<&mut impl Stream<Item = Result<Bytes, E>>>,
    ) -> Result<(StagedBytes, D::Output), E> {
        while let Some(bytes) = frame {
            self.take(bytes).await?;
            frame = self.next_frame(body.as_mut()).await?;
        }
        Ok(self.finish().await?)
    }

    pub async fn finish(&mut self) -> Result<(StagedBytes, D::Output)> {
        let size = self.received_bytes();
        if matches!(self.length, Length::Exactly(announced) if announced != size) {
            return Err(Error::WrongLength);
        }
        let tail = self.cut().await?;
        let digest = self.digest.finish().await?;
        if let Some(pending) = &mut self.pending {
            pending.drain_to(0).await?;
            assert_eq!(pending.committed_bytes() + tail.len() as u64, size);
        }
        Ok((
            StagedBytes {
                content: self.content,
                policy: self.policy,
                tail,
                pending: self.pending.take(),
                size,
            },
            digest,
        ))
    }

    fn received_bytes(&self) -> u64 {
        self.flushed_bytes + self.buffer.len() as u64
    }

    /// Waits for the client, meanwhile giving up the buffer if others need the memory, and keeping
    /// the sweeper away.
    pub async fn next_frame<E: From<Error>>(
        &mut self,
        mut body: Pin<&mut impl Stream<Item = Result<Bytes, E>>>,
    ) -> Result<Option<Bytes>, E> {
        loop {
            let renewal = self.pending.as_ref().map(|pending| pending.renewal_due());
            if let Some(pending) = self.pending.as_mut().filter(|_| renewal <= Some(Instant::now())) {
                pending.renew().await?;
                continue;
            }
            let (memory, patient_until) = (&self.uploads.memory, self.buffer_begun + PATIENCE);
            let pressed = async {
                memory.pressure().await;
                sleep_until(patient_until).await;
            };
            tokio::select! {
                biased;
                frame = body.next() => return frame.transpose(),
                () = pressed, if !self.buffer.is_empty() => self.flush().await?,
                () = async { sleep_until(renewal.unwrap_or(patient_until)).await }, if renewal.is_some() => {}
            }
        }
    }

    async fn take(&mut self, mut frame: Bytes) -> Result<()> {
        if self.received_bytes() + frame.len() as u64 > self.length.limit_bytes() {
            return Err(self.length.exceeded());
        }
        while !frame.is_empty() {
            if self.buffer.len() == self.reserved_bytes() {
                self.make_room(frame.len()).await?;
            }
            let count = frame.len().min(self.reserved_bytes() - self.buffer.len());
            self.buffer.extend_from_slice(&frame[..count]);
            frame.advance(count);
        }
        Ok(())
    }

    /// Adds the piece that the two `halves` make, sealed. `arrived_bytes` are at hand for this and the next pieces.
    pub async fn take_piece(
        &mut self,
        halves: [&[u8]; 2],
        arrived_bytes: usize,
        (sealer, place): (&impl Sealer, (u64, bool)),
    ) -> Result<()> {
        let sealed_bytes = halves[0].len() + halves[1].len() + TAG_BYTES;
        if self.buffer.len() == self.reserved_bytes() {
            self.make_room(arrived_bytes.max(sealed_bytes)).await?;
        }
        let append = |buffer: &mut Vec<u8>| {
            let start = buffer.len();
            halves.iter().for_each(|half| buffer.extend_from_slice(half));
            let tag = sealer.seal(place, &mut buffer[start..]);
            buffer.extend_from_slice(&tag);
        };
        if self.buffer.len() + sealed_bytes <= self.reserved_bytes() {
            append(&mut self.buffer);
            return Ok(());
        }
        // The chunks are smaller than a piece.
        let mut piece = Vec::with_capacity(sealed_bytes);
        append(&mut piece);
        Box::pin(self.take(piece.into())).await
    }

    fn reserved_bytes(&self) -> usize {
        self.reservation.as_ref().map_or(0, Reservation::num_permits)
    }

    /// Grows the buffer in step with what has arrived, or failing that empties it.
    async fn make_room(&mut self, arrived_bytes: usize) -> Result<()> {
        let memory = &self.uploads.memory;
        let more_bytes = self.capacity_for(arrived_bytes) - self.buffer.len();
        if let Some(reservation) = &mut self.reservation {
            match memory.try_reserve(more_bytes).filter(|_| more_bytes > 0) {
                Some(more) => reservation.merge(more),
                None => self.flush().await?,
            }
        }
        if self.reservation.is_none() {
            let capacity = self.capacity_for(arrived_bytes);
            self.reservation = Some(match memory.try_reserve(capacity) {
                Some(reservation) => reservation,
                // While this waits, the socket isn't read.
                None => memory.reserve(capacity).await,
            });
            self.buffer_begun = Instant::now();
        }
        self.buffer.reserve_exact(self.reserved_bytes() - self.buffer.len());
        Ok(())
    }

    fn capacity_for(&self, arrived_bytes: usize) -> usize {
        let earned = (self.received_bytes() + arrived_bytes as u64).saturating_mul(4);
        let left = self.length.limit_bytes() - self.flushed_bytes;
        earned
            .min(self.chunk_bytes as u64)
            .next_multiple_of(self.step_bytes)
            .min(left)
            .min(self.chunk_bytes as u64) as usize
    }

    /// Takes the buffer as a chunk, and starts to hash it.
    async fn cut(&mut self) -> Result<Bytes> {
        assert!(self.buffer.len() <= self.reserved_bytes(), "a buffer stays within its reservation");
        let chunk = backed_by(std::mem::take(&mut self.buffer), self.reservation.take());
        self.flushed_bytes += chunk.len() as u64;
        self.digest.update(chunk.clone()).await?;
        Ok(chunk)
    }

    async fn flush(&mut self) -> Result<()> {
        let offset = self.flushed_bytes;
        let chunk = self.cut().await?;
        let pending = match &mut self.pending {
            Some(pending) => pending,
            None => {
                self.pending.insert(Box::new(Pending::begin(self.uploads, self.content, self.policy).await?))
            }
        };
        pending.add(offset, chunk).await
    }
}
