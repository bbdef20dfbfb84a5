//! The way to the disks: blocking work that nobody waits for without end.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use apus_volume::fs::Fs;
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// For opening or filling an index.
const LONG_PATIENCE: Duration = Duration::from_secs(120);
const SEGMENT_BYTES_MAX: u64 = 16 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How long a disk may take over one call before it counts as hung.
    pub patience: Duration,
    /// No checkpoint is due before the log has grown by this much.
    pub log_bytes_min: u64,
    /// How much of each copy of the log its auditor reads in a second. Zero turns it off.
    pub audit_bytes_per_second: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { patience: Duration::from_secs(10), log_bytes_min: 16 << 20, audit_bytes_per_second: 10 << 20 }
    }
}

impl Limits {
    /// How often the disks are watched.
    pub(crate) fn tick(&self) -> Duration {
        (self.patience / 4).min(Duration::from_millis(250))
    }

    /// How long the log grows before a checkpoint, if the last one had rows of this size.
    pub(crate) fn log_bytes(&self, checkpoint_row_bytes: u64) -> u64 {
        checkpoint_row_bytes.max(self.log_bytes_min)
    }

    pub(crate) fn segment_bytes(&self, checkpoint_row_bytes: u64) -> u64 {
        (self.log_bytes(checkpoint_row_bytes) / 4).min(SEGMENT_BYTES_MAX).next_multiple_of(4096)
    }
}

pub struct Disks {
    pub fs: Arc<dyn Fs>,
    pub limits: Limits,
    /// For each folder, a job that timed out. None is started there until it ends, so a hung disk holds few threads.
    overdue: Mutex<BTreeMap<PathBuf, Weak<()>>>,
    seed: [u8; 32],
    draws: AtomicU64,
}

pub fn hung() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "its disk gives no answer")
}

impl Disks {
    pub fn new(fs: Arc<dyn Fs>, limits: Limits, seed: [u8; 32]) -> Self {
        Self { fs, limits, overdue: Mutex::default(), seed, draws: AtomicU64::new(0) }
    }

    pub fn random(&self) -> u64 {
        let (draw, mut bytes) = (self.draws.fetch_add(1, Ordering::Relaxed), [0; 8]);
        blake3::Hasher::new_keyed(&self.seed).update(&draw.to_le_bytes()).finalize_xof().fill(&mut bytes);
        u64::from_le_bytes(bytes)
    }

    pub async fn run<T: Send + 'static>(
        &self,
        folder: &Path,
        work: impl FnOnce(&dyn Fs) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        self.run_within(self.limits.patience, folder, work).await
    }

    /// For work of many calls.
    pub async fn run_long<T: Send + 'static>(
        &self,
        folder: &Path,
        work: impl FnOnce(&dyn Fs) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        self.run_within(self.limits.patience.max(LONG_PATIENCE), folder, work).await
    }

    /// Drops what may wait for the disk as it closes, even if that disk hangs.
    pub async fn dispose(&self, folder: &Path, doomed: impl Send + 'static) {
        let (dropping, dropped) = oneshot::channel::<()>();
        self.fs.spawn(folder, Box::new(move || drop((doomed, dropping))));
        let _ = tokio::time::timeout(self.limits.patience.max(LONG_PATIENCE), dropped).await;
    }

    /// Fails later work in `folder` at once, for as long as `holder` lives.
    pub fn note_hung(&self, folder: &Path, holder: Weak<()>) {
        self.overdue.lock().insert(folder.into(), holder);
    }

    async fn run_within<T: Send + 'static>(
        &self,
        patience: Duration,
        folder: &Path,
        work: impl FnOnce(&dyn Fs) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        if self.overdue.lock().iter().any(|(hung, job)| job.strong_count() > 0 && folder.starts_with(hung)) {
            return Err(hung());
        }
        let ((reply, outcome), fs, running) = (oneshot::channel(), self.fs.clone(), Arc::new(()));
        let job = Arc::downgrade(&running);
        self.fs.spawn(
            folder,
            Box::new(move || {
                let _ = reply.send(work(&*fs));
                drop(running);
            }),
        );
        match tokio::time::timeout(patience, outcome).await {
            Ok(outcome) => outcome.map_err(|_| io::Error::other("its files are damaged"))?,
            Err(_) => {
                self.note_hung(folder, job);
                Err(hung())
            }
        }
    }
}
