//! The store's answers to `blobs`: records are owned by the rows of objects.

mod search;

use apus_blobs::rows::{ContentId, PutRow};
use apus_blobs::{Described, Owner, Owners, PointerRow, Sought};
use apus_catalog::{Catalog, Transaction};
use apus_volume::Pointer;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};

use self::search::Search;
use crate::model::Body;
use crate::rows::{self, Descriptor, Role};
use crate::{DamagedObject, Object, Result};

pub(crate) struct ObjectRows;

impl Owners for ObjectRows {
    fn describe(&self, descriptor: &[u8]) -> Result<Described> {
        let Descriptor { content, offset, role, .. } = rows::decode(descriptor)?;
        let (row_key, is_data) = match role {
            Role::Object(publication) => (Some(publication.object_key()), true),
            Role::Chunk | Role::Snapshot { .. } | Role::Ring { .. } => (None, true),
            Role::Retraction => (None, false),
        };
        Ok(Described { content, offset, row_key, is_data })
    }

    fn name_in(&self, descriptor: &[u8]) -> Result<Option<DamagedObject>> {
        let Descriptor { role: Role::Object(publication), .. } = rows::decode(descriptor)? else {
            return Ok(None);
        };
        Ok(Some(publication.full_name()))
    }

    fn pointer_in(&self, row: &[u8]) -> Result<Option<(ContentId, Pointer)>> {
        let Object { content, body: Body::Record(pointer), .. } = rows::decode(row)? else { return Ok(None) };
        Ok(Some((content, pointer)))
    }

    fn repoint(&self, transaction: &mut Transaction, row: &PointerRow, moved: Pointer) -> Result<()> {
        let object = Object { body: Body::Record(moved), ..rows::decode(&row.stored)? };
        transaction.put_row(row.key.clone(), &object);
        Ok(())
    }

    fn search<'a>(
        &'a self,
        catalog: &'a dyn Catalog,
        sought: &'a Sought<'a>,
    ) -> BoxStream<'a, Result<Vec<Owner>>> {
        let step =
            |mut search: Search<'a>| async move { Ok(search.next().await?.map(|owners| (owners, search))) };
        stream::try_unfold(Search::new(catalog, sought), step).boxed()
    }
}
