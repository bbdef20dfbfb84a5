use apus_catalog::Catalog;
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// The first byte of every row and descriptor. Postcard's encoding of the value follows.
pub(super) const VERSION: u8 = 1;

pub fn encode(row: &impl Serialize) -> Bytes {
    let mut bytes = Vec::with_capacity(160);
    bytes.push(VERSION);
    postcard::to_extend(row, bytes).expect("rows hold only what postcard can encode").into()
}

pub fn decode<T: DeserializeOwned>(stored: &[u8]) -> Result<T> {
    let damaged = || Error::Unusable("a row of the catalog is damaged; run `apus check`".into());
    match stored.split_first() {
        Some((&VERSION, fields)) => postcard::from_bytes(fields).map_err(|_| damaged()),
        Some((&version, _)) if version > VERSION => Err(Error::Unusable(format!(
            "a row has format {version}, and this version of Apus reads up to {VERSION}; upgrade Apus"
        ))),
        _ => Err(damaged()),
    }
}

pub async fn get_raw(catalog: &dyn Catalog, key: Bytes) -> Result<Option<Bytes>> {
    Ok(catalog.get(&[key]).await?.pop().flatten())
}

pub async fn get<T: DeserializeOwned>(catalog: &dyn Catalog, key: Bytes) -> Result<Option<T>> {
    get_raw(catalog, key).await?.as_deref().map(decode).transpose()
}
