//! What the rest of the server sees of a connection, and how it gets the connection's attention.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::Waker;
use std::time::Duration;

use futures_util::task::AtomicWaker;

const NEVER: u64 = u64::MAX;

/// Its times are those of [`now`](super::pace::now), in milliseconds.
pub(super) struct Watch {
    /// When the client falls behind.
    due: AtomicU64,
    /// When the connection wants to be woken. The server looks regularly, so no request sets a timer.
    alarm: AtomicU64,
    has_request: AtomicBool,
    /// Whether its request has borrowed from the budget of memory.
    pub has_borrowed: AtomicBool,
    is_asked_to_leave: AtomicBool,
    waker: AtomicWaker,
}

impl Watch {
    pub fn new() -> Self {
        let (has_request, has_borrowed, is_asked_to_leave, waker) = Default::default();
        Self { due: NEVER.into(), alarm: NEVER.into(), has_request, has_borrowed, is_asked_to_leave, waker }
    }

    pub fn register(&self, waker: &Waker) {
        self.waker.register(waker);
    }

    pub fn wake(&self) {
        self.waker.wake();
    }

    pub fn due(&self) -> u64 {
        self.due.load(Relaxed)
    }

    pub fn set_due(&self, due: Option<Duration>) {
        self.due.store(due.map_or(NEVER, milliseconds), Relaxed);
    }

    pub fn has_request(&self) -> bool {
        self.has_request.load(Relaxed)
    }

    pub fn set_has_request(&self, has_request: bool) {
        self.has_request.store(has_request, Relaxed);
        if !has_request {
            self.has_borrowed.store(false, Relaxed);
        }
    }

    pub fn is_behind(&self, now: Duration) -> bool {
        self.due() <= milliseconds(now)
    }

    pub fn set_alarm(&self, alarm: Duration) {
        self.alarm.store(milliseconds(alarm), Relaxed);
    }

    pub fn is_ringing(&self, now: Duration) -> bool {
        self.alarm.load(Relaxed) <= milliseconds(now)
    }

    pub fn ask_to_leave(&self) {
        self.is_asked_to_leave.store(true, Relaxed);
        self.wake();
    }

    /// The connection decides this itself, after it has read whatever came meanwhile.
    pub fn must_leave(&self, now: Duration) -> bool {
        self.is_asked_to_leave.load(Relaxed)
            && self.is_asked_to_leave.swap(false, Relaxed)
            && self.is_behind(now)
    }
}

fn milliseconds(time: Duration) -> u64 {
    u64::try_from(time.as_millis()).unwrap_or(NEVER)
}
