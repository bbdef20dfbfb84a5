//! A stored value is a version byte, and then that version's fields in postcard's encoding.

use apus_catalog::{Catalog, Level, Transaction};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A kind of row or descriptor. Each kind counts its own versions, and any new field or variant is a new one.
pub trait Row: Sized {
    /// What messages call it, such as "a volume's row".
    const NAME: &'static str;
    /// The feature level that each version needs, from version 1 on.
    const LEVELS: &'static [Level];
    const NEWEST: u8 = Self::LEVELS.len() as u8;

    /// In the lowest version that holds the value, so that only a feature which is in use needs its level.
    fn encode(&self) -> Encoded;

    /// `None` if `fields` are damaged. Read them with [`parse`].
    fn decode(version: u8, fields: &[u8]) -> Option<Self>;
}

/// A value as it is stored, and the feature level that storing it needs.
#[derive(Clone, Debug)]
pub struct Encoded {
    bytes: Bytes,
    level: Level,
}

/// The ways to write rows. Each makes the transaction need what the rows need.
pub trait PutRow {
    fn put_row(&mut self, key: Bytes, row: &impl Row);

    /// Also returns the row as it is stored, for a later transaction to check.
    fn put_and_keep(&mut self, key: Bytes, row: &impl Row) -> Bytes;
}

impl Encoded {
    /// `fields` is the frozen struct of that `version` of `R`.
    pub fn new<R: Row>(version: u8, fields: &impl Serialize) -> Self {
        const {
            assert!(
                are_in_order(R::LEVELS),
                "only version 1 can be of level 1, and no version needs less than the last"
            )
        };
        assert!((1..=R::NEWEST).contains(&version), "{} has no level for version {version}", R::NAME);
        let mut bytes = Vec::with_capacity(160);
        bytes.push(version);
        let bytes = postcard::to_extend(fields, bytes).expect("rows hold only what postcard can encode");
        debug_assert!(R::decode(version, &bytes[1..]).is_some(), "{} can't be read again", R::NAME);
        Self { bytes: bytes.into(), level: R::LEVELS[usize::from(version) - 1] }
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn into_bytes(self) -> Bytes {
        self.bytes
    }

    pub fn level(&self) -> Level {
        self.level
    }

    #[expect(clippy::disallowed_methods, reason = "this is where a row's level is asked for")]
    fn put(self, transaction: &mut Transaction, key: Bytes) {
        transaction.need_level(self.level);
        transaction.put(key, self.bytes);
    }
}

impl PutRow for Transaction {
    fn put_row(&mut self, key: Bytes, row: &impl Row) {
        row.encode().put(self, key);
    }

    fn put_and_keep(&mut self, key: Bytes, row: &impl Row) -> Bytes {
        let encoded = row.encode();
        let stored = encoded.bytes.clone();
        encoded.put(self, key);
        stored
    }
}

const fn are_in_order(levels: &[Level]) -> bool {
    match levels {
        [] => false,
        [_] => true,
        [first, rest @ ..] => {
            rest[0].number() > Level::ONE.number() && rest[0].number() >= first.number() && are_in_order(rest)
        }
    }
}

/// Makes rows of types that have only one version, and are their own frozen structs. They are of level 1,
/// unless the list begins with another, as in `at TWO;`.
#[macro_export]
macro_rules! first_version_rows {
    (at $level:ident; $($row:ty: $name:literal,)*) => {$(
        impl $crate::rows::Row for $row {
            const NAME: &'static str = $name;
            const LEVELS: &'static [apus_catalog::Level] = &[apus_catalog::Level::$level];

            fn encode(&self) -> $crate::rows::Encoded {
                $crate::rows::Encoded::new::<Self>(1, self)
            }

            fn decode(_: u8, fields: &[u8]) -> Option<Self> {
                $crate::rows::parse(fields)
            }
        }
    )*};
    ($($rows:tt)*) => {
        $crate::first_version_rows! { at ONE; $($rows)* }
    };
}

/// Reads one version's frozen struct. Bytes that follow it are damage: writing the row again would drop them.
pub fn parse<'a, T: Deserialize<'a>>(fields: &'a [u8]) -> Option<T> {
    match postcard::take_from_bytes(fields) {
        Ok((value, [])) => Some(value),
        _ => None,
    }
}

pub fn decode<R: Row>(stored: &[u8]) -> Result<R> {
    match stored.split_first() {
        Some((&version, _)) if version > R::NEWEST => Err(too_new(R::NAME, version, R::NEWEST)),
        Some((&version @ 1.., fields)) => R::decode(version, fields).ok_or_else(|| damaged(R::NAME)),
        _ => Err(damaged(R::NAME)),
    }
}

#[cold]
fn too_new(name: &str, version: u8, newest: u8) -> Error {
    Error::Unusable(format!(
        "{name} has format {version}, and this version of Apus reads up to {newest}; upgrade Apus"
    ))
}

#[cold]
fn damaged(name: &str) -> Error {
    Error::Unusable(format!("{name} is damaged; run `apus check`"))
}

pub async fn get_raw(catalog: &dyn Catalog, key: Bytes) -> Result<Option<Bytes>> {
    Ok(catalog.get(&[key]).await?.pop().flatten())
}

pub async fn get<R: Row>(catalog: &dyn Catalog, key: Bytes) -> Result<Option<R>> {
    get_raw(catalog, key).await?.as_deref().map(decode).transpose()
}

/// The row and the bytes that it was read from. A check must compare those, since one value has several versions.
pub async fn get_with_bytes<R: Row>(catalog: &dyn Catalog, key: Bytes) -> Result<Option<(R, Bytes)>> {
    get_raw(catalog, key).await?.map(|stored| Ok((decode(&stored)?, stored))).transpose()
}
