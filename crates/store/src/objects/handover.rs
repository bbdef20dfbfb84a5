//! Giving an object's bytes to another name, for a DELETE that has no room to copy to or from its archive.
//!
//! It is no way to archive in general: the bytes' last record still has the old name, so salvage knows of the
//! new one only from a later snapshot.

use apus_blobs::rows::ContentState;
use apus_catalog::{Level, Transaction};

use super::Target;
use crate::model::Body;
use crate::rows;
use crate::{Archive, Container, Error, Kind, Object, Result, Store, Timestamp, Versioning};

impl Store {
    /// Bytes stay in their policy's volumes. The first release's salvage would put the record's pointer in the
    /// new name's row, where compaction doesn't look for it.
    pub(super) fn can_hand_over(&self, container: &Container, archive: &Archive) -> bool {
        self.level() >= Level::TWO
            && archive.location.as_ref().is_some_and(|it| it.policy == container.policy)
    }
}

/// A version keeps its own bytes, so only a copy will do.
pub(super) fn require_no_versions(target: &Target<'_>) -> Result<()> {
    if target.container.versioning == Versioning::Off { Ok(()) } else { Err(Error::Full) }
}

/// The object as its old name is to give it up: it stops being counted there, and none of its bytes die.
pub(super) fn without_bytes(object: &Object) -> Object {
    Object { body: Body::None, kind: Kind::Plain, origin: None, ..object.clone() }
}

/// The steps that make `object` current at `target`. They come after those that remove its old row.
pub(super) fn reception(
    target: &Target<'_>,
    object: &Object,
    written: Timestamp,
) -> Result<(Object, Transaction)> {
    let attributes = object.lasting_attributes();
    let mut object = Object { created: written, modified: written, attributes, ..object.clone() };
    let mut change = target.change();
    change.transaction.need_level(Level::TWO);
    if let Body::Record(pointer) = object.body {
        rows::put_chunk(&mut change.transaction, object.content, 0, pointer);
        ContentState::Live.put(&mut change.transaction, object.content, change.now);
        object.body = Body::Chunks;
    }
    change.take_over_bytes();
    change.displace_current(false);
    change.admit(&object);
    change.announce_creation(&object, true, false)?;
    let transaction = change.finish(Some(&mut object));
    Ok((object, transaction))
}
