//! Objects that stand for others: symlinks, and static and dynamic large objects.
//!
//! Being able to read such an object gives no right to what it names. Every link's target, every
//! segment and every listing of segments is authorized for the reader, at the moment that it is read.

mod dynamic;
mod json;
mod links;
mod manifest;
mod reader;

use std::ops::Range;
use std::sync::Arc;

use apus_auth::Denial;
use apus_auth::rights::Intent;
use apus_store::{Etag, Found, Kind, Object, Store};
use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};

use self::dynamic::Listing;
pub use self::dynamic::SEGMENT_PREFIX;
pub use self::links::{LINKS_MAX, link_target};
use self::manifest::Segments;
pub use self::manifest::{Manifest, Reference, Segment};
use self::reader::Frame;
use crate::path::{ObjectPath, Place};

/// With a prefix, it is about listing that.
type Authorize = dyn Fn(Place<'_>, Option<&str>, &Found) -> Result<(), Denial> + Send + Sync;
type Result<T, E = Unresolved> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unresolved {
    /// The reader may not read a link's target, or list a dynamic large object's segments.
    #[error("the reader has no right to it")]
    Denied(Denial),
    /// A link's target, or the container of a dynamic large object's segments, doesn't exist.
    #[error("it doesn't exist")]
    Missing,
    #[error("Too many levels of symbolic links, maximum allowed is {LINKS_MAX}")]
    TooManyLinks,
    /// A static link's target has another ETag than the link demands.
    #[error("Object Etag '{found}' does not match X-Symlink-Target-Etag header '{demanded}'")]
    TargetChanged { found: Etag, demanded: String },
    #[error("{0}")]
    BrokenSegment(String),
    #[error(transparent)]
    Store(#[from] apus_store::Error),
}

/// Whether reading `object` takes a [`Resolver`].
pub fn is_indirect(object: &Object) -> bool {
    matches!(object.kind, Kind::Manifest(_) | Kind::Symlink(_))
        || object.attributes.system.get(SEGMENT_PREFIX).is_some()
}

/// Follows names with one reader's rights.
#[derive(Clone)]
pub struct Resolver {
    store: Store,
    authorize: Arc<Authorize>,
    /// Lets it reach objects that have expired and are not yet removed.
    pub opens_expired: bool,
}

/// The bytes that an object stands for.
pub struct Resolved {
    /// Where the links, if any, ended.
    pub path: ObjectPath,
    /// What is stored there. Its attributes lack [`SEGMENT_PREFIX`], so they suit a copy of the bytes.
    pub object: Object,
    pub size: u64,
    pub etag: Etag,
    /// What [`SEGMENT_PREFIX`] held, if this is a dynamic large object.
    pub segment_prefix: Option<Bytes>,
    listing: Option<Listing>,
    resolver: Resolver,
}

impl Resolver {
    pub fn new(
        store: Store,
        authorize: impl Fn(Place<'_>, Intent, &Found) -> Result<(), Denial> + Send + Sync + 'static,
    ) -> Self {
        Self::knowing_prefixes(store, move |place, prefix, found| {
            authorize(place, if prefix.is_some() { Intent::List } else { Intent::Read }, found)
        })
    }

    pub(crate) fn knowing_prefixes(
        store: Store,
        authorize: impl Fn(Place<'_>, Option<&str>, &Found) -> Result<(), Denial> + Send + Sync + 'static,
    ) -> Self {
        Self { store, authorize: Arc::new(authorize), opens_expired: false }
    }

    /// Follows any links from `object`, which is at `path`, and opens what they lead to.
    pub async fn resolve(&self, mut path: ObjectPath, object: Object) -> Result<Resolved> {
        let object = self.follow(&mut path, object).await?;
        self.open(path, object).await
    }

    /// Measures a large object. Any other, even a link, stands for its own bytes.
    pub async fn open(&self, path: ObjectPath, mut object: Object) -> Result<Resolved> {
        let segment_prefix = object.attributes.system.remove(SEGMENT_PREFIX);
        let segment_prefix =
            segment_prefix.filter(|_| matches!(object.kind, Kind::Plain | Kind::Multipart(_)));
        let (whole, listing) = match &segment_prefix {
            Some(prefix) => {
                self.measure(&path.account, prefix).await.map(|(whole, list)| (whole, Some(list)))?
            }
            None => (object.whole(), None),
        };
        let resolver = self.clone();
        Ok(Resolved { path, object, size: whole.size, etag: whole.etag, segment_prefix, listing, resolver })
    }

    /// The current object at `path`, as it is stored.
    pub async fn fetch(&self, path: &ObjectPath) -> Result<Object> {
        let found = self.look_up(path.place(), None).await?;
        let is_there = |object: &Object| self.opens_expired || !object.is_expired(self.store.now());
        found.object.filter(is_there).ok_or(Unresolved::Missing)
    }

    async fn look_up(&self, place: Place<'_>, prefix: Option<&str>) -> Result<Found> {
        let found = self.store.lookup(place.account, place.container, place.object).await?;
        (self.authorize)(place, prefix, &found).map_err(Unresolved::Denied)?;
        Ok(found)
    }
}

impl Resolved {
    /// The bytes of `range`, which lies within `size`. The first are already read, so a broken first
    /// segment fails here; a later one ends the stream with an error.
    pub async fn read(&self, range: Range<u64>) -> Result<BoxStream<'static, Result<Bytes>>> {
        let (store, account) = (&self.resolver.store, self.path.account.clone());
        let frame = match (&self.listing, &self.object.kind) {
            (Some(listing), _) => Frame::listed(account, listing.clone(), range),
            (None, Kind::Manifest(_)) => {
                Frame::new(account, Segments::load(store, &self.object).await?.into(), range)
            }
            (None, _) => return Ok(store.read(&self.object, range).await?.into_stream().err_into().boxed()),
        };
        reader::read(self.resolver.clone(), frame).await
    }

    /// Where each segment of a static large object, or each part of a multipart one, lies.
    pub async fn part_ranges(&self) -> Result<Option<Vec<Range<u64>>>> {
        let store = &self.resolver.store;
        Ok(match self.object.kind {
            Kind::Manifest(_) => Some(Manifest::load(store, &self.object).await?.ranges()),
            Kind::Multipart(_) if self.listing.is_none() => {
                Some(store.part_ranges(&self.object).await?.map(|(_, range)| range).collect())
            }
            _ => None,
        })
    }
}
