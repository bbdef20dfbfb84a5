//! The budget for buffers whose size a client chooses: bodies that are read whole, manifests and answers.
//!
//! A request may hold [`FREE_BYTES`] without asking. More is a [`Loan`] from one pool for the whole process.
//! While the pool [`is_short`], the server closes the connections that have borrowed and then stalled.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

pub const FREE_BYTES: usize = 8 << 10;
const POOL_BYTES: usize = 128 << 20;
const WAIT_MAX: Duration = Duration::from_secs(20);
/// How many writes one request has under way, so that they share flushes.
const BATCH_WIDTH: usize = 64;

static POOL: Mutex<Pool> = Mutex::new(Pool { lent_bytes: 0, tickets: 0, waiters: BTreeMap::new() });

static LISTINGS: Semaphore = Semaphore::const_new(16);

thread_local! {
    static HAS_BORROWED: Cell<bool> = const { Cell::new(false) };
}

struct Pool {
    lent_bytes: usize,
    tickets: u64,
    /// The newest is served first: in a flood the oldest are the flood, or have lost their clients.
    waiters: BTreeMap<u64, (usize, oneshot::Sender<Loan>)>,
}

/// Gives its bytes back when dropped.
#[derive(Debug, Default)]
pub struct Loan(usize);

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the server is short of memory for a request of this size; try again, or ask for less at once")]
pub struct Short;

/// Why a body could not be read whole.
pub enum Uncollected<E> {
    TooLong,
    Short(Short),
    Body(E),
}

struct Ticket(u64);

/// Whether anybody waits for a loan, or would have to.
pub fn is_short() -> bool {
    let pool = POOL.lock();
    pool.lent_bytes > POOL_BYTES || !pool.waiters.is_empty()
}

/// Runs one poll of a task, and says whether it borrowed.
pub fn noting_loans<T>(poll: impl FnOnce() -> T) -> (T, bool) {
    HAS_BORROWED.set(false);
    (poll(), HAS_BORROWED.get())
}

/// Counts an answer that is already made, until the client has taken it.
pub fn held(answer: Vec<u8>) -> Bytes {
    if answer.capacity() <= FREE_BYTES {
        return answer.into();
    }
    POOL.lock().lent_bytes += answer.capacity();
    HAS_BORROWED.set(true);
    Loan(answer.capacity()).backing(answer)
}

/// A turn to have a page of rows in memory. Its holder waits only for the catalog.
pub(crate) async fn turn_to_list() -> SemaphorePermit<'static> {
    LISTINGS.acquire().await.expect("the semaphore is never closed")
}

/// How many steps of a batch to have under way at once.
pub fn batch_width() -> (usize, Loan) {
    let mut loan = Loan::default();
    (if loan.try_spare(BATCH_WIDTH * FREE_BYTES) { BATCH_WIDTH } else { 1 }, loan)
}

/// Reads a whole body of at most `limit_bytes`. The loan is for `factor` times its length, so that it also
/// covers what is parsed from it.
pub async fn collect<E>(
    body: impl Stream<Item = Result<Bytes, E>>,
    (length, limit_bytes): (Option<u64>, usize),
    factor: usize,
) -> Result<(Vec<u8>, Loan), Uncollected<E>> {
    let length = length.map(|length| usize::try_from(length).unwrap_or(usize::MAX));
    if length.is_some_and(|length| length > limit_bytes) {
        return Err(Uncollected::TooLong);
    }
    let (mut body, mut whole, mut loan) = (pin!(body), Vec::new(), Loan::default());
    while let Some(frame) = body.next().await {
        let frame = frame.map_err(Uncollected::Body)?;
        let needed = whole.len() + frame.len();
        if needed > limit_bytes {
            return Err(Uncollected::TooLong);
        }
        if needed > whole.capacity() {
            // One loan for all of it, so that no two bodies each hold half of what they need.
            let capacity = match length {
                Some(length) if needed > FREE_BYTES => length.max(needed),
                _ => needed.next_power_of_two().min(limit_bytes),
            };
            if capacity > FREE_BYTES {
                loan.cover(capacity * factor).await.map_err(Uncollected::Short)?;
            }
            whole.reserve_exact(capacity - whole.len());
        }
        whole.extend_from_slice(&frame);
    }
    Ok((whole, loan))
}

