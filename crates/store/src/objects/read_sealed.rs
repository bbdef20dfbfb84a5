//! Opening the pieces of an encrypted object. No byte is given out before its piece is authenticated.

use std::collections::VecDeque;
use std::ops::Range;

use apus_blobs::StoredBytes;
use apus_blobs::pieces::{PLAIN_PIECE_BYTES, SEALED_PIECE_BYTES, TAG_BYTES, sealed_size};
use bytes::{Buf, Bytes};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use super::read::{PartWindow, WINDOW_PARTS};
use crate::keyring::{Keyring, PieceKey};
use crate::model::Secret;
use crate::rows::PartSpan;
use crate::{Download, Kind, Object, Result, Store};

const PIECE: u64 = PLAIN_PIECE_BYTES as u64;
/// More are opened as the client takes them, so one that stalls holds little.
const PIECES_AT_ONCE_MAX: usize = 4;

struct Opener {
    sealed: BoxStream<'static, Result<Bytes>>,
    /// What has come of that, and isn't used yet.
    held: Bytes,
    /// The bytes of the whole that are yet to be given out.
    rest: Range<u64>,
    /// Where the content that is being read lies in the whole, and its key.
    content: (Range<u64>, PieceKey),
    parts: Option<Parts>,
}

struct Parts {
    store: Store,
    object: Object,
    data_key: Secret,
    next: VecDeque<PartSpan>,
}

/// Where the pieces lie that hold `range` of a content of `size` bytes.
pub(super) fn sealed_range(range: &Range<u64>, size: u64) -> Range<u64> {
    if range.is_empty() {
        return 0..0;
    }
    sealed_size(range.start / PIECE * PIECE)..sealed_size(range.end.next_multiple_of(PIECE).min(size))
}

/// `range` of an object without parts, if the download has its few pieces at hand.
pub(super) fn open_at_once(
    download: &Download,
    (data_key, size): (&Secret, u64),
    range: &Range<u64>,
) -> Option<Result<Bytes>> {
    let Download::Whole(sealed) = download else { return None };
    if range.is_empty() {
        return Some(Ok(Bytes::new()));
    }
    if sealed.len() > PIECES_AT_ONCE_MAX * SEALED_PIECE_BYTES {
        return None;
    }
    let (key, first, mut text) =
        (PieceKey::of_whole(data_key), range.start / PIECE, Vec::with_capacity(sealed.len()));
    for (index, piece) in (first..).zip(sealed.chunks(SEALED_PIECE_BYTES)) {
        let start = text.len();
        text.extend_from_slice(piece);
        if key.open((index, (index + 1) * PIECE >= size), &mut text, start).is_none() {
            return Some(Err(Keyring::tampered()));
        }
    }
    Some(cut(text, first * PIECE, range))
}

/// The same for any download.
pub(super) async fn open_whole(
    download: Download,
    (data_key, size): (&Secret, u64),
    range: Range<u64>,
) -> Result<Download> {
    let content = (0..size, PieceKey::of_whole(data_key));
    Opener { sealed: download.into_stream(), held: Bytes::new(), rest: range, content, parts: None }
        .start()
        .await
}

/// `range` of the whole, from a `text` that begins at `start` in it.
fn cut(mut text: Vec<u8>, start: u64, range: &Range<u64>) -> Result<Bytes> {
    let (from, to) = ((range.start - start) as usize, (range.end - start) as usize);
    if text.len() < to {
        return Err(Keyring::tampered());
    }
    text.truncate(to);
    let mut bytes = Bytes::from(text);
    bytes.advance(from);
    Ok(bytes)
}

