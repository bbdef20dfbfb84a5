//! Taking in a body that is sealed on its way, in pieces that each fill one block of a record with their tag.
//!
//! A piece is sealed where it lies in its chunk, so its bytes are copied no more often than those of any upload.

use std::pin::pin;
use std::sync::Arc;

use apus_volume::record::DATA_BYTES_MAX;
use bytes::{Buf, Bytes};
use futures_util::{Stream, StreamExt};

use super::intake::Intake;
use super::pieces::{PLAIN_PIECE_BYTES, SEALED_PIECE_BYTES, Sealer, sealed_size};
use super::{Digest, Length, StagedBytes, Uploads};
use crate::rows::{ContentId, PolicyId};
use crate::{Error, Result};

/// The chunks hold nothing worth hashing.
struct NoDigest;

impl Digest for NoDigest {
    type Output = ();

    async fn update(&mut self, _: Bytes) -> Result<()> {
        Ok(())
    }

    async fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Uploads {
    /// As [`Uploads::stage`]. The `digest` sees the body as it arrives, and `length` is of that too.
    pub async fn stage_sealed<E: From<Error>, D: Digest>(
        self: &Arc<Self>,
        (content, policy): (ContentId, PolicyId),
        length: Length,
        body: impl Stream<Item = Result<Bytes, E>>,
        (mut digest, sealer): (D, impl Sealer),
    ) -> Result<(StagedBytes, D::Output), E> {
        let stored = match length {
            Length::Exactly(bytes) => Length::Exactly(sealed_size(bytes)),
            Length::AtMost(bytes) => Length::AtMost(sealed_size(bytes)),
        };
        let mut intake = Intake::new(self, content, policy, stored, NoDigest);
        intake.cut_in_pieces(self.sealed_chunk_bytes());
        // The start of a piece, which is sealed only once it is known to be full or the last.
        let mut begun = Vec::new();
        let (mut body, mut received_bytes, mut index) = (pin!(body), 0, 0);
        let mut next = body.next().await.transpose()?;
        while let Some(mut frame) = next {
            received_bytes += frame.len() as u64;
            if received_bytes > length.limit_bytes() {
                return Err(length.exceeded().into());
            }
            digest.update(frame.clone()).await?;
            let is_end = length == Length::Exactly(received_bytes);
            while begun.len() + frame.len() > PLAIN_PIECE_BYTES || (is_end && !frame.is_empty()) {
                let count = frame.len().min(PLAIN_PIECE_BYTES - begun.len());
                let place = (index, is_end && count == frame.len());
                intake.take_piece([&begun, &frame[..count]], frame.len(), (&sealer, place)).await?;
                frame.advance(count);
                begun.clear();
                index += 1;
            }
            // It grows with what has arrived, and never past a piece.
            if begun.capacity() < begun.len() + frame.len() {
                begun
                    .reserve_exact((received_bytes * 4).min(PLAIN_PIECE_BYTES as u64) as usize - begun.len());
            }
            begun.extend_from_slice(&frame);
            drop(frame);
            next = intake.next_frame(body.as_mut()).await?;
        }
        if matches!(length, Length::Exactly(announced) if announced != received_bytes) {
            return Err(Error::WrongLength.into());
        }
        if !begun.is_empty() {
            intake.take_piece([&begun, &[]], 0, (&sealer, (index, true))).await?;
        }
        let (staged, ()) = intake.finish().await?;
        assert_eq!(staged.size, sealed_size(received_bytes));
        Ok((staged, digest.finish().await?))
    }

    /// Whole pieces, and enough that what would fit in one chunk in clear still does.
    pub fn sealed_chunk_bytes(&self) -> usize {
        match self.context.settings.chunk_bytes {
            small @ ..SEALED_PIECE_BYTES => small,
            usual => (usual.div_ceil(PLAIN_PIECE_BYTES) * SEALED_PIECE_BYTES).min(DATA_BYTES_MAX),
        }
    }
}
