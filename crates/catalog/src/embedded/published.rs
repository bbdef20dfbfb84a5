use std::sync::Arc;

use bytes::Bytes;
use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use super::index::View;
use crate::changes::Changes;
use crate::{Epoch, Tally};

const ROW_CACHE_BYTES: u64 = 40 << 20;
const COUNTER_CACHE_BYTES: u64 = 4 << 20;
/// An entry's slot, its place in the hash table and the headers of its allocations.
const ENTRY_OVERHEAD_BYTES: usize = 160;

/// What readers see: the latest durable view, and caches that agree with it exactly.
///
/// One lock covers them all, so a batch appears at a single moment. Nobody holds it during I/O.
pub struct Published {
    pub view: Arc<dyn View>,
    pub epoch: Epoch,
    rows: Answers<Option<Bytes>>,
    counters: Answers<Tally>,
}

type Answers<T> = Cache<Box<[u8]>, T, Footprint>;

/// What a point read finds: a row or its absence, or a counter.
pub trait Answer: Clone + Default + Send + 'static {
    fn read(view: &dyn View, key: &[u8]) -> crate::Result<Self>;
    fn cache(published: &Published) -> &Answers<Self>;
    fn cache_mut(published: &mut Published) -> &mut Answers<Self>;
    fn heap_bytes(&self) -> usize;
}

impl Published {
    pub fn new(view: Arc<dyn View>, epoch: Epoch) -> Self {
        Self {
            view,
            epoch,
            rows: Cache::with_weighter(ROW_CACHE_BYTES, Footprint),
            counters: Cache::with_weighter(COUNTER_CACHE_BYTES, Footprint),
        }
    }

    pub fn cached<T: Answer>(&self, key: &[u8]) -> Option<T> {
        T::cache(self).get(key).cloned()
    }

    /// Keeps an answer read from `view`, unless a later batch may have changed it.
    pub fn remember<T: Answer>(&mut self, view: &Arc<dyn View>, key: &[u8], answer: T) {
        if Arc::ptr_eq(view, &self.view) {
            T::cache_mut(self).insert(key.into(), answer);
        }
    }

    /// Shows a flushed batch to readers.
    pub fn advance(&mut self, view: Arc<dyn View>, epoch: Epoch, changes: &Changes) {
        (self.view, self.epoch) = (view, epoch);
        for (key, value) in &changes.rows {
            // Copies, since the caller's bytes may be slices of something much larger.
            self.rows.insert(key[..].into(), value.as_deref().map(Bytes::copy_from_slice));
        }
        for (key, tally) in &changes.counters {
            self.counters.insert(key[..].into(), *tally);
        }
    }
}

impl Answer for Option<Bytes> {
    fn read(view: &dyn View, key: &[u8]) -> crate::Result<Self> {
        view.row(key)
    }

    fn cache(published: &Published) -> &Answers<Self> {
        &published.rows
    }

    fn cache_mut(published: &mut Published) -> &mut Answers<Self> {
        &mut published.rows
    }

    fn heap_bytes(&self) -> usize {
        self.as_ref().map_or(0, Bytes::len)
    }
}

impl Answer for Tally {
    fn read(view: &dyn View, key: &[u8]) -> crate::Result<Self> {
        view.counter(key)
    }

    fn cache(published: &Published) -> &Answers<Self> {
        &published.counters
    }

    fn cache_mut(published: &mut Published) -> &mut Answers<Self> {
        &mut published.counters
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}

#[derive(Clone)]
pub struct Footprint;

impl<T: Answer> Weighter<Box<[u8]>, T> for Footprint {
    fn weight(&self, key: &Box<[u8]>, answer: &T) -> u64 {
        (ENTRY_OVERHEAD_BYTES + key.len() + answer.heap_bytes()) as u64
    }
}
