//! Dynamic large objects, whose segments are the objects that have some prefix when they are read.

use std::sync::Arc;

use apus_store::{AccountName, Container, ContainerName, Entry, Etag, ObjectName, Query, Store, Whole};
use md5::{Digest, Md5};
use percent_encoding::percent_decode;

use super::{Reference, Resolver, Result, Segment, Unresolved};
use crate::{Intent, Place};

/// The system attribute that makes an object a dynamic large one: a percent-encoded `container/prefix`.
pub const SEGMENT_PREFIX: &str = "segment-prefix";

/// Only one page is kept, so memory doesn't grow with the number of segments.
const PAGE_SEGMENTS: usize = 10_000;

/// One page of segments.
#[derive(Clone)]
pub(super) struct Listing {
    container: Arc<Container>,
    prefix: Arc<str>,
    pub segments: Arc<[Segment]>,
}

impl Resolver {
    /// The size and ETag of all the segments, and their first page.
    pub(super) async fn measure(&self, account: &AccountName, stored: &[u8]) -> Result<(Whole, Listing)> {
        let text = percent_decode(stored).decode_utf8().map_err(|_| Unresolved::Missing)?;
        let (container, prefix) = text.split_once('/').ok_or(Unresolved::Missing)?;
        let container = ContainerName::new(container).map_err(|_| Unresolved::Missing)?;
        let place = Place { account, container: Some(&container), object: None };
        let container = self.look_up(place, Intent::List).await?.container.ok_or(Unresolved::Missing)?;

        let (mut size, mut md5) = (0_u64, Md5::new());
        let mut add_etag = |etag: Etag| md5.update(etag.to_string());
        let start = Listing { container: container.into(), prefix: prefix.into(), segments: Arc::default() };
        let first = start.next(&self.store, &mut add_etag).await?;
        let mut page = first.clone();
        loop {
            size = page.segments.iter().map(Segment::size).fold(size, u64::saturating_add);
            if page.segments.len() < PAGE_SEGMENTS {
                return Ok((Whole { size, etag: Etag(md5.finalize().into()) }, first));
            }
            page = page.next(&self.store, &mut add_etag).await?;
        }
    }
}

impl Listing {
    /// The page after this one. `seen` is given each ETag that a listing of the container would show.
    pub async fn next(&self, store: &Store, mut seen: impl FnMut(Etag)) -> Result<Self> {
        let marker = if let Some(Segment::Object(last)) = self.segments.last() { &*last.object } else { "" };
        let query = Query { prefix: &self.prefix, marker, limit: PAGE_SEGMENTS, ..Query::default() };
        let mut segments = Vec::new();
        for entry in store.list_objects(&self.container, &query).await? {
            if let Entry::Item { name, item } = entry {
                seen(item.etag);
                let reference = Reference::new(self.container.name.clone(), ObjectName::new(&name)?, &item);
                segments.push(Segment::Object(Box::new(reference)));
            }
        }
        Ok(Self { segments: segments.into(), ..self.clone() })
    }
}
