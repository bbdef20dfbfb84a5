//! The threads that do the reads which may wait for the disk.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use bytes::Bytes;
use tokio::sync::oneshot;

use super::index::View;
use super::published::{Answer, Published};
use super::session::Session;
use crate::transaction::is_key;
use crate::{Direction, Error, Range, Result, Row};

/// Enough to share a wake-up, and few enough that a slow disk keeps every thread busy.
const LOOKUPS_AT_ONCE: usize = 64;
const LONE_LOOKUPS_MIN: usize = 4;
const PREFETCHES_AT_ONCE: usize = 4;
/// A scan may take this many times as long as one call of a disk.
const SCAN_PATIENCE_FACTOR: u32 = 6;

/// A point read that missed the cache. A thread reads for many, then answers them all together.
pub trait Lookup: Send {
    fn read(&mut self, session: &Session, view: &dyn View);
    fn remember(&self, view: &Arc<dyn View>, published: &mut Published);
    fn reply(self: Box<Self>);
}

pub type Scan = Box<dyn FnOnce(&Session) + Send>;

/// What the cache had for some keys.
pub struct Cached<T> {
    pub answers: Vec<T>,
    /// Each key that it lacked, and its place among the answers.
    pub missing: Vec<(Bytes, usize)>,
}

struct Misses<T> {
    keys: Vec<(Bytes, usize)>,
    answers: Result<Vec<T>>,
    reply: oneshot::Sender<Result<Vec<T>>>,
}

impl<T: Answer> Lookup for Misses<T> {
    fn read(&mut self, session: &Session, view: &dyn View) {
        for (key, place) in &self.keys {
            let Ok(answers) = &mut self.answers else { return };
            match session.read(|| T::read(view, key)) {
                Ok(answer) => answers[*place] = answer,
                Err(error) => self.answers = Err(error),
            }
        }
    }

    fn remember(&self, view: &Arc<dyn View>, published: &mut Published) {
        let Ok(answers) = &self.answers else { return };
        for (key, place) in &self.keys {
            published.remember(view, key, answers[*place].clone());
        }
    }

    fn reply(self: Box<Self>) {
        let _ = self.reply.send(self.answers);
    }
}

impl Session {
    pub fn cached<T: Answer>(&self, keys: &[Bytes]) -> Cached<T> {
        let (mut answers, mut missing) = (Vec::with_capacity(keys.len()), Vec::new());
        let published = self.published.read();
        for (place, key) in keys.iter().enumerate() {
            let cached = if is_key(key) { published.cached(key) } else { Some(T::default()) };
            if cached.is_none() {
                missing.push((key.clone(), place));
            }
            answers.push(cached.unwrap_or_default());
        }
        Cached { answers, missing }
    }

    pub async fn look_up<T: Answer>(&self, Cached { answers, missing }: Cached<T>) -> Result<Vec<T>> {
        self.vitals.require_alive()?;
        let ((reply, replied), weight) = (oneshot::channel(), missing.len());
        let misses = Box::new(Misses { keys: missing, answers: Ok(answers), reply });
        if self.is_simulated {
            self.answer(vec![misses]);
        } else {
            let bell = self.lookups.push(misses, weight)?;
            // The other tasks that are ready add their misses first, and share the wake-up. Waiting for none
            // would only wake another of the runtime's threads.
            if self.lone_lookups.load(Ordering::Relaxed) < LONE_LOOKUPS_MIN {
                tokio::task::yield_now().await;
            }
            drop(bell);
        }
        self.vitals.wait_for(replied).await.map_err(Error::Unavailable)?
    }

    /// Has all the threads read these rows into the cache, a few each.
    pub async fn prefetch(&self, keys: &[Bytes]) {
        let mut replies = Vec::new();
        for keys in self.cached::<Option<Bytes>>(keys).missing.chunks(PREFETCHES_AT_ONCE) {
            let (reply, replied) = oneshot::channel();
            let keys = keys.iter().enumerate().map(|(place, (key, _))| (key.clone(), place)).collect();
            let misses = Misses { keys, answers: Ok(vec![None::<Bytes>; PREFETCHES_AT_ONCE]), reply };
            replies.extend(self.lookups.push(Box::new(misses), LOOKUPS_AT_ONCE).ok().map(|_| replied));
        }
        for replied in replies {
            let _ = self.vitals.wait_for(replied).await;
        }
    }

    pub async fn scan(&self, range: Range, direction: Direction, limit: usize) -> Result<Vec<Row>> {
        self.on_scanner(move |session| {
            let started = Instant::now();
            let rows = session.view().rows(&range, direction).take(limit).collect::<Result<Vec<_>>>()?;
            session.index.note_scan(started.elapsed(), rows.len());
            Ok(rows)
        })
        .await
    }

    /// Runs a read that may be long on a thread that point reads don't depend on.
    pub async fn on_scanner<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.vitals.require_alive()?;
        if self.is_simulated {
            return self.read(|| read(self));
        }
        let (reply, replied) = oneshot::channel();
        let scan = move |session: &Self| {
            if !reply.is_closed() {
                let _ = reply.send(session.read(|| read(session)));
            }
        };
        self.scans.push(Box::new(scan), 1)?;
        let patience = self.disks.limits.patience.saturating_mul(SCAN_PATIENCE_FACTOR);
        let replied = tokio::time::timeout(patience, self.vitals.wait_for(replied)).await;
        replied.unwrap_or_else(|_| Err("a scan of it got no answer".into())).map_err(Error::Unavailable)?
    }

    pub fn serve_lookups(&self, pulse: usize) {
        while let Some(lookups) = self.lookups.take(LOOKUPS_AT_ONCE) {
            let lone = if lookups.len() == 1 { self.lone_lookups.load(Ordering::Relaxed) + 1 } else { 0 };
            // Now and then they wait again, since lookups that don't are seldom found together.
            self.lone_lookups.store(lone % (16 * LONE_LOOKUPS_MIN), Ordering::Relaxed);
            self.vitals.pulses[pulse].during(|| self.answer(lookups));
        }
    }

    fn answer(&self, mut lookups: Vec<Box<dyn Lookup>>) {
        let view = self.view();
        lookups.iter_mut().for_each(|lookup| lookup.read(self, &*view));
        let mut published = self.published.write();
        lookups.iter().for_each(|lookup| lookup.remember(&view, &mut published));
        drop(published);
        lookups.into_iter().for_each(Lookup::reply);
    }

    pub fn serve_scans(&self) {
        while let Some(scans) = self.scans.take(1) {
            scans.into_iter().for_each(|scan| scan(self));
        }
    }
}
