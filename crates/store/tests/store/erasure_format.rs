//! Golden vectors of the code and of a shard's file. They were computed from docs/format.md alone, without the
//! library, and never change.

use apus_blobs::erasure::{ShardLayout, derive_shard};
use apus_blobs::rows::{CodingId, Scheme};
use apus_volume::VolumeId;
use fastrand::Rng;

use crate::fixture::pattern;

/// The data shards, followed by their parity.
fn encode(scheme: Scheme, data: &[u8]) -> Vec<Vec<u8>> {
    let inputs = Vec::from_iter((0..).zip(data.chunks(data.len() / usize::from(scheme.data))));
    (0..scheme.shards()).map(|index| derive_shard(scheme, &inputs, index)).collect()
}

#[test]
fn parity_is_as_the_format_says() {
    let golden = [(2, 2, "9d1369e168e69ce3"), (4, 2, "86e6c6a1066646a0"), (6, 3, "f51b4163806e345ac0fb19e9")];
    for (data, parity, golden) in golden {
        let text = &b"abcdefghijklmnopqrstuvwx"[..4 * usize::from(data)];
        // Repeated, each shard is long enough for the widest instructions, and has a remainder too.
        for times in [1, 5001] {
            let long = Vec::from_iter(text.chunks(4).flat_map(|shard| shard.repeat(times)));
            let expected = [text, &hex::decode(golden).unwrap()].concat();
            let expected = Vec::from_iter(expected.chunks(4).map(|shard| shard.repeat(times)));
            assert!(encode(Scheme { data, parity }, &long) == expected, "{data}+{parity}");
        }
    }
}

#[test]
fn any_shard_of_any_scheme_follows_from_any_others() {
    let mut random = Rng::with_seed(0);
    for scheme in (0..=16).flat_map(|data| (0..=16).filter_map(move |parity| Scheme::new(data, parity))) {
        let shards = encode(scheme, &pattern(1, 100 * usize::from(scheme.data)));
        let mut inputs = Vec::from_iter((0..).zip(shards.iter().map(Vec::as_slice)));
        for _ in 0..8 {
            random.shuffle(&mut inputs);
            let (known, lost) = inputs.split_at(scheme.data.into());
            assert_eq!(derive_shard(scheme, known, lost[0].0), lost[0].1, "{scheme}");
        }
    }
}

#[test]
fn a_shards_file_is_as_the_format_says() {
    let (volume, scheme) = (VolumeId([1; 8]), Scheme { data: 4, parity: 2 });
    let layout = ShardLayout { volume, coding: CodingId([2; 8]), scheme, length: 300_000 };
    let header = layout.header(5);
    assert_eq!(
        hex::encode(header),
        "4170530104020500e09304000000000001010101010101010202020202020202f25d6c4d"
    );
    assert_eq!(hex::encode(layout.checksum(5, 1, b"abcd")), "60b59284");
    assert_eq!((layout.body_bytes(), layout.file_bytes()), (77_824, 86_016));

    assert_eq!(ShardLayout::parse(volume, &header).unwrap(), Some((layout, 5)));
    assert_eq!(ShardLayout::parse(VolumeId([3; 8]), &header).unwrap(), None);
    for bit in 0..8 * header.len() {
        let mut damaged = header;
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(ShardLayout::parse(volume, &damaged).unwrap(), None);
    }
}
