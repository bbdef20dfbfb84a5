//! Dynamic large objects, whose segments are the objects that have some prefix when they are read.

use std::sync::Arc;

use apus_store::{
    AccountName, Container, ContainerName, Entry, Etag, Object, ObjectName, Query, Store, Whole,
};
use futures_util::TryStreamExt;
use md5::{Digest, Md5};
use percent_encoding::percent_decode;

use super::manifest::Segments;
use super::{Reference, Resolver, Result, Segment, Unresolved};
use crate::memory;
use crate::path::Place;

pub use apus_store::SEGMENT_PREFIX;

/// Only one page is kept, and a shorter one if memory is short, so memory doesn't grow with the segments.
const PAGE_SEGMENTS: usize = 10_000;

/// One page of segments.
#[derive(Clone)]
pub(super) struct Listing {
    container: Arc<Container>,
    prefix: Arc<str>,
    pub segments: Arc<Segments>,
}

impl Resolver {
    /// The size and ETag of all the segments, and their first page.
    pub(super) async fn measure(&self, account: &AccountName, stored: &[u8]) -> Result<(Whole, Listing)> {
        let text = percent_decode(stored).decode_utf8().map_err(|_| Unresolved::Missing)?;
        let (container, prefix) = text.split_once('/').ok_or(Unresolved::Missing)?;
        let container = ContainerName::new(container).map_err(|_| Unresolved::Missing)?;
        let place = Place { account, container: Some(&container), object: None };
        let container = self.look_up(place, Some(prefix)).await?.container.ok_or(Unresolved::Missing)?;

        let (mut size, mut md5) = (0_u64, Md5::new());
        let mut add = |segment: &Object| {
            size = size.saturating_add(segment.whole().size);
            md5.update(segment.etag.to_string());
        };
        let start = Listing { container: container.into(), prefix: prefix.into(), segments: Arc::default() };
        let first = start.walk(&self.store, Some(&mut add)).await?;
        Ok((Whole { size, etag: Etag(md5.finalize().into()) }, first))
    }
}

impl Listing {
    /// The page after this one.
    pub async fn next(&self, store: &Store) -> Result<Self> {
        self.walk(store, None).await
    }

    /// With `see`, it goes on past the page and shows that every segment.
    async fn walk(&self, store: &Store, mut see: Option<&mut (dyn FnMut(&Object) + Send)>) -> Result<Self> {
        let marker =
            if let Some(Segment::Object(last)) = self.segments.list.last() { &*last.object } else { "" };
        let query = Query { prefix: &self.prefix, marker, limit: usize::MAX, ..Query::default() };
        let (mut pages, mut segments, mut is_full) =
            (store.object_pages(&self.container, &query), Segments::default(), false);
        while !is_full || see.is_some() {
            let _turn = memory::turn_to_list().await;
            let Some(page) = pages.try_next().await? else { break };
            for entry in page {
                let Entry::Item { name, item } = entry else { continue };
                see.iter_mut().for_each(|see| see(&item));
                if !is_full {
                    let reference =
                        Reference::new(self.container.name.clone(), ObjectName::new(&name)?, &item);
                    is_full = !segments.try_push(Segment::Object(Box::new(reference)))
                        || segments.list.len() == PAGE_SEGMENTS;
                }
            }
        }
        Ok(Self { segments: segments.into(), ..self.clone() })
    }
}
