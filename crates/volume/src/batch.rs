use bytes::Bytes;

use crate::VolumeId;
use crate::record::{self, Pointer};

/// Direct I/O wants the buffer, the offset and the length to be multiples of the device's sector.
pub const ALIGNMENT_BYTES: usize = 4096;

/// The bytes of one append, aligned for direct I/O and padded with zeros.
///
/// No batch shares a sector with another, so a torn write can't harm an acknowledged one.
#[derive(Clone)]
pub struct Batch(Bytes);

impl Batch {
    /// Lays out `(descriptor, data)` records for `offset` of `volume`, and says where each will lie.
    ///
    /// # Panics
    /// If a record is past the format's limits, or the batch would end past 4 GiB.
    pub fn of_records<'a>(
        volume: VolumeId,
        offset: u32,
        records: impl Iterator<Item = (&'a [u8], &'a [u8])> + Clone,
    ) -> (Self, Vec<Pointer>) {
        let sizes =
            records.clone().map(|(descriptor, data)| record::stored_bytes(descriptor.len(), data.len()));
        let stored_bytes: usize = sizes.sum();
        assert!(u32::try_from(offset as usize + stored_bytes).is_ok(), "volumes close long before 4 GiB");

        let mut pointers = Vec::with_capacity(records.size_hint().0);
        let batch = Self::filled(stored_bytes, |buffer| {
            let start = buffer.len();
            for (descriptor, data) in records {
                let pointer = Pointer {
                    volume,
                    offset: offset + (buffer.len() - start) as u32,
                    descriptor_bytes: descriptor.len() as u32,
                    data_bytes: data.len() as u32,
                };
                assert!(pointer.is_within_limits(), "callers bound what they put in a record");
                record::encode(buffer, pointer, descriptor, data);
                pointers.push(pointer);
            }
        });
        (batch, pointers)
    }

    /// Bytes that are already laid out, such as a stretch of another copy.
    pub fn copied_from(bytes: &[u8]) -> Self {
        Self::filled(bytes.len(), |buffer| buffer.extend_from_slice(bytes))
    }

    /// As [`Batch::copied_from`], but bytes that are already aligned and padded stay where they lie.
    pub fn adopt(bytes: Bytes) -> Self {
        let is_aligned = (bytes.as_ptr().addr() | bytes.len()).is_multiple_of(ALIGNMENT_BYTES);
        if is_aligned { Self(bytes) } else { Self::copied_from(&bytes) }
    }

    fn filled(bytes: usize, fill: impl FnOnce(&mut Vec<u8>)) -> Self {
        let padded_bytes = bytes.next_multiple_of(ALIGNMENT_BYTES);
        // The spare capacity leaves room to start on a boundary, and keeps the buffer from moving.
        let mut buffer = Vec::<u8>::with_capacity(padded_bytes + ALIGNMENT_BYTES);
        let address = buffer.as_ptr().addr();
        let start = address.next_multiple_of(ALIGNMENT_BYTES) - address;
        buffer.resize(start, 0);
        fill(&mut buffer);
        buffer.resize(start + padded_bytes, 0);
        Self(Bytes::from(buffer).slice(start..))
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0
    }
}