impl Store {
    /// For an object that has parts, or whose data key is wrapped twice. `range` lies within it.
    pub(super) async fn read_sealed(&self, object: &Object, range: Range<u64>) -> Result<Download> {
        let data_key =
            self.keyring().data_key_of(object.seal.as_ref().ok_or_else(Keyring::tampered)?).await?;
        if range.is_empty() {
            return Ok(Download::Whole(Bytes::new()));
        }
        if !matches!(object.kind, Kind::Multipart(_)) {
            let download = self.read_stored(object, sealed_range(&range, object.size)).await?;
            return open_whole(download, (&data_key, object.size), range).await;
        }
        let (list, _) = self.verified_part_list(object).await?;
        let pieces_of = |offset: u64| {
            let (span, stored) = list.sealed_spans().find(|(span, _)| span.bytes.contains(&offset))?;
            let within = offset - span.bytes.start;
            let pieces = sealed_range(&(within..within + 1), span.size());
            Some(stored.start + pieces.start..stored.start + pieces.end)
        };
        let (first, last) =
            pieces_of(range.start).zip(pieces_of(range.end - 1)).ok_or_else(Keyring::tampered)?;
        let mut next: VecDeque<_> = list.spans_from(range.start).take(WINDOW_PARTS).collect();
        let span = next.pop_front().ok_or_else(Keyring::tampered)?;
        let content = (span.bytes, PieceKey::of_part(&data_key, span.content));
        let parts = PartWindow::of(object, PartWindow::sealed_spans(&list, first.start));
        drop(list);

        // Parts are too large for the cache, however little of them is asked for.
        let stored =
            StoredBytes { content: object.data(), size: last.end.max(object.size), record: None, parts };
        let sealed = self.0.blobs.downloads.read(stored, first.start..last.end).await?.into_stream();
        let parts = Some(Parts { store: self.clone(), object: object.clone(), data_key, next });
        Opener { sealed, held: Bytes::new(), rest: range, content, parts }.start().await
    }
}

impl Parts {
    async fn at(&mut self, offset: u64) -> Result<(Range<u64>, PieceKey)> {
        self.next.retain(|span| span.bytes.end > offset);
        if self.next.is_empty() {
            self.next = self
                .store
                .verified_part_list(&self.object)
                .await?
                .0
                .spans_from(offset)
                .take(WINDOW_PARTS)
                .collect();
        }
        let span = self
            .next
            .pop_front()
            .filter(|span| span.bytes.contains(&offset))
            .ok_or_else(Keyring::tampered)?;
        Ok((span.bytes, PieceKey::of_part(&self.data_key, span.content)))
    }
}

impl Opener {
    /// The first piece is opened before any answer.
    async fn start(mut self) -> Result<Download> {
        let first = self.next().await?;
        if self.rest.is_empty() {
            return Ok(Download::Whole(first));
        }
        let rest = stream::try_unfold(Box::new(self), |mut opener| async move {
            Ok(if opener.rest.is_empty() { None } else { Some((opener.next().await?, opener)) })
        });
        Ok(Download::Stream(stream::iter([Ok(first)]).chain(rest).fuse().boxed()))
    }

    async fn next(&mut self) -> Result<Bytes> {
        if !self.content.0.contains(&self.rest.start) {
            let parts = self.parts.as_mut().ok_or_else(Keyring::tampered)?;
            self.content = Box::pin(parts.at(self.rest.start)).await?;
        }
        let (bytes, key) = &self.content;
        let index = (self.rest.start - bytes.start) / PIECE;
        let start = bytes.start + index * PIECE;
        let end = bytes.end.min(start + PIECE);
        let sealed_bytes = (end - start) as usize + TAG_BYTES;
        let mut piece = Vec::with_capacity(sealed_bytes);
        while piece.len() < sealed_bytes {
            if self.held.is_empty() {
                // What is used up gives its memory back before the next read asks for some.
                self.held = Bytes::new();
                self.held = self.sealed.try_next().await?.ok_or_else(Keyring::tampered)?;
            }
            let count = self.held.len().min(sealed_bytes - piece.len());
            piece.extend_from_slice(&self.held[..count]);
            self.held.advance(count);
        }
        key.open((index, end == bytes.end), &mut piece, 0).ok_or_else(Keyring::tampered)?;
        let given = self.rest.start..self.rest.end.min(end);
        self.rest.start = given.end;
        cut(piece, start, &given)
    }
}
