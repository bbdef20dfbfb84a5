use apus_volume::record::{self, BLOCK_BYTES, HeaderError, Span};
use apus_volume::{ALIGNMENT_BYTES, Batch, Pointer, VolumeId};
use proptest::prelude::{ProptestConfig, any, proptest};
use proptest::test_runner::RngSeed;

const VOLUME: VolumeId = VolumeId([7; 8]);

fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

fn read(volume: &[u8], span: Span) -> Option<Vec<u8>> {
    let mut stored = volume[span.offset as usize..][..span.stored_bytes].to_vec();
    span.blocks().all(|(block, within)| block.is_intact(&stored[within])).then_some(())?;
    record::strip_checksums(&mut stored);
    Some(stored)
}

fn read_whole(volume: &[u8], offset: u32) -> Option<(Vec<u8>, Vec<u8>)> {
    let pointer = Pointer::parse(VOLUME, offset, &volume[offset as usize..]).ok()?;
    let (data, _) = pointer.data_span(0..pointer.data_bytes as usize);
    Some((read(volume, pointer.descriptor_span())?, read(volume, data)?))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_range_reads_back_from_few_blocks(length in 1..3 * BLOCK_BYTES, ends in any::<(usize, usize)>()) {
        let data = pattern(length);
        let records = [(&b"first"[..], &b""[..]), (&b"second"[..], &data[..])];
        let (batch, pointers) = Batch::of_records(VOLUME, 0, records.into_iter());
        let start = ends.0 % length;
        let range = start..start + 1 + ends.1 % (length - start);

        let (span, within) = pointers[1].data_span(range.clone());
        assert!(span.stored_bytes < range.len() + 2 * record::STRIDE_BYTES);
        assert_eq!(read(batch.bytes(), span).unwrap()[within], data[range]);
    }

    #[test]
    fn any_flipped_bit_is_noticed(length in 0..2 * BLOCK_BYTES, bit in any::<usize>(), early in any::<bool>()) {
        let data = pattern(length);
        let (batch, pointers) = Batch::of_records(VOLUME, 0, [(&b"owner"[..], &data[..])].into_iter());
        let mut volume = batch.bytes().to_vec();
        assert_eq!(read_whole(&volume, 0), Some((b"owner".to_vec(), data)));

        let bit = bit % (8 * if early { 25 } else { pointers[0].stored_bytes() });
        volume[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(read_whole(&volume, 0), None);
    }
}

#[test]
fn a_batch_is_aligned_and_its_records_are_packed() {
    let (batch, pointers) = Batch::of_records(VOLUME, 8192, [(&b"a"[..], &b"xyz"[..]); 2].into_iter());
    assert_eq!(batch.bytes().as_ptr().addr() % ALIGNMENT_BYTES, 0);
    assert_eq!(batch.bytes().len(), ALIGNMENT_BYTES);
    assert_eq!(pointers[0].offset, 8192);
    assert_eq!(u64::from(pointers[1].offset), pointers[0].end());
}

#[test]
fn a_record_is_no_record_in_another_place() {
    let (batch, pointers) = Batch::of_records(VOLUME, 0, [(&b"a"[..], &b"xyz"[..])].into_iter());
    assert_eq!(Pointer::parse(VOLUME, 0, batch.bytes()), Ok(pointers[0]));
    assert_eq!(Pointer::parse(VOLUME, 4096, batch.bytes()), Err(HeaderError::NotARecord));
    assert_eq!(Pointer::parse(VolumeId([8; 8]), 0, batch.bytes()), Err(HeaderError::NotARecord));
}
