//! The threads that do the reads which may wait for the disk.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use tokio::sync::oneshot;

use super::Shared;
use super::published::{Answer, Published};
use super::queue::{Queue, closed};
use super::view::View;
use crate::transaction::is_key;
use crate::{Direction, Range, Result, Row};

/// Enough to share a wake-up, and few enough that a slow disk keeps every thread busy.
const LOOKUPS_AT_ONCE: usize = 64;

/// A point read that missed the cache. A thread reads for many, then answers them all together.
pub trait Lookup: Send {
    fn read(&mut self, view: &View);
    fn remember(&self, view: &Arc<View>, published: &mut Published);
    fn reply(self: Box<Self>);
}

pub type Scan = Box<dyn FnOnce(&Shared) + Send>;

struct Misses<T> {
    /// Each missing key, and its place among the answers.
    keys: Vec<(Bytes, usize)>,
    answers: Result<Vec<T>>,
    reply: oneshot::Sender<Result<Vec<T>>>,
}

impl<T: Answer> Lookup for Misses<T> {
    fn read(&mut self, view: &View) {
        for (key, place) in &self.keys {
            let Ok(answers) = &mut self.answers else { return };
            match T::read(view, key) {
                Ok(answer) => answers[*place] = answer,
                Err(error) => self.answers = Err(error),
            }
        }
    }

    fn remember(&self, view: &Arc<View>, published: &mut Published) {
        let Ok(answers) = &self.answers else { return };
        for (key, place) in &self.keys {
            published.remember(view, key, answers[*place].clone());
        }
    }

    fn reply(self: Box<Self>) {
        let _ = self.reply.send(self.answers);
    }
}

impl Shared {
    pub async fn look_up<T: Answer>(&self, keys: &[Bytes]) -> Result<Vec<T>> {
        let (mut answers, mut missing) = (Vec::with_capacity(keys.len()), Vec::new());
        {
            let published = self.published.read();
            for (place, key) in keys.iter().enumerate() {
                let cached = if is_key(key) { published.cached(key) } else { Some(T::default()) };
                if cached.is_none() {
                    missing.push((key.clone(), place));
                }
                answers.push(cached.unwrap_or_default());
            }
        }
        if missing.is_empty() {
            return Ok(answers);
        }
        let (reply, replied) = oneshot::channel();
        let weight = missing.len();
        let bell =
            self.lookups.push(Box::new(Misses { keys: missing, answers: Ok(answers), reply }), weight)?;
        // The other tasks that are ready add their misses first, and share the wake-up.
        tokio::task::yield_now().await;
        drop(bell);
        replied.await.map_err(|_| closed())?
    }

    pub async fn scan(&self, range: Range, direction: Direction, limit: usize) -> Result<Vec<Row>> {
        on_scanner(&self.scans, move |shared| {
            let started = Instant::now();
            let rows = shared.view().scan(&range, direction, limit)?;
            shared.compactor.note_scan(started.elapsed(), rows.len());
            Ok(rows)
        })
        .await
    }

    pub fn serve_lookups(&self) {
        while let Some(mut lookups) = self.lookups.take(LOOKUPS_AT_ONCE) {
            let view = self.view();
            lookups.iter_mut().for_each(|lookup| lookup.read(&view));
            let mut published = self.published.write();
            lookups.iter().for_each(|lookup| lookup.remember(&view, &mut published));
            drop(published);
            lookups.into_iter().for_each(Lookup::reply);
        }
    }

    pub fn serve_scans(&self) {
        while let Some(scans) = self.scans.take(1) {
            scans.into_iter().for_each(|scan| scan(self));
        }
    }
}

/// Runs a read that may be long on a thread that point reads don't depend on.
pub async fn on_scanner<T: Send + 'static>(
    scans: &Queue<Scan>,
    read: impl FnOnce(&Shared) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (reply, replied) = oneshot::channel();
    let scan = move |shared: &Shared| {
        if !reply.is_closed() {
            let _ = reply.send(read(shared));
        }
    };
    scans.push(Box::new(scan), 1)?;
    replied.await.map_err(|_| closed())?
}
