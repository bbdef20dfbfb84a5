//! What salvage notes about records. The notes are rows of the scratch catalog, which sorts them on
//! disk, and they are left out of the catalog that it becomes.

use apus_blobs::rows::{ContentId, Pages, PutRow};
use apus_catalog::{Catalog, Range, Transaction};
use apus_volume::Pointer;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::model::ContainerId;
use crate::rows::{self, Descriptor, Publication, keys};
use crate::{Object, Result};

const NOTE: u8 = b'~';

/// A record that holds a stretch of some content.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Piece {
    pub offset: u64,
    pub pointer: Pointer,
    /// Of the upload, if this is its last record.
    pub rank: Rank,
    pub intact: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Retracted;

apus_blobs::first_version_rows! {
    Piece: "salvage's note of a record",
    Retracted: "salvage's note of a retraction",
}

/// Sorts the writes to one name, the last one last.
pub(super) type Rank = [u64; 2];

fn key(kind: u8, parts: &[&[u8]]) -> Bytes {
    [&[NOTE, kind], &parts.concat()[..]].concat().into()
}

pub(super) fn is_note(key: &[u8]) -> bool {
    key.first() == Some(&NOTE)
}

pub(super) fn retraction(content: ContentId) -> Bytes {
    key(b'r', &[&content.0])
}

/// A record that compaction was moving exists twice. Of the two, an intact one sorts first.
pub(super) fn note_piece(transaction: &mut Transaction, content: ContentId, piece: Piece) {
    let key = key(b'k', &[&content.0, &piece.offset.to_be_bytes(), &[u8::from(!piece.intact)]]);
    transaction.put_row(key, &piece);
}

pub(super) fn note_upload(transaction: &mut Transaction, of: &Descriptor, upload: &Publication, rank: Rank) {
    let container = ContainerId::of_key(&keys::container(&upload.account, &upload.container));
    let rank = rank.map(u64::to_be_bytes);
    let kind = if upload.replaces.is_some() { b'e' } else { b'o' };
    let key = key(kind, &[&container.0, upload.name.as_bytes(), &[0], rank.as_flattened(), &of.content.0]);
    transaction.put_row(key, of);
}

/// Keeps one copy for each content that is shared.
pub(super) fn note_copy(transaction: &mut Transaction, object: &Object) {
    object.origin.iter().for_each(|origin| transaction.put_row(key(b's', &[&origin.0]), object));
}

pub(super) fn copies() -> Range {
    Range::prefix(&key(b's', &[]))
}

/// By name, and then by rank.
pub(super) fn uploads() -> Range {
    Range::prefix(&key(b'o', &[]))
}

/// The same for objects that were encrypted in their place.
pub(super) fn rewrites() -> Range {
    Range::prefix(&key(b'e', &[]))
}

/// Whether two keys of [`uploads`] are of one object's name.
pub(super) fn is_same_name(one: &[u8], other: &[u8]) -> bool {
    let name_end = one.len().saturating_sub(size_of::<Rank>() + size_of::<ContentId>());
    one.len() == other.len() && one[..name_end] == other[..name_end]
}

/// The records that make up the `size` bytes of `content`, or `None` if one is missing.
pub(super) async fn pieces(
    scratch: &dyn Catalog,
    content: ContentId,
    size: u64,
) -> Result<Option<Vec<Piece>>> {
    let (mut found, mut end) = (Vec::<Piece>::new(), 0);
    let mut pages = Pages::new(scratch, Range::prefix(&key(b'k', &[&content.0])));
    while let Some(page) = pages.next().await? {
        for (_, stored) in &page {
            let piece: Piece = rows::decode(stored)?;
            if piece.offset == end && found.last().is_none_or(|last| last.offset < end) {
                end += u64::from(piece.pointer.data_bytes);
                found.push(piece);
            }
        }
    }
    Ok((end == size && !found.is_empty()).then_some(found))
}
