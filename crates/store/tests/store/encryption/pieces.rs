//! Bytes come back as they were stored, or not at all.

use std::time::Duration;

use apus_catalog::{Catalog, Direction, Range, Transaction};
use apus_store::{Condition, Error, Length, NewObject, Object, Result, Settings};
use apus_volume::fs::simulated::Faults;
use bytes::Bytes;
use fastrand::Rng;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use md5::{Digest, Md5};

use crate::fixture::{Fixture, name, pattern, small_settings};

const PIECE: usize = 65_520;
const BLOCK: usize = 64 << 10;

impl Fixture {
    async fn range_of(&self, object: &Object, range: std::ops::Range<usize>) -> Result<Bytes> {
        self.store.read(object, range.start as u64..range.end as u64).await?.into_bytes().await
    }

    /// The body comes in frames of random lengths, each after a pause.
    async fn put_slowly(&self, object: &str, body: &Bytes, mut random: Rng) -> Object {
        let (mut rest, mut frames) = (body.clone(), Vec::new());
        while !rest.is_empty() {
            let length = [random.usize(..100), PIECE, random.usize(..3 * PIECE)][random.usize(..3)];
            frames.push(rest.split_to(length.min(rest.len())));
        }
        let frames = stream::iter(frames).then(async |frame| {
            tokio::time::sleep(Duration::from_millis(60)).await;
            Ok::<_, Error>(frame)
        });
        let length = if random.bool() {
            Length::Exactly(body.len() as u64)
        } else {
            Length::AtMost(body.len() as u64)
        };
        let staged = self.store.stage(&self.container, length, frames).await.unwrap();
        assert_eq!((staged.size(), &staged.etag().0[..]), (body.len() as u64, &Md5::digest(body)[..]));
        let (name, new) = (name(object), NewObject::default());
        self.store.publish(&self.container, &name, staged, new, Condition::default()).await.unwrap().object
    }

    async fn assert_any_range_reads(&self, object: &Object, body: &Bytes, random: &mut Rng) {
        assert!(self.range_of(object, 0..usize::MAX).await.unwrap() == body, "{} bytes", body.len());
        for _ in 0..12 {
            let mut near_edge =
                || (random.usize(..=body.len()) / PIECE * PIECE + random.usize(..3)).saturating_sub(1);
            let mut ends =
                [near_edge(), near_edge(), random.usize(..=body.len())].map(|end| end.min(body.len()));
            random.shuffle(&mut ends);
            let range = ends[0].min(ends[1])..ends[0].max(ends[1]);
            assert!(
                self.range_of(object, range.clone()).await.unwrap() == body[range.clone()],
                "{range:?} of {}",
                body.len()
            );
        }
    }

    async fn stored_chunks(&self) -> Vec<(Bytes, Bytes)> {
        self.node.catalog.scan(Range::prefix(b"k"), Direction::Forward, 1000).await.unwrap()
    }

    #[expect(clippy::disallowed_methods, reason = "it does what Apus never would")]
    async fn overwrite(&self, rows: impl IntoIterator<Item = (&Bytes, &Bytes)>) {
        let mut transaction = Transaction::default();
        rows.into_iter().for_each(|(key, value)| transaction.put(key.clone(), value.clone()));
        assert_eq!(self.node.catalog.commit(transaction).await.unwrap(), apus_catalog::Outcome::Committed);
    }

    /// It fails, and all that comes before the failure is right.
    async fn assert_never_served_wrong(&self, object: &str, body: &Bytes) {
        let Ok(object) = self.head(object).await else { return };
        let Ok(download) = self.store.read(&object, 0..u64::MAX).await else { return };
        let (mut frames, mut served) = (download.into_stream(), Vec::new());
        while let Ok(frame) = frames.next().await.expect("the download ended as if all were well") {
            served.extend(frame);
            assert!(body.starts_with(&served));
        }
    }
}

