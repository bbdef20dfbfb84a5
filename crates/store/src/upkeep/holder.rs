//! Which row, if any, points at a record.

use apus_catalog::{Catalog, Transaction};
use apus_volume::Pointer;
use bytes::Bytes;

use crate::model::{Body, ContainerId};
use crate::rows::{self, Descriptor, Role, keys};
use crate::{Object, Result};

/// The one row that points at a live record.
#[derive(Clone, Debug)]
pub(crate) struct Holder {
    pub key: Bytes,
    pub stored: Bytes,
    pub pointer: Pointer,
    /// Set if the row is an object's own, and not a chunk's.
    pub object: Option<Object>,
}

/// The holder of each record, in order: `None` for garbage.
pub(crate) async fn holders(
    catalog: &dyn Catalog,
    records: &[(Pointer, &Descriptor<'_>)],
) -> Result<Vec<Option<Holder>>> {
    find(catalog, records, |holder, pointer, _| holder.pointer == pointer).await
}

/// The row that points at each record's bytes now, wherever they have moved: `None` for garbage.
pub(super) async fn heirs(
    catalog: &dyn Catalog,
    records: &[(Pointer, &Descriptor<'_>)],
) -> Result<Vec<Option<Holder>>> {
    // A content id and an offset name the same bytes for ever.
    let is_heir = |holder: &Holder, pointer: Pointer, descriptor: &Descriptor<'_>| {
        !matches!(descriptor.role, Role::Retraction)
            && holder.pointer.data_bytes == pointer.data_bytes
            && holder.object.as_ref().is_none_or(|object| object.content == descriptor.content)
    };
    find(catalog, records, is_heir).await
}

async fn find(
    catalog: &dyn Catalog,
    records: &[(Pointer, &Descriptor<'_>)],
    matches: impl Fn(&Holder, Pointer, &Descriptor<'_>) -> bool,
) -> Result<Vec<Option<Holder>>> {
    let mut found = vec![None; records.len()];
    // A pointer moves from an object's row to a chunk row and never back, hence this order.
    for key_of in [object_key, chunk_key] {
        let sought = records.iter().enumerate().filter(|(index, _)| found[*index].is_none());
        let (indexes, keys): (Vec<_>, Vec<_>) =
            sought.filter_map(|(index, (_, descriptor))| Some((index, key_of(descriptor)?))).unzip();
        let values = catalog.get(&keys).await?;
        for ((index, key), stored) in indexes.into_iter().zip(keys).zip(values) {
            let Some(stored) = stored else { continue };
            let (pointer, descriptor) = records[index];
            found[index] = Holder::of_row(key, stored)?.filter(|holder| matches(holder, pointer, descriptor));
        }
    }
    Ok(found)
}

fn object_key(descriptor: &Descriptor<'_>) -> Option<Bytes> {
    let Role::Object(publication) = &descriptor.role else { return None };
    let container = ContainerId::of_key(&keys::container(&publication.account, &publication.container));
    Some(keys::object(container, &publication.name))
}

fn chunk_key(descriptor: &Descriptor<'_>) -> Option<Bytes> {
    Some(keys::chunk(descriptor.content, descriptor.offset))
}

impl Holder {
    /// Reads a chunk's or an object's row. `None` if it holds no pointer.
    pub fn of_row(key: Bytes, stored: Bytes) -> Result<Option<Self>> {
        if keys::chunks().contains(&key) {
            return Ok(Some(Self { pointer: rows::decode(&stored)?, key, stored, object: None }));
        }
        let object = Object::decode(key.clone(), stored.clone())?;
        let Body::Record(pointer) = object.body else { return Ok(None) };
        Ok(Some(Self { key, stored, pointer, object: Some(object) }))
    }

    /// Points the row at a copy of its record, on condition that the row hasn't changed.
    pub(super) fn swap(&self, moved: Pointer) -> Transaction {
        let row = match &self.object {
            Some(object) => rows::encode(&Object { body: Body::Record(moved), ..object.clone() }),
            None => rows::encode(&moved),
        };
        let mut transaction = Transaction::freeing_space();
        transaction.check(self.key.clone(), Some(self.stored.clone()));
        transaction.put(self.key.clone(), row);
        rows::claim_record(&mut transaction, moved);
        rows::release_record(&mut transaction, self.pointer);
        transaction
    }
}
