//! Why the tree stopped taking writes.
//!
//! After any failure fjall answers every write with "Poisoned". If the failure was in its own thread,
//! it tells the cause only to the `log` crate.

use std::io;
use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::Embedded;

static LAST_LOGGED: Mutex<Option<String>> = Mutex::new(None);

/// The first failed write. What the disk holds is then unknown, so nothing more is written.
#[derive(Default)]
pub struct Failure(OnceLock<String>);

impl Failure {
    /// Gives the first cause, which is `error` unless one came before.
    pub fn record(&self, error: &fjall::Error) -> io::Error {
        io::Error::other(
            self.0.get_or_init(|| format!("a write to its disk failed ({})", describe(error))).clone(),
        )
    }

    pub fn require_none(&self) -> io::Result<()> {
        self.0.get().map_or(Ok(()), |cause| Err(io::Error::other(cause.clone())))
    }
}

pub fn describe(error: &fjall::Error) -> String {
    match error {
        fjall::Error::Io(error) | fjall::Error::Storage(fjall::LsmError::Io(error)) => error.to_string(),
        fjall::Error::Poisoned => {
            LAST_LOGGED.lock().clone().unwrap_or_else(|| "fjall told the cause to the `log` crate".into())
        }
        error => format!("{error:?}"),
    }
}

impl Embedded {
    /// Lets errors name a failure in the engine's own thread. It takes the process's logger of the `log`
    /// crate, unless there is one, and so is for a program to call and not for a library.
    pub fn capture_engine_log() {
        if log::set_logger(&EngineLog).is_ok() {
            log::set_max_level(log::LevelFilter::Error);
        }
    }
}

struct EngineLog;

impl log::Log for EngineLog {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.level() == log::Level::Error && metadata.target().starts_with("fjall")
    }

    fn log(&self, record: &log::Record) {
        let message = record.args().to_string();
        if self.enabled(record.metadata()) && !message.contains("Poisoned") {
            tracing::error!("the catalog's engine says: {message}");
            *LAST_LOGGED.lock() = Some(message);
        }
    }

    fn flush(&self) {}
}
