//! What lies on a disk. Checksums are made to fit, or no input would get past them.

use apus_volume::record::{self, HEADER_BYTES, MAGIC};
use apus_volume::{Batch, Label, Pointer, VolumeId};
use crc_fast::crc32_iscsi;

const VOLUME: VolumeId = VolumeId([7; 8]);

pub fn labels(input: &[u8]) {
    Label::parse(input);
    Label::parse(&[input, format!(" {:08x}\n", crc32_iscsi(input)).as_bytes()].concat());
}

pub fn records(input: &[u8]) {
    let _ = Pointer::parse(VOLUME, 0, input);
    if let Some(fields) = input.first_chunk::<9>() {
        any_header(fields);
    }

    let (descriptor, data) = input.split_at(input.len() / 3);
    let (batch, pointers) = Batch::of_records(VOLUME, 0, [(descriptor, data)].into_iter());
    let original = &batch.bytes()[..pointers[0].stored_bytes()];
    assert_eq!(Pointer::parse(VOLUME, 0, original), Ok(pointers[0]));
    assert!(Pointer::parse(VOLUME, 1, original).is_err(), "a record passes in another place");

    // A checksum of 32 bits is sure to notice one changed byte.
    let mut stored = original.to_vec();
    crate::overwrite(&mut stored, &input[..input.len().min(3)]);
    let spans = [pointers[0].descriptor_span(), pointers[0].data_span(0..data.len()).0];
    let mut blocks = spans.into_iter().flat_map(record::Span::blocks).map(|(block, _)| block);
    let is_intact = Pointer::parse(VOLUME, 0, &stored[..HEADER_BYTES]).is_ok()
        && blocks.all(|block| block.is_intact(&stored[block.offset as usize..][..block.stored_bytes]));
    assert_eq!(is_intact, stored == original);
}

fn any_header(fields: &[u8; 9]) {
    let header = [&MAGIC[..], fields].concat();
    let place = [VOLUME.0, u64::from(u32::MAX).to_le_bytes()].concat();
    let checksum = crc32_iscsi(&place) ^ crc32_iscsi(&header);
    if let Ok(pointer) = Pointer::parse(VOLUME, u32::MAX, &[&header[..], &checksum.to_le_bytes()].concat()) {
        assert!(pointer.stored_bytes() < 8 << 20);
        let (data, _) = pointer.data_span(0..pointer.data_bytes as usize);
        assert_eq!(data.offset + data.stored_bytes as u64, pointer.end());
    }
}
