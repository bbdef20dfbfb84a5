//! Runs the stages of a connection, and ends one whose client takes too long or has to make way.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use super::pace::{HEAD_CREDIT, Pace, now};
use super::watch::Watch;
use crate::exchange::Exchange;

/// How long a handler works before it is checked whether its client is still there, and between checks. A
/// quicker request is carried out even if its client doesn't wait for the answer.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// How long an idle connection keeps its large buffers.
const BUFFER_LIFE: Duration = Duration::from_secs(1);

/// What a server tells all its connections.
#[derive(Default)]
pub(super) struct Orders {
    /// Running requests may finish.
    pub is_stopping: AtomicBool,
    pub has_ended: AtomicBool,
}

/// Why a stage ends before its time.
pub(super) enum Interruption {
    /// The connection is to be dropped.
    Drop,
    /// No request came within the time-out.
    IdleTimeout,
    /// The connection is between requests, and holds buffers that others could use.
    Rest,
}

pub(super) struct Supervisor<'a> {
    watch: &'a Watch,
    orders: &'a Orders,
    client_timeout: Duration,
    pace: Pace,
    next_check: Option<Duration>,
}

impl<'a> Supervisor<'a> {
    pub fn new(watch: &'a Watch, orders: &'a Orders, client_timeout: Duration) -> Self {
        Self { watch, orders, client_timeout, pace: Pace::new(now()), next_check: None }
    }

    pub fn is_stopping(&self) -> bool {
        self.orders.is_stopping.load(Relaxed)
    }

    /// Runs a stage outside any request, which earns no credit: the TLS handshake, or closing.
    pub async fn run_briefly<T>(&mut self, limit: Duration, stage: impl Future<Output = T>) -> Option<T> {
        let (mut stage, began) = (pin!(stage), now());
        let deadline = began.saturating_add(limit);
        let outcome = poll_fn(|context| {
            if let Poll::Ready(outcome) = stage.as_mut().poll(context) {
                return Poll::Ready(Some(outcome));
            }
            self.listen(context);
            self.watch.set_due(Some(began + HEAD_CREDIT));
            self.watch.set_has_request(false);
            self.watch.set_alarm(deadline);
            let now = now();
            if now >= deadline || self.must_end(now) { Poll::Ready(None) } else { Poll::Pending }
        });
        let outcome = outcome.await;
        self.pace = Pace::new(now());
        outcome
    }

    /// Polls a stage that reads and writes through the socket, which reports to `exchange`.
    pub fn poll<T>(
        &mut self,
        context: &mut Context<'_>,
        exchange: &Exchange,
        stage: Pin<&mut impl Future<Output = T>>,
    ) -> Poll<Result<T, Interruption>> {
        // Every poll tries each read and write that is wanted, so what blocks is found anew.
        exchange.input.is_blocked.store(false, Relaxed);
        exchange.output.is_blocked.store(false, Relaxed);
        let (polled, has_borrowed) = apus_service::memory::noting_loans(|| stage.poll(context));
        if let Poll::Ready(outcome) = polled {
            return Poll::Ready(Ok(outcome));
        }
        if has_borrowed {
            self.watch.has_borrowed.store(true, Relaxed);
        }
        self.review(context, exchange).map_or(Poll::Pending, |interruption| Poll::Ready(Err(interruption)))
    }

    fn review(&mut self, context: &Context<'_>, exchange: &Exchange) -> Option<Interruption> {
        let (now, progress) = (now(), exchange.progress());
        self.pace.note(progress, now);
        self.watch.set_due(self.pace.due());
        self.watch.set_has_request(!progress.is_idle);
        let expiry =
            |wait: Option<Duration>, limit| wait.map_or(Duration::MAX, |it| it.saturating_add(limit));
        let input_expiry = expiry(self.pace.input_wait(), self.client_timeout);
        let output_expiry = expiry(self.pace.output_wait(), self.client_timeout);
        let rest = expiry(self.pace.input_wait().filter(|_| exchange.can_rest()), BUFFER_LIFE);
        self.next_check = match self.next_check {
            _ if progress.waits_for_client() => None,
            Some(check) if now < check => Some(check),
            Some(_) => {
                exchange.wants_client_checked.store(true, Relaxed);
                context.waker().wake_by_ref();
                Some(now + CHECK_INTERVAL)
            }
            None => Some(now + CHECK_INTERVAL),
        };

        if now >= output_expiry || self.must_end(now) {
            return Some(Interruption::Drop);
        } else if now >= input_expiry && progress.is_idle {
            return Some(Interruption::IdleTimeout);
        } else if now >= input_expiry {
            // The handler hears of it, and answers.
            exchange.body_timed_out.store(true, Relaxed);
            context.waker().wake_by_ref();
        } else if now >= rest {
            return Some(Interruption::Rest);
        }
        self.watch.set_alarm(input_expiry.min(output_expiry).min(rest).min(self.next_check.unwrap_or(rest)));
        None
    }

    /// Call it before looking at any order, so that none is missed.
    pub fn listen(&self, context: &Context<'_>) {
        self.watch.register(context.waker());
    }

    fn must_end(&self, now: Duration) -> bool {
        self.orders.has_ended.load(Relaxed) || self.watch.must_leave(now)
    }
}
