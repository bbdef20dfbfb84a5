//! The clients that await the host's answer, so that work which filters ask for in their name ends with them.
//!
//! The host can't tell: while it waits for Apus, it doesn't look at the client's connection.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// By their transaction ids, which the host passes on with each of a filter's requests.
#[derive(Default)]
pub struct Clients(Mutex<HashMap<String, CancellationToken>>);

struct Entry<'a> {
    clients: &'a Clients,
    transaction: String,
}

impl Clients {
    /// Dropping this before `answer` has come means that the client has left.
    pub async fn wait_for<T>(&self, transaction: String, answer: impl Future<Output = T>) -> T {
        let departure = self.0.lock().entry(transaction.clone()).or_default().clone().drop_guard();
        let _entry = Entry { clients: self, transaction };
        let answer = answer.await;
        departure.disarm();
        answer
    }

    /// Runs `work`, or gives `None` if the client of `transaction` leaves first.
    pub async fn work_for<T>(&self, transaction: &str, work: impl Future<Output = T>) -> Option<T> {
        let departure = self.0.lock().get(transaction).cloned().unwrap_or_default();
        departure.run_until_cancelled(work).await
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.clients.0.lock().remove(&self.transaction);
    }
}
