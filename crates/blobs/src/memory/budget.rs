use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

/// Bytes of memory, reserved first come, first served.
pub(crate) struct Budget {
    bytes: Arc<Semaphore>,
    total_bytes: usize,
    waiters: AtomicUsize,
    pressed: Notify,
    /// When a waiter was last served, or the first began to wait.
    moved: Mutex<Instant>,
}

/// Gives its bytes back when dropped.
pub(crate) type Reservation = OwnedSemaphorePermit;

struct Waiter<'a>(&'a AtomicUsize);

impl Budget {
    pub fn new(bytes: usize) -> Self {
        let total_bytes = bytes.min(Semaphore::MAX_PERMITS);
        Self {
            bytes: Arc::new(Semaphore::new(total_bytes)),
            total_bytes,
            waiters: AtomicUsize::new(0),
            pressed: Notify::new(),
            moved: Mutex::new(Instant::now()),
        }
    }

    pub fn try_reserve(&self, bytes: usize) -> Option<Reservation> {
        self.bytes.clone().try_acquire_many_owned(u32::try_from(bytes).ok()?).ok()
    }

    /// The caller must hold no reservation that only it can give back, or two could wait for each other.
    pub async fn reserve(&self, bytes: usize) -> Reservation {
        assert!(bytes <= self.total_bytes, "this would wait for ever");
        {
            let mut moved = self.moved.lock();
            if self.waiters.fetch_add(1, Ordering::SeqCst) == 0 {
                *moved = Instant::now();
            }
        }
        let _waiter = Waiter(&self.waiters);
        self.pressed.notify_waiters();
        let reservation = self.bytes.clone().acquire_many_owned(bytes as u32).await;
        *self.moved.lock() = Instant::now();
        reservation.expect("the semaphore is never closed")
    }

    pub fn is_unused(&self) -> bool {
        self.bytes.available_permits() == self.total_bytes
    }

    pub fn is_half_free(&self) -> bool {
        self.bytes.available_permits() >= self.total_bytes / 2
    }

    /// How long somebody has been waiting, with nobody served.
    pub fn stalled_for(&self) -> Duration {
        let moved = self.moved.lock();
        if self.waiters.load(Ordering::SeqCst) == 0 { Duration::ZERO } else { moved.elapsed() }
    }

    /// Returns when somebody is waiting for memory.
    pub async fn pressure(&self) {
        let mut pressed = pin!(self.pressed.notified());
        pressed.as_mut().enable();
        if self.waiters.load(Ordering::SeqCst) == 0 {
            pressed.await;
        }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Ties `reservation` to `data`, so that it lasts until the last user of the bytes lets go.
pub(crate) fn backed_by(data: impl AsRef<[u8]> + Send + 'static, reservation: Option<Reservation>) -> Bytes {
    struct Backed<T> {
        data: T,
        _reservation: Option<Reservation>,
    }
    impl<T: AsRef<[u8]>> AsRef<[u8]> for Backed<T> {
        fn as_ref(&self) -> &[u8] {
            self.data.as_ref()
        }
    }
    Bytes::from_owner(Backed { data, _reservation: reservation })
}
