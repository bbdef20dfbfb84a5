//! The unit of the log and of a checkpoint. It takes whole pages, so that no two share one.
//!
//! | Bytes | Hold |
//! |---:|---|
//! | 3 | `ApL` |
//! | 1 | The version |
//! | 4 | The length of the body, little-endian |
//! | 16 | The hash: BLAKE3 of the 8 bytes above and the body |
//! | | The body: a [`Header`] in postcard's encoding, and the payload |
//!
//! Each further page starts with a zero byte, so that no value in a row can pass for a frame.

use std::io;

use apus_volume::{ALIGNMENT_BYTES as PAGE_BYTES, Batch, ClusterId};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::position::{Generation, Hash, Members, Position};
use crate::Epoch;

const MAGIC: &[u8; 3] = b"ApL";
const VERSION: u8 = 1;
const HASH_OFFSET: usize = 8;
const BODY_OFFSET: usize = 24;

/// A key and its new value, or `None` to delete it.
pub type Write = (Bytes, Option<Bytes>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// One batch of transactions.
    Changes,
    /// Proposes the next generation. It still belongs to the one before.
    Opening { number: u64, members: Members },
    /// A generation's first frame, written once all its members have flushed the opening.
    Confirmation,
    /// A stretch of a checkpoint, compressed.
    Rows,
    /// The last page of a checkpoint, which is of the position with this hash.
    End { hash: Hash, row_bytes: u64, index_bytes: u64 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub kind: Kind,
    pub owner: ClusterId,
    pub generation: Generation,
    pub epoch: Epoch,
    pub members: Members,
    pub previous: Hash,
    /// An epoch that was acknowledged before this frame was made. It shows a gap to be a loss.
    pub acknowledged: Epoch,
}

pub struct Frame {
    pub header: Header,
    pub hash: Hash,
    pub payload: Bytes,
    /// With its padding.
    pub stored_bytes: usize,
}

impl Header {
    /// Of the frame after `position`, in the same generation and epoch until the caller says otherwise.
    pub fn after(position: &Position, kind: Kind) -> Self {
        let Position { owner, generation, epoch, members, hash } = position.clone();
        Self { kind, owner, generation, epoch, members, previous: hash, acknowledged: 0 }
    }

    pub fn position(&self, hash: Hash) -> Position {
        let Self { owner, generation, epoch, .. } = *self;
        Position { owner, generation, epoch, members: self.members.clone(), hash }
    }

    pub fn encode(&self, payload: &[u8]) -> (Hash, Batch) {
        let mut flat = postcard::to_extend(self, vec![0; BODY_OFFSET]).expect("a header can be encoded");
        flat.extend_from_slice(payload);
        let length = u32::try_from(flat.len() - BODY_OFFSET).expect("batches and pages are bounded");
        flat[..HASH_OFFSET].copy_from_slice(&[&MAGIC[..], &[VERSION], &length.to_le_bytes()].concat());
        let hash = hash_of(&flat);
        flat[HASH_OFFSET..BODY_OFFSET].copy_from_slice(&hash);
        let mut paged = Vec::with_capacity(stored_bytes(flat.len()));
        for (page, part) in flat[1..].chunks(PAGE_BYTES - 1).enumerate() {
            paged.push(if page == 0 { flat[0] } else { 0 });
            paged.extend_from_slice(part);
        }
        (hash, Batch::copied_from(&paged))
    }
}

impl Frame {
    /// How many bytes the frame that starts with this page takes, if one does.
    pub fn measure(page: &[u8]) -> Option<usize> {
        flat_bytes(page).map(stored_bytes)
    }

    /// `None` unless a whole frame starts `bytes`. A newer format is an error.
    pub fn decode(bytes: &[u8]) -> io::Result<Option<Self>> {
        let Some(flat_bytes) = flat_bytes(bytes) else { return Ok(None) };
        let Some(paged) = bytes.get(..stored_bytes(flat_bytes)) else { return Ok(None) };
        let mut flat = Vec::with_capacity(paged.len());
        flat.push(paged[0]);
        paged.chunks(PAGE_BYTES).for_each(|page| flat.extend_from_slice(&page[1..]));
        flat.truncate(flat_bytes);
        let (hash, version) = (hash_of(&flat), flat[MAGIC.len()]);
        if flat[HASH_OFFSET..BODY_OFFSET] != hash {
            return Ok(None);
        }
        if version != VERSION {
            let cause = format!("its log has format {version}, and this Apus reads {VERSION}; upgrade Apus");
            return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
        }
        let flat = Bytes::from(flat);
        let (header, payload) = postcard::take_from_bytes(&flat[BODY_OFFSET..]).map_err(io::Error::other)?;
        Ok(Some(Self { header, hash, payload: flat.slice_ref(payload), stored_bytes: paged.len() }))
    }
}

pub fn encode_writes(writes: &[Write]) -> Vec<u8> {
    let bytes = writes.iter().map(|write| weight(write) + 8).sum();
    postcard::to_extend(writes, Vec::with_capacity(bytes)).expect("bytes can be encoded")
}

pub fn decode_writes(payload: &[u8]) -> io::Result<Vec<Write>> {
    postcard::from_bytes(payload).map_err(io::Error::other)
}

pub fn weight((key, value): &Write) -> usize {
    key.len() + value.as_ref().map_or(0, Bytes::len)
}

fn flat_bytes(page: &[u8]) -> Option<usize> {
    let length = page.strip_prefix(MAGIC)?.get(1..)?.first_chunk()?;
    Some(BODY_OFFSET + u32::from_le_bytes(*length) as usize)
}

fn stored_bytes(flat_bytes: usize) -> usize {
    (flat_bytes - 1).div_ceil(PAGE_BYTES - 1) * PAGE_BYTES
}

fn hash_of(flat: &[u8]) -> Hash {
    let mut hash = Hash::default();
    let mut hasher = blake3::Hasher::new();
    hasher.update(&flat[..HASH_OFFSET]).update(&flat[BODY_OFFSET..]).finalize_xof().fill(&mut hash);
    hash
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header() -> Header {
        let (generation, members) = (Generation { number: 3, tag: 4 }, Members(vec![6, 7]));
        let position = Position { owner: ClusterId([2; 16]), generation, epoch: 5, members, hash: [8; 16] };
        Header { acknowledged: 9, ..Header::after(&position, Kind::Changes) }
    }

    #[test]
    fn the_layout_is_fixed() {
        let writes = [(Bytes::from("a"), Some(Bytes::from("b"))), (Bytes::from("c"), None)];
        let (hash, frame) = header().encode(&encode_writes(&writes));
        let body = [&[0][..], &[2; 16], &[3, 4, 5, 2, 6, 7], &[8; 16], &[9], b"\x02\x01a\x01\x01b\x01c\x00"]
            .concat();
        let start = [&b"ApL\x01"[..], &[body.len() as u8, 0, 0, 0]].concat();
        assert_eq!(hash, blake3::hash(&[&start[..], &body].concat()).as_bytes()[..16]);
        assert_eq!(frame.bytes(), Batch::copied_from(&[&start[..], &hash, &body].concat()).bytes());
    }

    #[test]
    fn a_payload_of_any_length_returns_and_starts_no_page() {
        for length in (0..200).chain(4000..4100).chain(8100..8200) {
            let payload = Vec::from_iter(MAGIC.iter().copied().cycle().take(length));
            let (_, stored) = header().encode(&payload);
            let frame = Frame::decode(stored.bytes()).unwrap().unwrap();
            assert_eq!((&frame.payload[..], frame.stored_bytes), (&payload[..], stored.bytes().len()));
            assert!(stored.bytes().chunks(PAGE_BYTES).skip(1).all(|page| Frame::measure(page).is_none()));
        }
    }

    #[test]
    fn no_flipped_bit_changes_what_is_read() {
        let (_, stored) = header().encode(&[1; 4100]);
        for at in 0..stored.bytes().len() {
            let mut damaged = stored.bytes().to_vec();
            damaged[at] ^= 1 << (at % 8);
            assert!(Frame::decode(&damaged).unwrap().is_none_or(|frame| frame.payload[..] == [1; 4100]));
        }
    }
}
