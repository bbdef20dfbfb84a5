//! Something that only so many connections may have at once. Whoever is furthest behind makes way.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use slab::Slab;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::pace::now;
use super::watch::Watch;

/// How long a connection that was asked to leave is waited for, before the next is asked.
const LEAVING_TIME: Duration = Duration::from_millis(50);
/// Ranking looks at every holder, so one ranking serves for this long.
const RANKING_LIFE: Duration = Duration::from_millis(250);

pub(super) struct Places {
    limit: u32,
    free: Semaphore,
    holders: Mutex<Slab<Arc<Watch>>>,
    /// Locked by the one waiter whose turn it is.
    ranking: tokio::sync::Mutex<Ranking>,
    is_crowded: AtomicBool,
}

#[derive(Default)]
struct Ranking {
    /// The furthest behind comes last.
    behind: Vec<Arc<Watch>>,
    expires: Duration,
}

/// Given back when dropped.
pub(super) struct Place {
    places: Arc<Places>,
    key: usize,
}

struct Crowding<'a>(&'a AtomicBool);

impl Places {
    pub fn new(limit: u32) -> Arc<Self> {
        let (holders, ranking, is_crowded) = Default::default();
        Arc::new(Self { limit, free: Semaphore::new(limit as usize), holders, ranking, is_crowded })
    }

    pub fn limit(&self) -> u32 {
        self.limit
    }

    pub fn taken(&self) -> usize {
        self.limit as usize - self.free.available_permits()
    }

    /// Whether somebody is waiting. Answers then close their connections, so that everyone gets a turn.
    pub fn is_crowded(&self) -> bool {
        self.is_crowded.load(Relaxed)
    }

    pub async fn take(self: &Arc<Self>, holder: Arc<Watch>) -> Place {
        match self.free.try_acquire() {
            Ok(permit) => permit.forget(),
            Err(_) => self.make_room().await,
        }
        Place { places: Arc::clone(self), key: self.holders.lock().insert(holder) }
    }

    /// Asks holders to leave, one at a time, until it has a permit.
    async fn make_room(&self) {
        let mut ranking = self.ranking.lock().await;
        self.is_crowded.store(true, Relaxed);
        let _crowding = Crowding(&self.is_crowded);
        while self.free.try_acquire().map(|permit| permit.forget()).is_err() {
            let now = now();
            if now >= ranking.expires {
                *ranking = self.rank(now);
            }
            if let Some(holder) = std::iter::from_fn(|| ranking.behind.pop()).find(|it| it.is_behind(now)) {
                holder.ask_to_leave();
            }
            if let Ok(Ok(permit)) = timeout(LEAVING_TIME, self.free.acquire()).await {
                return permit.forget();
            }
        }
    }

    fn rank(&self, now: Duration) -> Ranking {
        // Where most connections have no request, enough of those will soon be behind.
        let requests = self.holders.lock().iter().filter(|(_, holder)| holder.has_request()).count();
        let spares_requests = 2 * requests < self.limit as usize;
        let mut behind =
            self.holders(|holder| holder.is_behind(now) && !(spares_requests && holder.has_request()));
        behind.sort_by_cached_key(|holder| std::cmp::Reverse(holder.due()));
        Ranking { behind, expires: now + RANKING_LIFE }
    }

    pub fn holders(&self, is_wanted: impl Fn(&Watch) -> bool) -> Vec<Arc<Watch>> {
        self.holders.lock().iter().map(|(_, it)| it).filter(|it| is_wanted(it)).cloned().collect()
    }

    /// While more than `most` holders have a request, asks those that are furthest behind to leave.
    pub fn thin_out(&self, most: usize, now: Duration) {
        if self.taken() <= most {
            return;
        }
        let mut running = self.holders(Watch::has_request);
        let excess = running.len().saturating_sub(most);
        running.retain(|holder| holder.is_behind(now));
        running.sort_by_cached_key(|holder| holder.due());
        running.iter().take(excess).for_each(|holder| holder.ask_to_leave());
    }

    pub async fn all_free(&self) {
        let _ = self.free.acquire_many(self.limit).await;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.places.holders.lock().remove(self.key).set_due(None);
        self.places.free.add_permits(1);
    }
}

impl Drop for Crowding<'_> {
    fn drop(&mut self) {
        self.0.store(false, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_requests_that_are_too_many_and_furthest_behind_are_thinned_out() {
        let (places, now) = (Places::new(10), Duration::from_secs(100));
        let mut holders = Vec::new();
        for (has_request, due_seconds) in [(false, 1), (true, 50), (true, 20), (true, 200), (true, 300)] {
            let watch = Arc::new(Watch::new());
            watch.set_has_request(has_request);
            watch.set_due(Some(Duration::from_secs(due_seconds)));
            holders.push((places.take(Arc::clone(&watch)).await, watch));
        }
        let leaving = |most| {
            places.thin_out(most, now);
            Vec::from_iter((0..holders.len()).filter(|&index| holders[index].1.must_leave(now)))
        };
        assert_eq!([leaving(4), leaving(3), leaving(0)], [vec![], vec![2], vec![1, 2]]);
    }
}
