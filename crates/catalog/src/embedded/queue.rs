use std::collections::VecDeque;

use parking_lot::{Condvar, Mutex};

use crate::{Error, Result};

/// Jobs on their way from async tasks to threads, bounded by their total weight.
///
/// Adding a job and waking a thread are separate steps, so that one wake-up can serve many jobs.
pub struct Queue<T> {
    state: Mutex<State<T>>,
    ready: Condvar,
    weight_max: usize,
}

struct State<T> {
    jobs: VecDeque<(T, usize)>,
    weight: usize,
    /// A thread has been woken, and hasn't looked at the jobs yet.
    waking: bool,
    closed: bool,
}

/// Wakes a thread when dropped, unless the jobs have been taken by then.
pub struct Bell<'a, T>(&'a Queue<T>);

impl<T> Queue<T> {
    pub fn new(weight_max: usize) -> Self {
        let state = State { jobs: VecDeque::new(), weight: 0, waking: false, closed: false };
        Self { state: Mutex::new(state), ready: Condvar::new(), weight_max }
    }

    pub fn push(&self, job: T, weight: usize) -> Result<Bell<'_, T>> {
        let mut state = self.state.lock();
        if state.closed {
            return Err(closed());
        }
        if state.weight >= self.weight_max {
            return Err(Error::Unavailable("too many requests are waiting for its disk".into()));
        }
        state.weight += weight;
        state.jobs.push_back((job, weight));
        Ok(Bell(self))
    }

    /// Waits for jobs, and takes them until their weight reaches `weight_max`. Gives `None` once the
    /// queue is closed and empty.
    pub fn take(&self, weight_max: usize) -> Option<Vec<T>> {
        let mut state = self.state.lock();
        while state.jobs.is_empty() {
            if state.closed {
                return None;
            }
            self.ready.wait(&mut state);
            state.waking = false;
        }
        Some(self.take_from(&mut state, weight_max))
    }

    /// As [`Queue::take`], but it doesn't wait.
    pub fn take_ready(&self, weight_max: usize) -> Option<Vec<T>> {
        let mut state = self.state.lock();
        (!state.closed || !state.jobs.is_empty()).then(|| self.take_from(&mut state, weight_max))
    }

    pub fn weight(&self) -> usize {
        self.state.lock().weight
    }

    fn take_from(&self, state: &mut State<T>, weight_max: usize) -> Vec<T> {
        let (mut jobs, mut taken) = (Vec::with_capacity(state.jobs.len().min(weight_max)), 0);
        while taken < weight_max
            && let Some((job, weight)) = state.jobs.pop_front()
        {
            jobs.push(job);
            taken += weight;
        }
        state.weight -= taken;
        self.ring(state);
        jobs
    }

    pub fn close(&self) {
        self.state.lock().closed = true;
        self.ready.notify_all();
    }

    fn ring(&self, state: &mut State<T>) {
        if !state.jobs.is_empty() && !state.waking {
            state.waking = self.ready.notify_one();
        }
    }
}

impl<T> Drop for Bell<'_, T> {
    fn drop(&mut self) {
        self.0.ring(&mut self.0.state.lock());
    }
}

pub fn closed() -> Error {
    Error::Unavailable("it is closed".into())
}