/// Memory is so short that chunks are flushed early.
#[tokio::test(start_paused = true)]
async fn a_body_of_any_length_in_any_frames_reads_back_in_any_range() {
    let mut random = Rng::with_seed(1);
    for chunk_bytes in [4096, BLOCK, 200_000] {
        let settings = Settings { chunk_bytes, upload_memory_bytes: 2 * chunk_bytes, ..Settings::default() };
        let fixture = Fixture::encrypted(settings).await;
        let lengths =
            [0, 1, PIECE - 1, PIECE, PIECE + 1, BLOCK, 2 * PIECE, 4 * PIECE, 4 * PIECE + 1, 700_001];
        let bodies = lengths.map(|length| (length.to_string(), pattern(length as u64, length)));
        join_all(bodies.iter().map(|(name, body)| fixture.put_slowly(name, body, random.fork()))).await;
        for (name, body) in &bodies {
            fixture.assert_any_range_reads(&fixture.head(name).await.unwrap(), body, &mut random).await;
        }
        let parts = [PIECE + 1, 0, 5, PIECE, 3 * PIECE + 7].map(|length| pattern(1, length));
        let object = fixture.put_in_parts("parts", &parts).await;
        fixture.assert_any_range_reads(&object, &parts.concat().into(), &mut random).await;
        fixture.finish_upkeep().await;
        fixture.assert_sound().await;
    }
}

#[tokio::test(start_paused = true)]
async fn more_parts_than_a_download_holds_at_once_read_back_with_their_etags() {
    let fixture = Fixture::encrypted_in_small_chunks().await;
    let parts = Vec::from_iter((0..150).map(|number| pattern(number, 10 + number as usize)));
    let object = fixture.put_in_parts("parts", &parts).await;
    fixture.assert_any_range_reads(&object, &parts.concat().into(), &mut Rng::with_seed(2)).await;
    let etags = fixture.store.part_etags(&object).await.unwrap();
    assert!(etags.iter().map(|etag| etag.0).eq(parts.iter().map(|part| <[u8; 16]>::from(Md5::digest(part)))));
    assert!(!fixture.disks_hold(&etags[7].0) && !fixture.catalog_holds(&etags[7].0).await);
}

#[tokio::test(start_paused = true)]
async fn a_body_past_its_limit_or_short_of_its_length_is_refused_in_its_own_terms() {
    let fixture = Fixture::encrypted_in_small_chunks().await;
    let stage = |length| {
        fixture.store.stage(&fixture.container, length, stream::iter([Ok::<_, Error>(pattern(1, 100))]))
    };
    assert!(matches!(stage(Length::AtMost(99)).await, Err(Error::TooLarge { limit_bytes: 99 })));
    for length in [99, 101, 116] {
        assert!(matches!(stage(Length::Exactly(length)).await, Err(Error::WrongLength)));
    }
}

#[tokio::test(start_paused = true)]
async fn pieces_that_are_swapped_reordered_or_cut_are_never_served() {
    // Each chunk is two pieces, so changing the rows moves whole pieces, and every checksum still holds.
    let fixture = Fixture::encrypted(Settings { chunk_bytes: BLOCK, ..small_settings() }).await;
    let body = pattern(1, 6 * PIECE);
    fixture.put("other", body.clone()).await.unwrap();
    let others = fixture.stored_chunks().await;
    fixture.put("object", body.clone()).await.unwrap();
    let own = Vec::from_iter(fixture.stored_chunks().await.into_iter().filter(|row| !others.contains(row)));
    let foreign = others.iter().find(|(key, _)| key[17..] == own[1].0[17..]).unwrap();
    assert_eq!(own.len(), 3);
    let [first, second, last] = [&own[0], &own[1], &own[2]];
    for changes in [
        vec![(&first.0, &second.1), (&second.0, &first.1)],
        vec![(&second.0, &first.1)],
        vec![(&second.0, &foreign.1)],
        vec![(&last.0, &second.1)],
    ] {
        fixture.overwrite(changes).await;
        fixture.assert_never_served_wrong("object", &body).await;
        fixture.overwrite(own.iter().map(|(key, value)| (key, value))).await;
        assert!(fixture.get("object").await.unwrap() == body);
    }

    // The row says that the object ends after a chunk. Both sizes take three bytes.
    let rows = fixture.node.catalog.scan(Range::prefix(b"o"), Direction::Forward, 2).await.unwrap();
    let (key, row) = rows.iter().find(|(key, _)| key.ends_with(b"object")).unwrap();
    let varint = |size: usize| [size as u8 | 128, (size >> 7) as u8 | 128, (size >> 14) as u8];
    let (mut cut, start) = (row.to_vec(), memchr::memmem::find(row, &varint(6 * PIECE)).unwrap());
    cut[start..start + 3].copy_from_slice(&varint(4 * PIECE));
    fixture.overwrite([(key, &cut.into())]).await;
    assert!(matches!(fixture.head("object").await, Err(Error::Unusable(_))));
}

