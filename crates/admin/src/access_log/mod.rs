//! The access log, and the audit log's file. A request adds its line to its thread's buffer, and one thread writes the buffers out.
//! If that thread can't keep up, lines are dropped and counted: no request waits for it.

mod line;
mod output;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use apus_meter::{Counter, Sharded};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use self::line::Lines;
pub(crate) use self::line::{Arrival, Entry};
use self::output::Output;
use crate::LogFormat;

const WRITE_INTERVAL: Duration = Duration::from_millis(50);
const BUFFER_BYTES_MAX: usize = 4 << 20;
const LAST_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct AccessLog {
    format: LogFormat,
    buffers: Arc<Buffers>,
    /// Asks the writer for a round now. Dropping it ends the writer.
    orders: mpsc::Sender<Order>,
}

enum Order {
    /// The sender is dropped once the lines are written.
    Flush(oneshot::Sender<()>),
    Reopen,
}

#[derive(Default)]
struct Buffers {
    lines: Sharded<Mutex<Lines>>,
    dropped: Counter,
}

impl AccessLog {
    /// `section` is that of its settings.
    pub fn open(section: &'static str, path: Option<&Path>, format: LogFormat) -> io::Result<Option<Self>> {
        let Some(path) = path else { return Ok(None) };
        let output = Output::open(path).map_err(|error| {
            io::Error::other(format!("cannot open {section}.path, {}: {error}", path.display()))
        })?;
        let (orders, requests) = mpsc::channel();
        let log = Self { format, buffers: Arc::default(), orders };
        let (buffers, name) = (Arc::clone(&log.buffers), section.replace('_', " "));
        std::thread::Builder::new()
            .name(name.clone())
            .spawn(move || buffers.drain(&name, output, &requests))?;
        Ok(Some(log))
    }

    pub fn append(&self, entry: &Entry<'_>) {
        let mut lines = self.buffers.lines.local().lock();
        if lines.bytes.len() < BUFFER_BYTES_MAX {
            lines.push(entry, self.format);
        } else {
            self.buffers.dropped.add(1);
        }
    }

    pub fn append_lines(&self, whole: &[u8]) {
        let mut lines = self.buffers.lines.local().lock();
        if lines.bytes.len() < BUFFER_BYTES_MAX {
            lines.bytes.extend_from_slice(whole);
        } else {
            self.buffers.count_dropped(whole);
        }
    }

    pub fn dropped_lines(&self) -> u64 {
        self.buffers.dropped.total()
    }

    pub fn reopen(&self) {
        let _ = self.orders.send(Order::Reopen);
    }

    pub async fn close(&self) {
        let (done, written) = oneshot::channel();
        if self.orders.send(Order::Flush(done)).is_ok() {
            let _ = tokio::time::timeout(LAST_WAIT, written).await;
        }
    }
}

impl Buffers {
    fn count_dropped(&self, lines: &[u8]) {
        self.dropped.add(lines.iter().filter(|&&byte| byte == b'\n').count() as u64);
    }

    fn drain(&self, name: &str, mut output: Output, requests: &mpsc::Receiver<Order>) {
        let mut spare = Vec::new();
        let mut is_failing = false;
        loop {
            let request = requests.recv_timeout(WRITE_INTERVAL);
            for lines in self.lines.all() {
                match &mut lines.lock().bytes {
                    bytes if bytes.is_empty() => continue,
                    bytes => std::mem::swap(bytes, &mut spare),
                }
                let outcome = output.write(&spare);
                if let Err(error) = &outcome {
                    self.count_dropped(&spare);
                    if !is_failing {
                        tracing::warn!(%error, "cannot write the {name}; its lines are dropped meanwhile");
                    }
                }
                is_failing = outcome.is_err();
                spare.clear();
            }
            match request {
                Ok(Order::Flush(done)) => drop(done),
                Ok(Order::Reopen) => {
                    if let Err(error) = output.reopen() {
                        tracing::warn!(%error, "cannot reopen the {name}");
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }
}
