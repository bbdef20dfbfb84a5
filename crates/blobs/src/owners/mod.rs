//! What this crate asks of the layer that gives bytes their names.

mod pointer_row;

use std::collections::BTreeSet;

use apus_catalog::{Catalog, Transaction};
use apus_volume::{Pointer, VolumeId};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;

pub use self::pointer_row::{PointerRow, PointerRows};
use crate::Result;
use crate::rows::{ContentId, DamagedObject, Encoded};

/// Knows the rows and descriptors that have names in them, which are opaque here.
///
/// One row points at each live record. That is a chunk's row, or else the row of an owner that has only
/// this record.
pub trait Owners: Send + Sync + 'static {
    fn describe(&self, descriptor: &[u8]) -> Result<Described>;

    /// What to tell the operator if the record is lost, provided that its descriptor says.
    fn name_in(&self, descriptor: &[u8]) -> Result<Option<DamagedObject>>;

    /// The content of an owner's row and the record that it points at, if it points at one.
    fn pointer_in(&self, row: &[u8]) -> Result<Option<(ContentId, Pointer)>>;

    /// Writes an owner's row again with `moved` as its pointer, and nothing else changed.
    fn repoint(&self, transaction: &mut Transaction, row: &PointerRow, moved: Pointer) -> Result<()>;

    /// Reads every owner's row, for records whose descriptors are destroyed. Each item is what one page of
    /// rows had of the `sought`, which is often nothing.
    fn search<'a>(
        &'a self,
        catalog: &'a dyn Catalog,
        sought: &'a Sought<'a>,
    ) -> BoxStream<'a, Result<Vec<Owner>>>;
}

/// What a descriptor says of its record.
pub struct Described {
    pub content: ContentId,
    /// Where the record's data lies in its content.
    pub offset: u64,
    /// The owner's row, if that may point at the record itself.
    pub row_key: Option<Bytes>,
    /// False for a record that only notes something about its content.
    pub is_data: bool,
}

pub struct Sought<'a> {
    /// Owners whose own rows point into these.
    pub volumes: BTreeSet<VolumeId>,
    /// Owners whose bytes lie under these.
    pub contents: BTreeSet<ContentId>,
    /// Reads a content of some size that lists other contents.
    pub read_list: &'a (dyn Fn(ContentId, u64) -> BoxFuture<'a, Result<Bytes>> + Sync),
}

pub struct Owner {
    pub name: DamagedObject,
    /// Those of the sought contents that it has.
    pub contents: Vec<ContentId>,
    /// Its row, if that points into a sought volume, and a new descriptor for the record.
    pub record: Option<(PointerRow, Encoded)>,
}
