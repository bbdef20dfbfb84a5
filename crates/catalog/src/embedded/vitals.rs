//! Whether a session still works, and how those who wait for it learn that it doesn't.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use tokio::sync::{Notify, oneshot};

use crate::{Error, Result};

/// The committer's, and one for each thread that looks up.
pub const PULSES: usize = 5;

/// What ended a session, which decides where the next one looks for an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    /// A call failed, and the files may well be sound.
    Failure,
    Damage,
    Hang,
}

#[derive(Default)]
pub struct Vitals {
    /// Why it is over.
    end: OnceLock<(Blame, String)>,
    is_stalled: AtomicBool,
    alarm: Notify,
    pub pulses: [Pulse; PULSES],
}

/// Odd while its thread is at work that may wait for the index's disk.
#[derive(Default)]
#[repr(align(64))]
pub struct Pulse(AtomicU64);

impl Pulse {
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Beat<'a>(&'a AtomicU64);
        impl Drop for Beat<'_> {
            fn drop(&mut self) {
                self.0.fetch_add(1, Ordering::Relaxed);
            }
        }
        self.0.fetch_add(1, Ordering::Relaxed);
        let _beat = Beat(&self.0);
        work()
    }

    /// Names the work under way, if there is any.
    pub fn work(&self) -> Option<u64> {
        Some(self.0.load(Ordering::Relaxed)).filter(|beats| beats % 2 == 1)
    }
}

impl Vitals {
    pub fn end(&self, cause: impl Into<String>) {
        self.end_by(Blame::Failure, cause);
    }

    pub fn end_by(&self, blame: Blame, cause: impl Into<String>) {
        self.end.get_or_init(|| (blame, cause.into()));
        self.alarm.notify_waiters();
    }

    pub fn cause_of_end(&self) -> Option<&str> {
        self.end.get().map(|(_, cause)| cause.as_str())
    }

    pub fn blame(&self) -> Option<Blame> {
        self.end.get().map(|(blame, _)| *blame)
    }

    pub async fn ended(&self) {
        loop {
            let alarm = self.alarm.notified();
            if self.end.get().is_some() {
                return;
            }
            alarm.await;
        }
    }

    /// While a disk that can't be done without hangs, calls that need it fail at once.
    pub fn set_stalled(&self, is_stalled: bool) {
        if self.is_stalled.swap(is_stalled, Ordering::SeqCst) != is_stalled && is_stalled {
            tracing::error!("the catalog's disk gives no answer; requests that need it fail until it does");
            self.alarm.notify_waiters();
        }
    }

    pub fn require_alive(&self) -> Result<()> {
        self.trouble().map_or(Ok(()), |cause| Err(Error::Unavailable(cause)))
    }

    fn trouble(&self) -> Option<String> {
        let stall = || self.is_stalled.load(Ordering::SeqCst).then(|| "its disk gives no answer".into());
        self.cause_of_end().map(str::to_owned).or_else(stall)
    }

    /// The reply, or else why none will come soon.
    pub async fn wait_for<T>(&self, reply: oneshot::Receiver<T>) -> Result<T, String> {
        let alarm = async {
            let alarm = self.alarm.notified();
            if self.trouble().is_none() {
                alarm.await;
            }
        };
        let replied = tokio::select! {
            biased;
            reply = reply => reply.ok(),
            () = alarm => None,
        };
        replied.ok_or_else(|| self.trouble().unwrap_or_else(|| "the thread that serves it failed".into()))
    }
}
