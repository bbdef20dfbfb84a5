use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::{Semaphore, oneshot};

use crate::fs::Fs;
use crate::{Error, Result};

/// Runs blocking work for one disk, a bounded number at once, so a disk that hangs holds few threads.
pub(super) struct Jobs {
    fs: Arc<dyn Fs>,
    folder: PathBuf,
    slots: Arc<Semaphore>,
}

impl Jobs {
    pub fn new(fs: Arc<dyn Fs>, folder: &Path, at_once: usize) -> Self {
        Self { fs, folder: folder.into(), slots: Arc::new(Semaphore::new(at_once)) }
    }

    /// Refuses all further work.
    pub fn stop(&self) {
        self.slots.close();
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Fs) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let stopped = || Error::Failed("the disk is no longer in use".into());
        let slot = self.slots.clone().acquire_owned().await.map_err(|_| stopped())?;
        let (reply, outcome) = oneshot::channel();
        let fs = self.fs.clone();
        self.fs.spawn(
            &self.folder,
            Box::new(move || {
                // The caller may have timed out and left.
                let _ = reply.send(work(&*fs));
                drop(slot);
            }),
        );
        outcome.await.map_err(|_| stopped())?
    }
}
