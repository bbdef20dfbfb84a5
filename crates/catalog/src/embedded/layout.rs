//! The keys and values that the catalog keeps for itself, beside its callers' rows.

use bytes::Bytes;

use crate::{Epoch, Error, Level, Result, Rollback, Tally};

/// Holds the feature level.
pub const FORMAT_KEY: &[u8] = b"\0format";
pub const ROLLBACK_KEY: &[u8] = b"\0rollback";
/// Exists while an import is incomplete.
pub const IMPORT_KEY: &[u8] = b"\0import";
/// Takes the writes that only serve to move fjall along.
pub const PADDING_KEY: &[u8] = b"\0padding";
pub const COUNTER_PREFIX: &[u8] = b"\0c";
/// Each batch adds the mark of its epoch and removes the one before. So one mark exists, unless
/// batches were lost from the middle of the journal: then the mark before the gap stays too.
pub const MARK_PREFIX: &[u8] = b"\0e";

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
        _ => Err(Error::Unusable("one of its own rows is damaged; `apus salvage` rebuilds it".into())),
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

pub fn decode_rollback(bytes: &[u8]) -> Result<Rollback> {
    decode(bytes).map(|[kept, reached]| Rollback { kept, reached })
}