#[tokio::test(start_paused = true)]
async fn parts_that_change_places_are_never_served() {
    let fixture = Fixture::encrypted_in_small_chunks().await;
    fixture.put("ring", "").await.unwrap();
    let (before, parts) = (fixture.stored_chunks().await, [pattern(1, 1000), pattern(2, 1000)]);
    fixture.put_in_parts("object", &parts).await;
    let added = Vec::from_iter(fixture.stored_chunks().await.into_iter().filter(|row| !before.contains(row)));
    // The two parts and their list.
    assert_eq!(added.len(), 3);
    for (one, other) in [(&added[0], &added[1]), (&added[0], &added[2]), (&added[1], &added[2])] {
        fixture.overwrite([(&one.0, &other.1), (&other.0, &one.1)]).await;
        fixture.assert_never_served_wrong("object", &parts.concat().into()).await;
        fixture.overwrite([(&one.0, &one.1), (&other.0, &other.1)]).await;
    }
}

/// All other blocks are spoilt, and there is no other copy.
#[tokio::test(start_paused = true)]
async fn a_range_of_4_kib_needs_no_more_than_two_blocks() {
    for (start, blocks) in
        [(0, 0..1), (20 * PIECE - 100, 19..21), (17 * PIECE - 4095, 16..18), (30 * PIECE + 9, 30..31)]
    {
        let fixture = Fixture::encrypted(Settings { cache_bytes: 0, ..Settings::default() }).await;
        let body = pattern(1, 40 * PIECE);
        let object = fixture.put("large", body.clone()).await.unwrap();
        let (machine, disk) = (&fixture.node.machine, &fixture.node.disks[0]);
        machine.set_faults(disk, Faults::default());
        let (mut files, mut spoilt, mut index) = (machine.files(disk), 0, 0);
        // The tail may lie in another volume.
        files.sort_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
        for (file, _) in files {
            let (contents, mut offset) = (machine.contents(&file).unwrap(), 0);
            // A record's head has the lengths of its descriptor and its data, which follows in blocks with checksums.
            while offset < contents.len() {
                if !contents[offset..].starts_with(b"ApR") {
                    offset = (offset + 1).next_multiple_of(4096);
                    continue;
                }
                let number =
                    |at: usize| u32::from_le_bytes(contents[offset + at..][..4].try_into().unwrap()) as usize;
                let (descriptor_bytes, data_bytes) = (number(4), number(8));
                offset += 16 + descriptor_bytes + 4;
                for _ in 0..data_bytes / BLOCK {
                    spoilt +=
                        usize::from(!blocks.contains(&index) && machine.flip_bit(&file, offset as u64 * 8));
                    (offset, index) = (offset + BLOCK + 4, index + 1);
                }
            }
        }
        assert_eq!(spoilt, 40 - blocks.len());
        assert!(fixture.range_of(&object, start..start + 4096).await.unwrap() == body[start..start + 4096]);
        assert!(fixture.get("large").await.is_err());
    }
}