impl Loan {
    /// Makes the loan cover `bytes` in all, if that takes no waiting.
    pub fn try_cover(&mut self, bytes: usize) -> bool {
        self.try_within(bytes, POOL_BYTES)
    }

    /// The same, for memory that only makes a request faster. That leaves half the pool to those who need it.
    pub fn try_spare(&mut self, bytes: usize) -> bool {
        self.try_within(bytes, POOL_BYTES / 2)
    }

    fn try_within(&mut self, bytes: usize, limit_bytes: usize) -> bool {
        if bytes <= self.0.max(FREE_BYTES) {
            return true;
        }
        let mut pool = POOL.lock();
        let fits = pool.lent_bytes.saturating_add(bytes - self.0) <= limit_bytes;
        if fits {
            pool.lent_bytes += bytes - self.0;
            self.0 = bytes;
            HAS_BORROWED.set(true);
        }
        fits
    }

    /// Makes the loan cover `bytes` in all. The wait has a limit, so two that wait for each other don't hang.
    pub async fn cover(&mut self, bytes: usize) -> Result<(), Short> {
        if self.try_cover(bytes) {
            return Ok(());
        }
        if bytes > POOL_BYTES {
            return Err(Short);
        }
        let (sender, granted) = oneshot::channel();
        let _ticket = {
            let mut pool = POOL.lock();
            pool.tickets += 1;
            let ticket = pool.tickets;
            pool.waiters.insert(ticket, (bytes - self.0, sender));
            Ticket(ticket)
        };
        // Memory may have come back since the attempt.
        give_back(0);
        let mut more =
            tokio::time::timeout(WAIT_MAX, granted).await.map_err(|_| Short)?.map_err(|_| Short)?;
        self.0 += std::mem::take(&mut more.0);
        HAS_BORROWED.set(true);
        Ok(())
    }

    /// Counts a loan that another task took as this task's.
    pub(crate) fn note(&self) {
        HAS_BORROWED.set(HAS_BORROWED.get() || self.0 > 0);
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        let spare = self.0.saturating_sub(bytes);
        self.0 -= spare;
        drop(Self(spare));
    }

    /// Ties the loan to `data`, so that it lasts until the last user of the bytes lets go.
    pub fn backing(self, data: Vec<u8>) -> Bytes {
        struct Backed {
            data: Vec<u8>,
            _loan: Loan,
        }
        impl AsRef<[u8]> for Backed {
            fn as_ref(&self) -> &[u8] {
                &self.data
            }
        }
        Bytes::from_owner(Backed { data, _loan: self })
    }
}

fn give_back(bytes: usize) {
    let mut pool = POOL.lock();
    pool.lent_bytes -= bytes;
    while let Some((&ticket, &(wanted, _))) = pool.waiters.last_key_value()
        && pool.lent_bytes + wanted <= POOL_BYTES
        && let Some((_, waiter)) = pool.waiters.remove(&ticket)
    {
        match waiter.send(Loan(wanted)) {
            Ok(()) => pool.lent_bytes += wanted,
            Err(mut unwanted) => unwanted.0 = 0,
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if self.0 > 0 {
            give_back(self.0);
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let was_waiting = POOL.lock().waiters.remove(&self.0).is_some();
        // Those behind it may fit.
        if was_waiting {
            give_back(0);
        }
    }
}

impl From<Short> for apus_store::Error {
    fn from(short: Short) -> Self {
        Self::Unavailable(short.to_string())
    }
}

impl From<Short> for std::io::Error {
    fn from(short: Short) -> Self {
        Self::new(std::io::ErrorKind::OutOfMemory, short)
    }
}
