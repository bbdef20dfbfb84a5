//! Pointing an object at its records, wherever they lie now.

use apus_blobs::rows::{ContentId, ContentState, PutRow};
use apus_catalog::{Level, Transaction};
use bytes::{Bytes, BytesMut};

use super::index::{self, Piece, Rank};
use crate::model::Body;
use crate::rows::{self, PartList, keys};
use crate::{Error, Kind, Object, Part, Result, Store};

/// So many of the largest rows fit in one transaction.
const WRITES_PER_COMMIT: usize = 200;

/// Every record of an object, its parts' too.
pub(super) struct Records {
    own: Vec<Piece>,
    pub parts: Vec<(Part, Vec<Piece>)>,
    /// Those of the bytes that it shares. They are claimed at the end, once for all copies.
    shared: Option<Box<Self>>,
    level: Level,
}

impl Records {
    /// `None` if some of the object's bytes are on no disk.
    pub async fn find(store: &Store, object: &Object) -> Result<Option<Self>> {
        let own = Self::find_own(store, object).await?;
        let Some(original) = object.original() else { return Ok(own) };
        let shared = Self::find_own(store, &original).await?;
        Ok(own.zip(shared).map(|(own, shared)| Self { shared: Some(Box::new(shared)), ..own }))
    }

    async fn find_own(store: &Store, object: &Object) -> Result<Option<Self>> {
        let scratch = store.catalog();
        let Some(own) = index::pieces(scratch, object.content, object.content_bytes()).await? else {
            return Ok(None);
        };
        let mut parts = Vec::new();
        if matches!(object.kind, Kind::Multipart(_)) && object.origin.is_none() {
            let mut list = BytesMut::new();
            for piece in &own {
                match read(store, piece).await {
                    Err(Error::Damaged { .. }) => return Ok(None),
                    data => list.extend(data?),
                }
            }
            for span in PartList::of(object, list.freeze()).into_spans() {
                let size = span.size();
                let Some(pieces) = index::pieces(scratch, span.content, object.bytes_to_store(size)).await?
                else {
                    return Ok(None);
                };
                let (number, etag, content) = (span.number, span.etag, span.content);
                let part = Part {
                    number,
                    written: object.created,
                    size,
                    etag,
                    checksum: Bytes::new(),
                    content,
                    envelope: None,
                };
                parts.push((part, pieces));
            }
        }
        Ok(Some(Self { own, parts, shared: None, level: store.level() }))
    }

    pub fn are_intact(&self) -> bool {
        self.own.iter().chain(self.parts.iter().flat_map(|(_, pieces)| pieces)).all(|piece| piece.intact)
            && self.shared.as_ref().is_none_or(|shared| shared.are_intact())
    }

    pub fn rank(&self) -> Rank {
        self.own.last().map_or_else(Rank::default, |last| last.rank)
    }

    /// Sets the object's body, and gives the writes that make its records live.
    pub fn claim(&self, object: &mut Object) -> Transaction {
        let mut writes = Transaction::default();
        let mut claim_chunks = |content: ContentId, pieces: &[Piece]| {
            for piece in pieces {
                rows::claim_record(&mut writes, piece.pointer);
                rows::put_chunk(&mut writes, content, piece.offset, piece.pointer);
            }
            ContentState::Live.put(&mut writes, content, object.created);
        };
        self.parts.iter().for_each(|(part, pieces)| claim_chunks(part.content, pieces));
        match self.own[..] {
            // An object that was handed over has another name than its record, and so keeps its chunk's row.
            [only] if !object.versioned && object.body != Body::Chunks && self.parts.is_empty() => {
                rows::claim_record(&mut writes, only.pointer);
                object.body = Body::Record(only.pointer);
            }
            _ => {
                claim_chunks(object.content, &self.own);
                object.body = Body::Chunks;
            }
        }
        if let Kind::Multipart(assembly) = &object.kind {
            for (part, _) in &self.parts {
                writes.put_row(keys::part(assembly.upload, part.number), part);
            }
        }
        // Whether a multipart object has copies isn't known yet, so each gets its reference.
        if self.level >= Level::TWO {
            object.add_references(&mut writes, object.created);
        }
        index::note_copy(&mut writes, object);
        writes
    }
}

pub(super) async fn read(store: &Store, piece: &Piece) -> Result<Bytes> {
    store.0.blobs.volumes.read(piece.pointer, 0..piece.pointer.data_bytes as usize, false).await
}

/// Nothing else uses the scratch catalog, and nothing of it counts until all is done, so its writes
/// need neither checks nor to happen together.
pub(super) async fn write(store: &Store, transaction: Transaction) -> Result<()> {
    // In order, since a later write to a key must win.
    for writes in transaction.writes.chunks(WRITES_PER_COMMIT) {
        let (writes, level_min) = (writes.to_vec(), transaction.level_min);
        store.commit(Transaction { writes, level_min, ..Transaction::default() }).await?;
    }
    Ok(())
}
