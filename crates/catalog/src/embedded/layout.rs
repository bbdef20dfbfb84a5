//! The keys and values that the catalog keeps for itself, beside its callers' rows.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::log::frame::Write;
use super::log::position::Position;
use crate::changes::Changes;
use crate::{Epoch, Error, Level, Result, Rollback, Tally};

/// Holds the feature level.
pub const FORMAT_KEY: &[u8] = b"\0format";
pub const ROLLBACK_KEY: &[u8] = b"\0rollback";
/// Exists while an import is incomplete.
pub const IMPORT_KEY: &[u8] = b"\0import";
/// The log's generations.
pub const LINEAGE_KEY: &[u8] = b"\0lineage";
/// Holds a [`Stamp`], once there is a log.
pub const STAMP_KEY: &[u8] = b"\0stamp";
/// Exists while an index is being filled from a checkpoint.
pub const REBUILD_KEY: &[u8] = b"\0rebuild";
/// Exists in an index that was made on a data disk because its own folder couldn't be used.
pub const DISPLACED_KEY: &[u8] = b"\0displaced";
/// Takes the writes that only serve to move fjall or the log along.
pub const PADDING_KEY: &[u8] = b"\0padding";
pub const COUNTER_PREFIX: &[u8] = b"\0c";
/// Each batch adds the mark of its epoch and removes the one before. So one mark exists, unless
/// batches were lost from the middle of the journal: then the mark before the gap stays too.
pub const MARK_PREFIX: &[u8] = b"\0e";

/// Says how far an index has followed the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stamp {
    pub position: Position,
    /// No commit is acknowledged before this index has flushed it, so it needs no log to be whole.
    pub is_flushed: bool,
}

/// Whether the row tells of one index, and so belongs in no frame or checkpoint.
pub fn is_local(key: &[u8]) -> bool {
    key.starts_with(MARK_PREFIX) || [STAMP_KEY, REBUILD_KEY, DISPLACED_KEY].contains(&key)
}

pub fn put(key: &'static [u8], value: Bytes) -> Write {
    (Bytes::from_static(key), Some(value))
}

/// Counters are rows of the catalog's own, and hold totals, so a write can be repeated.
pub fn writes_of(changes: &Changes) -> Vec<Write> {
    let counters = changes.counters.iter().map(|(key, &tally)| {
        (counter_key(key).into(), (tally != Tally::default()).then(|| encode_tally(tally)))
    });
    changes.rows.iter().map(|(key, value)| (key.clone(), value.clone())).chain(counters).collect()
}

/// The writes that end a batch. They come last, so an index that has them has the rest.
pub fn closing_writes(marks: &[Epoch], epoch: Epoch, stamp: Option<&Stamp>) -> Vec<Write> {
    let unmarked = marks.iter().filter(|&&mark| mark != epoch).map(|&mark| (mark_key(mark).into(), None));
    let stamp = stamp.map(|stamp| put(STAMP_KEY, encode_record(stamp)));
    unmarked.chain([(mark_key(epoch).into(), Some(Bytes::new()))]).chain(stamp).collect()
}

pub fn encode_record(record: &impl Serialize) -> Bytes {
    postcard::to_stdvec(record).expect("a record can be encoded").into()
}

pub fn decode_record<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|_| damaged())
}

fn damaged() -> Error {
    Error::Unusable("one of its own rows is damaged; `apus salvage` rebuilds it".into())
}

pub fn counter_key(counter: &[u8]) -> Vec<u8> {
    [COUNTER_PREFIX, counter].concat()
}

pub fn mark_key(epoch: Epoch) -> Vec<u8> {
    [MARK_PREFIX, &epoch.to_be_bytes()].concat()
}

pub fn encode<const N: usize>(numbers: [u64; N]) -> Bytes {
    Bytes::copy_from_slice(numbers.map(u64::to_be_bytes).as_flattened())
}

pub fn decode<const N: usize>(bytes: &[u8]) -> Result<[u64; N]> {
    let (words, rest) = bytes.as_chunks::<8>();
    match <[[u8; 8]; N]>::try_from(words) {
        Ok(words) if rest.is_empty() => Ok(words.map(u64::from_be_bytes)),
        _ => Err(damaged()),
    }
}

pub fn encode_tally(tally: Tally) -> Bytes {
    encode(tally.map(i64::cast_unsigned))
}

pub fn decode_tally(bytes: &[u8]) -> Result<Tally> {
    Ok(decode(bytes)?.map(u64::cast_signed))
}

pub fn encode_level(level: Level) -> Bytes {
    encode([level.number().into()])
}

pub fn decode_level(bytes: &[u8]) -> Result<Level> {
    let [format] = decode(bytes)?;
    Level::known(format).ok_or_else(|| {
        Error::Unusable(format!(
            "it has format {format}, and this Apus reads up to {}; upgrade Apus",
            Level::NEWEST
        ))
    })
}

pub fn encode_rollback(rollback: Rollback) -> Bytes {
    encode([rollback.kept, rollback.reached])
}

pub fn decode_rollback(bytes: &[u8]) -> Result<Rollback> {
    decode(bytes).map(|[kept, reached]| Rollback { kept, reached })
}

pub fn encode_witness(epoch: Epoch) -> Bytes {
    encode([epoch, !epoch])
}

/// Zero if the bytes are damaged.
pub fn decode_witness(bytes: &[u8]) -> Epoch {
    match decode(bytes) {
        Ok([epoch, inverse]) if epoch == !inverse => epoch,
        _ => 0,
    }
}
