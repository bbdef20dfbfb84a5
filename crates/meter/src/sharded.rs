use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

const SHARDS_MAX: usize = 64;

/// A power of two, with room for the threads outside the runtime.
static SHARDS: LazyLock<usize> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    (2 * cores).next_power_of_two().min(SHARDS_MAX)
});

static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static THREAD: usize = THREADS.fetch_add(1, Relaxed);
}

/// A value for each thread, on cache lines of its own. Threads may share one, so it must still be `Sync`.
pub struct Sharded<T>(Box<[Shard<T>]>);

#[derive(Default)]
#[repr(align(128))]
struct Shard<T>(T);

impl<T: Default> Default for Sharded<T> {
    fn default() -> Self {
        Self((0..*SHARDS).map(|_| Shard::default()).collect())
    }
}

impl<T> Sharded<T> {
    pub fn local(&self) -> &T {
        &self.0[THREAD.with(|thread| *thread) & (self.0.len() - 1)].0
    }

    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|shard| &shard.0)
    }
}

#[derive(Default)]
pub struct Counter(Sharded<AtomicU64>);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.local().fetch_add(amount, Relaxed);
    }

    pub fn total(&self) -> u64 {
        self.0.all().map(|part| part.load(Relaxed)).sum()
    }
}
