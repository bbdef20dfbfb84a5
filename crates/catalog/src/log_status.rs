//! How a catalog that keeps its log on the data disks is told of them, and what it tells back.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataFolder {
    pub path: PathBuf,
    /// Its disk is being drained, so the log leaves it too.
    pub is_leaving: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogStatus {
    /// One for each disk, up to three.
    pub wanted_copies: usize,
    pub copies: Vec<LogCopy>,
    /// The index's folder.
    pub index: PathBuf,
    /// The folder that the index was meant for, if it is in another.
    pub displaced_from: Option<PathBuf>,
    /// The index flushes each commit, since the log is short of copies.
    pub is_index_a_copy: bool,
    /// Why the catalog doesn't serve for now.
    pub outage: Option<String>,
    /// Logs that the catalog doesn't use, and keeps for the operator.
    pub set_aside: Vec<PathBuf>,
    pub generation: u64,
    /// Since this process began.
    pub checkpoints: u64,
    pub rebuilds: u64,
    /// The file of the newest checkpoint, in a copy that is up to date.
    #[serde(skip)]
    pub newest_checkpoint: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogCopy {
    /// The data folder, or the catalog's own.
    pub folder: PathBuf,
    #[serde(flatten)]
    pub state: CopyState,
    pub bytes: u64,
    /// Of frames that it hasn't flushed yet.
    pub lag_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum CopyState {
    InStep,
    /// Its disk is slow to flush.
    Behind,
    /// It gets a checkpoint, and counts once it has that.
    Filling,
    Lost {
        cause: String,
    },
}

impl LogStatus {
    /// How many disks take each commit.
    pub fn working_copies(&self) -> usize {
        let works = |copy: &&LogCopy| matches!(copy.state, CopyState::InStep | CopyState::Behind);
        self.copies.iter().filter(works).count() + usize::from(self.is_index_a_copy)
    }

    /// Whether the log has all its copies, and none lags.
    pub fn is_whole(&self) -> bool {
        let in_step = self.copies.iter().filter(|copy| copy.state == CopyState::InStep).count();
        self.outage.is_none() && in_step >= self.wanted_copies.max(1)
    }
}
