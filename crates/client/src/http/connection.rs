//! Connections, and those that wait to be used again.

use std::io;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::Stream;

/// How long a server may move no byte.
const PATIENCE: Duration = Duration::from_mins(2);
/// Below the 5 s after which Apache closes an idle connection, perhaps just as a request sets out on it.
const IDLE_LIFE: Duration = Duration::from_secs(2);

pub(super) type Connection = BufReader<Stream>;

/// The latest comes last.
#[derive(Default)]
pub(super) struct Idle(Mutex<Vec<(Instant, Connection)>>);

impl Idle {
    pub fn keep(&self, connection: Connection) {
        self.0.lock().push((Instant::now(), connection));
    }

    pub fn take(&self) -> Option<Connection> {
        let mut idle = self.0.lock();
        let stale = idle.partition_point(|(since, _)| since.elapsed() > IDLE_LIFE);
        idle.drain(..stale);
        // One that has something to read, or its end, was closed by the server while it was idle.
        std::iter::from_fn(|| idle.pop()).find_map(|(_, mut connection)| {
            connection.fill_buf().now_or_never().is_none().then_some(connection)
        })
    }
}

pub(super) async fn in_time<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(PATIENCE, work).await?
}

pub(super) fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "its answer isn't valid HTTP")
}

pub(super) async fn read_line(connection: &mut Connection, budget: &mut u64) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    *budget -= in_time(connection.take(*budget).read_until(b'\n', &mut line)).await? as u64;
    match line.pop() {
        Some(b'\n') => {}
        _ if *budget == 0 => return Err(malformed()),
        _ => return Err(io::ErrorKind::UnexpectedEof.into()),
    }
    line.pop_if(|last| *last == b'\r');
    if line.contains(&b'\r') { Err(malformed()) } else { Ok(line) }
}
